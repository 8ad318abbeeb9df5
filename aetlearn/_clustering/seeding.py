"""Assigning a cluster to each seed name: an existing one, a part of one, or a rare group."""

import warnings

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances

from .geometry import Geometry
from .graph import Graph, cluster_means, renumber
from .hints import Hints
from .spreading import spread_labels

# Of the test for a rare group. More finds more rare groups, and more often gives the name to a
# small part of a large cluster. The second is for a group that the graph does not set apart.
_SIGNIFICANCE_LEVEL, _STRICT_SIGNIFICANCE_LEVEL = 0.05, 0.01
_MAX_SEEDS_TO_TEST = 8  # more would make any slight bias in their choice significant
_RANDOM_DRAWS = 2000
_MIN_GROUP_SIZE, _MAX_GROUP_SIZE = 8, 200  # of a rare group; a larger one is found without seeds
_MAX_SHARE = 0.25  # of its cluster, for a group without a cut; more may be just one side of it
_KMEANS_STEPS = 2  # the second steadies the seeds' centroid; more draw it into the large cluster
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

    rare = {}
    for name, cluster in enumerate(matches):
        group = _rare_group(graph, labels, cluster, points[seed_labels == name], hints.names[name])
        if group is not None:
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


def _rare_group(
    graph: Graph, labels: np.ndarray, cluster: int, seeds: np.ndarray, name: str
) -> np.ndarray | None:
    """The points of the seeds' own group, or None if they stand for the ``cluster``."""
    sizes, size = np.bincount(labels)[labels], np.count_nonzero(labels == cluster)
    # A small cluster with some of the seeds may be part of their group, and would hide it.
    is_part = np.isin(labels, labels[seeds]) & (sizes < _MAX_SHARE * size)
    labels = renumber(np.where(is_part, cluster, labels))
    if len(seeds) < 2 or (p_value := _p_value(graph, labels, seeds)) >= _SIGNIFICANCE_LEVEL:
        return None
    centroids = cluster_means(graph.points, labels)
    to_centroids = euclidean_distances(graph.points, centroids, squared=True).min(1)
    if _nearness(graph, to_centroids, seeds)[seeds].mean() <= 0:  # they are of several groups
        return None
    if 2 * len(group := _grow_group(graph, to_centroids, seeds)) < size:
        return group
    # A group that overlaps its cluster has no cut in the graph, but it has a centroid of its own.
    group = seeds
    for _ in range(_KMEANS_STEPS):
        group = np.union1d(np.flatnonzero(_nearness(graph, to_centroids, group) > 0), seeds)
    if len(group) >= _MAX_SHARE * size:
        return None
    if p_value < _STRICT_SIGNIFICANCE_LEVEL:
        return group
    warnings.warn(
        f"The seeds of {name!r} lie to one side of their cluster, but do not stand out enough to "
        "be a rare group, so they name the cluster. For a rare group, give more seeds.",
        ConvergenceWarning,
        stacklevel=2,
    )
    return None


def _p_value(graph: Graph, labels: np.ndarray, seeds: np.ndarray) -> float:
    """How often random points of the seeds' clusters have a mean as far from the centroids."""
    seeds, rng = seeds[:_MAX_SEEDS_TO_TEST], np.random.default_rng(graph.seed)
    residuals = graph.points - cluster_means(graph.points, labels)[labels]
    draws = [rng.choice(np.flatnonzero(labels == labels[seed]), _RANDOM_DRAWS) for seed in seeds]
    squares = np.square(residuals[np.vstack([seeds, np.transpose(draws)])].sum(1)).sum(1)
    return float(np.mean(squares >= squares[0]))


def _nearness(graph: Graph, to_centroids: np.ndarray, group: np.ndarray) -> np.ndarray:
    """``to_centroids``, the squared distance to the nearest centroid, less that to the group's."""
    return to_centroids - np.square(graph.points - graph.points[group].mean(0)).sum(1)


def _seed_affinity(graph: Graph, to_centroids: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Sum two scaled scores: personalised PageRank, and nearness to the seeds' centroid."""
    ranks = start = np.bincount(seeds, minlength=len(graph)).astype(np.float32)
    for _ in range(15):
        ranks = 0.85 * (graph.transitions @ ranks) + start
    terms = _nearness(graph, to_centroids, seeds), np.log(ranks + 0.02)
    scores = np.sum([term / (np.sort(term)[-_MAX_GROUP_SIZE:].std() or 1) for term in terms], 0)
    scores[seeds] = np.inf
    return scores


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
