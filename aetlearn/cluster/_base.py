"""What the clusterers of a sample share: the course of a fit, the count, and frequent rows."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from .._checks import check_cluster_counts, check_number, cluster_bounds
from .._clustering.counting import Count, count_clusters, levels_around
from .._clustering.kmeans import kmeans
from .._clustering.score import scores
from .._clustering.tree import Tree
from .._sampling import Sample
from .._storage.versioned import Versioned
from .._training.global_state import plain_torch


@dataclass(repr=False, eq=False)
class SampleClusterer(ClusterMixin, Versioned, ABC):
    """Finds clusters in a sample of the rows, and a rule that labels any row."""

    n_clusters: int | str = 8
    _: KW_ONLY
    n_clusters_range: tuple[int, int | None] = (1, None)
    min_cluster_size: int = 5
    max_samples: int = 8000
    random_state: int | np.random.RandomState | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of X.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._check_params()
        # DisCoderClusterer passes the sample that it has drawn and represented itself.
        if (is_sample := isinstance(X, Sample)) and self.random_state is None:
            seed = X.seed
        else:
            seed = int(check_random_state(self.random_state).randint(2**31))
        with plain_torch():
            if is_sample:
                self._adopt_sample(X)
                sample = X if seed == X.seed else replace(X, seed=seed)
            else:
                sample = self._take_sample(X, seed)
            low, high = cluster_bounds(self, len(sample.source))
            count = Count(low, True)
            if low < high:
                count = self._count_with_frequent_rows(sample, low, high)
            n_clusters = count.n_clusters
            labels = self._label(sample, n_clusters)
            if self.n_clusters == "auto":
                labels = self._without_small_clusters(sample, labels, n_clusters, low)
                n_clusters = max(low, int(labels.max()) + 1)
            self._fit_predictor(sample, labels)
        self.n_clusters_ = n_clusters
        self.__dict__.pop("n_clusters_levels_", None)
        if self.n_clusters == "auto":
            self.n_clusters_levels_ = levels_around(n_clusters, count.alternatives)
        self.labels_ = labels if is_sample else self.predict(X)
        return self

    @abstractmethod
    def predict(self, X: Any) -> np.ndarray: ...

    @abstractmethod
    def _take_sample(self, X: Any, seed: int) -> Sample:
        """Read X, and keep what ``predict`` needs to read other rows alike."""

    @abstractmethod
    def _adopt_sample(self, sample: Sample) -> None:
        """Keep the same for a sample that is given."""

    @abstractmethod
    def _partition(self, sample: Sample, n_clusters: int) -> np.ndarray:
        """Labels for the sample's regular rows."""

    @abstractmethod
    def _fit_predictor(self, sample: Sample, labels: np.ndarray) -> None: ...

    def _count(self, sample: Sample, low: int, high: int) -> Count:
        """The number of clusters among the sample's regular rows."""
        regular, min_share = sample.regular, self.min_cluster_size / len(sample.source)
        return count_clusters(regular.points, regular.counts, low, high, min_share)

    def _check_params(self) -> None:
        check_cluster_counts(self)
        check_number("max_samples", self.max_samples, 2, integer=True)

    def _count_with_frequent_rows(self, sample: Sample, low: int, high: int) -> Count:
        n_frequent = len(sample.frequent) if len(sample.frequent) < high else 0
        count, clear, others = self._count(sample, max(1, low - n_frequent), high - n_frequent)
        count += n_frequent
        if not (clear or n_frequent):
            warnings.warn(
                "The rows fall into groups of at least min_cluster_size hardly more clearly than "
                f"uniform noise does, or too few are distinct ({len(sample.regular)}) to tell, so "
                f"the number of clusters, {count}, says little. To divide X all the same, give "
                "n_clusters a number.",
                ConvergenceWarning,
                stacklevel=3,
            )
        elif count == self.n_clusters_range[1]:
            warnings.warn(
                f"The number of clusters reached the end of n_clusters_range, {count}. X may have "
                "more groups.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return Count(count, clear, tuple(other + n_frequent for other in others))

    def _label(self, sample: Sample, n_clusters: int) -> np.ndarray:
        """Labels for the whole sample.

        Each frequent row, such as a default record, is a cluster of its own, unless the regular
        rows need all of a given number. It then has the label -1.
        """
        n_frequent = len(sample.frequent)
        n_others, unlabeled = n_clusters - n_frequent, np.full(n_frequent, -1)
        if not n_frequent:
            return self._partition(sample, n_clusters)
        # The score below cannot judge this case: any division scores above a single cluster.
        if (
            n_others < 2
            and SampleClusterer._count(self, sample, 1, len(sample.regular))[0] < n_clusters
        ):
            return _beside_one_cluster(sample, n_clusters)
        if n_others < 1:
            return np.r_[self._partition(sample, n_clusters), unlabeled]
        if self.n_clusters != "auto" and len(sample.regular) > n_clusters:
            options = [self._partition(sample, count) for count in (n_others, n_clusters)]
            if scores(sample.geometry(n_clusters), options).argmax() == 1:
                return np.r_[options[1], unlabeled]
            return np.r_[options[0], n_others:n_clusters]
        return np.r_[self._partition(sample, n_others), n_others:n_clusters]

    def _without_small_clusters(
        self, sample: Sample, labels: np.ndarray, n_clusters: int, low: int
    ) -> np.ndarray:
        """Merge each cluster that has fewer than ``min_cluster_size`` rows into its nearest."""
        counts = sample.whole.counts[labels >= 0]
        sizes = (
            np.bincount(labels[labels >= 0], counts, n_clusters) * len(sample.source) / counts.sum()
        )
        if n_clusters <= low or sizes.min() >= self.min_cluster_size:
            return labels
        graph = sample.geometry(n_clusters).plain
        tree = Tree.along_graph(graph, labels[: len(graph)], n_clusters)
        return np.append(tree.absorb_small(sizes, self.min_cluster_size, low), -1)[labels]


def _beside_one_cluster(sample: Sample, n_clusters: int) -> np.ndarray:
    """The regular rows stay together, and the frequent ones share the remaining clusters."""
    regular, frequent = sample.regular, sample.frequent
    labels = np.arange(1 + len(frequent))
    if len(labels) > n_clusters:
        centroids = np.vstack([np.average(regular.points, 0, regular.counts), frequent.points])
        weights = np.append(regular.counts.sum(), frequent.counts)
        labels = kmeans(centroids, n_clusters, sample.seed, weights)
    return np.r_[np.full(len(regular), labels[0]), labels[1:]]
