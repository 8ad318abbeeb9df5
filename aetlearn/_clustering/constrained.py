"""Constrained clustering: revising a partition to agree with seeds and links."""

import numpy as np
from scipy.special import softmax

from .gaussians import shared_logits
from .geometry import Geometry
from .graph import one_hot, renumber
from .hints import Hints
from .posterior import Posterior, draw_partitions
from .seeding import with_seeded_clusters
from .tree import Tree

_REFINEMENT_ROUNDS = 3
# The three terms of a point's logits. Larger Gaussian log-odds would cut through curved clusters.
_MAX_GAUSSIAN_LOG_ODDS, _VOTE_WEIGHT, _LINK_WEIGHT = 3.0, 2.0, 4.0


def apply_hints(
    geometry: Geometry,
    labels: np.ndarray,
    weights: np.ndarray,
    hints: Hints,
    bounds: tuple[int, int],
) -> np.ndarray:
    """Return labels with a number of clusters within ``bounds``, the seeded clusters first.

    A partition that violates no hint is kept.
    """
    low, high = bounds
    labels = with_seeded_clusters(geometry, renumber(labels), hints, high)
    pairs, signs = hints.links()

    def n_violated(labels: np.ndarray) -> int:
        return int(np.sum((labels[pairs[:, 0]] == labels[pairs[:, 1]]) != (signs > 0)))

    fits_seeds = np.array_equal(labels[hints.seed_rows], hints.seed_labels)
    is_valid = fits_seeds and low <= labels.max() + 1 <= high
    if is_valid and not n_violated(labels):
        return labels
    posterior = draw_partitions(geometry.whitened, labels, hints, low)
    coassociation = posterior.coassociation()
    n_likely = 1 + np.count_nonzero(Tree.by_average_linkage(1 - coassociation).distances > 0.5)
    n_clusters = int(np.clip(n_likely, max(low, len(hints.names)), high))
    revised = _consensus(posterior, coassociation, weights, n_clusters)[posterior.micro_clusters]
    revised = _refine_boundaries(geometry, revised, hints)
    # If some links remain violated, links are noisy, and one must not change the cluster count.
    is_weak = n_violated(revised) > 0 and n_violated(labels) - n_violated(revised) <= 1
    return labels if is_valid and is_weak and revised.max() != labels.max() else revised


def _consensus(
    posterior: Posterior, coassociation: np.ndarray, weights: np.ndarray, n_clusters: int
) -> np.ndarray:
    """Ward's linkage of the micro-clusters, which never merges two seeded clusters.

    SciPy's takes neither weights nor such constraints. The seeded clusters are numbered first.
    """
    pinned, sizes = posterior.pinned, np.bincount(posterior.micro_clusters, weights)
    sizes[pinned] += sizes.sum() / n_clusters  # or a rare seeded group would be merged first
    costs = (1 - coassociation) * np.outer(sizes, sizes) / (sizes[:, None] + sizes)
    costs[np.ix_(pinned, pinned)] = np.inf
    np.fill_diagonal(costs, np.inf)
    groups = np.arange(len(sizes))
    for _ in range(len(sizes) - n_clusters):
        a, b = np.unravel_index(costs.argmin(), costs.shape)
        # The Lance-Williams update.
        merged = (sizes[a] + sizes) * costs[a] + (sizes[b] + sizes) * costs[b] - sizes * costs[a, b]
        costs[a] = costs[:, a] = merged / (sizes[a] + sizes[b] + sizes)
        costs[b] = costs[:, b] = np.inf
        sizes[a], groups[groups == b] = sizes[a] + sizes[b], a
    numbers = np.arange(len(groups)) + len(pinned)
    numbers[groups[pinned]] = np.arange(len(pinned))
    return renumber(numbers[groups])


def _refine_boundaries(geometry: Geometry, labels: np.ndarray, hints: Hints) -> np.ndarray:
    """Reassign single points by linear discriminants, their neighbours' votes and their links.

    No cluster loses more than half of its points in a round.
    """
    pairs, signs = hints.links()
    graph, points = geometry.whitened, geometry.plain.points - geometry.plain.points.mean(0)
    incidence = one_hot(pairs.T.ravel(), len(graph)).T.multiply(np.tile(signs, 2))
    partners = pairs[:, ::-1].T.ravel()
    for _ in range(_REFINEMENT_ROUNDS):
        logits = shared_logits(points, labels)
        logits = (logits - logits.max(1, keepdims=True)).clip(min=-_MAX_GAUSSIAN_LOG_ODDS)
        logits += _VOTE_WEIGHT * np.log(graph.votes(labels) + 0.05)
        logits += _LINK_WEIGHT * (incidence @ softmax(logits, axis=1)[partners])
        moved = logits.argmax(1)
        loses_half = 2 * np.bincount(labels, moved == labels) < np.bincount(labels)
        moved = np.where(loses_half[labels], labels, moved)
        moved[hints.seed_rows] = hints.seed_labels
        labels = renumber(moved)
    return labels
