"""Curves that lie so close together that the neighbour graph links them, such as spirals."""

import numpy as np

from .density import DensityTree
from .geometry import Geometry

# Points are coordinates if so few components have that share of the variance. Among more
# dimensions, single linkage finds subgroups such as one writer's digits, and not the classes.
_MAX_DIMENSIONS, _SHARE_OF_VARIANCE = 3, 0.99
# Both are tried. Six reach across to a close curve, and three miss a cut at a chance gap.
_N_NEIGHBORS = np.array([3, 6])
_MIN_SHARE_OF_MEAN_SIZE = 0.2  # less takes an island of outliers for a group
_MIN_RATIO_OF_CUTS = 5  # less lets chance gaps decide, which single linkage always seeks out


def prefer_thin_groups(labels: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Single linkage's partition, if it parts far fewer nearest neighbours than ``labels`` do."""
    graph, n_clusters = geometry.plain, int(labels.max()) + 1
    variances = np.sort(geometry.components.var(0))[::-1]
    if variances[:_MAX_DIMENSIONS].sum() < _SHARE_OF_VARIANCE * graph.points.var(0).sum():
        return labels

    def n_cut(labels: np.ndarray) -> np.ndarray:
        by_rank = (labels[graph.neighbors] != labels[:, None]).sum(0)
        return by_rank.cumsum()[_N_NEIGHBORS.clip(max=len(by_rank)) - 1]

    linked = DensityTree.of(graph, core_neighbor=1).cut(n_clusters, size_power=0.5)
    sizes = np.bincount(linked, minlength=n_clusters)
    is_even = len(sizes) == n_clusters and sizes.min() >= _MIN_SHARE_OF_MEAN_SIZE * sizes.mean()
    is_better = (_MIN_RATIO_OF_CUTS * n_cut(linked) < n_cut(labels)).any()
    return linked if is_even and is_better else labels
