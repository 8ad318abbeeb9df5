"""The sample of the rows on which a partition is found, as points."""

from dataclasses import dataclass

import numpy as np

from .graph import Graph, quality
from .neighbors import first_of_each
from .proposals import OPEN_BALANCE, tree_of_micro_clusters

# More rows find smaller groups, and the search for neighbours grows with their square.
_ROWS, _ROWS_PER_CLUSTER = 8000, 25


def subsample_size(n_clusters: int) -> int:
    return max(_ROWS, _ROWS_PER_CLUSTER * n_clusters)


@dataclass(frozen=True, eq=False)
class Subsample:
    """Distinct rows only: copies would be one another's neighbours, and look like groups."""

    rows: np.ndarray
    points: np.ndarray
    counts: np.ndarray  # how many rows of the sample each stands for

    @classmethod
    def of(cls, rows: np.ndarray, points: np.ndarray) -> "Subsample":
        first, counts = first_of_each(points)
        return cls(rows[first], points[first], counts)


def separation(points: np.ndarray, n_clusters: int, seed: int) -> float:
    """How clearly distinct points fall into that many clusters. It compares descriptors."""
    if len(points) <= 2 * n_clusters:
        return -np.inf
    graph = Graph.of(points, n_clusters, seed)
    micro_clusters, tree = tree_of_micro_clusters(graph, 3 * n_clusters)
    labels = graph.smooth(tree.cut(n_clusters)[micro_clusters])
    return quality(graph.cut_weights(labels), OPEN_BALANCE)
