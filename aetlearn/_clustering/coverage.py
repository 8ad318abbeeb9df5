"""Active learning: the points whose labels would cover the most points that are in doubt.

This is greedy facility location under a Laplacian kernel, weighted by uncertainty.
"""

import heapq

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize

from .geometry import are_directions
from .graph import Graph
from .spreading import neighborhood_means

# The weight of a point that is in no doubt, beside 1 more for a tie. Less asks only about
# borders, and more asks about what is known already.
_WEIGHT_WHEN_SURE = 0.1
# The kernel reaches the share of the points that so many labels would cover. More favours the
# centres of large groups, and fewer dense spots.
_LABELS_IN_REACH = 2.0
_SMOOTHING = 0.8  # along the graph; more follows curved groups, and merges those that touch


def covering_points(
    graph: Graph,
    is_labeled: np.ndarray,
    proba: np.ndarray | None,
    counts: np.ndarray,
    n_points: int,
) -> np.ndarray:
    """Up to ``n_points`` unlabelled points, the most useful first.

    ``proba`` has the classes' probabilities, and ``counts`` the rows that each point stands for.
    """
    points = neighborhood_means(graph, graph.points - graph.points.mean(0), _SMOOTHING)
    points = normalize(points) if are_directions(graph.points) else points
    candidates = np.flatnonzero(~is_labeled)
    kernel = euclidean_distances(points[candidates])
    reach = min(_LABELS_IN_REACH / (is_labeled.sum() + n_points), 0.25)
    bandwidth = np.median(np.quantile(kernel[::10], reach, axis=1)) + 1e-12
    np.exp(np.divide(kernel, -bandwidth, out=kernel), out=kernel)

    covered = np.zeros(len(candidates), kernel.dtype)
    if is_labeled.any():
        distances = euclidean_distances(points[candidates], points[is_labeled])
        covered = np.exp(-distances.min(1) / bandwidth)
    weights = counts[candidates].astype(kernel.dtype)
    if proba is not None:
        second, first = np.sort(proba[candidates], axis=1)[:, -2:].T
        weights *= _WEIGHT_WHEN_SURE + 1 - (first - second)

    def gain(index: int) -> float:
        return float(np.maximum(kernel[index] - covered, 0) @ weights)

    # Gains only fall, so a candidate is chosen once its fresh gain leads all the stale ones.
    queue, chosen = sorted((-gain(index), index) for index in range(len(candidates))), list[int]()
    while queue and len(chosen) < n_points:
        index = heapq.heappop(queue)[1]
        entry = -gain(index), index
        if queue and queue[0] < entry:
            heapq.heappush(queue, entry)
        else:
            chosen.append(index)
            covered = np.maximum(covered, kernel[index])
    return candidates[chosen]
