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

_N_RESTARTS, _SHARE_SAMPLED = 6, 0.7  # more restarts steady the second decimal, and cost time
_N_NEIGHBORS = 10
_MICRO_CLUSTERS_EACH, _FEWEST_MICRO_CLUSTERS, _MOST_MICRO_CLUSTERS = 3, 20, 3000
_SHRINKAGE = 0.3  # less trusts faint directions, where noise then decides
# As a share of their edges. Micro-clusters with a weaker cut weight lie on either side of a gap.
_WEAKEST_CUT = 0.002
_WEAK_MERGE = 0.01  # a mean cut weight. More would split round groups in few dimensions.


def togetherness(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each cluster, the chance that a restart leaves two of its rows together."""
    sizes = np.bincount(labels, minlength=n_clusters)
    pairs = sizes * (sizes - 1)
    if len(points) <= _N_NEIGHBORS or not np.ptp(points, axis=0).any():
        return np.ones(n_clusters)
    kept, whitened = [], _whitened(points, labels, n_clusters)
    for others in _restarts(points.astype(np.float32), whitened, int((sizes > 0).sum())):
        cells, counts = np.unique(labels + n_clusters * others.astype(int), return_counts=True)
        kept.append(np.bincount(cells % n_clusters, counts * (counts - 1), n_clusters))
    return np.where(pairs > 0, np.mean(kept, axis=0) / pairs.clip(1), 1)


def _whitened(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Directions in which all clusters vary, such as lighting or style, then count less."""
    residuals = points - cluster_means(points, labels, n_clusters)[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(points))
    floor = _SHRINKAGE * variances.mean() + 1e-6 * points.var(0).mean()
    return (points @ axes / np.sqrt(variances.clip(0) + floor)).astype(np.float32)


def _restarts(points: np.ndarray, whitened: np.ndarray, n_clusters: int) -> Iterator[np.ndarray]:
    n_rows, rng = len(points), np.random.RandomState(0)
    graph = _neighbour_graph(whitened)
    # With few clusters, whitening can close the gap inside a mixed one.
    n_parts, parts = sp.csgraph.connected_components(_neighbour_graph(points))
    for _ in range(2):
        points, whitened = ((p + graph @ p / graph.sum(1)[:, None]) / 2 for p in (points, whitened))

    wanted = np.clip(
        _MICRO_CLUSTERS_EACH * n_clusters, _FEWEST_MICRO_CLUSTERS, _MOST_MICRO_CLUSTERS
    )
    n_micro = max(2, n_clusters, min(wanted, n_rows // _N_NEIGHBORS))
    for _ in range(_N_RESTARTS):
        sample = rng.permutation(n_rows)[: max(n_micro, int(_SHARE_SAMPLED * n_rows))]
        micro = _kmeans(whitened[sample], n_micro, rng).predict(whitened)
        ends = micro[graph.row], micro[graph.col]
        cuts = sp.coo_array((graph.data, ends), (n_micro, n_micro)).toarray()
        totals = cuts.sum(1) + 1e-9
        cuts /= np.sqrt(totals[:, None] * totals)
        merges = linkage(squareform((1 - cuts).clip(0), checks=False), "average")
        # The number of clusters may be too low. So no restart reaches across a gap, and one
        # also leaves out the weak merges.
        island = sp.csgraph.connected_components(cuts > _WEAKEST_CUT)[1][micro].astype(int)
        island = (island * n_parts + parts) * (n_micro + 1)
        finer = np.clip(1 + np.sum(1 - merges[:, 2] < _WEAK_MERGE), n_clusters, 2 * n_clusters)
        for number in n_clusters, finer:
            yield island + fcluster(merges, number, "maxclust")[micro]
        for space in points, whitened:
            yield island + _kmeans(space[sample], n_clusters, rng).predict(space)


def _neighbour_graph(points: np.ndarray) -> sp.coo_array:
    neighbors = NearestNeighbors(n_neighbors=_N_NEIGHBORS).fit(points).kneighbors()[1]
    weights = np.tile(1 / np.arange(1, _N_NEIGHBORS + 1, dtype=np.float32), len(points))
    starts = np.arange(len(points) + 1) * _N_NEIGHBORS
    graph = sp.csr_array((weights, neighbors.ravel(), starts), (len(points), len(points)))
    return (graph + graph.T).tocoo()


def _kmeans(points: np.ndarray, n_clusters: int, rng: np.random.RandomState) -> KMeans:
    centres, _ = kmeans_plusplus(points, n_clusters, n_local_trials=3, random_state=rng)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of fewer distinct rows than centres
        return KMeans(n_clusters, init=centres, n_init=1, max_iter=10).fit(points)
