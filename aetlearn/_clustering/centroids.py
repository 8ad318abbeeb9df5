"""The centroids that a fitted clusterer stores in place of its training rows."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import block_diag
from sklearn.preprocessing import normalize

from .components import principal_axes, whitening_axes
from .graph import cluster_means
from .prototypes import micro_clusters_of

MIN_ROWS = 3  # distinct rows in a stored mean; the mean of fewer would reveal them
_MIN_AXES = 50
_ROWS_PER_MICRO_CLUSTER = 7  # more make a smaller model, in which outliers can hide


class Centroids(NamedTuple):
    """Means of groups of rows, as coordinates in a subspace, which keeps the model small.

    Rows may be dense or sparse. A model stores ``_asdict()``, so the fields' names are stored.
    """

    coordinates: np.ndarray  # (n_centroids, n_axes), whitened
    counts: np.ndarray  # the rows of each centroid
    variances: np.ndarray  # their mean squared distance to it; zero if ``per_cluster``
    mean: np.ndarray  # (n_features,), the origin of the subspace
    axes: np.ndarray  # (n_features, n_axes), orthonormal
    whitening: np.ndarray  # (n_axes, n_axes)
    residual_scale: float = 1.0  # takes the place of the whitening outside the subspace
    per_cluster: bool = False  # a centroid stands for a whole cluster, not for a micro-cluster
    metric: str = "euclidean"  # or "cosine", with unit centroids, a zero mean and no whitening

    @classmethod
    def of_micro_clusters(cls, points: np.ndarray) -> "Centroids":
        """Fit centroids of a few distinct points each, on the principal axes."""
        mean = points.mean(0)
        # Far fewer axes than rows, or the subspace would overfit.
        axes = principal_axes(points - mean, _MIN_AXES)[:, : max(2, len(points) // 4)]
        projected = (points - mean) @ axes
        labels = _micro_clusters(projected)
        whitening = whitening_axes(projected, labels)
        return cls(*_float32(*_moments(projected @ whitening, labels), mean, axes, whitening))

    @classmethod
    def empty(cls, n_features: int, metric: str) -> "Centroids":
        """No centroids and no axes yet. ``with_groups`` adds one centroid for each cluster."""
        matrix, vector = np.zeros((0, 0), np.float32), np.zeros(0, np.float32)
        mean, axes = np.zeros(n_features, np.float32), np.zeros((n_features, 0), np.float32)
        return cls(matrix, vector, vector, mean, axes, matrix, per_cluster=True, metric=metric)

    def points(self) -> np.ndarray:
        """The centroids in the space of the rows."""
        return self.mean + self.coordinates @ np.linalg.inv(self.whitening) @ self.axes.T

    def moved_to(self, points: np.ndarray) -> "Centroids":
        """Replace each centroid by the projection of a point."""
        space = self
        if self.metric == "cosine":  # documents drift towards new words, which the axes lack
            space = self.empty(len(self.mean), self.metric)._spanning(points)
        coordinates = space._project(points)
        return space._replace(coordinates=coordinates, counts=self.counts, variances=self.variances)

    def select(self, mask: np.ndarray) -> "Centroids":
        counts, variances = self.counts[mask], self.variances[mask]
        return self._replace(coordinates=self.coordinates[mask], counts=counts, variances=variances)

    def with_columns(self, n_features: int) -> "Centroids":
        """Append columns of zeros, for new words or categories."""
        added = 0, n_features - len(self.mean)
        return self._replace(mean=np.pad(self.mean, added), axes=np.pad(self.axes, [added, (0, 0)]))

    def with_groups(self, points: Any, labels: np.ndarray) -> "Centroids":
        """Append centroids for groups of distinct points, labelled from zero without gaps."""
        means: Any = cluster_means(points, labels)
        means = means.toarray() if sp.issparse(means) else means
        # The old axes may lack the directions in which the new groups stand out.
        old = self._spanning(means)
        if self.per_cluster:
            added = old._project(means), np.bincount(labels), np.zeros(len(means))
        else:
            projected = old._project(points)
            added = _moments(projected, _micro_clusters(projected))
        kept = old.coordinates, old.counts, old.variances
        coordinates, counts, variances = _float32(
            *map(np.concatenate, zip(kept, added, strict=True))
        )
        return old._replace(coordinates=coordinates, counts=counts, variances=variances)

    def _project(self, points: np.ndarray) -> np.ndarray:
        coordinates = (points - self.mean) @ self.axes @ self.whitening
        if self.metric == "cosine":  # in float32, normalize would skip a very short mean
            coordinates = normalize(coordinates.astype(np.float64))
        return coordinates.astype(np.float32)

    def _spanning(self, points: np.ndarray) -> "Centroids":
        """Add axes until the subspace contains the points. No distance changes."""
        basis = np.linalg.qr(np.c_[self.axes, (points - self.mean).T])[0]
        added = basis[:, self.axes.shape[1] :]
        coordinates, axes, whitening = _float32(
            np.pad(self.coordinates, [(0, 0), (0, added.shape[1])]),
            np.c_[self.axes, added],
            block_diag(self.whitening, self.residual_scale * np.eye(added.shape[1])),
        )
        return self._replace(coordinates=coordinates, axes=axes, whitening=whitening)


def _micro_clusters(points: np.ndarray) -> np.ndarray:
    return micro_clusters_of(points, len(points) // _ROWS_PER_MICRO_CLUSTER, seed=0)


def _moments(points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the size and the variance of each group."""
    means, counts = cluster_means(points, labels), np.bincount(labels)
    return means, counts, np.bincount(labels, np.square(points - means[labels]).sum(1)) / counts


def _float32(*arrays: np.ndarray) -> list[Any]:
    return [np.array(array, np.float32, order="C") for array in arrays]
