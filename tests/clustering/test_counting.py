"""The number of clusters under "auto", and the other levels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, euclidean_distances, silhouette_score

import aetlearn
from aetlearn import DisCoderClusterer
from aetlearn._clustering.count_evidence import _rand_index, _silhouette
from aetlearn._clustering.counting import levels_around
from aetlearn.cluster import GraphClustering, LatentClassClustering


def departments_and_intents():
    rng, intent = np.random.default_rng(1), np.arange(1200) % 20
    X = rng.normal(0, 3, (4, 20))[intent // 5] + rng.normal(size=(20, 20))[intent]
    return X + rng.normal(0, 0.7, X.shape)


@pytest.mark.parametrize("cls", [DisCoderClusterer, GraphClustering])
def test_both_levels_of_nested_groups_are_offered(cls):
    model = cls("auto", random_state=0).fit(departments_and_intents())
    levels = model.n_clusters_levels_.tolist()
    assert {4, 20} <= set(levels) and model.n_clusters_ in (4, 20)
    assert levels == sorted(levels) and len(levels) <= 4


def test_levels_are_stored_and_belong_to_one_fit(tmp_path):
    X, _ = make_blobs(300, 5, centers=4, center_box=(-20, 20), random_state=0)
    model = DisCoderClusterer("auto", random_state=0).fit(X)
    model.save(tmp_path / "model")
    for copy in (aetlearn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.n_clusters_levels_, model.n_clusters_levels_)
    assert 4 in model.rename({0: "first"}).n_clusters_levels_
    assert not hasattr(model.merge(2), "n_clusters_levels_")
    assert not hasattr(model.set_params(n_clusters=3).fit(X), "n_clusters_levels_")


def test_levels_keep_to_the_range():
    model = GraphClustering("auto", n_clusters_range=(8, 30)).fit(departments_and_intents())
    assert model.n_clusters_ == 20 and model.n_clusters_levels_.min() >= 8


def test_a_level_beside_the_final_number_is_dropped():
    assert levels_around(11, [10, 3, 4, 40, 100, 300]).tolist() == [3, 11, 40, 100]


def test_the_number_does_not_depend_on_the_seed():
    X = load_digits().data[:600, 8:48]
    found = {GraphClustering("auto", random_state=seed).fit(X).n_clusters_ for seed in range(4)}
    assert len(found) == 1 and 8 <= found.pop() <= 20


def test_a_skewed_group_is_one_class():
    rng, y = np.random.default_rng(0), np.arange(1500) % 2
    size = rng.gamma(2, size=1500)
    frame = pd.DataFrame(
        {
            "length": size + rng.normal(0, 0.3, 1500),
            "area": size**2 / 4 + rng.normal(0, 0.3, 1500) + 25 * y,
            "price": rng.normal(10 + 8 * y),
            "kind": np.where(y, "firm", "home"),
        }
    )
    labels = LatentClassClustering("auto", random_state=0).fit_predict(frame)
    assert adjusted_rand_score(y, labels) > 0.97


@pytest.mark.parametrize("columns", ["a", "abc"])
@pytest.mark.parametrize("n_groups", [11, 12, 30])
def test_rows_that_repeat_and_share_nothing_are_the_clusters(columns, n_groups):
    levels = [f"level {row % n_groups}" for row in range(20 * n_groups)]
    model = DisCoderClusterer("auto").fit(pd.DataFrame(dict.fromkeys(columns, levels)))
    assert model.n_clusters_ == n_groups


def test_combinations_of_independent_categories_are_no_clusters():
    frame = pd.DataFrame(np.random.default_rng(0).choice(list("abc"), (500, 3)))
    with pytest.warns(ConvergenceWarning, match="hardly more clearly"):
        assert DisCoderClusterer("auto", random_state=0).fit(frame).n_clusters_ == 1


def test_a_table_with_more_classes_than_a_merge_path_has():
    X, y = make_blobs(1600, 8, centers=40, center_box=(-30, 30), random_state=0)
    frame = pd.DataFrame(X).assign(shop=[f"shop {label}" for label in y]).rename(columns=str)
    labels = LatentClassClustering("auto", random_state=0).fit_predict(frame)
    assert adjusted_rand_score(y, labels) > 0.95


def test_the_quick_measures_equal_scikit_learns():
    X, y = make_blobs(200, centers=5, cluster_std=3, random_state=0)
    other, y[0] = (X[:, 0] > 0).astype(int), 5
    assert _rand_index(y, other) == pytest.approx(adjusted_rand_score(y, other))
    assert _silhouette(euclidean_distances(X), y) == pytest.approx(silhouette_score(X, y))
