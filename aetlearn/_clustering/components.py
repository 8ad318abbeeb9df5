"""Linear maps of vectors, after which neighbours are truer to the groups."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .graph import cluster_means

_SHRINKAGE = 0.2  # less finds thinner groups, and blows up columns that hardly vary
_MOST_COMPONENTS = 100  # more add little to embeddings but time


def principal_axes(centred: np.ndarray, fewest: int) -> np.ndarray:
    """Up to 100 axes, as columns.

    With few rows for its columns, a matrix has large components that are noise. Those under the
    Marchenko-Pastur edge are left out, down to ``fewest``.
    """
    short, long = sorted(centred.shape)
    count = min(short, _MOST_COMPONENTS)
    _, values, axes = randomized_svd(
        centred, count, n_iter=3, power_iteration_normalizer="QR", random_state=0
    )
    if count > fewest:
        # The later components, or for a small matrix the later half, stand for the noise.
        n_signal = min(count, short // 2)
        rest = (
            np.einsum("ij,ij->", centred, centred, dtype=np.float64)
            - np.square(values[:n_signal]).sum()
        )
        noise = max(rest, 0) / ((short - n_signal) * (long - n_signal))
        edge = np.sqrt(noise) * (np.sqrt(short) + np.sqrt(long))
        count = max(fewest, np.count_nonzero(values > edge))
    return axes[:count].T.copy()


def leading_components(points: np.ndarray, count: int) -> np.ndarray:
    """The centred points on at most ``count`` principal axes, in double precision."""
    centred = points - points.mean(0, dtype=np.float64)
    if points.shape[1] <= count:
        return centred
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]


def whitening_axes(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Axes under which the groups are round, so that correlated columns do not count many times."""
    axes, low, high = np.eye(points.shape[1], dtype=np.float32), points.min(0), points.max(0)
    # Whitened, the small spread of one-hot columns would grow until the categories were the groups.
    measured = ~((points == low) | (points == high)).all(0)
    if measured.any() and len(points) >= 2 * (groups.max() + 1) + points.shape[1]:
        residuals = (points - cluster_means(points, groups)[groups])[:, measured]
        variances, rotation = np.linalg.eigh(shrunken(residuals.T.astype(np.float64) @ residuals))
        axes[np.ix_(measured, measured)] = rotation / np.sqrt(variances / variances.mean())
    return axes


def shrunken(covariance: np.ndarray) -> np.ndarray:
    """Drawn towards a multiple of the identity, so that it can be inverted."""
    typical = max(np.trace(covariance) / len(covariance), 1e-12)
    return (1 - _SHRINKAGE) * covariance + _SHRINKAGE * typical * np.eye(len(covariance))
