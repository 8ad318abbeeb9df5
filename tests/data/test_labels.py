import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import quick_aet
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs

from aetlearn import DisCoderClassifier, DisCoderClusterer, ProbeClassifier

X, Y = make_blobs(60, n_features=4, random_state=0)
FEW = np.where(np.arange(60) % 3 == 0, Y, -1)


def fit(y):
    return DisCoderClassifier(max_epochs=2, random_state=0).fit(X, y)


def marked(classes, mark):
    return [mark if number == -1 else classes[number] for number in FEW]


@pytest.fixture(scope="module")
def expected():
    return fit(FEW)


@pytest.mark.parametrize("mark", [None, np.nan, pd.NA, -1], ids=repr)
@pytest.mark.parametrize("classes", [[3, 5, 2**53 + 1], ["a", "b", "c"]], ids=["int", "str"])
@pytest.mark.parametrize("container", [list, lambda y: np.array(y, object)], ids=["list", "array"])
def test_every_mark_is_as_minus_one(expected, mark, classes, container):
    y = container(marked(classes, mark))
    model = fit(y)
    assert model.classes_.tolist() == classes
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))
    assert model.score(X, y) == expected.score(X, FEW)


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (np.array(marked([0, 1, 2], np.nan)), "f"),
        (np.ma.masked_less(FEW, 0) + 0, "i"),
        (pd.Series(marked([0, 1, 2], None), dtype="Int64"), "i"),
        (pd.Series(marked([0, 1, 2], None), dtype="category"), "i"),
        (pd.Series(marked("abc", None), dtype="string"), "O"),
        (pd.Series(marked("abc", None), dtype="category"), "O"),
        (pd.Series(marked("abc", None)), "O"),
        (pl.Series(marked("abc", None), dtype=pl.Categorical), "O"),
        (pa.chunked_array([marked("abc", None)]).dictionary_encode(), "O"),
        (pa.chunked_array([marked([0, 1, 2], None)]).dictionary_encode(), "i"),
        (pa.array(marked([2**60, 2**60 + 1, 2**60 + 2], None)), "i"),
    ],
)
def test_columns_with_gaps(expected, y, kind):
    model = fit(y)
    assert model.classes_.dtype.kind == kind
    assert_array_equal(model.predict_proba(X), expected.predict_proba(X))


def test_dates_with_gaps(expected):
    days = np.array(["2020-01-01", "2020-01-02", "2020-01-03"], dtype="datetime64[D]")
    model = fit(np.array(marked(days, np.datetime64("NaT", "D"))))
    assert_array_equal(model.predict(X), days[expected.predict(X)])


def test_booleans_with_gaps():
    y = pd.Series(marked([False, True, True], None), dtype="boolean")
    assert fit(y).predict(X).dtype == bool


def test_classes_minus_one_and_one_are_named():
    with pytest.raises(ValueError, match=r"1 class.*-1 marks an unlabelled row"):
        fit(np.where(Y == 0, -1, 1))


def test_doubtful_marks_are_named():
    with pytest.warns(UserWarning, match="If -1 is a class"):
        fit(marked([-1, 0, 1], None))
    with pytest.warns(UserWarning, match="string 'nan'"):
        fit(np.array(marked("abc", np.nan)))
    for text in "None", "-1.0":
        with pytest.warns(UserWarning, match=f"string '{text}'"):
            fit(marked("abc", text))
    with pytest.raises(ValueError, match="what NaN turns into in int64"):
        fit(np.array(marked([0, 1, 2], -(2**63))))
    with pytest.raises(ValueError, match="mixes strings"):
        fit(marked(["a", "b", 2], None))
    with pytest.raises(ValueError, match="no labelled row"):
        fit([None] * 60)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
def test_numpys_variable_strings_with_gaps(expected):
    y = np.array(marked("abc", None), dtype=np.dtypes.StringDType(na_object=None))
    assert_array_equal(fit(y).predict_proba(X), expected.predict_proba(X))


def test_a_class_may_be_called_none():
    assert "None" in fit(np.array(["None", "Mild", "Severe"])[Y]).classes_


def test_a_probe_needs_every_label(photos):
    probe = ProbeClassifier(quick_aet(max_epochs=0), max_epochs=1)
    with pytest.raises(ValueError, match="row 2, but ProbeClassifier needs a label"):
        probe.fit(photos, ["a", "b", None] * 8)
    assert probe.fit(photos, np.array([-1, 1] * 12, object)).classes_.tolist() == [-1, 1]


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.float32])
def test_narrow_types_train_as_int64_does(expected, dtype):
    assert_array_equal(fit(FEW.astype(dtype)).predict_proba(X), expected.predict_proba(X))


def fit_with_seeds(seeds):
    return DisCoderClusterer(3).fit(X, seeds=seeds)


def test_labels_with_the_index_of_x_in_another_order_are_refused():
    frame, y = pd.DataFrame(X), pd.Series(FEW)
    model, shuffled = DisCoderClassifier(max_epochs=0), frame.sample(frac=1, random_state=0)
    model.fit(shuffled, y.loc[shuffled.index])
    for method in model.fit, model.partial_fit, model.score:
        with pytest.raises(ValueError, match="X and y have the same index in different orders"):
            method(shuffled, y)
    for method in DisCoderClusterer(3).fit_predict, DisCoderClusterer(3).fit_transform:
        with pytest.raises(ValueError, match="X and seeds have the same index"):
            method(shuffled, seeds=y)


@pytest.mark.parametrize(
    "names", [("Loan", "loan "), ("Loan", "LOAN"), ("B", "B\u00a0"), ("Pr\u00eat", "Pre\u0302t")]
)
def test_two_spellings_are_one_seed_and_an_error_as_labels(names):
    seeds = np.full(60, None)
    seeds[np.flatnonzero(Y == 0)[:3]] = names[1], names[0], names[0]
    model = fit_with_seeds(seeds)
    assert model.cluster_names_[0] == names[0] and names[1] not in model.cluster_names_
    assert model.cluster_sizes_[0] == pytest.approx(20, abs=1)
    with pytest.raises(ValueError, match="differ only in case or spaces") as caught:
        fit(marked([*names, "Card"], None))
    assert all(repr(name) in str(caught.value) for name in names)


def test_case_tells_symbols_apart():
    assert fit(marked(["AA", "Aa", "aa"], None)).classes_.tolist() == ["AA", "Aa", "aa"]


@pytest.mark.parametrize("call", [fit, fit_with_seeds])
@pytest.mark.parametrize(
    "container", [list, pd.Series, pl.Series, pa.array, lambda tags: list(map(set, tags))]
)
def test_lists_of_tags_are_no_labels(call, container):
    with pytest.raises(ValueError, match="one label in each row"):
        call(container([["red"], ["red", "round"]] * 30))
