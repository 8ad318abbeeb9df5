"""Linear maps of vectors, after which neighbours are truer to the groups."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .graph import Graph, cluster_means
from .neighbors import first_of_each
from .proposals import MANY_CLUSTERS, tree_of_micro_clusters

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


def local_whitening(points: np.ndarray, n_groups: int) -> np.ndarray:
    """Axes under which groups are round, so that correlated columns do not count many times.

    The spread is that within twice as many rough groups as are wanted, which seldom mix true ones.
    """
    points = points[first_of_each(points)[0]]
    basis, low, high = np.eye(points.shape[1], dtype=np.float32), points.min(0), points.max(0)
    # Whitened, the small spread of one-hot columns would grow until the categories were the groups.
    measured = ~((points == low) | (points == high)).all(0) | (low == high)
    too_few = len(points) < 4 * n_groups + points.shape[1]
    if n_groups > MANY_CLUSTERS or too_few or not (measured & (low < high)).any():
        return basis
    micro_clusters, tree = tree_of_micro_clusters(Graph.of(points, n_groups, 0), 3 * n_groups)
    labels = tree.cut(2 * n_groups)[micro_clusters]
    residuals = (points - cluster_means(points, labels)[labels])[:, measured]
    variances, axes = np.linalg.eigh(residuals.T.astype(np.float64) @ residuals)
    relative = variances / variances.mean()
    basis[np.ix_(measured, measured)] = axes / np.sqrt((1 - _SHRINKAGE) * relative + _SHRINKAGE)
    return basis
