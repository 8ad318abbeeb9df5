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

# The measures that choose among proposals, and what the next finer cut would change in two of them.
# ``python -m benchmarks.bench fit count`` fits these weights.
WEIGHTS = {
    "modularity": 21.6,
    "cut": -8.1,
    "valley": 20.8,
    "own": 4.1,
    "next valley": -36.8,
    "next own": -1.9,
}
# What crosses between the clusters, over what crosses between as many parts of a shapeless cloud.
# Below the first ratio groups are clear, and above the second there are none. Higher ratios keep
# overlapping groups, and find some in noise.
_CLEAR, _FAINT = 0.7, 0.92
_LUCKY_EDGES = 16  # added to each cut, since one of fewer edges is mostly luck
_FEWEST_POINTS, _FEWEST_REPEATS = 12, 5
_USUAL_COUNT = 10  # sets the graph's number of neighbours
_STEP = 1.2  # between the numbers that are tried first
# The most clusters that are cut from the usual trees, and from a finer one.
_MOST_FOR_A_TREE, _MOST_FOR_A_FINE_TREE, _MOST_BY_DEEPEST_GAPS = 50, 300, 12

Cut = Callable[[int], np.ndarray]


class Count(NamedTuple):
    n_clusters: int
    clear: bool


class Candidate(NamedTuple):
    labels: np.ndarray
    measures: dict[str, float]
    nearby: Callable[[], Iterator["Candidate"]]  # those of its tree that the steps passed over


def count_clusters(
    points: np.ndarray, counts: np.ndarray, low: int, high: int, smallest: float, seed: int
) -> Count:
    """That of the best cut of several trees.

    Each point stands for its count of rows, and a cluster needs the share ``smallest`` of them.
    """
    shares = counts / counts.sum()
    # Where the graph finds nothing, rows that are each repeated often may be the groups.
    repeated = (shares >= smallest) & (counts >= _FEWEST_REPEATS)
    otherwise = Count(low, False)
    if shares[repeated].sum() > 0.9 and 1 < repeated.sum() <= high:
        otherwise = Count(max(low, int(repeated.sum())), True)
    if len(points) < _FEWEST_POINTS:
        return otherwise

    def count_of(candidate: Candidate) -> int:
        return int(np.count_nonzero(np.bincount(candidate.labels, shares) >= smallest))

    def allowed(found: Iterator[Candidate]) -> list[Candidate]:
        return [each for each in found if max(low, 2) <= count_of(each) <= high]

    def value(candidate: Candidate) -> float:
        return weighted_sum(candidate.measures, WEIGHTS)

    geometry = geometry_for_counting(points, seed)
    if not (options := allowed(candidates(geometry, low, high))):
        return otherwise
    ratio = _ratio_to_a_cloud(geometry)
    clear = [each for each in options if ratio(each.labels) < _CLEAR]
    best = max(clear or options, key=value)
    best = max([best, *allowed(best.nearby())], key=value)
    if clear or (ratio(best.labels) < _FAINT and not otherwise.clear):
        return Count(count_of(best), bool(clear))
    return otherwise


def geometry_for_counting(points: np.ndarray, seed: int) -> Geometry:
    return Geometry.of(points, int(np.clip(len(points) // 12, 2, _USUAL_COUNT)), seed)


def candidates(geometry: Geometry, low: int, high: int) -> Iterator[Candidate]:
    """Cuts of each tree, at numbers that grow by steps."""
    high = min(high, max(low, len(geometry) // 3))
    gaps, densest = geometry.density_trees
    chains: list[tuple[Cut, int, int]] = [
        (geometry.plain_tree.cut, 2, _MOST_FOR_A_TREE),
        (geometry.whitened_tree.cut, 2, _MOST_FOR_A_TREE),
        (partial(gaps.cut, size_power=0.5), 2, _MOST_BY_DEEPEST_GAPS),
        (densest.cut, 2, high),
    ]
    if high > _MOST_FOR_A_TREE:
        fine = MicroTree.of(geometry.whitened, 2 * min(high, _MOST_FOR_A_FINE_TREE))
        chains.append((fine.cut, _MOST_FOR_A_TREE + 1, _MOST_FOR_A_FINE_TREE))
    for cut, fewest, most in chains:
        yield from _cuts(geometry, cut, max(low, fewest), min(high, most))


def _cuts(geometry: Geometry, cut: Cut, fewest: int, most: int) -> Iterator[Candidate]:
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
        nearby = range(max(fewest, int(count / _STEP) + 1), min(most + 1, _next(count)))
        return Candidate(labels, measures, lambda: map(candidate, nearby))

    count = fewest
    while count <= most and (count == fewest or measured(count)[0].max() + 1 == count):
        yield candidate(count)
        count = most if count < most < _next(count) else _next(count)


def _next(count: int) -> int:
    return max(count + 1, int(_STEP * count))


def _ratio_to_a_cloud(geometry: Geometry) -> Callable[[np.ndarray], float]:
    graph = geometry.plain
    cloud = Geometry.of(_cloud(graph.points, graph.seed), geometry.n_clusters, graph.seed)

    def crossing(graph: Graph, labels: np.ndarray) -> float:
        return cut_ratio(graph, labels) + _LUCKY_EDGES / graph.weights.sum()

    @cache
    def in_the_cloud(count: int) -> float:
        return crossing(cloud.plain, cloud.plain_tree.cut(count))

    return lambda labels: crossing(graph, labels) / in_the_cloud(int(labels.max()) + 1)


def _cloud(points: np.ndarray, seed: int) -> np.ndarray:
    """As many points with the same covariance, but without groups."""
    spreads = np.linalg.svd(points - points.mean(0), compute_uv=False) / np.sqrt(len(points))
    cloud = np.random.default_rng(seed).uniform(-1, 1, (len(points), len(spreads))) * spreads
    # Directions gather at both ends of a long axis, so a cloud must do that too.
    for _ in range(10 * are_directions(points)):
        cloud = normalize(cloud * spreads / cloud.std(0).clip(min=1e-12))
    return cloud.astype(np.float32)
