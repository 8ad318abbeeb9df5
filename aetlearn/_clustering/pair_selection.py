"""Active learning: the pairs of points whose answer, same cluster or not, is most informative."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np

from .geometry import Geometry
from .graph import cluster_means, renumber
from .hints import Hints, implied_constraints
from .posterior import Posterior, draw_partitions
from .seeding import with_seeded_clusters

_MIN_CANDIDATES, _CANDIDATES_PER_PAIR, _MAX_CANDIDATES = 300, 8, 3000
_NOISE_VARIANCE = 0.03  # of an answer; with more, similar pairs are suggested again


def informative_pairs(
    geometry: Geometry, labels: np.ndarray, hints: Hints, n_pairs: int
) -> np.ndarray:
    """Return the most useful pairs first, and fewer only if the hints imply all other answers.

    Each pair has a point that no hint or earlier pair uses, as long as there are any. The links
    then form no cycle, so even wrong answers cannot contradict each other.
    """
    graph = geometry.whitened
    labels = with_seeded_clusters(geometry, renumber(labels), hints, len(graph))
    posterior = draw_partitions(graph, labels, hints, labels.max() + 1)
    micro = posterior.micro_clusters
    squares = np.square(graph.points - cluster_means(graph.points, micro)[micro]).sum(1)
    variances = np.bincount(micro, squares) / np.bincount(micro) + 1e-30
    order = np.argsort(squares / variances[micro], kind="stable")  # the most central first
    members = [order[micro[order] == index] for index in range(micro.max() + 1)]
    is_unused = ~np.isin(np.arange(len(graph)), hints.rows)

    def between_micro_clusters() -> Iterator[tuple[int, int]]:
        for pair in _uncertain_pairs(posterior, n_pairs):
            smaller, larger = sorted((members[index] for index in pair), key=len)
            # A new point each time, since a single one may misrepresent its micro-cluster.
            for own, other in (smaller, larger), (larger, smaller):
                if is_unused[own].any():
                    yield own[is_unused[own].argmax()], other[0]
                    break

    def within_micro_clusters() -> Iterator[tuple[int, int]]:
        for point in order[::-1]:
            if is_unused[point] and len(graph) > 1:
                central = members[micro[point]][0]
                yield point, graph.neighbors[point, 0] if point == central else central

    pairs = []
    for pair in islice(chain(between_micro_clusters(), within_micro_clusters()), n_pairs):
        is_unused[list(pair)] = False
        pairs.append(pair)
    pairs += islice(_remaining_pairs(hints, pairs, len(graph)), n_pairs - len(pairs))
    return np.array(pairs, np.intp).reshape(-1, 2)


def _uncertain_pairs(posterior: Posterior, n_wanted: int) -> Iterator[tuple[int, int]]:
    """Greedily pick pairs of large micro-clusters whose answer varies most given earlier picks."""
    sizes, coassociation = np.bincount(posterior.micro_clusters), posterior.coassociation()
    left, right = np.triu_indices(len(sizes), 1)
    weights = np.sqrt(sizes[left] * sizes[right])
    count = np.clip(_CANDIDATES_PER_PAIR * n_wanted, _MIN_CANDIDATES, _MAX_CANDIDATES)
    variances = (coassociation * (1 - coassociation))[left, right]
    best = np.argsort(-variances * weights, kind="stable")[:count]
    left, right, weights = left[best], right[best], weights[best]
    answers = (posterior.draws[left] == posterior.draws[right]).astype(np.float32)
    residuals = (answers - answers.mean(1, keepdims=True)) / answers.shape[1] ** 0.5
    for _ in best:
        variances = np.square(residuals).sum(1)
        chosen = (weights * variances**2 / (variances + _NOISE_VARIANCE)).argmax()
        if not variances[chosen]:
            return
        yield left[chosen], right[chosen]
        # Conditioning on a noisy answer, in the square-root form of the Kalman filter.
        known, total = residuals[chosen].copy(), variances[chosen] + _NOISE_VARIANCE
        residuals -= np.outer(residuals @ known, known / (total + (total * _NOISE_VARIANCE) ** 0.5))


def _remaining_pairs(
    hints: Hints, asked: list[tuple[int, int]], n_points: int
) -> Iterator[tuple[int, int]]:
    """Pairs of any points whose answer is neither implied by the hints nor already asked for."""
    groups, apart = implied_constraints(hints, n_points)
    known = set(map(frozenset, chain(apart.tolist(), (groups[list(pair)] for pair in asked))))
    firsts = np.unique(groups, return_index=True)[1]
    for step in range(1, len(firsts)):
        for group in range(len(firsts) - step):
            if frozenset((group, group + step)) not in known:
                yield firsts[group], firsts[group + step]
