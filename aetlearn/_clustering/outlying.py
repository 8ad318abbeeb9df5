"""Rows far from most others: lone strays, which say nothing of groups, and rare groups."""

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors

_N_LANDMARKS = 256  # more tell a smaller gap from sparse sampling, at a cost for every row
# A stray's second neighbour is so many times farther than that of all but a twentieth of the
# points. Less drops the thin tails of true groups.
_STRAY = 4.0
_FEWEST_POINTS = 40  # among fewer, none is a stray
_TIGHT = 0.5  # a rare group's own distances are below this share of its remoteness


def landmarks_of(points: np.ndarray) -> np.ndarray:
    return points[np.random.RandomState(0).permutation(len(points))[:_N_LANDMARKS]]


def are_strays(points: np.ndarray) -> np.ndarray:
    """Of distinct points. Three that lie together are a group already."""
    strays = np.zeros(len(points), dtype=bool)
    if len(points) >= _FEWEST_POINTS:
        landmarks = landmarks_of(points)
        remoteness = np.partition(euclidean_distances(points, landmarks), 2, axis=1)[:, 2]
        suspects = np.argsort(-remoteness, kind="stable")[: len(points) // 20]
        usual = np.quantile(_second_neighbor(landmarks, points), 0.95)
        strays[suspects] = _second_neighbor(points[suspects], points) > _STRAY * usual
    return strays


def are_in_rare_groups(remote: np.ndarray, remoteness: np.ndarray) -> np.ndarray:
    """Which of the distinct points that are farthest from the landmarks lie close to others."""
    if len(remote) < 3:
        return np.zeros(len(remote), dtype=bool)
    return _second_neighbor(remote, remote) < _TIGHT * remoteness


def _second_neighbor(some: np.ndarray, points: np.ndarray) -> np.ndarray:
    search = NearestNeighbors(n_neighbors=3, algorithm="brute").fit(points)
    return search.kneighbors(some)[0][:, 2]
