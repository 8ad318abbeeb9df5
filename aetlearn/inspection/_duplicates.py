"""Duplicates and near-duplicates among all rows.

A fit only looks for large sets of them in its sample. The report also lists single pairs.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from .._clustering.neighbors import first_of_each, nearest_neighbors
from .._data.source import spread_rows
from ._content import Content, by_chunks, moments

_N_DIMENSIONS = 128  # of a random projection, which then keeps distances to within 6%
# A row is compared with this many before it. More would find a few more, in proportional time.
_WINDOW = 1500
_N_SAMPLED = 3000  # rows from which the scaling and the radius are estimated
# Relative to the typical distance to the fifth neighbour. More would include merely similar rows.
_MAX_RADIUS = 0.25
# The quantile that is typical in a table, whose skewed columns and categories make dense regions.
_QUANTILE_IN_TABLES = 0.02
_EXPECTED_FALSE_POSITIVES = 0.1  # rows in all of X that come within the radius by chance


def find_originals(content: Content, labels: np.ndarray) -> np.ndarray:
    """For each row, the position of the row that represents its duplicates, mostly its own."""
    project = _projector(content, content.vectors(spread_rows(len(labels), _N_SAMPLED)))
    points = by_chunks(lambda rows: project(content.vectors(rows)), np.arange(len(labels)))
    first, inverse = first_of_each(points)
    points = points[first]
    if content.duplicate_cosine:
        points, radius = normalize(points), np.sqrt(2 - 2 * content.duplicate_cosine)
    else:
        is_table = content.has_column_units and points.shape[1] < _N_DIMENSIONS
        radius = _radius(points, _QUANTILE_IN_TABLES if is_table else 0.5)

    # Near-duplicates share a cluster, and are close along any one axis.
    order = np.lexsort([points[:, 0], labels[first]])
    parent = np.arange(len(points))
    for start in range(0, len(points) if radius else 0, _WINDOW):
        rows, earlier = order[start : start + _WINDOW], order[max(0, start - _WINDOW) :]
        earlier = earlier[: len(rows) + min(start, _WINDOW)]
        close = euclidean_distances(points[rows], points[earlier], squared=True) <= radius**2
        for i in np.flatnonzero(close.sum(1) > 1):
            # Link only to a row that is no duplicate itself, or chains would join unlike rows.
            found = earlier[np.flatnonzero(close[i, : min(start, _WINDOW) + i])]
            parent[rows[i]] = next(iter(found[parent[found] == found]), rows[i])
    return first[parent][inverse]


def _projector(content: Content, sample: Any) -> Callable[[Any], np.ndarray]:
    """A function that scales rows like ``sample``, and projects wide ones at random."""
    width = sample.shape[1]
    mean, deviation = (0, 1) if sp.issparse(sample) else moments(sample)
    axes: Any = sp.identity(width)
    if width > _N_DIMENSIONS:
        axes = np.random.default_rng(0).standard_normal((width, _N_DIMENSIONS), np.float32)

    def project(matrix: Any) -> np.ndarray:
        if sp.issparse(matrix):
            points = matrix @ axes
            points = points.toarray() if sp.issparse(points) else points
        else:
            scaled = (matrix - mean) / (deviation if content.has_column_units else 1)
            # An arbitrary constant, so that a missing value matches only another missing value.
            points = np.nan_to_num(scaled, nan=np.pi).clip(-1e6, 1e6) @ axes
        return np.ascontiguousarray(points, np.float32)

    return project


def _radius(points: np.ndarray, quantile: float) -> float:
    """A distance within which distinct rows rarely fall by chance. It is tiny in few dimensions."""
    sample = points[spread_rows(len(points), _N_SAMPLED)]
    if len(sample) <= 10:
        return 0
    distances = nearest_neighbors(sample, 10)[0] + 1e-30
    fifth, tenth = distances[:, 4], distances[:, 9]
    # Twice the neighbours take 2 ** (1 / d) times the radius, where d is the intrinsic dimension.
    inverse_dimension = np.median(np.log2(tenth / fifth))
    chance = _EXPECTED_FALSE_POSITIVES * len(sample) / (5 * len(points) ** 2)
    return float(np.quantile(fifth, quantile) * min(_MAX_RADIUS, chance**inverse_dimension))
