"""The neighbour graph of a sample, and how well a partition follows it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.special import entr
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from .layout import neighbor_layout

# More neighbours steady the graph, and tie small groups to large ones.
_FEWEST_NEIGHBORS, _MOST_NEIGHBORS = 5, 15
# Cuts below this share count much alike, or a few edges would outweigh any balance.
NEGLIGIBLE_CUT = 0.05


@dataclass
class Graph:
    """Points, and symmetric weights that tie each to its nearest neighbours."""

    points: np.ndarray
    weights: sp.csr_array
    seed: int

    @classmethod
    def of(cls, points: np.ndarray, n_clusters: int, seed: int) -> "Graph":
        """As in UMAP, each point's weights fall off on the scale of its own neighbourhood."""
        n_rows = len(points)
        count = np.clip(n_rows // (2 * n_clusters), _FEWEST_NEIGHBORS, _MOST_NEIGHBORS)
        count = int(max(1, min(count, n_rows // n_clusters - 1)))  # fewer than a cluster has rows
        search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(points)
        distances, neighbors = search.kneighbors()
        gaps = distances - distances[:, :1]
        low, high = np.zeros(n_rows), 10 * gaps[:, -1] + 1e-9
        for _ in range(20):  # bisect for the scale at which the weights add up to log2(count + 1)
            scale = (low + high) / 2
            weights = np.exp(-gaps / scale[:, None])
            too_wide = weights.sum(1) > np.log2(count + 1)
            low, high = np.where(too_wide, low, scale), np.where(too_wide, scale, high)
        entries = weights.ravel(), neighbors.ravel(), count * np.arange(n_rows + 1)
        directed = sp.csr_array(entries, shape=(n_rows, n_rows), dtype=np.float32)
        return cls(points, sp.csr_array(directed + directed.T - directed * directed.T), seed)

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def transitions(self) -> sp.csr_array:
        """A step of the random walk: multiplying by it averages over each point's neighbours."""
        return normalize(self.weights, "l1")

    @cached_property
    def layout(self) -> np.ndarray:
        return neighbor_layout(self.weights, self.points, self.seed)

    def cut_weights(self, labels: np.ndarray, n_clusters: int | None = None) -> np.ndarray:
        """The share of all weight that lies between each two clusters."""
        count, edges = n_clusters or labels.max() + 1, self.weights.tocoo()
        pairs = count * labels[edges.row].astype(np.int64) + labels[edges.col]
        return np.bincount(pairs, edges.data / edges.data.sum(), count**2).reshape(count, count)

    def votes(self, labels: np.ndarray) -> np.ndarray:
        """For each point, its neighbours' shares of each cluster."""
        count, edges = labels.max() + 1, self.transitions.tocoo()
        votes = np.zeros((len(labels), count), np.float32)
        np.add.at(votes, (edges.row, labels[edges.col]), edges.data)
        return votes

    def smooth(self, labels: np.ndarray) -> np.ndarray:
        """Move each point to the cluster of its neighbours, twice, unless they are divided."""
        for _ in range(2):
            votes = self.votes(labels)
            votes[np.arange(len(labels)), labels] += 0.05
            labels = votes.argmax(1)
        return labels


def quality(cut_weights: np.ndarray, balance: float, negligible: float = NEGLIGIBLE_CUT) -> float:
    """``balance`` times the entropy of the clusters' sizes, less the log of the cut.

    The first term keeps outliers from being all the clusters but one. The second is a ratio, so
    clear gaps outweigh even sizes, and faint ones do not.
    """
    return float(
        balance * entr(cut_weights.sum(1)).sum() - np.log(1 - cut_weights.trace() + negligible)
    )


def one_hot(labels: np.ndarray, n_clusters: int | None = None) -> sp.csr_array:
    entries = np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)
    return sp.csr_array(entries, shape=(len(labels), n_clusters or labels.max() + 1))


def cluster_means(
    points: np.ndarray, labels: np.ndarray, n_clusters: int | None = None
) -> np.ndarray:
    members = one_hot(labels, n_clusters)
    return members.T @ points / members.sum(0).clip(min=1)[:, None]


def renumber(labels: np.ndarray) -> np.ndarray:
    """The same partition, numbered from zero without gaps."""
    return np.unique(labels, return_inverse=True)[1]
