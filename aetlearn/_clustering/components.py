"""Principal components and within-cluster whitening."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .graph import cluster_means

_SHRINKAGE = 0.2  # less finds thinner groups, and amplifies columns that hardly vary
_MAX_COMPONENTS = 100  # more add little to embeddings but time


def principal_axes(centred: np.ndarray, min_count: int) -> np.ndarray:
    """Up to 100 axes, as columns.

    With few rows for its columns, a matrix has large components that are noise. Those under the
    Marchenko-Pastur edge are left out, down to ``min_count``.
    """
    short, long = sorted(centred.shape)
    count = min(short, _MAX_COMPONENTS)
    _, values, axes = randomized_svd(
        centred, count, n_iter=3, power_iteration_normalizer="QR", random_state=0
    )
    if count > min_count:
        # The later components, or for a small matrix the later half, estimate the noise.
        n_signal = min(count, short // 2)
        rest = (
            np.einsum("ij,ij->", centred, centred, dtype=np.float64)
            - np.square(values[:n_signal]).sum()
        )
        noise = max(rest, 0) / ((short - n_signal) * (long - n_signal))
        edge = np.sqrt(noise) * (np.sqrt(short) + np.sqrt(long))
        count = max(min_count, np.count_nonzero(values > edge))
    return axes[:count].T.copy()


def leading_components(points: np.ndarray, count: int) -> np.ndarray:
    """The centred points on at most ``count`` principal axes, in double precision."""
    centred = points - points.mean(0, dtype=np.float64)
    if points.shape[1] <= count:
        return centred
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]


def whitening_axes(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Axes that whiten the within-group covariance, so correlated columns count only once."""
    axes, low, high = np.eye(points.shape[1], dtype=np.float32), points.min(0), points.max(0)
    # Binary columns are left alone: they hardly vary within a group, so they would dominate.
    measured = ~((points == low) | (points == high)).all(0)
    if measured.any() and len(points) >= 2 * (groups.max() + 1) + points.shape[1]:
        residuals = (points - cluster_means(points, groups)[groups])[:, measured]
        variances, rotation = np.linalg.eigh(shrunken(residuals.T.astype(np.float64) @ residuals))
        axes[np.ix_(measured, measured)] = rotation / np.sqrt(variances / variances.mean())
    return axes


def shrunken(covariance: np.ndarray) -> np.ndarray:
    """Shrunk towards a multiple of the identity, so that it can be inverted."""
    typical = max(np.trace(covariance) / len(covariance), 1e-12)
    return (1 - _SHRINKAGE) * covariance + _SHRINKAGE * typical * np.eye(len(covariance))
