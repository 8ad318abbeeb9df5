"""The head of prototypes: it keeps a partition, can be trained, and holds no row."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score, euclidean_distances

from aetlearn import DisCoderClassifier, DisCoderClusterer
from aetlearn._clustering.prototypes import private_centroids


def fitted(X, n_clusters, **params):
    return DisCoderClusterer(n_clusters, encoder="prototypes", random_state=0, **params).fit(X)


def test_new_rows_follow_curved_clusters():
    X, y = make_circles(1200, noise=0.05, factor=0.5, random_state=0)
    assert adjusted_rand_score(y[800:], fitted(X[:800], 2).predict(X[800:])) > 0.97


def test_training_that_is_asked_for_moves_the_prototypes_and_keeps_the_clusters():
    X, _ = make_blobs([100, 100], centers=[[0, 0], [4, 0]], cluster_std=[0.3, 1.3], random_state=0)
    default, trained = fitted(X, 2), fitted(X, 2, max_epochs=30)
    assert (default.n_iter_, trained.n_iter_) == (0, 30)
    assert not np.allclose(trained.predict_proba(X), default.predict_proba(X), atol=0.01)
    assert adjusted_rand_score(default.labels_, trained.labels_) > 0.9


def test_a_row_between_clusters_or_far_from_all_is_unsure():
    X, _ = make_blobs(400, centers=[[-6, 0], [6, 0]], random_state=0)
    inside, between, far = fitted(X, 2).predict_proba([[6, 0], [0, 0], [0, 500]]).max(1)
    assert inside > 0.99 and between < 0.9 and far < 0.7


@pytest.mark.parametrize("n_clusters", [3, 60])
def test_no_training_row_is_stored(n_clusters):
    X, _ = make_blobs(60, n_features=4, random_state=0)
    encoder = fitted(X, n_clusters).encoder_
    with torch.no_grad():
        rows = encoder.head.projection(encoder.rescale(torch.tensor(X).float()))
        assert euclidean_distances(rows.double(), encoder.head.places.double()).min() > 1e-3


@pytest.mark.parametrize("n_columns", [1, 8])
@pytest.mark.parametrize("n_neighbors", [0, 5], ids=["alone", "a pile among others"])
def test_different_rows_leave_the_same_centre(n_columns, n_neighbors):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(31 + n_neighbors, n_columns))
    points[30:] += 21
    cells, weights = (np.arange(len(points)) // 6).clip(max=5), np.ones(len(points))
    weights[30] = 1000
    stored = private_centroids(points, cells, weights)
    assert euclidean_distances(points[[30]], stored).argmin() == 5
    points[30] += 1e-3
    assert_array_equal(private_centroids(points, cells, weights), stored)


def test_the_mean_less_the_other_centres_is_not_the_lone_row():
    X = np.r_[make_blobs(200, n_features=4, centers=2, random_state=0)[0], [[9, -9, 9, -9]]]
    model = DisCoderClusterer(3, random_state=0).fit(X, seeds=[None] * 200 + ["lone"])
    assert np.flatnonzero(model.labels_ == 0).tolist() == [200]
    head = model.encoder_.head
    with torch.no_grad():
        row = head.projection(model.encoder_.rescale(torch.tensor(X[-1:]).float()))
    others = head.owners > 0
    assert (head.counts[others] @ head.places[others] + row).norm() > 0.05


def test_what_prototypes_cannot_do_is_refused():
    X, y = make_blobs(60, random_state=0)
    with pytest.raises(ValueError, match="DisCoderClusterer alone"):
        DisCoderClassifier(encoder="prototypes").fit(X, y)
    with pytest.raises(ValueError, match="starts from a partition"):
        fitted(X, 3, init="random")
