"""How many clusters there are, and whether there are any."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import normalize

from .geometry import Geometry, are_directions
from .graph import Graph
from .micro_clusters import MicroTree
from .score import cut_ratio, graph_measures, weighted_sum

# Of the measures in score.py, and of how two of them change with the next finer cut.
# ``python -m benchmarks.bench fit count`` fits these weights.
WEIGHTS = {
    "modularity": 21.6,
    "cut": -8.1,
    "valley": 20.8,
    "own": 4.1,
    "next valley": -36.8,
    "next own": -1.9,
}
# The cut ratio, relative to that of a uniform null sample. Below the first bound the clusters are
# clear, and above the second there are none. Higher bounds keep overlapping clusters, and find
# some in noise.
_CLEAR, _FAINT = 0.7, 0.92
_PSEUDO_EDGES = 16  # added to each cut, since the ratio of two small cuts is mostly noise
_MIN_POINTS, _MIN_DUPLICATES = 12, 5  # for a count, and for a repeated row to be a cluster
_USUAL_COUNT = 10  # sets the graph's number of neighbours
_STEP = 1.2  # the factor between the numbers that are tried first; less takes longer
# The most clusters that are cut from the usual trees, and from a finer one.
_MAX_FOR_A_TREE, _MAX_FOR_A_FINE_TREE, _MAX_BY_DEEPEST_VALLEYS = 50, 300, 12

Cut = Callable[[int], np.ndarray]


class Count(NamedTuple):
    n_clusters: int
    clear: bool


class Candidate(NamedTuple):
    labels: np.ndarray
    measures: dict[str, float]
    nearby: Callable[[], Iterator["Candidate"]]  # the cuts of its tree between the steps


def count_clusters(
    points: np.ndarray, counts: np.ndarray, low: int, high: int, min_share: float, seed: int
) -> Count:
    """The number of clusters in the best cut of several trees.

    Each point stands for its count of rows, and a cluster needs ``min_share`` of them.
    """
    shares = counts / counts.sum()
    # Where the graph finds nothing, rows that are each repeated often may be the groups.
    repeated = (shares >= min_share) & (counts >= _MIN_DUPLICATES)
    fallback = Count(low, False)
    if shares[repeated].sum() > 0.9 and 1 < repeated.sum() <= high:
        fallback = Count(max(low, int(repeated.sum())), True)
    if len(points) < _MIN_POINTS:
        return fallback

    def count_of(candidate: Candidate) -> int:
        return int(np.count_nonzero(np.bincount(candidate.labels, shares) >= min_share))

    def allowed(found: Iterator[Candidate]) -> list[Candidate]:
        return [each for each in found if max(low, 2) <= count_of(each) <= high]

    def value(candidate: Candidate) -> float:
        return weighted_sum(candidate.measures, WEIGHTS)

    geometry = geometry_for_counting(points, seed)
    if not (options := allowed(candidates(geometry, low, high))):
        return fallback
    ratio = _relative_cut_ratio(geometry)
    clear = [each for each in options if ratio(each.labels) < _CLEAR]
    best = max(clear or options, key=value)
    best = max([best, *allowed(best.nearby())], key=value)
    if clear or (ratio(best.labels) < _FAINT and not fallback.clear):
        return Count(count_of(best), bool(clear))
    return fallback


def geometry_for_counting(points: np.ndarray, seed: int) -> Geometry:
    return Geometry.of(points, int(np.clip(len(points) // 12, 2, _USUAL_COUNT)), seed)


def candidates(geometry: Geometry, low: int, high: int) -> Iterator[Candidate]:
    """Cuts of each tree, at numbers that grow by steps."""
    high = min(high, max(low, len(geometry) // 3))
    plain, whitened = geometry.density_trees
    chains: list[tuple[Cut, int, int]] = [
        (geometry.plain_tree.cut, 2, _MAX_FOR_A_TREE),
        (geometry.whitened_tree.cut, 2, _MAX_FOR_A_TREE),
        (partial(plain.cut, size_power=0.5), 2, _MAX_BY_DEEPEST_VALLEYS),
        (whitened.cut, 2, high),
    ]
    if high > _MAX_FOR_A_TREE:
        fine = MicroTree.of(geometry.whitened, 2 * min(high, _MAX_FOR_A_FINE_TREE))
        chains.append((fine.cut, _MAX_FOR_A_TREE + 1, _MAX_FOR_A_FINE_TREE))
    for cut, first, last in chains:
        yield from _cuts(geometry, cut, max(low, first), min(high, last))


def _cuts(geometry: Geometry, cut: Cut, first: int, last: int) -> Iterator[Candidate]:
    @cache
    def measured(count: int) -> tuple[np.ndarray, dict[str, float]]:
        labels = cut(count)
        return labels, graph_measures(geometry, labels)

    def candidate(count: int) -> Candidate:
        (labels, own), (_, finer) = measured(count), measured(_next(count))
        measures = own | {
            "next valley": finer["valley"] - own["valley"],
            "next own": (finer["own"] - own["own"]) / np.log(_next(count) / count),
        }
        nearby = range(max(first, int(count / _STEP) + 1), min(last + 1, _next(count)))
        return Candidate(labels, measures, lambda: map(candidate, nearby))

    count = first
    while count <= last and (count == first or measured(count)[0].max() + 1 == count):
        yield candidate(count)
        count = last if count < last < _next(count) else _next(count)


def _next(count: int) -> int:
    return max(count + 1, int(_STEP * count))


def _relative_cut_ratio(geometry: Geometry) -> Callable[[np.ndarray], float]:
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
