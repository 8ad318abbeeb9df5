"""Telling outliers, which should get no cluster, from rare groups, which should."""

import numpy as np
from sklearn.metrics import euclidean_distances

from .neighbors import nearest_neighbors

_N_LANDMARKS = 256  # random points to measure against; more are surer, and cost time for every row
# An outlier's distance to its second neighbour is so many times the 95th percentile. Less drops
# the thin tails of true clusters.
_OUTLIER_FACTOR = 4.0
_MIN_POINTS = 40  # among fewer, none is an outlier
_TIGHT = 0.5  # the distances within a rare group, as a share of that to the landmarks


def landmarks_of(points: np.ndarray) -> np.ndarray:
    return points[np.random.RandomState(0).permutation(len(points))[:_N_LANDMARKS]]


def are_outliers(points: np.ndarray) -> np.ndarray:
    """Of distinct points. Three that lie together are a group already."""
    outliers = np.zeros(len(points), dtype=bool)
    if len(points) >= _MIN_POINTS:
        landmarks = landmarks_of(points)
        remoteness = np.partition(euclidean_distances(points, landmarks), 2, axis=1)[:, 2]
        candidates = np.argsort(-remoteness, kind="stable")[: len(points) // 20]
        usual = np.quantile(_second_neighbor(landmarks, points), 0.95)
        outliers[candidates] = (
            _second_neighbor(points[candidates], points) > _OUTLIER_FACTOR * usual
        )
    return outliers


def are_in_rare_groups(remote: np.ndarray, remoteness: np.ndarray) -> np.ndarray:
    """Which of the distinct points that are farthest from the landmarks lie close to others."""
    if len(remote) < 3:
        return np.zeros(len(remote), dtype=bool)
    return _second_neighbor(remote, remote) < _TIGHT * remoteness


def _second_neighbor(some: np.ndarray, points: np.ndarray) -> np.ndarray:
    return nearest_neighbors(points, 3, some)[0][:, 2]  # the nearest is the point itself
