"""``split`` and ``update``."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from generated import TOPICS, groups_of_each_kind, tickets
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import composed, make
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import _safe_indexing as take

import aetlearn
from aetlearn import DisCoderClusterer
from aetlearn._storage.migrations import estimate_centroids

KINDS = ["vectors", "table", "texts", "documents", "images"]
CENTERS = 8.0 * np.eye(6)
SAVED = Path(__file__).parents[1] / "saved_models"


def clusterer(n_clusters, **params):
    return DisCoderClusterer(n_clusters, **{"max_epochs": 2, "random_state": 0, **params})


def blobs(sizes, seed, shift=0.0):
    return make_blobs(sizes, centers=CENTERS[: len(sizes)] + shift, random_state=seed)


@pytest.fixture(scope="module")
def model():
    X, y = blobs([100] * 4, 0)
    return clusterer(4).fit(X, seeds=np.where(np.arange(400) < 30, y, -1)).rename({1: "Fees"})


@pytest.mark.parametrize("kind", KINDS)
def test_a_split_finds_merged_groups_and_moves_no_other_row(kind):
    X, y, params = groups_of_each_kind(kind, 4)
    whole = clusterer(4, **params).fit(X, seeds=np.where(np.arange(len(y)) < 12, y, -1))
    merged = whole.merge([[1, 3]])
    before = pickle.dumps(merged)
    split, inside = merged.split(1, X), merged.labels_ == 1
    assert pickle.dumps(merged) == before
    assert adjusted_rand_score(y, split.labels_) > 0.9
    assert_array_equal(split.labels_[~inside], merged.labels_[~inside])
    assert set(split.labels_[inside]) == {1, 3}
    assert_array_equal(split.predict(X), split.labels_)
    assert_array_equal(split.merge(3).predict(X), merged.labels_)


def test_names_the_prior_and_the_tree_follow_a_split(model):
    X, y = blobs([100, 50, 150, 100], 1)
    merged = model.merge([[1, 2, 3]])
    split = merged.split(1, X, "auto")
    assert split.n_clusters == split.n_clusters_ == 4
    assert split.cluster_names_.tolist() == ["0", "Fees", "Cluster 2", "Cluster 3"]
    assert_array_equal(split.labels_, np.array([0, 3, 1, 2])[y])
    assert_allclose(split.cluster_prior_, [0.25, 0.375, 0.25, 0.125], atol=0.01)
    assert 0 not in split.children_[:2] and (np.diff(split.distances_) >= 0).all()
    anywhere = np.random.RandomState(0).uniform(-2, 6, (2000, 6))
    assert_array_equal(split.predict(anywhere) == 0, merged.predict(anywhere) == 0)


def test_a_split_follows_curved_parts():
    X, y = make_circles(400, factor=0.3, noise=0.03, random_state=0)
    assert adjusted_rand_score(y, clusterer(1).fit(X).split(0, X).labels_) == 1


def test_the_parts_of_a_split_get_their_own_words_and_centroids():
    X, y, params = groups_of_each_kind("texts", 2)
    whole = clusterer(1, **params).fit(X)
    split = whole.split(0, X)
    for part, words in enumerate(split.top_words(n_words=5)):
        own = " ".join(take(X, y == y[split.labels_ == part][0])).split()
        assert all(own.count(word) > 0.9 * " ".join(X).split().count(word) for word in words)
    assert split.score_samples(X).mean() > 1.1 * whole.score_samples(X).mean()


@pytest.mark.parametrize(
    ("cluster", "n_clusters", "words"),
    [
        (4, 2, "at most 3"),
        ("Fees", 2, "an integer"),
        (0, 1, "at least 2"),
        (0, 9, "Cluster 0 has 5 distinct rows"),
        (3, 2, "Cluster 3 has 0 distinct rows"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(model, cluster, n_clusters, words):
    before = pickle.dumps(model)
    with pytest.raises((ValueError, TypeError), match=words):
        model.split(cluster, blobs([5, 30, 30], 1)[0], n_clusters)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:The columns .'plan'. of X")  # the new group has a new plan
def test_an_update_appends_a_new_group_and_keeps_the_old_numbers(kind):
    X, y, params = groups_of_each_kind(kind, 4, 400)
    earlier = (np.arange(400) < 200) & (y < 3)
    old, new = take(X, earlier), take(X, np.arange(200, 400))
    first = clusterer(3, **params).fit(old).rename({0: "Fees"})
    before = pickle.dumps(first)
    updated = first.update(new)
    assert pickle.dumps(first) == before
    assert updated.cluster_names_.tolist() == ["Fees", "Cluster 1", "Cluster 2", "Cluster 3"]
    assert np.mean(updated.predict(old) == first.labels_) > 0.98
    assert np.mean((updated.predict(X) == 3) == (y == 3)) > 0.98
    assert_array_equal(updated.labels_, updated.predict(new))
    unseen = take(X, (np.arange(400) < 200) & (y == 3))
    usual = np.median(first.score_samples(old))
    gaps = [usual - np.median(each.score_samples(unseen)) for each in (first, updated)]
    assert gaps[1] < gaps[0] / 2
    assert updated.update(take(X, np.arange(200))).n_clusters_ == 4


@pytest.mark.parametrize(
    ("sizes", "n_new"),
    [
        ([100, 100, 100, 100], 0),
        ([400, 20, 20, 0], 0),
        ([0, 1], 0),
        ([3, 3, 3, 3], 0),
        ([100, 100, 0, 0, 40, 15], 2),
        ([0, 0, 0, 0, 80], 1),
    ],
)
def test_only_new_groups_are_appended_whatever_the_old_ones_get(model, sizes, n_new):
    X, y = blobs(sizes, 1)
    updated = model.update(X)
    assert updated.cluster_names_[:4].tolist() == model.cluster_names_.tolist()
    assert updated.n_clusters_ == 4 + n_new == len(updated.children_) + 1
    assert adjusted_rand_score(y, updated.labels_) == 1
    assert updated.cluster_prior_.sum() == pytest.approx(1)
    assert_array_equal(updated.predict(blobs([100] * 4, 0)[0]), model.labels_)


@pytest.mark.parametrize("groups", [[4] * 450, [4] * 30, [3, 4, 5] * 50, [0, 4] * 60])
@pytest.mark.filterwarnings("ignore:The values of column")  # the groups lie far outside
def test_an_update_with_mostly_new_rows_leaves_the_old_clusters(groups):
    def rows(y, seed):
        return 15 * np.eye(6)[y] + np.random.default_rng(seed).normal(size=(len(y), 6))

    old = rows(np.arange(450) % 3, 0)
    first = clusterer(3).fit(old)
    updated = first.update(rows(groups, 1))
    assert updated.n_clusters_ == len({0, 1, 2, *groups})
    assert_array_equal(updated.predict(old), first.labels_)


@pytest.mark.filterwarnings("ignore:The values of column")
@pytest.mark.parametrize("sizes", [[4], [0, 0, 0, 0, 4]], ids=["beyond one cluster", "off all"])
def test_a_few_far_rows_move_no_cluster(model, sizes):
    updated = model.update(blobs(sizes, 1)[0] * 3)
    X, _ = blobs([100] * 4, 0)
    assert_array_equal(updated.score_samples(X).round(3), model.score_samples(X).round(3))


def test_updates_follow_a_slow_drift(model):
    updated, step = model, 0.6 * (np.eye(6)[1] - np.eye(6)[0])
    for month in range(1, 9):
        X, y = blobs([100] * 4, month, month * step)
        updated = updated.update(X)
    assert np.mean(model.predict(X) == y) < 0.9
    assert updated.n_clusters_ == 4 and np.mean(updated.labels_ == y) > 0.99


def test_an_update_keeps_no_trace_of_a_clusters_only_row(model):
    X, y = blobs([100, 100, 100, 1], 1)
    moved = X + 0.01 * (y == 3)[:, None]
    first, second = (model.update(rows).encoder_.head for rows in (X, moved))
    assert_array_equal(first.places[first.owners == 3], second.places[first.owners == 3])


def test_centroids_that_are_estimated_for_an_old_model_are_no_rows():
    points, labels = np.eye(10), np.repeat([0, 1, 2], [6, 3, 1])
    logits = np.eye(3)[labels] * np.arange(1.0, 11)[:, None]
    centroids = estimate_centroids(points, logits, points).points()
    assert_allclose(centroids, [points[3:6].mean(0), points[6:9].mean(0)], atol=1e-6)


def test_a_new_word_counts_for_the_old_cluster_that_uses_it():
    X, y, params = groups_of_each_kind("texts", 3)
    first = clusterer(3, **params).fit(X)
    words = ["quokka", "numbat", "wombat"]
    later = [f"{text} {words[y[i]]}" if i % 7 < 2 else text for i, text in enumerate(X)]
    updated = first.update(later)
    assert updated.n_clusters_ == 3
    assert updated.predict(words).tolist() == [first.labels_[y == k][0] for k in range(3)]


@pytest.mark.parametrize("seed", range(2))
def test_a_topic_that_shares_no_word_with_the_old_ones_is_new(seed):
    travel = ["flight", "hotel", "luggage", "visa", "airport", "booking", "seat", "taxi", "tour"]
    X, y = tickets(320, [*TOPICS, travel], seed)
    first = clusterer(3, max_epochs=8).fit(take(X[:160], y[:160] < 3))
    assert_array_equal(first.update(X[160:]).labels_ == 3, y[160:] == 3)


def test_a_new_group_between_the_old_ones_is_found():
    centers = np.array([[5, 0], [-5, 0], [0, 5], [0, -5], [0, 0]])
    X, y = make_blobs(1000, centers=centers, cluster_std=0.6, random_state=0)
    first = clusterer(4).fit(X[:500][y[:500] < 4])
    assert_array_equal(first.update(X[500:]).labels_ == 4, y[500:] == 4)


@pytest.mark.parametrize("encoder", ["linear", "mlp"])
def test_a_batch_of_only_a_new_topic_takes_no_old_documents(encoder):
    X, y, params = groups_of_each_kind("documents", 4, 400)
    first = clusterer(3, **params | {"encoder": encoder}).fit(X[y < 3])
    updated = first.update(X[y == 3])
    for each in updated, updated.update(X):
        assert np.mean((each.predict(X) >= 3) == (y == 3)) > 0.98


def test_a_new_category_alone_makes_a_new_group():
    X, y, _ = groups_of_each_kind("table", 3, 300)
    first = clusterer(3).fit(X)
    changed = (y == 0) & (np.arange(300) < 150)
    later = X.assign(plan=X["plan"].where(~changed, "trial"))
    updated = first.update(pd.concat([later, X[changed]]))
    assert updated.n_clusters_ == 4
    assert_array_equal(updated.predict(later) == 3, changed)
    assert updated.column_kinds_ == first.column_kinds_


def test_copies_of_a_row_with_new_categories_are_a_new_group():
    X = pd.DataFrame({"plan": list("abc") * 20, "shop": list("xyz") * 20})
    later = pd.concat([X, X[:9].assign(plan="d", shop="w")])
    updated = clusterer(3).fit(X).update(later)
    assert_array_equal(updated.labels_ == 3, np.arange(69) >= 60)
    assert_array_equal(updated.update(later).labels_, updated.labels_)


def test_an_update_that_fails_leaves_the_model(model):
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="expecting 6 features"):
        model.update(np.zeros((20, 5)))
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("params", [{}, {"encoder": "mlp", "regularizer": "generator"}])
def test_a_chain_of_edits_saves_exports_and_survives_partial_fit(params, tmp_path):
    X, y = blobs([60] * 6, 2)
    edited = clusterer(4, **params).fit(X[y < 4]).merge(2).update(X).merge([[0, 1]])
    edited = edited.split(0, X, 4).rename({5: "Last"})
    assert adjusted_rand_score(y, edited.labels_) == 1 and not hasattr(edited, "sample")
    edited.save(tmp_path / "edited")
    for other in aetlearn.load(tmp_path / "edited"), pickle.loads(pickle.dumps(edited)):
        assert_array_equal(other.transform(X), edited.transform(X))
        assert_array_equal(other.score_samples(X), edited.score_samples(X))
    rows = torch.tensor(X, dtype=torch.float32)
    exported = torch.export.export(edited.to_torch(), (rows,)).module()
    assert_array_equal(exported(rows).argmax(1), edited.labels_)
    assert edited.partial_fit(X).cluster_names_[5] == "Last"
    assert adjusted_rand_score(y, edited.labels_) == 1


@pytest.mark.parametrize(
    "path",
    [
        *sorted(SAVED.glob("format[123]/clusterer*.safetensors")),
        SAVED / "format2/composed/merged-vectors.safetensors",
    ],
    ids=lambda path: "/".join(path.parts[-2:]),
)
def test_a_released_model_can_be_split_and_updated(path, tmp_path):
    opened = aetlearn.load(path)
    X = (composed if path.parent.name == "composed" else make).inputs(path.stem)[0]
    labels = opened.predict(X)
    largest = np.bincount(labels).argmax()
    split = opened.split(largest, X)
    assert set(split.labels_[labels == largest]) == {largest, opened.n_clusters_}
    assert_array_equal(split.labels_[labels != largest], labels[labels != largest])
    assert opened.suggest_pairs(X, 3).shape == (3, 2)
    split.update(X).save(tmp_path / "edited")
    assert_array_equal(aetlearn.load(tmp_path / "edited").predict(X), split.labels_)


@pytest.mark.parametrize("release", ["format1", "format2", "format3"])
@pytest.mark.filterwarnings("ignore:The values of column")  # the group lies far outside
def test_a_released_model_finds_a_new_group(release):
    opened, old = (
        aetlearn.load(SAVED / release / "clusterer-vectors.safetensors"),
        make.inputs("vectors")[0],
    )
    # The fit saw only 24 rows, so a smaller group would be too little evidence.
    new = np.roll(old[0], 4) + np.random.RandomState(0).standard_normal((24, 64))
    updated = opened.update(np.r_[old, new])
    assert_array_equal(updated.labels_, np.r_[opened.labels_, [3] * 24])
