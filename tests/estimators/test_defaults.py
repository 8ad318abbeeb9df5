"""The defaults on data that is unequal, small, wide, repeated or in very many groups."""

from unittest.mock import Mock

import numpy as np
import pytest
from helpers import assert_same_weights
from numpy.testing import assert_allclose
from saved_models.make import Epochs
from sklearn.datasets import make_blobs, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn._clustering.graph import Graph
from aetlearn._clustering.prior import match_by_size, shrunken_shares
from aetlearn._clustering.tree import Tree
from aetlearn._modalities.vectors import modality as vectors
from aetlearn.metrics import clustering_accuracy

SEEDS = pytest.mark.parametrize("seed", range(2))


def fitted(X, n_clusters, seed=0, **params):
    return DisCoderClusterer(n_clusters, **{"max_epochs": 40, "random_state": seed, **params}).fit(
        X
    )


@SEEDS
@pytest.mark.parametrize("n_features", [10, 200])
def test_unequal_groups_are_found_with_their_sizes(seed, n_features):
    X, y = make_blobs([900, 80, 20], n_features=n_features, random_state=seed)
    model = fitted(X, 3, seed)
    assert clustering_accuracy(y, model.labels_) > 0.99
    assert_allclose(np.sort(model.cluster_prior_), [0.02, 0.08, 0.9], atol=0.005)
    assert_allclose(model.config_.cluster_prior, model.cluster_prior_)


def test_even_groups_keep_the_uniform_prior():
    X, y = make_blobs(300, n_features=10, centers=5, cluster_std=4, random_state=0)
    model = fitted(X, 5)
    assert model.config_.cluster_prior == "uniform" and np.ptp(model.cluster_prior_) == 0
    assert clustering_accuracy(y, model.labels_) > 0.9


@SEEDS
def test_the_init_separates_curved_groups(seed):
    X, y = make_moons((400, 100), noise=0.05, random_state=seed)
    assert clustering_accuracy(y, fitted(X, 2, seed, max_epochs="auto").labels_) > 0.95


def test_repeated_rows_give_the_clusters_of_the_distinct_ones(digits):
    X, y = digits[0][:400].reshape(-1, 64), digits[1][:400]
    once, repeated = (
        adjusted_rand_score(y, fitted(X.repeat(copies, 0), 10).predict(X)) for copies in (1, 12)
    )
    assert repeated > once - 0.05 > 0.65


@SEEDS
def test_ratings_are_grouped_by_how_often_each_answer_is_given(seed):
    centres = [[1, 1], [1, 4], [3, 3], [5, 2]]
    X, y = make_blobs([500, 250, 100, 50], centers=centres, cluster_std=0.35, random_state=seed)
    assert adjusted_rand_score(y, fitted(X.round().clip(1, 5), 4, seed).labels_) > 0.9


def test_very_many_clusters():
    X, y = make_blobs(3000, n_features=16, centers=250, cluster_std=2.5, random_state=0)
    model = fitted(X, 250, max_epochs="auto")
    assert adjusted_rand_score(y, model.labels_) > 0.93
    assert model.config_.n_init == 1 and model.n_iter_ <= 20


def test_the_prior_follows_sizes_only_as_far_as_they_are_uneven():
    assert np.ptp(shrunken_shares(np.array([90, 100, 115]))) == 0
    assert_allclose(shrunken_shares(np.array([900, 80, 20])), [0.9, 0.08, 0.02], atol=0.001)
    assert match_by_size(np.array([0, 0, 0, 1, 2, 2]), [0.1, 0.3, 0.6]).tolist() == [
        2,
        2,
        2,
        0,
        1,
        1,
    ]


def test_the_tree_joins_touching_groups_before_near_ones():
    line = np.column_stack([np.linspace(0, 20, 200), np.zeros(200)])
    points = np.vstack([line, [5, 3] + 0.1 * np.random.RandomState(0).randn(100, 2)])
    graph, labels = Graph.of(points.astype(np.float32), 3, 0), np.arange(300) // 100
    assert Tree.along_graph(graph, labels, 3).children.tolist() == [[0, 1], [2, 3]]


@SEEDS
def test_unequal_classes_that_are_labelled_equally(seed):
    X, y = make_blobs([600, 60, 20], n_features=20, cluster_std=5, shuffle=False, random_state=seed)
    few = np.full(len(y), -1)
    for label in range(3):
        few[np.flatnonzero(y == label)[:5]] = label
    assert DisCoderClassifier(max_epochs=40, random_state=seed).fit(X, few).score(X, y) > 0.97


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_many_classes_with_one_label_each():
    X, y = make_blobs(
        200, n_features=300, centers=40, cluster_std=10, shuffle=False, random_state=0
    )
    known = np.arange(200) % 5 == 0
    model = DisCoderClassifier(random_state=0).fit(X, np.where(known, y, -1))
    peer = LogisticRegression().fit(X[known], y[known])
    assert model.score(X[~known], y[~known]) > peer.score(X[~known], y[~known]) - 0.02


def test_groups_along_a_line_among_many_columns():
    X, y = make_blobs(300, centers=np.outer(np.arange(5), np.full(64, 5)), random_state=0)
    assert clustering_accuracy(y, fitted(X, np.uint8(5)).labels_) == 1


def test_a_warm_start_without_labels_keeps_the_classes_and_their_shares():
    X, y = make_blobs([60, 30, 20], n_features=5, shuffle=False, random_state=0)
    X[:60] = X[:3].repeat(20, 0)  # copies count in the shares
    model = DisCoderClassifier(max_epochs=30, warm_start=True, random_state=0)
    model.fit(X, np.where(np.arange(110) % 10, -1, y)).fit(X, np.full(110, -1))
    assert model.score(X, y) == 1
    assert_allclose(model.objective_.log_prior.exp()[0], np.array([65, 35, 25]) / 125, rtol=1e-5)


def test_counting_learns_the_scaling_no_more_often(monkeypatch):
    learn, X = Mock(wraps=vectors.learn_scaling), make_blobs(90, n_features=5, random_state=0)[0]
    monkeypatch.setattr(vectors, "learn_scaling", learn)
    fitted(X, 3)
    given = learn.call_count
    fitted(X, "auto")
    assert learn.call_count == 2 * given


def test_a_resumed_fit_keeps_its_first_partition(tmp_path, monkeypatch):
    X, _ = make_blobs([80, 30, 10], n_features=5, random_state=0)
    unbroken = fitted(X, 3)
    with pytest.raises(KeyboardInterrupt):
        fitted(X, 3, checkpoint_dir=tmp_path, callbacks=[Epochs(20)])
    monkeypatch.setattr(
        "aetlearn.cluster._graph.best_partition", lambda geometry, *_: np.arange(len(geometry)) % 3
    )
    assert_same_weights(fitted(X, 3, checkpoint_dir=tmp_path), unbroken)
