"""The graphs and trees of a set of points, computed once for all proposals and their scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.preprocessing import normalize

from .components import leading_components, whitening_axes
from .density import DensityTree
from .gaussians import log_likelihood
from .graph import MAX_NEIGHBORS, Graph
from .micro_clusters import MicroTree

# Beyond this many clusters nothing is whitened and only cheap proposals are made, to save time.
MANY_CLUSTERS = 200
# Clusters get covariances of their own in so many components. More need more rows, and time.
_COMPONENTS_FOR_GAUSSIANS = 12


@dataclass
class Geometry:
    """The neighbour graph of the points as they are, and that after within-cluster whitening."""

    plain: Graph
    n_clusters: int  # about as many as will be asked for

    @classmethod
    def of(
        cls, points: np.ndarray, n_clusters: int, seed: int, max_neighbors: int = MAX_NEIGHBORS
    ) -> "Geometry":
        return cls(Graph.of(points, n_clusters, seed, max_neighbors), n_clusters)

    def __len__(self) -> int:
        return len(self.plain)

    @cached_property
    def whitened(self) -> Graph:
        if self.n_clusters > MANY_CLUSTERS:
            return self.plain
        points = self.plain.points
        # From an over-clustering, whose clusters seldom mix true ones.
        whitened = points @ whitening_axes(points, self.plain_tree.cut(2 * self.n_clusters))
        whitened = normalize(whitened) if are_directions(points) else whitened
        return Graph.of(whitened, self.n_clusters, self.plain.seed, self.plain.neighbors.shape[1])

    @cached_property
    def plain_tree(self) -> MicroTree:
        return MicroTree.of(self.plain, 3 * self.n_clusters)

    @cached_property
    def whitened_tree(self) -> MicroTree:
        same = self.whitened is self.plain
        return self.plain_tree if same else MicroTree.of(self.whitened, 3 * self.n_clusters)

    @cached_property
    def components(self) -> np.ndarray:
        return leading_components(self.plain.points, _COMPONENTS_FOR_GAUSSIANS)

    @cached_property
    def log_likelihood(self) -> float:
        """Of the components, under one Gaussian."""
        return log_likelihood(self.components, np.zeros(len(self), np.intp))

    @cached_property
    def density_trees(self) -> tuple[DensityTree, DensityTree]:
        plain = DensityTree.of(self.plain)
        return plain, plain if self.whitened is self.plain else DensityTree.of(self.whitened)


def are_directions(points: np.ndarray) -> bool:
    return bool(np.median(abs(np.linalg.norm(points, axis=1) - 1)) < 1e-3)
