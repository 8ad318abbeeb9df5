"""The pairs of points whose answer, same or different, would change a partition most."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from .geometry import Geometry
from .graph import Graph, cluster_means, one_hot, renumber
from .hints import Hints, settled
from .posterior import Posterior, draw_partitions
from .seeding import with_seeded_clusters

_FEWEST_CANDIDATES, _CANDIDATES_PER_PAIR, _MOST_CANDIDATES = 300, 8, 3000
_NOISE = 0.03  # an answer's variance; more asks again about what was just asked


def informative_pairs(
    geometry: Geometry, labels: np.ndarray, hints: Hints, n_pairs: int
) -> np.ndarray:
    """The most useful first, and fewer only if the hints settle all others.

    While points without a hint last, each pair has one. So no answers, however wrong, can
    contradict each other or the hints.
    """
    graph = geometry.whitened
    labels = with_seeded_clusters(geometry, renumber(labels), hints, len(graph))
    posterior = draw_partitions(graph, labels, hints, labels.max() + 1)
    cells = posterior.micro_clusters
    order = np.argsort(-_centrality(graph, cells), kind="stable")
    members = [order[cells[order] == cell] for cell in range(cells.max() + 1)]
    is_fresh = ~np.isin(np.arange(len(graph)), hints.rows)

    def about_micro_clusters() -> Iterator[tuple[int, int]]:
        for pair in _uncertain_pairs(posterior, n_pairs):
            smaller, larger = sorted((members[cell] for cell in pair), key=len)
            # A new point each time, since one alone may stand badly for its micro-cluster.
            for own, other in (smaller, larger), (larger, smaller):
                if is_fresh[own].any():
                    yield own[is_fresh[own].argmax()], other[0]
                    break

    def about_borders() -> Iterator[tuple[int, int]]:
        for point in order[::-1]:
            if is_fresh[point] and len(graph) > 1:
                central = members[cells[point]][0]
                yield point, graph.neighbors[point, 0] if point == central else central

    pairs = []
    for pair in islice(chain(about_micro_clusters(), about_borders()), n_pairs):
        is_fresh[list(pair)] = False
        pairs.append(pair)
    pairs += islice(_other_open_pairs(hints, pairs, len(graph)), n_pairs - len(pairs))
    return np.array(pairs, np.intp).reshape(-1, 2)


def _centrality(graph: Graph, cells: np.ndarray) -> np.ndarray:
    """High where short walks stay in a point's micro-cluster, and near that one's centre."""
    walks = graph.transitions @ (graph.transitions @ one_hot(cells))
    squares = np.square(graph.points - cluster_means(graph.points, cells)[cells]).sum(1)
    usual = np.bincount(cells, squares) / np.bincount(cells) + 1e-30
    return walks[np.arange(len(graph)), cells] - 0.3 * squares / usual[cells]


def _uncertain_pairs(posterior: Posterior, n_wanted: int) -> Iterator[tuple[int, int]]:
    """Of micro-clusters, large and in doubt. Each lessens the doubt about those that follow."""
    sizes, together = np.bincount(posterior.micro_clusters), posterior.together()
    left, right = np.triu_indices(len(sizes), 1)
    weights = np.sqrt(sizes[left] * sizes[right])
    count = np.clip(_CANDIDATES_PER_PAIR * n_wanted, _FEWEST_CANDIDATES, _MOST_CANDIDATES)
    best = np.argsort(-(together * (1 - together))[left, right] * weights, kind="stable")[:count]
    left, right, weights = left[best], right[best], weights[best]
    answers = (posterior.draws[left] == posterior.draws[right]).astype(np.float32)
    residuals = (answers - answers.mean(1, keepdims=True)) / answers.shape[1] ** 0.5
    for _ in best:
        variances = np.square(residuals).sum(1)
        chosen = (weights * variances**2 / (variances + _NOISE)).argmax()
        if not variances[chosen]:
            return
        yield left[chosen], right[chosen]
        # Conditioning on a noisy answer, in the square-root form of the Kalman filter.
        known, total = residuals[chosen].copy(), variances[chosen] + _NOISE
        residuals -= np.outer(residuals @ known, known / (total + (total * _NOISE) ** 0.5))


def _other_open_pairs(
    hints: Hints, asked: list[tuple[int, int]], n_points: int
) -> Iterator[tuple[int, int]]:
    groups, apart = settled(hints, n_points)
    known = set(map(frozenset, chain(apart.tolist(), (groups[list(pair)] for pair in asked))))
    firsts = np.unique(groups, return_index=True)[1]
    for step in range(1, len(firsts)):
        for group in range(len(firsts) - step):
            if frozenset((group, group + step)) not in known:
                yield firsts[group], firsts[group + step]
