"""The neighbour graph of a sample, and sums over its clusters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .layout import neighbor_layout
from .neighbors import nearest_neighbors

# More neighbours steady the graph, and tie small groups to large ones.
_MIN_NEIGHBORS, MAX_NEIGHBORS = 5, 15


@dataclass
class Graph:
    """Points, each with its nearest neighbours and the distances to them, the nearest first."""

    points: np.ndarray
    neighbors: np.ndarray
    distances: np.ndarray
    seed: int

    @classmethod
    def of(
        cls, points: np.ndarray, n_clusters: int, seed: int, max_neighbors: int = MAX_NEIGHBORS
    ) -> "Graph":
        if len(points) == 1:  # it is its own neighbour
            return cls(points, np.zeros((1, 1), np.intp), np.ones((1, 1)), seed)
        mean_size = len(points) // n_clusters
        count = min(max(mean_size // 2, _MIN_NEIGHBORS), max_neighbors, mean_size - 1)
        distances, neighbors = nearest_neighbors(points, max(1, int(count)))
        return cls(points, neighbors, distances, seed)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def weights(self) -> sp.csr_array:
        """Symmetric. As in UMAP, they fall off on the scale of each point's own neighbourhood."""
        excess, count = self.distances - self.distances[:, :1], self.neighbors.shape[1]
        low, high = np.zeros(len(self)), 10 * excess[:, -1] + 1e-9
        for _ in range(20):  # bisect for the scale at which the weights add up to log2(count + 1)
            scale = (low + high) / 2
            weights = np.exp(-excess / scale[:, None])
            too_wide = weights.sum(1) > np.log2(count + 1)
            low, high = np.where(too_wide, low, scale), np.where(too_wide, scale, high)
        directed = self.to_neighbors(weights.astype(np.float32))
        return sp.csr_array(directed + directed.T - directed * directed.T)

    @cached_property
    def edges(self) -> sp.coo_array:
        """The weights as shares of their sum."""
        return (self.weights.astype(np.float64) / self.weights.sum(dtype=np.float64)).tocoo()

    @cached_property
    def transitions(self) -> sp.csr_array:
        """A step of the random walk: multiplying by it averages over each point's neighbours."""
        return normalize(self.weights, "l1")

    @cached_property
    def normalized_weights(self) -> sp.csr_array:
        """Each weight over the geometric mean of the degrees at its ends."""
        scale = sp.dia_array((self.weights.sum(1) ** -0.5, 0), shape=self.weights.shape)
        return sp.csr_array(scale @ self.weights @ scale)

    @cached_property
    def layout(self) -> np.ndarray:
        return neighbor_layout(self.weights, self.points, self.seed)

    def to_neighbors(self, values: np.ndarray) -> sp.csr_array:
        """A square matrix that has a value from each point to each of its neighbours."""
        starts = values.shape[1] * np.arange(len(self) + 1, dtype=np.int32)
        entries = values.ravel(), self.neighbors.ravel().astype(np.int32), starts
        return sp.csr_array(entries, shape=(len(self), len(self)))

    def cut_weights(self, labels: np.ndarray, n_clusters: int | None = None) -> np.ndarray:
        """The share of all weight that lies between each two clusters."""
        count, edges = n_clusters or labels.max() + 1, self.edges
        pairs = count * labels[edges.row].astype(np.int64) + labels[edges.col]
        return np.bincount(pairs, edges.data, count**2).reshape(count, count)

    def votes(self, labels: np.ndarray) -> np.ndarray:
        """For each point, its neighbours' shares of each cluster."""
        return (self.transitions @ one_hot(labels)).toarray()


def one_hot(labels: np.ndarray, n_clusters: int | None = None) -> sp.csr_array:
    entries = np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)
    return sp.csr_array(entries, shape=(len(labels), n_clusters or labels.max() + 1))


def cluster_means(
    points: np.ndarray, labels: np.ndarray, n_clusters: int | None = None
) -> np.ndarray:
    members = one_hot(labels, n_clusters)
    return members.T @ points / members.sum(0).clip(min=1)[:, None]


def renumber(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered consecutively from zero."""
    return np.unique(labels, return_inverse=True)[1]
