"""Rows that come many times with small changes count as copies do."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, euclidean_distances

from aetlearn import DisCoderClusterer
from aetlearn._clustering.centroids import Centroids


def fitted(X, n_clusters="auto"):
    return DisCoderClusterer(n_clusters, max_epochs=1, random_state=0).fit(X)


def templated(n_distinct, share, jitter, seed=0):
    """Eight groups, in which that share of the rows comes 10 to 30 times."""
    rng, y = np.random.default_rng(seed), np.arange(n_distinct) % 8
    X = 12 * np.eye(32)[y] + rng.normal(size=(n_distinct, 32))
    copies = np.where(rng.random(n_distinct) < share, rng.integers(10, 31, n_distinct), 1)
    return X.repeat(copies, 0) + rng.normal(0, jitter, (copies.sum(), 32)), y.repeat(copies)


@pytest.mark.parametrize(
    ("n_distinct", "share", "jitter"), [(80, 1, 1e-5), (80, 1, 0.15), (240, 0.15, 1e-2)]
)
def test_sets_of_near_copies_are_no_clusters(n_distinct, share, jitter):
    X, y = templated(n_distinct, share, jitter)
    assert adjusted_rand_score(y, fitted(X).labels_) == 1


def test_nor_are_they_parts_or_new_groups_or_stored():
    X, y = templated(120, 1, 1e-3)
    model = fitted(X, 8)
    assert adjusted_rand_score(y, model.merge(1).split(0, X, "auto").labels_) == 1
    assert model.update(templated(120, 1, 1e-3, seed=1)[0]).n_clusters_ == 8
    scale = model.encoder_.rescale
    centres = Centroids(**model._typicality).points() * scale.scale.numpy() + scale.shift.numpy()
    assert euclidean_distances(centres, X).min() > 2


@pytest.mark.parametrize("n_groups", [4, 50])
def test_tight_groups_are_still_found(n_groups):
    X, y = make_blobs(20 * n_groups, 8, centers=n_groups, cluster_std=0.01, random_state=0)
    assert adjusted_rand_score(y, fitted(X).labels_) == 1


def test_a_tight_group_far_from_wide_ones_is_still_found():
    sizes, spreads = [150, 150, 15], [1, 1, 0.01]
    X, y = make_blobs(sizes, centers=12 * np.eye(8)[:3], cluster_std=spreads, random_state=0)
    assert adjusted_rand_score(y, fitted(X).labels_) == 1
