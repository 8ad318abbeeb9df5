"""Trees over groups of rows, in the form of scikit-learn's AgglomerativeClustering."""

from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances

from .._checks import check_number
from .graph import Graph, cluster_means, renumber

# Lets distance order the groups that no edge joins. It is far below any real edge.
_TIE_BREAK_WEIGHT = 1e-4


class Tree(NamedTuple):
    """Merge ``i`` joins the nodes ``children[i]`` into node ``n_leaves + i``."""

    children: np.ndarray
    distances: np.ndarray

    @classmethod
    def along_graph(cls, graph: Graph, labels: np.ndarray, n_leaves: int) -> "Tree":
        """Join first the groups with the most weight between them, for their sizes."""
        cut_weights = graph.cut_weights(labels, n_leaves)
        volumes = cut_weights.sum(1) + 0.1 / len(graph)  # an empty group must join something too
        squares = euclidean_distances(cluster_means(graph.points, labels, n_leaves), squared=True)
        cut_weights += (
            _TIE_BREAK_WEIGHT
            * np.outer(volumes, volumes)
            / (1 + 10 * squares / (squares.mean() or 1))
        )
        return cls(*_agglomerate(cut_weights, volumes))

    @classmethod
    def by_average_linkage(cls, distances: np.ndarray) -> "Tree":
        if len(distances) < 2:
            return cls(np.empty((0, 2), np.intp), np.empty(0))
        merges = linkage(squareform(distances, checks=False), "average")
        return cls(merges[:, :2].astype(np.intp), merges[:, 2])

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    def cut(self, n_groups: int) -> np.ndarray:
        """The group of each leaf, numbered in the order of their first leaves."""
        n_leaves, n_merges = self.n_leaves, max(0, self.n_leaves - n_groups)
        roots = np.arange(n_leaves + n_merges)
        for merge in reversed(range(n_merges)):
            roots[self.children[merge]] = roots[n_leaves + merge]
        return in_order_of_appearance(roots[:n_leaves])

    def leaf_distances(self) -> np.ndarray:
        """The height at which each two leaves meet."""
        if self.n_leaves < 2:
            return np.zeros((1, 1))
        counts = [1] * self.n_leaves
        for left, right in self.children:
            counts.append(counts[left] + counts[right])
        merges = np.column_stack([self.children, self.distances, counts[self.n_leaves :]])
        return squareform(cophenet(merges.astype(np.float64)))

    def over_groups(self, groups: np.ndarray) -> "Tree":
        """The tree whose leaves are groups of these leaves. For a cut, it is the part above."""
        members = np.eye(groups.max() + 1)[groups]
        members /= members.sum(0)
        return Tree.by_average_linkage(members.T @ self.leaf_distances() @ members)

    def absorb_small(self, sizes: np.ndarray, min_size: float, min_groups: int) -> np.ndarray:
        """Groups of leaves, in which each leaf that is too small has joined its nearest."""
        groups, distances = np.arange(self.n_leaves), self.leaf_distances()
        while groups.max() + 1 > min_groups:
            totals = np.bincount(groups, sizes)
            if totals.min() >= min_size:
                break
            small = groups == totals.argmin()
            nearest = np.where(small, np.inf, distances[small].mean(0)).argmin()
            groups = renumber(np.where(small, groups[nearest], groups))
        return in_order_of_appearance(groups)


def groups_from_lists(lists: Any, n_leaves: int) -> np.ndarray:
    """The group of each leaf, when those of each list are joined and the others stay alone.

    Lists that share a leaf make one group.
    """
    groups = np.arange(n_leaves)
    for members in lists:
        if np.ndim(members) != 1:
            raise TypeError(
                f"merge takes lists of clusters, as in [[0, 3], [1, 2]]; got {lists!r}."
            )
        for member in members:
            check_number("Each cluster to merge", member, 0, n_leaves - 1, integer=True)
        joined = np.isin(groups, groups[list(members)])
        groups[joined] = joined.argmax()
    return in_order_of_appearance(groups)


def in_order_of_appearance(labels: np.ndarray) -> np.ndarray:
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]


def _agglomerate(cut_weights: np.ndarray, volumes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group remembers its closest partner, which keeps the time near quadratic."""
    count = len(volumes)
    nodes, alive = np.arange(count), np.ones(count, dtype=bool)

    def affinities(rows: np.ndarray) -> np.ndarray:
        # Without the root this is average linkage, which lets a large group swallow the rest.
        # With the whole sum it is the normalised cut, which keeps outliers as groups.
        own = volumes[rows, None]
        result = np.where(alive, cut_weights[rows] * np.sqrt(own + volumes) / (own * volumes), -1.0)
        result[np.arange(len(rows)), rows] = -1
        return result

    best, partners = np.zeros(count), np.zeros(count, dtype=np.intp)
    stale, children, strengths = np.arange(count), [], []
    for node in range(count, 2 * count - 1):
        fresh = affinities(stale)
        best[stale], partners[stale] = fresh.max(1), fresh.argmax(1)
        kept = np.where(alive, best, -1).argmax()
        joined = partners[kept]
        children.append(sorted((nodes[kept], nodes[joined])))
        strengths.append(best[kept])
        cut_weights[kept] += cut_weights[joined]
        cut_weights[:, kept] = cut_weights[kept]
        volumes[kept] += volumes[joined]
        nodes[kept], alive[joined] = node, False
        gained = affinities(np.array([kept]))[0] > best
        stale = np.flatnonzero(alive & (gained | (partners == kept) | (partners == joined)))
    distances = np.maximum.accumulate(np.log1p(1 / np.array(strengths)))
    return np.array(children, dtype=np.intp).reshape(-1, 2), distances
