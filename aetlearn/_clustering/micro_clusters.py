"""An over-clustering of the graph's layout, and a tree over its micro-clusters."""

from typing import NamedTuple

import numpy as np

from .graph import Graph
from .kmeans import kmeans
from .tree import Tree

_USUAL_COUNT = 150  # more follow the borders more closely, and have noisier links
_MAX_FOR_SEEDING = 600  # beyond, k-means++ costs far more than it gains


class MicroTree(NamedTuple):
    micro_clusters: np.ndarray  # of each point
    tree: Tree

    @classmethod
    def of(cls, graph: Graph, n_wanted: int) -> "MicroTree":
        """At least ``n_wanted`` micro-clusters, if that leaves each four points on average."""
        count = max(n_wanted, min(_USUAL_COUNT, 3 * int(len(graph) ** 0.5)))
        count = min(len(graph), max(n_wanted // 3 + 1, min(count, len(graph) // 4)))
        start = "k-means++" if count <= _MAX_FOR_SEEDING else "random"
        labels = kmeans(graph.layout, count, graph.seed, n_init=1, max_iter=10, init=start)
        return cls(labels, Tree.along_graph(graph, labels, labels.max() + 1))

    def cut(self, n_clusters: int) -> np.ndarray:
        return self.tree.cut(n_clusters)[self.micro_clusters]
