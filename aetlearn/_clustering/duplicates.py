"""Near-duplicates: sets of points far closer than other neighbours, such as templated texts."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from .counting import count_clusters
from .neighbors import nearest_neighbors

# Of a set. Smaller sets hardly disturb a graph, and also arise by chance. Larger ones are clusters.
_MIN_SIZE, _MAX_SIZE = 5, 64
# The distance to the next point, in widths of the set. Less finds looser sets, and takes true
# clusters for some.
_SEPARATION = 3.0
# A set is a cluster if its distance to the others is so many times the 90th percentile of such
# distances. Less leaves the sets at a cluster's edge as clusters of their own.
_REMOTE = 2.0
# If merging would leave fewer points, in all or for each cluster, the sets are the clusters.
_MIN_POINTS, _MIN_PER_CLUSTER = 40, 3
# The search from every point is skipped unless one from a subset of them finds a set.
_ROWS_PER_PROBE, _MIN_PROBES = 8, 300


def near_duplicates(points: np.ndarray, n_clusters: int | None) -> np.ndarray:
    """For each distinct point, the position of the first of its set, or else its own.

    ``n_clusters`` is None if they will be counted.
    """
    own = np.arange(len(points))
    min_points = max(_MIN_POINTS, _MIN_PER_CLUSTER * (n_clusters or 0))
    if len(points) < min_points + _MIN_SIZE:
        return own
    n_neighbors = min(_MAX_SIZE + 1, len(points))
    n_probes = max(_MIN_PROBES, len(points) // _ROWS_PER_PROBE)
    probes = np.random.default_rng(0).permutation(len(points))[:n_probes]
    if _set_sizes(nearest_neighbors(points, n_neighbors, points[probes])[0]).max() == 1:
        return own

    distances, neighbors = nearest_neighbors(points, n_neighbors, points)
    rows, ranks = np.nonzero(np.arange(neighbors.shape[1]) < _set_sizes(distances)[:, None])
    links = sp.coo_array((np.ones(len(rows)), (rows, neighbors[rows, ranks])), (len(own),) * 2)
    sets = connected_components(links, directed=False)[1]
    _, first, sizes = np.unique(sets, return_index=True, return_counts=True)
    if len(first) < min_points:
        return own

    isolation = nearest_neighbors(points[first], 2)[0][:, 1]
    are_duplicates = (sizes >= _MIN_SIZE) & (isolation <= _REMOTE * np.quantile(isolation, 0.9))
    # If most points are in sets, those are the clusters, unless they form clusters themselves.
    if n_clusters is None and are_duplicates.mean() > 0.5:
        chosen = points[first[are_duplicates]]
        if not count_clusters(chosen, np.ones(len(chosen)), 1, len(chosen), 0).clear:
            return own
    return np.where(are_duplicates[sets], first[sets], own)


def _set_sizes(distances: np.ndarray) -> np.ndarray:
    """The size of each point's set, or 1, from its sorted distances, which start with its own."""
    rows = np.arange(len(distances))
    jumps = distances[:, _MIN_SIZE:] > _SEPARATION * distances[:, _MIN_SIZE - 1 : -1]
    sizes = np.where(jumps.any(1), _MIN_SIZE + jumps.argmax(1), 1)
    # The median distance between points, with each set counted once. A set must be far tighter.
    beyond = distances[rows, sizes.clip(min=_MIN_SIZE - 1)]
    order = beyond.argsort()
    reached = np.cumsum(1 / sizes[order])
    usual = beyond[order[reached.searchsorted(reached[-1] / 2)]]
    return np.where(_SEPARATION * distances[rows, sizes - 1] < usual, sizes, 1)
