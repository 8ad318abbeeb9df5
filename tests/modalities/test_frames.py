"""Mixed tables, fitted as they are."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from generated import customers, tickets
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import aetlearn
from aetlearn import DisCoderClassifier, DisCoderClusterer, DisCoderFeaturizer

FRAME, Y = customers()


def clusterer(n_clusters=3, **params):
    return DisCoderClusterer(n_clusters, **{"max_epochs": 10, "random_state": 0, **params})


@pytest.fixture(scope="module")
def model():
    return clusterer().fit(FRAME)


def test_the_segments_and_their_number_are_found():
    found = clusterer("auto").fit(FRAME)
    assert found.n_clusters_ == 3
    assert adjusted_rand_score(Y, found.labels_) > 0.97


def test_every_column_shows_how_it_was_read(model):
    assert model.column_kinds_ == {
        "customer": "ignore",
        "age": "number",
        "spend": "number",
        "joined": "date",
        "plan": "category",
        "region": "category",
        "newsletter": "category",
        "country": "ignore",
    }
    counted = {name for name, weight in model.column_weights_.items() if weight}
    assert counted == {"age", "spend", "joined", "plan"}
    assert model.feature_names_in_.tolist() == FRAME.columns.tolist()


def test_column_kinds_overrides_some_columns():
    found = clusterer(column_kinds={"plan": "ignore", "age": "category"}).fit(FRAME)
    assert (found.column_kinds_["age"], found.column_kinds_["spend"]) == ("category", "number")
    assert found.column_weights_["plan"] == 0
    assert_array_equal(found.predict(FRAME.assign(plan="Pro")), found.labels_)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [({"aeg": "number"}, "'aeg', which is no column"), ({"age": "int"}, "must be one of")],
)
def test_wrong_column_kinds_are_named(kinds, message):
    with pytest.raises(ValueError, match=message):
        clusterer(column_kinds=kinds).fit(FRAME)


def as_saved(frame):
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "nullable": pd.DataFrame.convert_dtypes,
    "csv": as_saved,
    "separators": lambda f: as_saved(f.assign(spend=f.spend.map("${:,.2f}".format))),
    "a missing-value marker": lambda f: f.assign(age=f.age.astype(object).fillna("-")),
    "a missing-value code": lambda f: f.assign(age=f.age.fillna(-9999)),
    "dates as text": lambda f: f.assign(joined=f.joined.dt.strftime("%d/%m/%Y")),
    "case": lambda f: f.assign(plan=f.plan.where(f.index % 3 > 0, f.plan.str.upper() + " ")),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_other_forms_give_the_same_model(model, form):
    assert_allclose(
        clusterer().fit(form(FRAME)).predict_proba(form(FRAME)),
        model.predict_proba(FRAME),
        atol=1e-5,
    )


def test_a_missing_value_code_is_named():
    found = clusterer(max_epochs=0).fit(FRAME.assign(age=FRAME.age.fillna(-9999)))
    assert found.missing_codes_ == {"age": [-9999]}


def test_missing_values_make_no_cluster():
    holes = FRAME.mask(np.random.default_rng(0).random((len(FRAME), 1)) < [0, 0.4, 0.4, *[0] * 5])
    assert adjusted_rand_score(Y, clusterer("auto").fit_predict(holes)) > 0.95


@pytest.mark.parametrize("n_clusters", [3, "auto"])
def test_empty_rows_change_nothing(model, n_clusters):
    padded = pd.read_csv(io.StringIO(FRAME.to_csv(index=False) + ",,,,,,,\n" * 200))
    found = clusterer(n_clusters).fit(padded)
    assert found.n_clusters_ == 3 and found.column_weights_ == model.column_weights_
    assert adjusted_rand_score(model.labels_, found.labels_[:300]) == 1


def test_new_rows_are_read_by_name(model):
    new, y = customers(seed=1)
    expected = model.predict_proba(new)
    assert adjusted_rand_score(y, expected.argmax(1)) > 0.95
    other = new[new.columns[::-1]].drop(columns="customer").assign(note="x")
    assert_array_equal(model.predict_proba(pl.from_pandas(other)), expected)
    assert_allclose(model.predict_proba(new[7:8]), expected[7:8], atol=1e-5)
    with pytest.raises(ValueError, match=r"lacks columns .*'spend'"):
        model.predict(new.drop(columns="spend"))


def test_new_rows_may_write_what_the_fit_got_as_numbers_and_dates(model):
    written = FRAME.assign(
        spend=FRAME.spend.map("{:.2f} €".format).str.replace(".", ","),
        joined=FRAME.joined.dt.strftime("%d/%m/%Y"),
    )
    assert_allclose(model.predict_proba(written), model.predict_proba(FRAME), atol=1e-5)
    with pytest.raises(ValueError, match="day or the month first"):
        model.predict(written[:1].assign(joined="01/02/2024"))


def test_a_new_category_is_missing_and_so_may_a_whole_column_be(model):
    with pytest.warns(UserWarning, match=r"\['plan'\] of X are empty"):
        without = model.predict_proba(FRAME.assign(plan=np.nan))
        assert_array_equal(model.predict_proba(FRAME.assign(plan="Team")), without)
    assert adjusted_rand_score(Y, without.argmax(1)) > 0.95
    with pytest.warns(UserWarning, match=r"\['spend'\] of X are empty"):
        assert adjusted_rand_score(Y, model.predict(FRAME.assign(spend=None))) > 0.95


def test_a_text_column_counts_beside_the_others():
    texts, y = tickets(240)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"body": texts, "minutes": rng.normal(y), "coin": rng.random(240) < 0.5})
    found = clusterer().fit(frame)
    assert found.column_kinds_["body"] == "text"
    assert adjusted_rand_score(y, found.labels_) > 0.95


def test_a_category_of_many_levels_counts_and_stays_narrow():
    rng, y = np.random.default_rng(0), np.arange(3000) % 3
    shops = [f"s{shop}" for shop in 3 * rng.integers(50, size=3000) + y]
    found = clusterer(max_epochs=3).fit(
        pd.DataFrame({"shop": shops, "a": rng.normal(1.5 * y), "b": rng.normal(1.5 * (y == 1))})
    )
    assert found.input_spec_.shape[0] < 10
    assert adjusted_rand_score(y, found.labels_) > 0.9


def test_coordinates_in_a_frame_keep_their_shape():
    points, y = make_moons(400, noise=0.04, random_state=0)
    labels = clusterer(2).fit_predict(pd.DataFrame(points, columns=["x", "y"]))
    assert adjusted_rand_score(y, labels) > 0.95


def test_curved_groups_with_clear_gaps_are_kept_among_more_columns():
    points, y = make_circles(500, noise=0.03, factor=0.5, random_state=0)
    frame = pd.DataFrame(np.c_[points, points @ [[10, 10], [10, -10]]]).add_prefix("x")
    assert adjusted_rand_score(y, clusterer(2).fit_predict(frame)) > 0.95


def test_two_dozen_rows_keep_their_measurements():
    frame, y = customers(24)
    found = clusterer().fit(frame)
    assert min(found.column_weights_[name] for name in ("age", "spend", "joined")) > 0.5
    assert adjusted_rand_score(y, found.labels_) == 1


@pytest.mark.parametrize(
    "rows", [FRAME.to_dict("records"), FRAME.to_numpy().tolist(), FRAME.to_records()]
)
def test_records_ask_for_a_frame(rows):
    with pytest.raises(TypeError, match="Make a frame"):
        clusterer().fit(rows)


def test_a_frame_of_embeddings_is_the_array():
    rows = make_blobs(100, 64, random_state=0)[0]
    frame = pd.DataFrame(rows).add_prefix("d")
    assert_allclose(
        clusterer().fit(frame).predict_proba(frame),
        clusterer().fit(rows).predict_proba(rows),
        atol=1e-4,
    )


def test_a_frame_of_numbers_exports_to_torch():
    frame = FRAME[["customer", "age", "spend"]].dropna()
    found = clusterer().fit(frame)
    exported = found.to_torch()(torch.tensor(frame.to_numpy(np.float32)))
    assert_allclose(exported.detach(), found.transform(frame), atol=1e-3)


@pytest.mark.parametrize("form", [pd.DataFrame, lambda frame: frame.to_numpy(float)])
def test_one_hot_columns_export_to_torch(form):
    frame = pd.get_dummies(FRAME[["spend", "plan"]])
    found = clusterer().fit(form(frame))
    assert all(found.column_weights_.values())
    exported = found.to_torch()(torch.tensor(frame.to_numpy(np.float32)))
    assert_allclose(exported.detach(), found.transform(form(frame)), rtol=1e-3, atol=1e-3)


def test_a_model_is_saved_and_pickled(tmp_path):
    frame = FRAME.assign(note=np.array(tickets(900)[0]).reshape(-1, 3)[np.arange(300), Y])
    found = clusterer(column_kinds={"region": "ignore"}).fit(frame)
    found.save(tmp_path / "model")
    for opened in aetlearn.load(tmp_path / "model"), pickle.loads(pickle.dumps(found)):
        assert_array_equal(opened.predict_proba(frame), found.predict_proba(frame))
        assert opened.column_weights_ == found.column_weights_


def test_a_fit_resumes_and_goes_on(tmp_path, model):
    first = clusterer(checkpoint_dir=tmp_path).fit(FRAME)
    files = sorted(tmp_path.iterdir())
    again = clusterer(checkpoint_dir=tmp_path).fit(FRAME)
    assert files and sorted(tmp_path.iterdir()) == files
    assert_array_equal(again.predict_proba(FRAME), first.predict_proba(FRAME))
    again.partial_fit(customers(seed=1)[0])
    assert adjusted_rand_score(Y, again.predict(FRAME)) > 0.95


def test_the_classifier_learns_from_three_labels_a_class():
    few = np.full(len(Y), -1)
    for segment in range(3):
        few[np.flatnonzero(segment == Y)[:3]] = segment
    classifier = DisCoderClassifier(max_epochs=20, random_state=0).fit(FRAME, few)
    assert classifier.score(*customers(seed=1)) > 0.95


def test_the_featurizer_works_in_a_pipeline_under_a_search():
    steps = DisCoderFeaturizer(8, max_epochs=10, random_state=0), LogisticRegression()
    grid = {"discoderfeaturizer__column_kinds": ["auto", {"plan": "ignore"}]}
    search = GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(FRAME, Y)
    assert search.cv_results_["mean_test_score"].min() > 0.95


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.read_csv(io.StringIO(FRAME.to_csv(sep=";"))), "with ';' as its separator"),
        (pd.read_csv(io.StringIO("Customers,,,,,,,,\n" + FRAME.to_csv())), "looks like a title"),
        (pd.read_csv(io.StringIO("Customers\n" + FRAME.to_csv(index=False))), "like a title"),
        (FRAME[["customer", "country"]], "No column of X tells its rows apart"),
        (FRAME.assign(joined=np.resize(["01/02/2024", "03/04/2024"], 300)), "'joined'.*month"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(frame, message):
    with pytest.raises(ValueError, match=message):
        clusterer().fit(frame)
