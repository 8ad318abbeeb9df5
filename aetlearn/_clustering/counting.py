"""How many clusters there are, and whether there are any."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.preprocessing import normalize

from .graph import Graph, one_hot, quality
from .proposals import tree_of_micro_clusters

# Beside the silhouettes, the first weight favours fewer clusters and the second more. They were
# fitted on skewed and shrunken copies of the suite.
_CUT_WEIGHT, _CONCENTRATION_WEIGHT = 0.3, 0.7
# What crosses between the clusters, over what crosses between as many parts of a shapeless cloud.
# Below the first ratio groups are clear, and above the second there are none. Higher ratios keep
# overlapping groups, and find some in noise.
_CLEAR, _FAINT = 0.7, 0.92
_LUCKY_EDGES = 8  # added to each cut, since one of fewer edges is mostly luck
_MOST_ROWS_FOR_SILHOUETTE = 1500
_FEWEST_POINTS, _FEWEST_REPEATS = 12, 5
_USUAL_COUNT = 10  # sets the graph's number of neighbours


class Count(NamedTuple):
    n_clusters: int
    clear: bool


def count_clusters(
    points: np.ndarray, counts: np.ndarray, low: int, high: int, smallest: float, seed: int
) -> Count:
    """The cut of a tree over the graph that stands best apart, in the layout and on the graph.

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
    graph, cloud = (Graph.of(each, _USUAL_COUNT, seed) for each in (points, _cloud(points, seed)))
    micro_clusters, cuts = _cuts(graph, high)
    rows = np.random.RandomState(seed).permutation(len(graph))[:_MOST_ROWS_FOR_SILHOUETTE]
    spaces = graph.layout, points  # the first shows curved groups, and the second round ones
    to_micro_clusters = [
        euclidean_distances(each[rows], each) @ one_hot(micro_clusters) for each in spaces
    ]
    options = []
    for (groups, cut_weights), (_, cloud_cut_weights) in zip(
        cuts, _cuts(cloud, high)[1], strict=False
    ):
        labels = groups[micro_clusters]
        count = int(np.count_nonzero(np.bincount(labels, shares) >= smallest))
        if count > high:
            break
        value = (
            sum(_silhouette(sums @ one_hot(groups), labels, rows) for sums in to_micro_clusters)
            + _CUT_WEIGHT * quality(cut_weights, balance=0)
            - _CONCENTRATION_WEIGHT * _concentration(cut_weights)
        )
        ratio = _crossing(cut_weights, graph) / _crossing(cloud_cut_weights, cloud)
        if count >= max(low, 2):
            options.append((ratio < _CLEAR, value, ratio, count))
    clear, _, ratio, count = max(options, default=(False, 0, 1, low))
    if clear or (ratio < _FAINT and not otherwise.clear):
        return Count(count, bool(clear))
    return otherwise


def _cuts(graph: Graph, most: int) -> tuple[np.ndarray, Iterator[tuple[np.ndarray, np.ndarray]]]:
    """Each point's micro-cluster, and for two clusters or more, their groups and cut weights."""
    micro_clusters, tree = tree_of_micro_clusters(graph, min(3 * most, max(2 * most, 150)))
    cut_weights = graph.cut_weights(micro_clusters)
    cuts = map(tree.cut, range(2, tree.n_leaves + 1))
    return micro_clusters, (
        (groups, one_hot(groups).T @ cut_weights @ one_hot(groups)) for groups in cuts
    )


def _cloud(points: np.ndarray, seed: int) -> np.ndarray:
    """As many points with the same covariance, but without groups."""
    spreads = np.linalg.svd(points - points.mean(0), compute_uv=False) / np.sqrt(len(points))
    cloud = np.random.default_rng(seed).uniform(-1, 1, (len(points), len(spreads))) * spreads
    # Directions gather at both ends of a long axis, so a cloud must do that too.
    for _ in range(10 * np.allclose(np.linalg.norm(points, axis=1), 1, atol=1e-3)):
        cloud = normalize(cloud * spreads / cloud.std(0).clip(min=1e-12))
    return cloud.astype(np.float32)


def _concentration(cut_weights: np.ndarray) -> float:
    """The share of the weight that random clusters of these sizes would keep inside."""
    return float(np.square(cut_weights.sum(1)).sum())


def _crossing(cut_weights: np.ndarray, graph: Graph) -> float:
    cut = 1 - cut_weights.trace() + _LUCKY_EDGES / graph.weights.sum()
    return float(cut / (1 - _concentration(cut_weights)))


def _silhouette(sums: np.ndarray, labels: np.ndarray, sample: np.ndarray) -> float:
    """From each row's summed distances to each cluster, which are shared between the cuts."""
    rows, own, sizes = np.arange(len(sample)), labels[sample], np.bincount(labels)
    inside, means = sums[rows, own] / (sizes[own] - 1).clip(min=1), sums / sizes
    means[rows, own] = np.inf
    nearest = means.min(1)
    return float(np.mean((sizes[own] > 1) * (nearest - inside) / np.maximum(nearest, inside)))
