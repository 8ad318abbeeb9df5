"""Assigning a cluster to each seed name: an existing one, a part of one, or a rare group."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import gamma
from sklearn.metrics import euclidean_distances

from .geometry import Geometry
from .graph import Graph, cluster_means, renumber
from .hints import Hints
from .spreading import spread_labels

# Of the test for a rare group. More finds more rare groups, and more often gives the name to a
# small part of a large cluster.
_SIGNIFICANCE_LEVEL = 0.05
_MAX_SEEDS_TO_TEST = 8
_MIN_GROUP_SIZE, _MAX_GROUP_SIZE = 8, 200  # of a rare group; a larger one is found without seeds
_SIZE_PENALTY = 0.3  # without it a group keeps growing, since a larger set has a lower conductance


def with_seeded_clusters(
    geometry: Geometry, labels: np.ndarray, hints: Hints, max_clusters: int
) -> np.ndarray:
    """Labels for at most ``max_clusters`` clusters, the seeded ones numbered first."""
    n_names, points, seed_labels = len(hints.names), hints.seed_rows, hints.seed_labels
    if not n_names:
        return labels
    graph = geometry.whitened
    counts = np.zeros((n_names, labels.max() + 1))
    np.add.at(counts, (seed_labels, labels[points]), 1)
    counts[linear_sum_assignment(counts, maximize=True)] += 0.5  # ties go to unclaimed clusters
    matches = counts.argmax(1)

    squares = euclidean_distances(graph.points, cluster_means(graph.points, labels), squared=True)
    rare = {}
    for name, cluster in enumerate(matches):
        seeds, size = points[seed_labels == name], int(np.sum(labels == cluster))
        if _is_rare_group(graph, labels, squares.min(1), seeds, size):
            group = _grow_group(graph, squares.min(1), seeds)
            if 2 * len(group) < size:
                rare[name], matches[name] = group, -1

    result = labels + n_names
    for cluster in np.unique(matches[matches >= 0]):
        names, members = np.flatnonzero(matches == cluster), labels == cluster
        result[members] = names[0]
        if len(names) > 1:  # they divide the cluster by label spreading
            y, own = np.full(len(graph), -1), np.isin(seed_labels, names)
            y[points[own]] = names.searchsorted(seed_labels[own])
            spread = spread_labels(geometry, geometry.plain.points, y, len(names))
            result[members] = names[spread[members]]
    for name, group in rare.items():
        result[group] = name
    for name in range(n_names):  # every name keeps at least one of its seeds
        seeds = points[seed_labels == name]
        if name not in result[seeds]:
            result[seeds] = name
    return _merge_down_to(graph, renumber(result), max_clusters, n_names, list(rare))


def _seed_affinity(graph: Graph, to_centroids: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Sum two scaled scores: personalised PageRank, and nearness to the seeds' centroid.

    The latter is relative to ``to_centroids``, the squared distance to the nearest cluster's.
    """
    ranks = start = np.bincount(seeds, minlength=len(graph)).astype(np.float32)
    for _ in range(15):
        ranks = 0.85 * (graph.transitions @ ranks) + start
    nearness = to_centroids - np.square(graph.points - graph.points[seeds].mean(0)).sum(1)
    terms = nearness, np.log(ranks + 0.02)
    scores = np.sum([term / (np.sort(term)[-_MAX_GROUP_SIZE:].std() or 1) for term in terms], 0)
    scores[seeds] = np.inf
    return scores


def _is_rare_group(
    graph: Graph, labels: np.ndarray, to_centroids: np.ndarray, seeds: np.ndarray, size: int
) -> bool:
    """Test whether the seeds are more outlying and closer together than random rows of a cluster.

    Fisher's method combines the two kinds of p-value.
    """
    if len(seeds := seeds[:_MAX_SEEDS_TO_TEST]) < 2:
        return False
    outlying = [
        np.mean(to_centroids[labels == labels[seed]] >= to_centroids[seed]) for seed in seeds
    ]
    close = []
    for left_out in seeds:
        scores = _seed_affinity(graph, to_centroids, seeds[seeds != left_out])
        close.append(min(1, (np.count_nonzero(scores >= scores[left_out]) + 1) / size))
    statistic = -np.log(outlying).sum() - (len(seeds) - 1) * np.log(close).mean()
    return bool(gamma.sf(statistic, 2 * len(seeds) - 1) < _SIGNIFICANCE_LEVEL)


def _grow_group(graph: Graph, to_centroids: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A sweep cut: of the points in order of affinity, the prefix with the least conductance."""
    order = np.argsort(-_seed_affinity(graph, to_centroids, seeds), kind="stable")[:_MAX_GROUP_SIZE]
    inside = np.tril(graph.weights[order][:, order].toarray()).sum(1).cumsum()
    conductance = 1 - 2 * inside / graph.weights.sum(1)[order].cumsum()
    sizes = np.arange(1, len(order) + 1)
    costs = np.log(conductance + 0.1) + _SIZE_PENALTY * np.log(sizes)
    group = order[: np.where(sizes < _MIN_GROUP_SIZE, np.inf, costs).argmin() + 1]
    # The neighbours of a very small group may be far from it.
    to_seeds = euclidean_distances(graph.points[group], graph.points[seeds], squared=True).min(1)
    return np.union1d(group[to_seeds < 3 * to_centroids[group]], seeds)


def _merge_down_to(
    graph: Graph, labels: np.ndarray, max_clusters: int, n_names: int, rare: list[int]
) -> np.ndarray:
    """Merge the most strongly connected clusters: never two seeded ones, and rare groups last."""
    while labels.max() >= max_clusters:
        cut_weights = graph.cut_weights(labels)
        volumes = cut_weights.sum(1)
        distances = euclidean_distances(cluster_means(graph.points, labels))
        links = cut_weights * np.sqrt(volumes + volumes[:, None]) / np.outer(volumes, volumes)
        links += 1e-4 / (1 + distances / distances.mean())  # orders pairs without an edge
        links[rare] *= 1e-9
        links[:, :n_names] = 0
        kept, merged = np.unravel_index(np.triu(links, 1).argmax(), links.shape)
        labels = renumber(np.where(labels == merged, kept, labels))
    return labels
