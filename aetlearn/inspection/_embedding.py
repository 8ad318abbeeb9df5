"""Measures from the rows' positions, for what the model itself does not provide."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax
from sklearn.metrics import euclidean_distances

from .._clustering.components import leading_components
from .._clustering.graph import cluster_means
from .._clustering.neighbors import nearest_neighbors
from .._clustering.tree import Tree

_N_NEIGHBORS = 15
_MAX_LOGIT_COMPONENTS = 64  # more sharpen the measures a little, and cost time in proportion
# Relative to the logits, which say little with one or two clusters.
_WEIGHT_OF_POINTS = 0.7


@dataclass(frozen=True)
class Embedding:
    """A point and a label for every row, and a stratified sample to search and average over."""

    points: np.ndarray
    labels: np.ndarray
    sample: np.ndarray
    n_clusters: int

    def with_logits(self, rows: np.ndarray, log_p: np.ndarray | None) -> np.ndarray:
        """These rows' points, concatenated with the model's logits if ``log_p`` is given."""
        points = _standardized(self.points[rows])
        if log_p is None:
            return points
        clipped = log_p[rows].clip(-100).astype(float)
        logits = leading_components(clipped - clipped.mean(1, keepdims=True), _MAX_LOGIT_COMPONENTS)
        return np.hstack([_standardized(logits), _WEIGHT_OF_POINTS * points])

    def neighbor_votes(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log share of neighbours in each cluster, and minus their mean distance."""
        n_rows, n_found = len(self.labels), min(_N_NEIGHBORS + 1, len(self.sample))
        distances, found = nearest_neighbors(self.points[self.sample], n_found, self.points)
        neighbors = self.sample[found]
        is_other = neighbors != np.arange(n_rows)[:, None]
        # A narrow kernel, so that a small, distant cluster is not outvoted.
        bandwidth = distances[:, min(3, n_found - 1), None] + 1e-6
        weights = is_other * np.exp(-((distances / bandwidth) ** 2))
        # The distances to the centroids rank the clusters that got no vote.
        squares = euclidean_distances(self.points, self._centroids, squared=True)
        shares = 1e-3 * softmax(-squares / (squares.mean(1, keepdims=True) + 1e-12), axis=1)
        np.add.at(shares, (np.arange(n_rows)[:, None], self.labels[neighbors]), weights)
        mean_distances = (distances * is_other).sum(1) / is_other.sum(1).clip(1)
        return np.log(shares / shares.sum(1, keepdims=True)), -mean_distances

    def nearest_clusters(self, candidates: np.ndarray) -> np.ndarray:
        """For each cluster, the nearest other one in the mask ``candidates``, or -1.

        The mean squared distance from its centroid to the other's rows is divided by that from
        all centroids. Otherwise a diffuse cluster in the middle would be the nearest of most.
        """
        points, labels = self.points[self.sample], self.labels[self.sample]
        squares = ((points - self._centroids[labels]) ** 2).sum(1, keepdims=True)
        variances = cluster_means(squares, labels, self.n_clusters)
        distances = euclidean_distances(self._centroids, squared=True) + variances.T
        distances /= distances[candidates].sum(0) + 1e-30
        distances[:, ~candidates] = np.inf
        np.fill_diagonal(distances, np.inf)
        return np.where(candidates & (candidates.sum() > 1), distances.argmin(1), -1)

    def tree(self) -> Tree:
        return Tree.by_average_linkage(euclidean_distances(self._centroids))

    @cached_property
    def _centroids(self) -> np.ndarray:
        return cluster_means(self.points[self.sample], self.labels[self.sample], self.n_clusters)


def _standardized(points: np.ndarray) -> np.ndarray:
    """Centred, with a total variance of one."""
    return (points - points.mean(0)) / (np.sqrt(points.var(0).sum()) or 1)
