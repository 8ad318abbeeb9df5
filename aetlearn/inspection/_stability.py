"""How often two rows of a cluster stay together when the rows are clustered again.

Each restart fits on another subsample, in two ways: by k-means, and by merging micro-clusters
along the neighbour graph, which also follows curved groups.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import kmeans_plusplus

from .._clustering.components import whitening_axes
from .._clustering.graph import Graph, cluster_means, renumber
from .._clustering.kmeans import kmeans
from .._clustering.neighbors import first_of_each, nearest_neighbors
from .._clustering.tree import Tree

# A cluster of two equal, separate groups has a stability of one half.
MIXED_BELOW = 0.55
# Of a cluster's halves, in their standard deviations. A Gaussian has 2.7 and a uniform distribution
# 3.5, and higher values miss classes that overlap a little.
_MIN_SEPARATION = 4

_N_RESTARTS, _SHARE_SAMPLED = 6, 0.7  # more restarts steady the second decimal, and cost time
_N_NEIGHBORS = 10  # more connect the separate groups inside a mixed cluster
# More micro-clusters follow the borders more closely, and have noisier links.
_MICRO_CLUSTERS_PER_CLUSTER, _MIN_MICRO_CLUSTERS, _MAX_MICRO_CLUSTERS = 3, 20, 3000
# Affinities between micro-clusters: below the first they are not connected, and below the second
# a merge is doubtful. Higher values would split round groups in few dimensions.
_MIN_AFFINITY, _WEAK_AFFINITY = 0.002, 0.01


def co_assignment(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """For each cluster, the probability that a restart gives two of its rows the same label."""
    first, inverse = first_of_each(points)
    if len(first) <= _N_NEIGHBORS:
        return np.ones(n_clusters)
    sizes = np.bincount(labels, minlength=n_clusters)
    n_pairs, n_kept = sizes * (sizes - 1), []
    for others in _restarts(points[first].astype(np.float32), renumber(labels[first])):
        cells, counts = np.unique(labels + n_clusters * others[inverse], return_counts=True)
        n_kept.append(np.bincount(cells % n_clusters, counts * (counts - 1), n_clusters))
    return np.where(n_pairs > 0, np.mean(n_kept, axis=0) / n_pairs.clip(1), 1)


def has_separate_halves(points: np.ndarray) -> bool:
    """Whether k-means divides a cluster at a gap.

    A table's segments often cut a continuum, and restarts cut it elsewhere. Those are not mixed.
    """
    if len(points) < _N_NEIGHBORS or len(first_of_each(points)[0]) < 2:
        return False
    halves = kmeans(points, 2, 0)
    centroids = cluster_means(points, halves)
    axis = centroids[-1] - centroids[0]
    return bool(axis @ axis > _MIN_SEPARATION * np.std((points - centroids[halves]) @ axis))


def _restarts(points: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Partitions of distinct points, into at least as many clusters as ``labels`` has."""
    n_clusters, rng = int(labels.max()) + 1, np.random.default_rng(0)
    # Directions in which all clusters vary, such as lighting or style, then count less.
    whitened = (points @ whitening_axes(points, labels)).astype(np.float32)
    graph = _neighbor_graph(whitened)
    # Without whitening, which can connect the separate groups inside a mixed cluster.
    n_components, components = connected_components(_neighbor_graph(points).weights)
    for _ in range(2):  # denoise, by averaging over neighbours
        points, whitened = ((p + graph.transitions @ p) / 2 for p in (points, whitened))

    wanted = np.clip(
        _MICRO_CLUSTERS_PER_CLUSTER * n_clusters, _MIN_MICRO_CLUSTERS, _MAX_MICRO_CLUSTERS
    )
    n_micro = max(2, n_clusters, min(wanted, len(points) // _N_NEIGHBORS))
    options = {"n_init": 1, "max_iter": 10, "init": _fast_kmeans_plusplus}
    for seed in range(_N_RESTARTS):
        # Rows outside the subsample get a label, but hardly move a centroid.
        weights = np.where(rng.random(len(points)) < _SHARE_SAMPLED, 1, 1e-9)
        micro = kmeans(whitened, n_micro, seed, weights, **options)
        cuts = graph.cut_weights(micro)
        affinities = cuts / np.sqrt(np.outer(cuts.sum(1), cuts.sum(1)))
        tree = Tree.by_average_linkage((1 - affinities).clip(0))
        # n_clusters may be too low. So one partition omits the doubtful merges, and all of them
        # keep apart what the graph does not connect.
        n_finer = min(1 + int(np.sum(1 - tree.distances < _WEAK_AFFINITY)), 2 * n_clusters)
        connected = connected_components(affinities > _MIN_AFFINITY)[1][micro].astype(np.int64)
        for partition in (
            tree.cut(n_clusters)[micro],
            tree.cut(max(n_clusters, n_finer))[micro],
            kmeans(points, n_clusters, seed, weights, **options),
            kmeans(whitened, n_clusters, seed, weights, **options),
        ):
            yield renumber((connected * n_components + components) * len(points) + partition)


def _neighbor_graph(points: np.ndarray) -> Graph:
    distances, neighbors = nearest_neighbors(points, _N_NEIGHBORS)
    return Graph(points, neighbors, distances, seed=0)


def _fast_kmeans_plusplus(
    points: np.ndarray, n_clusters: int, random_state: np.random.RandomState
) -> np.ndarray:
    """The default number of trials would take most of the time with hundreds of clusters."""
    return kmeans_plusplus(points, n_clusters, n_local_trials=3, random_state=random_state)[0]
