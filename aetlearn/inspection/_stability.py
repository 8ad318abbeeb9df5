"""How well each cluster holds together when the rows are clustered again.

Each restart clusters another sample, from another start, and in two ways: by k-means, and by
joining micro-clusters along the neighbour graph, which also follows curved groups.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import NearestNeighbors

from ._geometry import cluster_means

# A cluster of two equal, separate groups has a stability of one half.
MIXED_BELOW = 0.55

_N_RESTARTS, _SHARE_SAMPLED = 8, 0.7  # more restarts steady the second decimal, and cost time
_N_NEIGHBORS = 10
_MICRO_CLUSTERS_EACH, _FEWEST_MICRO_CLUSTERS, _MOST_MICRO_CLUSTERS = 3, 20, 3000
_SHRINKAGE = 0.3  # less trusts faint directions, where noise then decides
# As a share of their edges. Micro-clusters with a weaker cut weight lie on either side of a gap.
_WEAKEST_CUT = 0.002


def togetherness(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each cluster, the chance that a restart leaves two of its rows together."""
    sizes = np.bincount(labels, minlength=n_clusters)
    pairs = sizes * (sizes - 1)
    if len(points) <= _N_NEIGHBORS or not np.ptp(points, axis=0).any():
        return np.ones(n_clusters)
    kept = []
    for others in _restarts(_whitened(points, labels, n_clusters), int((sizes > 0).sum())):
        cells, counts = np.unique(np.stack([labels, others]), axis=1, return_counts=True)
        kept.append(np.bincount(cells[0], counts * (counts - 1), n_clusters))
    return np.where(pairs > 0, np.mean(kept, axis=0) / pairs.clip(1), 1)


def _whitened(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Directions in which all clusters vary, such as lighting or style, then count less."""
    residuals = points - cluster_means(points, labels, n_clusters)[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(points))
    floor = _SHRINKAGE * variances.mean() + 1e-6 * points.var(0).mean()
    return (points @ axes / np.sqrt(variances.clip(0) + floor)).astype(np.float32)


def _restarts(points: np.ndarray, n_clusters: int) -> Iterator[np.ndarray]:
    n_rows, rng = len(points), np.random.RandomState(0)
    neighbors = NearestNeighbors(n_neighbors=_N_NEIGHBORS).fit(points).kneighbors()[1]
    weights = np.tile(1 / np.arange(1, _N_NEIGHBORS + 1, dtype=np.float32), n_rows)
    starts = np.arange(n_rows + 1) * _N_NEIGHBORS
    graph = sp.csr_array((weights, neighbors.ravel(), starts), (n_rows, n_rows))
    graph = (graph + graph.T).tocoo()
    for _ in range(2):
        points = (points + graph @ points / graph.sum(1)[:, None]) / 2

    wanted = np.clip(
        _MICRO_CLUSTERS_EACH * n_clusters, _FEWEST_MICRO_CLUSTERS, _MOST_MICRO_CLUSTERS
    )
    n_micro = max(2, n_clusters, min(wanted, n_rows // _N_NEIGHBORS))
    for _ in range(_N_RESTARTS):
        sample = points[rng.permutation(n_rows)[: max(n_micro, int(_SHARE_SAMPLED * n_rows))]]
        micro = _kmeans(sample, n_micro, rng).predict(points)
        ends = micro[graph.row], micro[graph.col]
        cuts = sp.coo_array((graph.data, ends), (n_micro, n_micro)).toarray()
        totals = cuts.sum(1) + 1e-9
        cuts /= np.sqrt(totals[:, None] * totals)
        merges = linkage(squareform((1 - cuts).clip(0), checks=False), "average")
        # The number of clusters may be too low, so no restart may reach across a gap.
        island = sp.csgraph.connected_components(cuts > _WEAKEST_CUT)[1][micro] * (n_clusters + 1)
        yield island + fcluster(merges, n_clusters, "maxclust")[micro]
        yield island + _kmeans(sample, n_clusters, rng).predict(points)


def _kmeans(points: np.ndarray, n_clusters: int, rng: np.random.RandomState) -> KMeans:
    centres, _ = kmeans_plusplus(points, n_clusters, n_local_trials=3, random_state=rng)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of fewer distinct rows than centres
        return KMeans(n_clusters, init=centres, n_init=1, max_iter=10).fit(points)
