"""TableEncoder and TextEncoder: alone, among scikit-learn's tools, and inside the estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from generated import customers, tickets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import aetlearn
from aetlearn import DisCoderClusterer
from aetlearn._storage import models
from aetlearn._validation import read_input
from aetlearn.preprocessing import TableEncoder, TextEncoder

FRAME, Y = customers()
TEXTS, TOPICS = tickets(120)
BOTH = pytest.mark.parametrize(
    ("encoder", "X"), [(TableEncoder(), FRAME), (TextEncoder(), TEXTS)], ids=["table", "text"]
)


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def untrained(**params):
    return DisCoderClusterer(3, max_epochs=0, random_state=0, **params)


@estimator_checks.parametrize_with_checks([TableEncoder()])
@pytest.mark.filterwarnings("ignore:Column 0 of X holds lists")
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
def test_check_that_is_not_in_the_standard_set(check):
    check("TableEncoder", TableEncoder())


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_check_that_needs_no_numbers(check):
    """scikit-learn skips its standard set for an estimator that takes only strings."""
    check("TextEncoder", TextEncoder())


@BOTH
def test_fit_transform_is_fit_then_transform_for_any_subset(encoder, X):
    with pytest.raises(NotFittedError):
        encoder.transform(X)
    expected, fitted = dense(clone(encoder).fit_transform(X)), clone(encoder).fit(X)
    assert expected.dtype == np.float32 and np.isfinite(expected).all()
    assert expected.shape == (len(X), len(fitted.get_feature_names_out()))
    assert_array_equal(dense(fitted.transform(X)), expected)
    assert_allclose(dense(fitted.transform(X[5:6])), expected[5:6], atol=1e-6)


@BOTH
def test_the_clusterers_network_gets_the_encoders_output(encoder, X, tmp_path):
    expected = dense(clone(encoder).fit_transform(X))
    untrained().fit(X).save(tmp_path / "model")
    model = aetlearn.load(tmp_path / "model")
    assert_array_equal(dense(model.input_spec_.reader.transform(X)), expected)
    rows = model.encoder_.rescale(read_input(model, X).read(np.arange(len(X))))
    assert_allclose(dense(model._modality.flat_points(rows)), expected, atol=1e-6)


@BOTH
def test_a_pickle_has_a_version_and_checksums(encoder, X, monkeypatch):
    fitted = clone(encoder).fit(X)
    opened = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(dense(opened.transform(X)), dense(fitted.transform(X)))
    name = fitted.get_feature_names_out()[0].encode()
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(fitted).replace(name, name.upper()))
    with monkeypatch.context() as patch:
        patch.setattr(models, "FORMAT_VERSION", 99)
        later = pickle.dumps(fitted)
    with pytest.raises(ValueError, match="Upgrade aetlearn"):
        pickle.loads(later)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_table_in_a_pipeline_with_named_output():
    pipeline = make_pipeline(TableEncoder(), HDBSCAN(30)).set_output(transform="pandas")
    labels = pipeline.fit_predict(FRAME)
    assert labels.max() == 2 and adjusted_rand_score(Y[labels >= 0], labels[labels >= 0]) > 0.95
    encoded = pipeline[0].transform(FRAME[10:])
    assert encoded.index.equals(FRAME.index[10:])
    plans = [f"plan_{plan}" for plan in sorted(set(FRAME.plan.dropna().str.lower()))]
    assert encoded.columns.tolist() == ["age", "spend", "joined", *plans]
    assert_array_equal(TableEncoder().fit_transform(pl.from_pandas(FRAME))[10:], encoded)


@pytest.mark.parametrize("selected", ["body", ["body"], ["title", "body"]])
def test_both_in_a_column_transformer(selected):
    frame = FRAME[:120].assign(body=TEXTS, title="hello there")
    steps = (TableEncoder(), ["age", "spend", "plan"]), (TextEncoder(), selected)
    both = make_column_transformer(*steps).fit(frame)
    names = both.get_feature_names_out().tolist()
    assert both.transform(frame).shape == (120, len(names)) and "tableencoder__age" in names
    assert ("textencoder__hello" in names) == ("title" in selected)


def test_searches():
    grid = {"tableencoder__column_weights": ["auto", {"region": 30}]}
    pipeline = make_pipeline(TableEncoder(), KMeans(3, n_init=3, random_state=0))
    search = GridSearchCV(pipeline, grid, scoring="adjusted_rand_score", cv=2).fit(FRAME, Y)
    automatic, by_region = search.cv_results_["mean_test_score"]
    assert automatic > 0.9 and by_region < 0.2
    pipeline = make_pipeline(TextEncoder(), LogisticRegression())
    assert cross_val_score(pipeline, TEXTS, TOPICS, cv=2).min() > 0.9


def test_with_a_target_an_independent_column_is_kept():
    pipeline = make_pipeline(TableEncoder(), LogisticRegression())
    assert pipeline.fit(FRAME, FRAME.region).score(FRAME, FRAME.region) > 0.95


@pytest.mark.parametrize("make", [TableEncoder, untrained])
def test_column_weights_overrides_some_columns(make):
    given = {"region": 2, "age": 0}
    fitted = make(column_weights=given).fit(FRAME)
    assert fitted.column_weights_ == make().fit(FRAME).column_weights_ | given
    assert_array_equal(fitted.transform(FRAME.drop(columns="age")), fitted.transform(FRAME))


def test_a_heavy_column_decides_the_clusters():
    model = DisCoderClusterer(FRAME.region.nunique(), column_weights={"region": 10}, random_state=0)
    assert adjusted_rand_score(FRAME.region, model.fit_predict(FRAME)) > 0.95


@pytest.mark.parametrize("make", [TableEncoder, untrained])
@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ("equal", "column_weights must be one of 'auto'"),
        ({"aeg": 1}, "'aeg', which is no column"),
        ({"age": -1}, "at least 0"),
        ({"age": np.nan}, "at least 0"),
        ({"customer": 1}, "'customer', which is ignored"),
        (dict.fromkeys(FRAME, 0), "No column of X"),
    ],
)
def test_wrong_column_weights_are_named(make, weights, message):
    with pytest.raises(ValueError, match=message):
        make(column_weights=weights).fit(FRAME)


def test_a_table_of_text_alone_is_encoded_densely():
    encoder = TableEncoder().fit(pd.DataFrame({"body": TEXTS}))
    assert encoder.get_feature_names_out()[0] == "body_lsa0"


@pytest.mark.parametrize("X", ["one text", [], [["a", "b"], ["a", "c"]], [b"bytes"] * 2])
def test_what_is_no_list_of_texts_is_refused(X):
    with pytest.raises(ValueError, match="list or one column of strings"):
        TextEncoder().fit(X)


def test_partial_fit_extends_a_copy_of_the_encoder():
    model = untrained().fit(TEXTS)
    before = model.input_spec_.reader
    after = model.partial_fit([f"{text} zebra" for text in TEXTS[:20]]).input_spec_.reader
    assert after.get_feature_names_out().tolist() == [*before.get_feature_names_out(), "zebra"]
    assert_array_equal(model.encoder_.rescale.idf, after.idf_)
