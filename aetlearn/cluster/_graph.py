"""GraphClustering."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_cluster_prior, check_number, cluster_bounds, is_one_of
from .._clustering.choice import best_partition
from .._clustering.graph import MAX_NEIGHBORS
from .._clustering.kmeans import kmeans
from .._clustering.prior import match_by_size
from .._clustering.subsample import expected_clusters, subsample_size
from .._data.dense import ArraySource
from .._data.source import spread_rows
from .._docstrings import with_shared_docs
from .._modalities.vectors.representation import fit_projection
from .._networks.prototypes import Projection
from .._sampling import Sample, take_sample
from .._training.global_state import plain_torch
from ._base import SampleClusterer


@with_shared_docs
@dataclass(repr=False, eq=False)
class GraphClustering(SampleClusterer):
    """Cluster dense vectors by the partition that best fits their neighbour graph.

    Several methods each propose a partition of a sample of the rows, and one score chooses among
    them. Any row then gets the cluster of its nearest prototype. Vectors of 50 columns or more
    are compared by their direction in up to 100 principal components. The columns are not
    scaled, so give them one unit. Read more in :doc:`/clustering`.

    Parameters
    ----------
    {count parameters}
    cluster_prior : {"auto", "uniform"} or array-like, default="auto"
        The clusters' expected shares of the rows. A partition is preferred that has them.
    n_neighbors : int, default=15
        The most neighbours of a row in the graph. Small clusters get fewer. More make the result
        steadier, and join thin or small groups to their neighbours.
    {sample parameters}

    Attributes
    ----------
    {sample attributes}

    References
    ----------
    L. McInnes, J. Healy and J. Melville, "UMAP: Uniform manifold approximation and projection for
    dimension reduction", arXiv:1802.03426, 2018: the graph's weights and its layout.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from sklearn.metrics import adjusted_rand_score
    >>> from aetlearn.cluster import GraphClustering
    >>> X, y = make_moons(400, noise=0.05, random_state=0)
    >>> adjusted_rand_score(y, GraphClustering(2, random_state=0).fit_predict(X))
    1.0
    """

    _: KW_ONLY
    cluster_prior: str | Sequence[float] | np.ndarray = "auto"
    n_neighbors: int = MAX_NEIGHBORS

    def predict(self, X: Any) -> np.ndarray:
        """Find the cluster of each row's nearest prototype.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            From 0 to ``n_clusters_ - 1``.
        """
        check_is_fitted(self)
        points = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        if self._projection is not None:
            with plain_torch():
                centre, axes, power = self._projection
                projection = Projection(torch.tensor(centre), torch.tensor(axes), power)
                points = projection(torch.from_numpy(self._scaled(points))).numpy()
        whitening, centroids, clusters = self._prototypes
        return clusters[pairwise_distances_argmin(points @ whitening, centroids)]

    def _check_params(self) -> None:
        super()._check_params()
        check_cluster_prior(self, ("auto", "uniform"))
        check_number("n_neighbors", self.n_neighbors, 1, integer=True)

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        """One shift and scale, so that float32 holds the distances whatever the unit."""
        shift, scale = self._scaling
        return ((X - shift) / scale).astype(np.float32)

    def _take_sample(self, X: Any, seed: int) -> Sample:
        X = validate_data(self, X, dtype=[np.float64, np.float32], ensure_min_samples=2)
        some = X[spread_rows(len(X), self.max_samples)]
        deviations = abs(some - (shift := np.median(some, axis=0)))
        self._scaling = shift, np.median(deviations[deviations > 0]) if deviations.any() else 1.0
        X, (low, high) = self._scaled(X), cluster_bounds(self, len(X))
        n_clusters = expected_clusters(low, high)

        def fit_descriptor(rows: np.ndarray) -> Projection:
            fitted = fit_projection(X[rows], n_clusters)
            self._projection: Any = fitted.centre.numpy(), fitted.axes.numpy(), float(fitted.power)
            return fitted

        size, given = subsample_size(n_clusters, self.max_samples), low if low == high else None
        return take_sample(
            ArraySource(X, X.shape[1:]), size, fit_descriptor, given, seed, torch.device("cpu")
        )

    def _adopt_sample(self, sample: Sample) -> None:
        self._projection, self.n_features_in_ = None, sample.regular.points.shape[1]

    def _partition(self, sample: Sample, n_clusters: int) -> np.ndarray:
        regular, shares = sample.regular, self._shares(n_clusters)
        if len(regular) > n_clusters and regular.is_coarse_grid():
            labels = kmeans(regular.points, n_clusters, sample.seed, regular.counts)
        else:
            # At the lower bound, a cluster that is too small could not be merged into another.
            at_bound = 1 < n_clusters == self.n_clusters_range[0]
            min_share = 2 * at_bound * self.min_cluster_size / len(sample.source)
            geometry = sample.geometry(n_clusters, self.n_neighbors)
            labels = best_partition(geometry, n_clusters, shares, min_share)
        return (
            labels
            if shares is None or isinstance(self.cluster_prior, str)
            else match_by_size(labels, shares)
        )

    def _shares(self, n_clusters: int) -> np.ndarray | None:
        if is_one_of(self.cluster_prior, ["uniform"]):
            return np.ones(n_clusters)
        # Beside frequent rows the others have fewer clusters, whose shares are not known.
        given = not isinstance(self.cluster_prior, str) and len(self.cluster_prior) == n_clusters
        return np.asarray(self.cluster_prior, dtype=float) if given else None

    def _fit_predictor(self, sample: Sample, labels: np.ndarray) -> None:
        found = sample.prototypes(labels)
        self._prototypes = found.whitening, found.centroids, found.clusters
