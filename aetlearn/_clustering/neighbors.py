"""The search for nearest neighbours, and for duplicates."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

_MAX_COLUMNS_FOR_KD_TREE = 6  # beyond this, comparing all pairs is faster


def first_of_each(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of each distinct point, in order, and for every point its index among those."""
    as_bytes = np.ascontiguousarray(points).view(f"V{points[0].nbytes}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return np.sort(first), first.argsort().argsort()[inverse]


def nearest_neighbors(
    points: np.ndarray, n_neighbors: int, queries: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each query's nearest points, and their positions, the nearest first.

    Without ``queries``, those of each point to the other points.
    """
    algorithm = "brute" if points.shape[1] > _MAX_COLUMNS_FOR_KD_TREE else "kd_tree"
    search = NearestNeighbors(n_neighbors=n_neighbors, algorithm=algorithm).fit(points)
    return search.kneighbors(queries)
