"""Seeds, links and the questions that lead to links."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from generated import groups_of_each_kind
from helpers import quick_aet
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import aetlearn
from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn.metrics import clustering_accuracy

X, y = make_blobs([60] * 4, centers=[(0, 0), (0, 9), (20, 0), (20, 9)], random_state=0)
MEMBERS = [np.flatnonzero(y == group) for group in range(4)]


def clusterer(n_clusters, **params):
    return DisCoderClusterer(n_clusters, **{"max_epochs": 2, "random_state": 0, **params})


def seeds_of(n_rows, **rows):
    seeds = np.full(n_rows, None)
    for name, own in rows.items():
        seeds[own] = name
    return seeds


def links(first, second, count):
    return np.column_stack([MEMBERS[first][:count], MEMBERS[second][-count:]])


@pytest.mark.parametrize("n_clusters", [4, "auto"])
@pytest.mark.parametrize("n_seeds", [1, 3])
def test_one_seeded_group_is_named_and_the_others_are_found(n_clusters, n_seeds):
    model = clusterer(n_clusters).fit(X, seeds=seeds_of(len(X), Fees=MEMBERS[2][:n_seeds]))
    assert model.cluster_names_.tolist() == ["Fees", "Cluster 1", "Cluster 2", "Cluster 3"]
    assert_array_equal(model.labels_ == 0, y == 2)
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize(
    "form",
    [
        lambda known: np.where(known, y, -1),
        lambda known: pd.Series(y).where(known),
        lambda known: pd.Series(y, dtype="Int64").where(known),
        lambda known: [str(label) if own else "" for label, own in zip(y, known, strict=True)],
    ],
)
def test_numbered_seeds_keep_their_numbers(form):
    model = clusterer(4).fit(X, seeds=form(np.arange(len(X)) < 20))
    assert_array_equal(model.labels_, y)
    assert model.cluster_names_.tolist() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("kind", ["vectors", "table", "texts", "documents", "images"])
def test_hints_decide_which_groups_are_joined(kind):
    rows, groups, params = groups_of_each_kind(kind, 4)
    for wanted in groups // 2, groups % 2:
        seeds = np.where(np.arange(len(groups)) < 24, wanted, -1)
        assert np.mean(clusterer(2, **params).fit_predict(rows, seeds=seeds) == wanted) > 0.95


def test_links_spread_to_the_rows_around_them():
    hints = {"must_link": np.r_[links(0, 2, 2), links(1, 3, 2)], "cannot_link": links(0, 1, 2)}
    assert adjusted_rand_score(y // 2, clusterer(2).fit_predict(X)) == 1
    assert adjusted_rand_score(y % 2, clusterer(2).fit_predict(X, **hints)) == 1


def test_one_link_changes_the_number_that_is_found():
    labels = clusterer("auto").fit_predict(X, must_link=links(0, 3, 1))
    assert adjusted_rand_score(y % 3, labels) == 1


def test_two_names_divide_a_single_blob():
    low, high = np.where(y == 0, X[:, 0], np.nan).argsort()[[[4, 12, 20], [39, 47, 55]]]
    model = clusterer("auto").fit(X, seeds=seeds_of(len(X), left=low, right=high))
    assert model.n_clusters_ == 5 and set(y[model.labels_ < 2]) == {0}
    assert np.mean(model.labels_[y == 0] == (X[y == 0, 0] > 0)) > 0.7


def test_a_few_wrong_links_do_no_harm():
    pairs = np.random.RandomState(0).permutation(len(X))[:120].reshape(-1, 2)
    same = (y[pairs[:, 0]] == y[pairs[:, 1]]) ^ (np.arange(len(pairs)) % 10 == 0)
    for n_clusters in 4, "auto":
        labels = clusterer(n_clusters).fit_predict(
            X, must_link=pairs[same], cannot_link=pairs[~same]
        )
        assert adjusted_rand_score(y, labels) > 0.98


def test_a_rare_group_is_grown_from_its_seeds():
    rows, digits = load_digits(return_X_y=True)
    kept = np.r_[np.flatnonzero(digits == 4)[:12], np.flatnonzero(digits < 3)]
    rows, rare = rows[kept], digits[kept] == 4
    model = clusterer(4, cluster_prior="learn").fit(rows, seeds=seeds_of(len(rows), four=[0, 1, 2]))
    assert np.sum((model.labels_ == 0) != rare) <= 3


def with_rare_group(shift):
    """Three large groups, after twelve rows that overlap the first. Their mean is ``shift`` off."""
    rng, groups = np.random.default_rng(0), np.r_[[0] * 12, np.arange(600) % 3]
    rows = 6 * np.eye(12)[groups] + rng.normal(size=(612, 12))
    rows[:3] -= rows[:3].mean(0) - 6 * np.eye(12)[0]
    rows[:12, -1] += shift
    return rows


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_clusters", [4, "auto"])
def test_a_rare_group_that_overlaps_a_large_one_is_named_alone(n_clusters):
    model = clusterer(n_clusters).fit(with_rare_group(4), seeds=seeds_of(612, rare=[0, 1, 2]))
    named = model.labels_ == 0
    assert named[:12].sum() >= 9 and named[12:].sum() <= 12


@pytest.mark.filterwarnings("error")
def test_seeds_name_their_cluster_and_warn_only_if_they_lie_to_one_side():
    seeds = seeds_of(612, first=[0, 1, 2])
    assert clusterer(3).fit(with_rare_group(0), seeds=seeds).cluster_sizes_[0] == 212
    with pytest.warns(ConvergenceWarning, match="seeds of 'first'.*do not stand out"):
        assert clusterer(3).fit(with_rare_group(3.3), seeds=seeds).cluster_sizes_[0] == 212


def test_seeded_rows_are_not_lost_to_sampling(monkeypatch):
    monkeypatch.setattr("aetlearn._fitting.representation.subsample_size", lambda *_: 100)
    monkeypatch.setattr("aetlearn._modalities.vectors.modality.Vectors.has_cheap_descriptor", False)
    rows = np.r_[X, [[40, 40], [40, 41], [41, 40]]]
    model = clusterer("auto", n_clusters_range=(4, 9))
    model.fit(rows, seeds=seeds_of(len(rows), far=[-3, -2, -1]))
    assert np.flatnonzero(model.labels_ == 0).tolist() == [240, 241, 242]


def test_a_pile_of_copies_can_be_named():
    rows = np.r_[X, np.full((50, 2), 10.0)]
    model = clusterer("auto").fit(rows, seeds=seeds_of(len(rows), blank=[-1]))
    assert np.flatnonzero(model.labels_ == 0).tolist() == list(range(240, 290))


def test_hints_pass_through_a_pipeline():
    seeds = seeds_of(len(X), Fees=MEMBERS[1][:2])
    pipeline = make_pipeline(StandardScaler(), clusterer(4))
    assert pipeline.fit(X, discoderclusterer__seeds=seeds)[-1].cluster_names_[0] == "Fees"
    with sklearn.config_context(enable_metadata_routing=True):
        model = clusterer(4).set_fit_request(seeds=True, must_link=True, cannot_link=True)
        pipeline = make_pipeline(StandardScaler(), model)
        hints = {"seeds": seeds, "must_link": links(0, 0, 1), "cannot_link": links(0, 1, 1)}
        assert_array_equal(pipeline.fit_predict(X, **hints) == 0, y == 1)
        assert_array_equal(pipeline.fit_transform(X, **hints).argmax(1) == 0, y == 1)


def test_other_hints_do_not_resume_a_checkpoint(tmp_path):
    for group in 1, 2:
        seeds = seeds_of(len(X), Fees=MEMBERS[group][:2])
        labels = clusterer(4, checkpoint_dir=tmp_path).fit_predict(X, seeds=seeds)
        assert_array_equal(labels == 0, y == group)


@pytest.mark.parametrize(
    ("hints", "words"),
    [
        ({"must_link": [(1, 7), (7, 9)], "cannot_link": [(9, 1)]}, r"along the rows \[9, 7, 1\]"),
        (
            {"seeds": seeds_of(240, a=[3], b=[5]), "must_link": [(5, 3)]},
            "3 and 5 .* different seeds",
        ),
        ({"seeds": seeds_of(240, a=[3, 5]), "cannot_link": [(3, 5)]}, "3 and 5 .* by cannot_link"),
        ({"cannot_link": [(4, 4)]}, "row 4 from itself"),
        ({"must_link": [(0, 240)]}, "must_link names row 240"),
        ({"cannot_link": [0, 1]}, "cannot_link must hold pairs"),
        ({"must_link": [(0.5, 1)]}, "must_link must hold pairs"),
        ({"seeds": ["a", None]}, "seeds has 2"),
        ({"seeds": {0: "a"}}, "an entry for each row"),
        ({"seeds": np.array(["a"] + [-1] * 239)}, 'seeds holds the string "-1"'),
        ({"seeds": np.arange(240) % 5}, "5 names.* only 4"),
    ],
)
def test_bad_hints_are_refused(hints, words):
    model = clusterer(4)
    with pytest.raises((ValueError, TypeError), match=words):
        model.fit(X, **hints)
    assert vars(model) == vars(clusterer(4))


def test_hints_after_a_warm_start_repeat_no_pretraining(monkeypatch):
    rows, groups, params = groups_of_each_kind("images", 4)
    model = clusterer(2, encoder=quick_aet(), warm_start=True, **params).fit(rows)
    monkeypatch.setattr(AETFeaturizer, "_fit", None)
    model.fit(rows, seeds=np.where(np.arange(len(rows)) < 24, groups % 2, -1))
    assert np.mean(model.labels_ == groups % 2) > 0.95 and model.config_.descriptor == "learned"


def test_hints_that_could_not_be_followed_are_refused():
    with pytest.raises(ValueError, match="max_epochs=0"):
        clusterer(4, encoder="mlp", max_epochs=0).fit(X, must_link=[(0, 1)])
    with pytest.raises(ValueError, match=r"rows \[240\], which seeds names 'b'"):
        clusterer(4).fit(np.r_[X, X[:1]], seeds=seeds_of(241, a=[0], b=[240]))


def test_answers_to_the_suggested_pairs_mend_a_partition():
    rows, groups = make_blobs([40] * 6, 5, random_state=1)
    classes, pairs = np.array([0, 1, 2, 0, 1, 1])[groups], np.empty((0, 2), int)
    model = clusterer(3).fit(rows)
    assert clustering_accuracy(classes, model.labels_) < 0.85
    for _ in range(4):
        pairs = np.r_[pairs, model.suggest_pairs(rows, 8)]
        same = classes[pairs[:, 0]] == classes[pairs[:, 1]]
        model.fit(rows, must_link=pairs[same], cannot_link=pairs[~same])
    assert clustering_accuracy(classes, model.labels_) > 0.98


def test_no_answers_to_suggested_pairs_contradict_each_other():
    rng, model = np.random.RandomState(0), clusterer(4).fit(X)
    pairs, same = np.empty((0, 2), int), np.empty(0, bool)
    for _ in range(3):
        asked = model.suggest_pairs(X, 40)
        assert asked.shape == (40, 2)
        pairs, same = np.r_[pairs, asked], np.r_[same, rng.rand(40) < 0.5]
        model.fit(X, must_link=pairs[same], cannot_link=pairs[~same])
    assert len(set(map(frozenset, pairs.tolist()))) == 120


def test_only_open_pairs_are_suggested_also_after_saving(tmp_path):
    rows = X[np.r_[MEMBERS[0][:3], MEMBERS[1][:3]]]
    model = clusterer(2).fit(rows, seeds=["a", "a", None, "b", None, None], must_link=[(3, 4)])
    before = pickle.dumps(model)
    model.save(tmp_path / "model")
    pairs = aetlearn.load(tmp_path / "model").suggest_pairs(rows, 20)
    assert_array_equal(pairs, model.suggest_pairs(rows, 20))
    assert len(pairs) == 5 and np.isin(pairs, [2, 5]).any(1).all()
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="among the 6 rows of the fit"):
        model.suggest_pairs(rows[:5], 3)


@pytest.mark.parametrize("kind", ["table", "texts", "documents", "images"])
@pytest.mark.usefixtures("small_fits")
def test_pairs_are_suggested_for_each_kind_of_input(kind):
    rows, _, params = groups_of_each_kind(kind, 3)
    pairs = clusterer(3, **params).fit(rows).suggest_pairs(rows, 6)
    assert len(set(map(frozenset, pairs.tolist()))) == 6 and (pairs[:, 0] != pairs[:, 1]).all()
