"""How clear clusters are, beside those that the same method finds in uniform noise."""

from collections.abc import Callable
from functools import cache

import numpy as np
from sklearn.preprocessing import normalize

from .geometry import Geometry, are_directions
from .graph import Graph
from .score import cut_ratio

_PSEUDO_EDGES = 16  # added to each cut, since the ratio of two small cuts is mostly noise


def relative_cut_ratio(geometry: Geometry) -> Callable[[np.ndarray], float]:
    """A function of labels: their cut ratio, over that of as many parts of a null sample."""
    graph = geometry.plain
    null = Geometry.of(_null_sample(graph.points, graph.seed), geometry.n_clusters, graph.seed)

    def smoothed_cut_ratio(graph: Graph, labels: np.ndarray) -> float:
        return cut_ratio(graph, labels) + _PSEUDO_EDGES / graph.weights.sum()

    @cache
    def of_null_sample(count: int) -> float:
        return smoothed_cut_ratio(null.plain, null.plain_tree.cut(count))

    return lambda labels: smoothed_cut_ratio(graph, labels) / of_null_sample(int(labels.max()) + 1)


def _null_sample(points: np.ndarray, seed: int) -> np.ndarray:
    """As many uniform points with the same principal variances, and so without clusters."""
    spreads = np.linalg.svd(points - points.mean(0), compute_uv=False) / np.sqrt(len(points))
    null = np.random.default_rng(seed).uniform(-1, 1, (len(points), len(spreads))) * spreads
    # Unit vectors gather at both ends of a long axis, so the null sample must be normalised too.
    for _ in range(10 * are_directions(points)):
        null = normalize(null * spreads / null.std(0).clip(min=1e-12))
    return null.astype(np.float32)
