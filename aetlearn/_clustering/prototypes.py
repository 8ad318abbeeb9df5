"""Centres inside each cluster, so many that the nearest tells the cluster, whatever its shape."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin

from .graph import cluster_means, one_hot, renumber
from .kmeans import kmeans

_FEWEST_ROWS = 5  # for a centre, which is stored, and must not give a row away
_CENTRES_PER_ROOT_OF_SIZE = 2.0  # more follow a border closely, and also its mistakes
_MOST_CENTRES = 1500  # in all, unless there are more clusters; every row is compared with each
_MOST_FOR_SEEDING = 50  # beyond, k-means++ costs more than it gains


class Centres(NamedTuple):
    places: np.ndarray
    owners: np.ndarray  # the cluster of each
    counts: np.ndarray  # how many rows each stands for


def prototypes_of(
    points: np.ndarray, labels: np.ndarray, weights: np.ndarray, seed: int
) -> Centres:
    """Of distinct points, each of which stands for its weight of rows."""
    cells, n_cells = np.empty(len(labels), np.intp), 0
    n_clusters = len(np.unique(labels))
    for cluster in np.unique(labels):
        rows = np.flatnonzero(labels == cluster)
        count = round(_CENTRES_PER_ROOT_OF_SIZE * len(rows) ** 0.5)
        own = cells_of(points[rows], min(count, max(1, _MOST_CENTRES // n_clusters)), seed)
        cells[rows], n_cells = n_cells + own, n_cells + own.max() + 1
    owners = labels[np.unique(cells, return_index=True)[1]]
    return Centres(centres_of(points, cells, weights), owners, np.bincount(cells, weights))


def cells_of(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Labels for at most ``count`` compact cells. Those with too few points join the nearest."""
    count = min(count, len(points) // (_FEWEST_ROWS + 1))
    if count < 2:
        return np.zeros(len(points), np.intp)
    start = "k-means++" if count <= _MOST_FOR_SEEDING else "random"
    cells = kmeans(points, count, seed, n_init=1, max_iter=5, init=start)
    large = np.flatnonzero(np.bincount(cells) >= _FEWEST_ROWS)
    if len(loose := np.flatnonzero(~np.isin(cells, large))):
        centres = cluster_means(points, cells)[large]
        cells[loose] = large[pairwise_distances_argmin(points[loose], centres)]
    return renumber(cells)


def centres_of(points: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """That of a single point is moved aside, by a fifth of the way to the next centre."""
    sums = one_hot(cells).T @ (points * weights[:, None])
    centres = (sums / np.bincount(cells, weights)[:, None]).astype(np.float32)
    if len(lone := np.flatnonzero(np.bincount(cells) == 1)) and len(centres) > 1:
        reach = np.partition(euclidean_distances(centres[lone], centres), 1, axis=1)[:, 1:2]
        steps = np.random.default_rng(0).standard_normal(centres[lone].shape)
        centres[lone] += reach / 5 * steps / np.linalg.norm(steps, axis=1, keepdims=True)
    return centres
