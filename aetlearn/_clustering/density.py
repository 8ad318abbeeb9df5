"""Groups of any shape, divided where the density is low.

The tree is HDBSCAN's: single linkage under the mutual reachability distance. It is cut, as in
Stuetzle's runt pruning, at the edges whose lesser side has the most excess mass, which gives any
number of clusters and leaves no point out.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.metrics import euclidean_distances

from .graph import Graph, cluster_means

_CORE_NEIGHBOR = 8  # a later one steadies the density, and blurs thin groups
_MIN_POINTS = 3  # in a group; fewer are outliers


class DensityTree(NamedTuple):
    ends: np.ndarray  # (edge, side): the points that it joins
    sizes: np.ndarray  # (edge, side): how many points were on that side when it joined them
    depths: np.ndarray  # (edge, side): how far their mean log density lies above the edge's

    @classmethod
    def of(cls, graph: Graph, core_neighbor: int = _CORE_NEIGHBOR) -> "DensityTree":
        core = graph.distances[:, :core_neighbor][:, -1]
        core = core.clip(min=np.median(core) / 10 + 1e-12)  # so that near-duplicates make no mode
        edges = minimum_spanning_tree(_reachability(graph, core)).tocoo()
        order = np.argsort(edges.data, kind="stable")
        ends = np.column_stack([edges.row, edges.col])[order]

        parents, sizes, sums = list(range(len(graph))), [1] * len(graph), np.log(core).tolist()

        def root(point: int) -> int:
            while parents[point] != point:
                parents[point] = parents[parents[point]]
                point = parents[point]
            return point

        sides = []
        for first, second in ends.tolist():
            kept, joined = root(first), root(second)
            sides.append((sizes[kept], sizes[joined], sums[kept], sums[joined]))
            parents[joined] = kept
            sizes[kept] += sizes[joined]
            sums[kept] += sums[joined]
        counts, totals = np.hsplit(np.array(sides), 2)
        return cls(ends, counts, np.log(edges.data[order, None]) - totals / counts)

    def cut(self, n_clusters: int, size_power: float = 1.0) -> np.ndarray:
        """A power below one favours deep valleys of density over large groups."""
        masses = (self.depths * self.sizes**size_power * (self.sizes >= _MIN_POINTS)).min(1)
        kept = self.ends[np.argsort(-masses, kind="stable")[n_clusters - 1 :]]
        forest = sp.csr_array((np.ones(len(kept)), kept.T), shape=(len(self.ends) + 1,) * 2)
        return connected_components(forest, directed=False)[1]


def _reachability(graph: Graph, core: np.ndarray) -> sp.csr_array:
    """Between neighbours, and between the graph's connected components."""
    reach = np.maximum(np.maximum(core[:, None], core[graph.neighbors]), graph.distances)
    within = graph.to_neighbors(reach + 1e-3 * graph.distances)  # the second term breaks ties
    components = connected_components(within, directed=False)[1]
    centroids = cluster_means(graph.points, components)
    # A spanning tree over the centroids joins components, by the points nearest to each other.
    bridges = minimum_spanning_tree(np.triu(euclidean_distances(centroids) + 1e-6, 1)).tocoo()

    def nearest_to(component: int, other: int) -> int:
        rows = np.flatnonzero(components == component)
        return rows[np.square(graph.points[rows] - centroids[other]).sum(1).argmin()]

    first = np.fromiter(map(nearest_to, bridges.row, bridges.col), np.int32)
    second = np.fromiter(map(nearest_to, bridges.col, bridges.row), np.int32)
    lengths = np.linalg.norm(graph.points[first] - graph.points[second], axis=1)
    lengths = np.maximum(lengths, np.maximum(core[first], core[second]))
    return within + sp.csr_array((lengths, (first, second)), shape=within.shape)
