"""A classifier's wrong labels, rows of no known class and probabilities, and its report."""

import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from saved_models.make import inputs
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import aetlearn
from aetlearn import DisCoderClassifier
from aetlearn.inspection import describe_clusters
from aetlearn.labeling import suggest_rows

NAMES = np.array(["ash", "<b>birch</b>", "cedar", "date"], object)
GROUP, WRONG = np.arange(240) % 4, [0, 5]
X = 8 * np.eye(4, 5)[GROUP] + np.random.RandomState(0).randn(240, 5)


def quick(**params):
    return DisCoderClassifier(**{"max_epochs": 20, "random_state": 0, **params})


def given_labels():
    """Ten for each group but the last, and two of them wrong."""
    y = np.where((np.arange(240) < 40) & (GROUP < 3), NAMES[GROUP], None)
    y[WRONG] = NAMES[[1, 2]]
    return y


def rows_of(kind):
    rng = np.random.RandomState(0)
    if kind == "table":
        note = [f"private{row}" for row in range(240)]
        town = np.array(["Ayr", "Bath", "Cork", "Derby"])[GROUP]
        return pd.DataFrame({"height": X[:, 0], "girth": X[:, 1], "town": town, "note": note})
    if kind == "texts":
        words = np.array([f"{a}{b}word" for a in "bcdf" for b in "ghjklmnpqrst"]).reshape(4, -1)
        return [" ".join(rng.choice(words[own], 8)) for own in GROUP]
    if kind == "images":
        shapes = np.array([np.eye(8), np.eye(8)[::-1], *(np.indices((8, 8)) % 4 == 1)])
        return (shapes[GROUP] + 0.3 * rng.rand(240, 8, 8)).astype(np.float32)
    return X


@pytest.fixture(scope="module", params=["vectors", "table", "texts", "images"])
def fitted(request):
    rows = rows_of(request.param)
    params = {"table": {"column_kinds": {"note": "ignore"}}, "images": {"max_epochs": 3}}
    return quick(**params.get(request.param, {})).fit(rows, given_labels()), rows


def test_wrong_labels_are_the_most_doubted_and_are_not_repeated(fitted):
    model, rows = fitted
    confidence, has_label = model.label_confidence_, pd.notna(given_labels())
    assert_array_equal(np.isfinite(confidence), has_label)
    assert confidence[WRONG].max() < 0.1 and np.sort(confidence)[2] > 0.5
    assert_array_equal(model.predict(rows)[GROUP < 3], NAMES[GROUP[GROUP < 3]])


def test_a_class_without_a_label_is_found_and_gets_no_confidence(fitted):
    model, rows = fitted
    scores, confidence = model.score_samples(rows), model.predict_proba(rows).max(1)
    assert roc_auc_score(GROUP < 3, scores) > 0.98
    assert np.median(scores[GROUP == 3]) < 0 < np.quantile(scores[GROUP < 3], 0.05)
    assert np.median(confidence[GROUP == 3]) < 0.6 and np.median(confidence[GROUP < 3]) > 0.9


def test_a_stored_classifier_gives_the_same(fitted, tmp_path):
    model, rows = fitted
    model.save(tmp_path / "model")
    for opened in (aetlearn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(opened.predict_proba(rows), model.predict_proba(rows))
        assert_array_equal(opened.score_samples(rows), model.score_samples(rows))
        assert_array_equal(opened.label_confidence_, model.label_confidence_)
        assert GROUP[suggest_rows(rows, 1, classifier=opened, random_state=0)] == [3]


def test_the_exported_classifier_gives_the_same_also_for_an_empty_row():
    table = pd.DataFrame(X).add_prefix("size")
    table.iloc[100], table.iloc[101, 2] = np.nan, np.nan
    model = quick(max_epochs=2).fit(table, given_labels())
    exported = model.to_torch()(torch.tensor(table.to_numpy()).float()).detach()
    assert_allclose(exported, model.predict_proba(table), atol=1e-4)


def test_the_report_has_both_lists_and_no_ignored_value(fitted):
    model, rows = fitted
    report = describe_clusters(make_pipeline(model), rows)
    assert sorted(report.doubtful_labels.index) == WRONG
    assert report.doubtful_labels.loc[0, ["label", "predicted"]].tolist() == [NAMES[1], NAMES[0]]
    assert len(report.unknown_rows) > 30 and np.mean(GROUP[report.unknown_rows.index] == 3) > 0.9
    page = report.to_html().partition('id="doubtful-labels"')[2].partition('id="unknown-rows"')
    lists = page[0] + page[2].partition("</section>")[0]
    assert ">row 5<" in page[0] and f">row {report.unknown_rows.index[0]}<" in lists
    assert "&lt;b&gt;birch" in lists and "<b>birch" not in lists
    assert "private" not in lists and ("Derby" in lists) == isinstance(rows, pd.DataFrame)
    assert describe_clusters(model, rows[::-1]).doubtful_labels is None


def test_the_lists_show_no_ignored_column_under_another_name():
    table = rows_of("table")
    table.index = table["note"].tolist()
    model = make_pipeline(
        FunctionTransformer(lambda frame: frame.add_prefix("my_")),
        quick(max_epochs=2, column_kinds={"my_note": "ignore"}),
    )
    model.fit(table, given_labels())
    with pytest.warns(UserWarning, match='sets to "ignore"'):
        report = describe_clusters(model, table, context=table["note"].rename("remark"))
    page = report.to_html()
    assert ">row 5<" in page.partition('id="doubtful-labels"')[2].partition("</section>")[0]
    assert "private" not in page + report.doubtful_labels.to_csv() + report.unknown_rows.to_csv()


def test_rows_unlike_all_training_rows_score_low_also_when_exported():
    known = GROUP < 3
    model = quick().fit(X[known], np.where(np.arange(240) < 20, GROUP, -1)[known])
    scores = model.score_samples(X)
    assert scores[~known].max() < 0 and np.mean(scores[known] < 0) < 0.03
    assert model.predict_proba(X[~known]).max() < 0.6
    exported = model.to_torch()(torch.tensor(X).float()).detach()
    assert_allclose(exported, model.predict_proba(X), atol=1e-4)


def test_the_mean_confidence_estimates_the_accuracy_where_classes_overlap():
    rng, y = np.random.RandomState(0), np.arange(900) % 3
    rows = rng.randn(900, 12) + 1.4 * np.eye(12)[y]
    proba = (
        quick(max_epochs=60).fit(rows, np.where(np.arange(900) < 150, y, -1)).predict_proba(rows)
    )
    confidence, is_right = proba.max(1)[150:], (proba.argmax(1) == y)[150:]
    assert is_right.mean() < 0.8 and abs(confidence.mean() - is_right.mean()) < 0.08
    assert is_right[confidence > 0.8].mean() > 0.8


def test_clear_classes_in_two_columns_get_high_confidence():
    rows, y = make_moons(400, noise=0.05, random_state=0)
    model = quick(max_epochs=60).fit(rows, np.where(np.arange(400) < 20, y, -1))
    assert model.score(rows, y) > 0.99 and model.predict_proba(rows).max(1).mean() > 0.95


def test_no_centroid_is_a_row():
    state = quick(max_epochs=1, normalize=None).fit(X, given_labels())._calibration
    points = (X @ state["axes"] - state["origin"]) @ state["whitening"]
    assert len(state["centroids"]) <= 30 and cdist(points, state["centroids"]).min() > 0.05


def test_duplicates_judge_each_other_and_a_lone_label_is_not_doubted():
    rows, y = np.repeat(X[:12], 10, axis=0), np.repeat(GROUP[:12] % 3, 10)
    rows, y = np.vstack([rows, X[:1] + 30]), np.append(y, 3)
    y[0] = 1
    confidence = quick(max_epochs=1).fit(rows, y).label_confidence_
    assert confidence[0] <= 0.1 and confidence[1:-1].min() > 0.75 and confidence[-1] == 1 / 4


def test_labels_beyond_the_sample_are_judged_too(monkeypatch):
    monkeypatch.setattr("aetlearn._fitting.given_labels.subsample_size", lambda _: 60)
    y = np.where(np.arange(240) % 30 == 0, (GROUP + 1) % 4, GROUP)
    confidence = quick(max_epochs=1).fit(X, y).label_confidence_
    assert_array_equal(confidence < 0.5, y != GROUP)


def test_a_stream_judges_labels_before_it_learns_them_and_keeps_the_calibration():
    model = quick().fit(X, np.where(np.arange(240) < 20, GROUP, -1))
    scores = model.score_samples(X)
    model.partial_fit(X[:4], [0, 0, -1, 3])
    assert model.label_confidence_[1] < 0.3 < model.label_confidence_[[0, 3]].min()
    assert_array_equal(model.score_samples(X), scores)
    with pytest.raises(ValueError, match="Fit it again"):
        clone(model).partial_fit(X, GROUP).score_samples(X)


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[1].glob("saved_models/format[123]/classifier*.joblib")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_a_released_classifier_asks_for_a_new_fit_and_still_has_a_report(path):
    model, (rows, _) = joblib.load(path), inputs(path.stem)
    with pytest.raises(ValueError, match="Fit it again"):
        model.score_samples(rows)
    with pytest.raises(AttributeError, match="Fit it again"):
        _ = model.label_confidence_
    assert describe_clusters(model, rows).unknown_rows is None
    assert len(suggest_rows(rows, 2, classifier=model)) == 2


def test_new_words_and_a_warm_start():
    texts, y = rows_of("texts"), given_labels()
    model = quick(max_epochs=2).fit(texts, y)
    model.partial_fit([f"{text} novel term{row % 3}" for row, text in enumerate(texts)], y)
    assert np.median(model.score_samples(texts)[GROUP == 3]) < 0
    y[np.flatnonzero(GROUP == 3)[:10]] = NAMES[0]
    model.set_params(warm_start=True).fit(texts, y)
    assert np.median(model.score_samples(texts)[GROUP == 3]) > 0
