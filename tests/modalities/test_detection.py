"""Numbers are read as a table or as vectors by their values, whatever holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine, make_blobs, make_moons
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from aetlearn import DisCoderClusterer
from aetlearn._modalities.tables.detection import is_table_of_numbers

IRIS, WINE, DIGITS = load_iris().data, load_wine().data, load_digits().data[:200]
WIDE = make_blobs(150, 60, random_state=0)[0]


def with_value(X, value, rows):
    X = X.copy()
    X[rows, 1] = value
    return X


CASES = {
    "one unit": (IRIS, "vectors"),
    "whole numbers in one unit": ((10 * IRIS).round(), "vectors"),
    "principal components": (PCA(10).fit_transform(WINE), "vectors"),
    "coordinates": (make_moons(150, noise=0.05, random_state=0)[0] * [1, 100], "vectors"),
    "many columns in any units": (WIDE * np.resize([1, 100], 60), "vectors"),
    "pixels": (DIGITS, "vectors"),
    "units of their own": (WINE, "tables"),
    "a binary column": (np.c_[IRIS, IRIS[:, 2] > 2.5], "tables"),
    "an id": (np.c_[np.arange(150), WIDE], "tables"),
    "NaN": (with_value(IRIS, np.nan, 149), "tables"),
    "NaN among many columns": (with_value(WIDE, np.nan, 149), "tables"),
    "infinity": (with_value(IRIS, np.inf, 149), "tables"),
    "a missing-value code": (with_value(IRIS, -9999, slice(0, 150, 10)), "tables"),
}


def clusterer():
    return DisCoderClusterer(3, max_epochs=2, random_state=0)


def with_narrowest_dtypes(frame):
    flags = [name for name in frame if frame[name].isin([0, 1]).all()]
    whole = [name for name in frame if (frame[name] % 1 == 0).all()]
    return frame.astype(dict.fromkeys(whole, int) | dict.fromkeys(flags, bool))


@pytest.mark.parametrize(("X", "kind"), CASES.values(), ids=CASES)
def test_the_same_numbers_give_the_same_clusters_in_any_container(X, kind):
    expected, frame = clusterer().fit(X), pd.DataFrame(X).add_prefix("x")
    assert expected.input_spec_.kind == kind
    for other in frame, pl.from_pandas(with_narrowest_dtypes(frame)), X.tolist():
        model = clusterer().fit(other)
        assert model.input_spec_.kind == kind
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(model.predict_proba(other), expected.predict_proba(X))


def test_set_output_after_pca_changes_nothing():
    pipeline = make_pipeline(PCA(12), clusterer())
    expected = pipeline.fit_predict(DIGITS)
    assert_array_equal(pipeline.set_output(transform="pandas").fit_predict(DIGITS), expected)
    assert pipeline[-1].input_spec_.kind == "vectors"


def test_one_nan_among_many_rows_is_found():
    X = np.random.default_rng(0).normal(size=(50_000, 4))
    assert not is_table_of_numbers(X)
    assert all(is_table_of_numbers(with_value(X, np.nan, row)) for row in (0, 777, 49_999))


def test_pixels_that_are_distinct_by_chance_are_no_id():
    pixels = np.random.default_rng(0).integers(256, size=(30, 400))
    assert any(len(set(column)) == 30 for column in pixels.T)
    assert not is_table_of_numbers(pixels)


def test_infinity_in_an_embedding_is_refused():
    with pytest.raises(ValueError, match=r"infinity .* row 149"):
        clusterer().fit(with_value(WIDE, np.inf, 149))


def test_a_frame_of_vectors_may_later_have_further_columns():
    frame = pd.DataFrame(IRIS).add_prefix("x")
    model = clusterer().fit(frame)
    assert_array_equal(model.predict(frame.iloc[:, ::-1].assign(note="new")), model.labels_)


@pytest.mark.filterwarnings("ignore:The columns .* are empty")
def test_naming_a_kind_makes_a_table_that_takes_missing_values_later():
    model = clusterer().set_params(column_kinds={0: "number"}).fit(IRIS)
    labels = model.predict(with_value(IRIS, np.nan, slice(None)))
    assert np.mean(labels == model.labels_) > 0.85
