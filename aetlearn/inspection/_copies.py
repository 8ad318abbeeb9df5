"""Rows that repeat another row, exactly or nearly."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from .._data.source import spread_rows
from ._content import Content, by_chunks
from ._geometry import moments

_N_DIMENSIONS = 128  # of a random projection, which then keeps distances to within 6%
# A row is compared with this many before it. More would find a few more, in proportional time.
_WINDOW = 1500
_ROWS_TO_JUDGE_BY = 3000
# Of the usual distance to the fifth neighbour. More would take look-alikes for copies.
_WIDEST_RADIUS = 0.25
# Skewed columns and categories crowd a part of a table, where rows meet by chance far more often.
_QUANTILE_IN_TABLES = 0.02
_FALSE_COPIES = 0.1  # how many rows of the whole collection may come that close by chance


def originals(content: Content, labels: np.ndarray) -> np.ndarray:
    """For each row, one that stands for it and for all its copies: most often, itself."""
    project = _projector(content, content.sketch(spread_rows(len(labels), _ROWS_TO_JUDGE_BY)))
    points = by_chunks(lambda rows: project(content.sketch(rows)), np.arange(len(labels)))
    as_bytes = points.view(f"V{points.itemsize * points.shape[1]}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    points = points[first]
    if content.copy_cosine:
        points, radius = normalize(points), np.sqrt(2 - 2 * content.copy_cosine)
    else:
        is_table = content.has_own_units and points.shape[1] < _N_DIMENSIONS
        radius = _radius(points, _QUANTILE_IN_TABLES if is_table else 0.5)

    # Near-copies share a cluster, and lie close together along any one direction.
    order = np.lexsort([points[:, 0], labels[first]])
    parent = np.arange(len(points))
    for start in range(0, len(points) if radius else 0, _WINDOW):
        rows, earlier = order[start : start + _WINDOW], order[max(0, start - _WINDOW) :]
        earlier = earlier[: len(rows) + min(start, _WINDOW)]
        close = euclidean_distances(points[rows], points[earlier], squared=True) <= radius**2
        for i in np.flatnonzero(close.sum(1) > 1):
            # Only to a row that copies no other, or chains would join unlike rows.
            found = earlier[np.flatnonzero(close[i, : min(start, _WINDOW) + i])]
            parent[rows[i]] = next(iter(found[parent[found] == found]), rows[i])
    return first[parent][inverse]


def _projector(content: Content, sample: Any) -> Callable[[Any], np.ndarray]:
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
            scaled = (matrix - mean) / (deviation if content.has_own_units else 1)
            points = np.nan_to_num(scaled, nan=np.pi).clip(-1e6, 1e6) @ axes  # a gap is no value
        return np.ascontiguousarray(points, np.float32)

    return project


def _radius(points: np.ndarray, quantile: float) -> float:
    """A distance at which rows hardly meet by chance. In few dimensions, that is tiny."""
    sample = points[spread_rows(len(points), _ROWS_TO_JUDGE_BY)]
    if len(sample) <= 10:
        return 0
    distances = NearestNeighbors(n_neighbors=10).fit(sample).kneighbors()[0] + 1e-30
    fifth, tenth = distances[:, 4], distances[:, 9]
    # Doubling the neighbours widens their ball by 2 ** (1 / dimensions).
    one_over_dimensions = np.median(np.log2(tenth / fifth))
    chance = _FALSE_COPIES * len(sample) / (5 * len(points) ** 2)
    return float(np.quantile(fifth, quantile) * min(_WIDEST_RADIUS, chance**one_over_dimensions))
