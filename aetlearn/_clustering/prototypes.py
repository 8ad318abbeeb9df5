"""Prototypes: so many centroids in each cluster that the nearest gives a point's label."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from .components import whitening_axes
from .graph import cluster_means, one_hot, renumber
from .kmeans import kmeans
from .neighbors import nearest_neighbors

_MIN_ROWS = 5  # for a centroid, which is stored and must not reveal a row
_PER_ROOT_OF_SIZE = 2.0  # more follow a border closely, and also its mistakes
_MAX_PROTOTYPES = 1500  # in all, unless there are more clusters; every row is compared with each
_MAX_FOR_KMEANS_PLUS_PLUS = 50  # beyond, it costs more time than it gains
# The diagonal of the grid that a centroid is rounded to, as a share of the distance to the next
# centroid. More hides a row better, and from 1 on the row may be nearer to that other centroid.
_GRID_FOR_A_ROW, _GRID_FOR_THE_OTHERS = 0.8, 0.1


class PrototypeSet(NamedTuple):
    whitening: np.ndarray  # points are multiplied by this before they are compared
    centroids: np.ndarray
    clusters: np.ndarray  # of each centroid
    counts: np.ndarray  # how many rows each stands for


def fit_prototypes(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int
) -> PrototypeSet:
    """Of distinct points, each of which stands for its weight of rows."""
    whitening = whitening_axes(points, labels)
    points, clusters = points @ whitening, np.unique(labels)
    groups, n_groups = np.empty(len(labels), np.intp), 0
    for cluster in clusters:
        rows = np.flatnonzero(labels == cluster)
        count = min(round(_PER_ROOT_OF_SIZE * len(rows) ** 0.5), _MAX_PROTOTYPES // len(clusters))
        own = micro_clusters_of(points[rows], count, seed)
        groups[rows], n_groups = n_groups + own, n_groups + own.max() + 1
    owners = labels[np.unique(groups, return_index=True)[1]]
    centroids = private_centroids(points, groups, weights)
    return PrototypeSet(whitening, centroids, owners, np.bincount(groups, weights))


def micro_clusters_of(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Labels for at most ``count`` compact groups. Those with too few points join the nearest."""
    count = min(count, len(points) // (_MIN_ROWS + 1))
    if count < 2:
        return np.zeros(len(points), np.intp)
    init = "k-means++" if count <= _MAX_FOR_KMEANS_PLUS_PLUS else "random"
    groups = kmeans(points, count, seed, n_init=1, max_iter=5, init=init)
    large = np.flatnonzero(np.bincount(groups) >= _MIN_ROWS)
    if len(left_over := np.flatnonzero(~np.isin(groups, large))):
        centroids = cluster_means(points, groups)[large]
        groups[left_over] = large[pairwise_distances_argmin(points[left_over], centroids)]
    return renumber(groups)


def private_centroids(points: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted means of the groups. One that is mostly a single point is rounded, to hide it.

    The others are then rounded a little too, or that point would follow from them and from the
    stored mean of all rows.
    """
    centroids, totals = _weighted_means(points, groups, weights), np.bincount(groups, weights)
    is_one_point = np.bincount(groups, 2 * weights > totals[groups]) > 0
    if is_one_point.any() and len(centroids) > 1:
        to_next = nearest_neighbors(centroids, 1)[0][:, 0]
        diagonals = np.where(is_one_point, _GRID_FOR_A_ROW, _GRID_FOR_THE_OTHERS) * to_next
        # Powers of two, since the exact step would reveal the distance to the next centroid.
        steps = 2 ** np.floor(np.log2(diagonals / centroids.shape[1] ** 0.5 + 1e-30))[:, None]
        centroids = (np.floor(centroids / steps) + 0.5) * steps
    return centroids.astype(np.float32)


def with_private_centroids(
    points: np.ndarray, groups: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Shift each group, so that its weighted mean is the one of :func:`private_centroids`."""
    shifts = private_centroids(points, groups, weights) - _weighted_means(points, groups, weights)
    return points + shifts[groups]


def _weighted_means(points: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return one_hot(groups).T @ (points * weights[:, None]) / np.bincount(groups, weights)[:, None]
