"""How typical a row is of the training data, judged from the stored centroids."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .._sparse import SparseRows
from .centroids import MIN_ROWS, Centroids
from .duplicates import near_duplicates
from .graph import renumber
from .neighbors import first_of_each

Typicality = dict[str, Any]  # the fields of ``Centroids``, as a model stores them

_N_NEIGHBORS = 30  # a group that is much smaller counts as outliers
_N_NEAREST_CENTROIDS = 6  # enough to hold that many rows, since each has at least five
# Of the mean cluster size. The centroid of a smaller cluster would make outliers look typical.
_MIN_RELATIVE_SIZE = 0.1


def fit_typicality(points: np.ndarray | sp.csr_array, labels: np.ndarray) -> Typicality:
    """Centroids of micro-clusters for dense rows, and of the clusters for sparse documents.

    Duplicates count once, or a centroid could equal a row.
    """
    if not sp.issparse(points):
        points = points[first_of_each(points)[0]]
        points = points[np.unique(near_duplicates(points, int(labels.max()) + 1))]
        return Centroids.of_micro_clusters(points)._asdict()
    hashes = points @ np.random.default_rng(0).random((points.shape[1], 2), np.float32)
    distinct = first_of_each(hashes)[0]
    points, labels = points[distinct], labels[distinct]
    sizes = np.bincount(labels)
    kept = sizes[labels] >= max(MIN_ROWS, _MIN_RELATIVE_SIZE * sizes[sizes > 0].mean())
    points, labels = (points[kept], renumber(labels[kept])) if kept.any() else (points, 0 * labels)
    return Centroids.empty(points.shape[1], "cosine").with_groups(points, labels)._asdict()


def typicality_scorer(model: Typicality, device: torch.device) -> Callable[[Any], Tensor]:
    """A function that scores a batch of rows. Higher is more typical."""
    stored = Centroids(**model)
    coordinates, counts, variances, mean, axes, whitening = (
        torch.tensor(array, device=device) for array in stored if isinstance(array, np.ndarray)
    )

    def cosine(rows: SparseRows) -> Tensor:
        """To the nearest centroid, for rows of unit length."""
        known = rows.columns < len(axes)  # partial_fit may have added words
        rows = rows._replace(columns=rows.columns * known, values=rows.values * known)
        return (rows.times(axes) @ coordinates.T).amax(1)

    def negative_distance(rows: Tensor) -> Tensor:
        """To the nearest training rows, on average, as estimated from their centroids."""
        centered = rows - mean
        projected = centered @ axes
        residuals = stored.residual_scale * (centered - projected @ axes.T)
        # The mean squared distance to a group's rows is that to its centroid plus its variance.
        squares = torch.cdist(projected @ whitening, coordinates) ** 2 + variances
        n_nearest = 1 if stored.per_cluster else min(_N_NEAREST_CENTROIDS, len(counts))
        squares, nearest = squares.topk(n_nearest, largest=False)
        # Each centroid is weighted by its rows among the nearest neighbours.
        cumulative = counts[nearest].cumsum(1).clamp_max(_N_NEIGHBORS)
        weights = cumulative.diff(prepend=0 * cumulative[:, :1]) / cumulative[:, -1:]
        return -(weights * (squares + residuals.square().sum(1, keepdim=True)).sqrt()).sum(1)

    return cosine if stored.metric == "cosine" else negative_distance
