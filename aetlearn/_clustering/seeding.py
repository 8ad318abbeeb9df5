"""Giving each seeded name a cluster: one that was found, a part of one, or a rare group."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import gamma
from sklearn.metrics import euclidean_distances

from .geometry import Geometry
from .graph import Graph, cluster_means, renumber
from .hints import Hints
from .spreading import spread_labels

# How often seeds that stand for a whole cluster may be taken for a rare group. More finds more
# rare groups, and names a corner of a large one more often.
_FALSE_ALARMS = 0.05
_MOST_SEEDS_TO_TEST = 8
_FEWEST_ROWS, _MOST_ROWS = 8, 200  # of a rare group; a larger one is found without seeds
_PREFERENCE_FOR_FEW = 0.3  # without it a group grows on, since a larger set has a smaller cut


def with_seeded_clusters(
    geometry: Geometry, labels: np.ndarray, hints: Hints, most: int
) -> np.ndarray:
    """Labels for at most ``most`` clusters, of which the first are those of the names."""
    n_names, points, owners = len(hints.names), hints.seed_rows, hints.seed_labels
    if not n_names:
        return labels
    graph = geometry.whitened
    counts = np.zeros((n_names, labels.max() + 1))
    np.add.at(counts, (owners, labels[points]), 1)
    counts[linear_sum_assignment(counts, maximize=True)] += 0.5  # a tie goes to a free cluster
    homes = counts.argmax(1)

    squares = euclidean_distances(graph.points, cluster_means(graph.points, labels), squared=True)
    rare = {}
    for name, home in enumerate(homes):
        seeds, size = points[owners == name], int(np.sum(labels == home))
        if _are_of_a_rare_group(graph, labels, squares.min(1), seeds, size):
            group = _group_around(graph, squares.min(1), seeds)
            if 2 * len(group) < size:
                rare[name], homes[name] = group, -1

    result = labels + n_names
    for home in np.unique(homes[homes >= 0]):
        claimants, members = np.flatnonzero(homes == home), labels == home
        result[members] = claimants[0]
        if len(claimants) > 1:
            y, own = np.full(len(graph), -1), np.isin(owners, claimants)
            y[points[own]] = claimants.searchsorted(owners[own])
            spread = spread_labels(geometry, geometry.plain.points, y, len(claimants))
            result[members] = claimants[spread[members]]
    for name, group in rare.items():
        result[group] = name
    for name in range(n_names):  # none is left without a point
        seeds = points[owners == name]
        if name not in result[seeds]:
            result[seeds] = name
    return _joined_down_to(graph, renumber(result), most, n_names, list(rare))


def _closeness(
    graph: Graph, to_centres: np.ndarray, seeds: np.ndarray, n_rounds: int = 0
) -> np.ndarray:
    """Personalised PageRank, and how much nearer than its own centre the seeds' centre is."""
    start = np.bincount(seeds, minlength=len(graph)).astype(np.float32)
    ranks, members, scores = start, seeds, start
    for _ in range(15):
        ranks = 0.85 * (graph.transitions @ ranks) + start
    for step in range(n_rounds + 1):
        centre = (2 * graph.points[members].mean(0) + graph.points[seeds].mean(0)) / 3
        evidence = to_centres - np.square(graph.points - centre).sum(1), np.log(ranks + 0.02)
        scores = np.sum([each / (np.sort(each)[-_MOST_ROWS:].std() or 1) for each in evidence], 0)
        scores[seeds] = np.inf
        members = np.argsort(-scores, kind="stable")[: _FEWEST_ROWS + 4 * step]
    return scores


def _are_of_a_rare_group(
    graph: Graph, labels: np.ndarray, to_centres: np.ndarray, seeds: np.ndarray, size: int
) -> bool:
    """Whether they lie farther out and closer together than random rows of a cluster of that size.

    Fisher's method joins the two kinds of p-value.
    """
    if len(seeds := seeds[:_MOST_SEEDS_TO_TEST]) < 2:
        return False
    outlying = [np.mean(to_centres[labels == labels[seed]] >= to_centres[seed]) for seed in seeds]
    close = []
    for left_out in seeds:
        scores = _closeness(graph, to_centres, seeds[seeds != left_out])
        close.append(min(1, (np.count_nonzero(scores >= scores[left_out]) + 1) / size))
    surprise = -np.log(outlying).sum() - (len(seeds) - 1) * np.log(close).mean()
    return bool(gamma.sf(surprise, 2 * len(seeds) - 1) < _FALSE_ALARMS)


def _group_around(graph: Graph, to_centres: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """As many of the closest points as have the least conductance."""
    order = np.argsort(-_closeness(graph, to_centres, seeds, 2), kind="stable")[:_MOST_ROWS]
    inside = np.tril(graph.weights[order][:, order].toarray()).sum(1).cumsum()
    conductance = 1 - 2 * inside / graph.weights.sum(1)[order].cumsum()
    sizes = np.arange(1, len(order) + 1)
    costs = np.log(conductance + 0.1) + _PREFERENCE_FOR_FEW * np.log(sizes)
    group = order[: np.where(sizes < _FEWEST_ROWS, np.inf, costs).argmin() + 1]
    # The neighbours of a very small group may be far from it.
    to_seeds = euclidean_distances(graph.points[group], graph.points[seeds], squared=True).min(1)
    return np.union1d(group[to_seeds < 3 * to_centres[group]], seeds)


def _joined_down_to(
    graph: Graph, labels: np.ndarray, most: int, n_names: int, rare: list[int]
) -> np.ndarray:
    """Join the most linked clusters, but never two names, and a rare group last of all."""
    while labels.max() >= most:
        cut_weights = graph.cut_weights(labels)
        volumes = cut_weights.sum(1)
        distances = euclidean_distances(cluster_means(graph.points, labels))
        links = cut_weights * np.sqrt(volumes + volumes[:, None]) / np.outer(volumes, volumes)
        links += 1e-4 / (1 + distances / distances.mean())  # orders those that no edge joins
        links[rare] *= 1e-9
        links[:, :n_names] = 0
        kept, joined = np.unravel_index(np.triu(links, 1).argmax(), links.shape)
        labels = renumber(np.where(labels == joined, kept, labels))
    return labels
