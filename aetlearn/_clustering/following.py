"""Changing a partition as far as its hints call for."""

import numpy as np
from scipy.special import softmax

from .geometry import Geometry
from .graph import one_hot, renumber
from .hints import Hints
from .mixtures import shared_logits
from .posterior import Posterior, draw_partitions
from .seeding import with_seeded_clusters
from .tree import Tree

_ROUNDS_AT_THE_BORDERS = 3
# In nats, against the neighbours' votes. Larger Gaussian evidence would cut through curved groups.
_MOST_GAUSSIAN_EVIDENCE, _WEIGHT_OF_VOTES, _WEIGHT_OF_A_LINK = 3.0, 2.0, 4.0


def follow_hints(
    geometry: Geometry,
    labels: np.ndarray,
    weights: np.ndarray,
    hints: Hints,
    bounds: tuple[int, int],
) -> np.ndarray:
    """Labels for a number of clusters within the bounds. The first are those of the names.

    A partition that breaks no hint stays as it is.
    """
    low, high = bounds
    labels = with_seeded_clusters(geometry, renumber(labels), hints, high)
    pairs, signs = hints.links()

    def n_broken(labels: np.ndarray) -> int:
        return int(np.sum((labels[pairs[:, 0]] == labels[pairs[:, 1]]) != (signs > 0)))

    seeded = np.array_equal(labels[hints.seed_rows], hints.seed_labels)
    may_stay = seeded and low <= labels.max() + 1 <= high
    if may_stay and not n_broken(labels):
        return labels
    posterior = draw_partitions(geometry.whitened, labels, hints, low)
    together = posterior.together()
    likely = 1 + np.count_nonzero(Tree.by_average_linkage(1 - together).distances > 0.5)
    count = int(np.clip(likely, max(low, len(hints.names)), high))
    changed = _consensus(posterior, together, weights, count)[posterior.micro_clusters]
    changed = _with_finer_borders(geometry, changed, hints)
    # Where some links are plainly wrong, a single one is no reason for another number of clusters.
    on_one_link = n_broken(changed) > 0 and n_broken(labels) - n_broken(changed) <= 1
    return labels if may_stay and on_one_link and changed.max() != labels.max() else changed


def _consensus(
    posterior: Posterior, together: np.ndarray, weights: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Ward's method on the draws, which keeps the names apart and numbers them first."""
    homes, sizes = posterior.homes, np.bincount(posterior.micro_clusters, weights)
    sizes[homes] += sizes.sum() / n_clusters  # or a rare group would be the cheapest to give up
    costs = (1 - together) * np.outer(sizes, sizes) / (sizes[:, None] + sizes)
    costs[np.ix_(homes, homes)] = np.inf
    np.fill_diagonal(costs, np.inf)
    groups = np.arange(len(sizes))
    for _ in range(len(sizes) - n_clusters):
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        joined = (sizes[a] + sizes) * costs[a] + (sizes[b] + sizes) * costs[b] - sizes * costs[a, b]
        costs[a] = costs[:, a] = joined / (sizes[a] + sizes[b] + sizes)
        costs[b] = costs[:, b] = np.inf
        sizes[a], groups[groups == b] = sizes[a] + sizes[b], a
    numbers = np.arange(len(groups)) + len(homes)
    numbers[groups[homes]] = np.arange(len(homes))
    return renumber(numbers[groups])


def _with_finer_borders(geometry: Geometry, labels: np.ndarray, hints: Hints) -> np.ndarray:
    """Move single points, by a shared covariance, their neighbours and their own hints.

    No cluster loses more than half of its points in a round.
    """
    pairs, signs = hints.links()
    graph, points = geometry.whitened, geometry.plain.points - geometry.plain.points.mean(0)
    ends = one_hot(pairs.T.ravel(), len(graph)).T.multiply(np.tile(signs, 2))
    for _ in range(_ROUNDS_AT_THE_BORDERS):
        logits = shared_logits(points, labels)
        logits = (logits - logits.max(1, keepdims=True)).clip(min=-_MOST_GAUSSIAN_EVIDENCE)
        logits += _WEIGHT_OF_VOTES * np.log(graph.votes(labels) + 0.05)
        logits += _WEIGHT_OF_A_LINK * (ends @ softmax(logits, axis=1)[pairs[:, ::-1].T.ravel()])
        moved = logits.argmax(1)
        eroded = 2 * np.bincount(labels, moved == labels) < np.bincount(labels)
        moved = np.where(eroded[labels], labels, moved)
        moved[hints.seed_rows] = hints.seed_labels
        labels = renumber(moved)
    return labels
