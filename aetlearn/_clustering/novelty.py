"""Novelty and drift in new rows, judged from the centroids of the old rows alone.

Points may be dense or sparse.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.special import rel_entr
from sklearn.metrics import euclidean_distances, pairwise_distances_argmin_min
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from .centroids import MIN_ROWS
from .graph import Graph, cluster_means
from .neighbors import nearest_neighbors

# A point is a candidate for a new group below this density ratio. More finds more of a new group,
# and takes in more of the old groups' margins.
MAX_DENSITY_RATIO = 0.5
# Points below this ratio never count as drift. Less lets a few outliers move a cluster.
MIN_DENSITY_RATIO = 0.1

_MIN_NEIGHBORS = 5  # of a centroid
# A centroid's weight falls from one to zero as the mean of its nearest points moves from the first
# to the second of these many standard deviations away. Less takes drift for novelty.
_OFFSET_RANGE = 1.5, 3.0
# A new group's mean is this many standard deviations off its nearest centroids. If those surround
# it, its squared distance to them is this multiple of its variance. Less takes a cluster that has
# only grown for a new one.
_MIN_OFFSET, _MIN_DISTANCE_RATIO = 1.5, 2.0
# The fraction of a group's offset that must remain after adding the other rows of its centroids.
# More misses new groups, and less takes the parts of an old cluster for new.
_MIN_NET_OFFSET = 0.5
# As a fraction of the mean similarity. More finds new topics that share more words with old ones,
# and loses the margins of the old ones.
_MIN_SIMILARITY = 0.2
# In nats. The search among many groups explains the first amount for each, and the rest must add up
# to the second. Less finds smaller groups, and over many updates adds some that are not new.
_EVIDENCE_BY_CHANCE, _MIN_EVIDENCE = 2.0, 4.0
# A combination of categories that so few old rows had, up to this share, got no centroid. Less
# takes a rare combination for a new group, and more misses small new groups.
_UNSEEN_ROWS, _MAX_UNSEEN_SHARE = 5, 0.025
_MAX_DRIFT_ITERATIONS = 6


class Reference(NamedTuple):
    """The distribution of the old rows, as a mixture with a component at each centroid."""

    centroids: np.ndarray
    labels: np.ndarray  # the cluster of each centroid
    counts: np.ndarray  # the number of rows that each is the mean of
    weights: np.ndarray  # the mixing proportions


def density_ratio(points: Any, graph: Graph, reference: Reference) -> np.ndarray:
    """Estimate the density of the old rows over that of the new ones, at each point.

    Each centroid spreads its weight over as many of its nearest points as that weight predicts.
    """
    centroids, _, counts, weights = reference
    n_points, ratios = len(graph), np.zeros(len(graph))
    to_next = nearest_neighbors(centroids, 1)[0][:, 0] if len(centroids) > 1 else [np.inf]
    for batch in gen_batches(len(centroids), 256):
        all_squares = euclidean_distances(centroids[batch], points, squared=True)
        for centroid, count, weight, gap, squares in zip(
            centroids[batch],
            counts[batch],
            weights[batch],
            to_next[batch],
            all_squares,
            strict=True,
        ):
            size = min(n_points, max(_MIN_NEIGHBORS, round(weight * n_points)))
            near = np.argpartition(squares, size - 1)[:size]
            if issparse(points):
                near = near[are_related(points[near] @ centroid)]
                size = len(near)
            offset = _mean(points[near]) - centroid
            bias = squares[near] * (1 / size + 1 / count)  # from the sampling noise of both means
            along_offset = points[near] @ offset - centroid @ offset - bias
            # Near points may share one category, and so not vary along the offset at all. They
            # count as varying there as on average, unless they span several groups.
            spread = min(squares[near].mean() - offset @ offset, gap**2)
            min_variance = offset @ offset * spread / len(offset)
            discount = np.interp(_effect_size(along_offset, min_variance), _OFFSET_RANGE, (1, 0))
            ratios[near] += discount * weight * n_points / size
    smoothed = ratios
    for _ in range(8):  # personalised PageRank
        smoothed = 0.8 * (graph.transitions @ smoothed) + 0.2 * ratios
    return smoothed


def are_related(similarities: np.ndarray) -> np.ndarray:
    """Which documents have more than a negligible dot product with their centroid."""
    return similarities >= min(_MIN_SIMILARITY * similarities.mean(), similarities.max())


def mean_lengths(documents: Any, unit_centroids: np.ndarray) -> np.ndarray:
    """Estimate the length of each cluster's mean by its documents' mean cosine to the centroid."""
    cosines, n_centroids = documents @ unit_centroids.T, len(unit_centroids)
    related = are_related(cosines.max(1))
    nearest, best = cosines.argmax(1)[related], cosines.max(1)[related]
    # One pseudo-document with the overall mean serves a centroid that has no documents.
    totals = np.bincount(nearest, best, n_centroids) + best.mean() + 1e-6
    return (totals / (np.bincount(nearest, minlength=n_centroids) + 1)).astype(np.float32)


def are_strays(points: Any, groups: np.ndarray, reference: Reference) -> np.ndarray:
    """Which points are far nearer to an old centroid than to the mean of their group."""
    to_means = euclidean_distances(points, cluster_means(points, groups), squared=True)
    to_old = pairwise_distances_argmin_min(points, reference.centroids)[1] ** 2
    return to_means[np.arange(len(groups)), groups] > _MIN_DISTANCE_RATIO * to_old


def are_new(
    points: Any, groups: np.ndarray, ratios: np.ndarray, reference: Reference, has_categories: bool
) -> np.ndarray:
    """Test each group of candidate points for novelty. Other points have the group -1.

    A new group lies off its nearest centroids, and has a significantly low density ratio.
    """
    centroids, counts = reference.centroids, reference.counts
    nearest, distances = pairwise_distances_argmin_min(points, centroids)
    squares, sizes = distances**2, np.bincount(groups[groups >= 0])
    n_unseen = has_categories * min(_UNSEEN_ROWS, _MAX_UNSEEN_SHARE * counts.sum())
    old_per_new_row = counts.sum() / len(groups)
    by_chance = np.array([1, old_per_new_row]) / (1 + old_per_new_row)
    evidence = np.zeros(len(sizes))  # minus the log of a p-value
    for group, size in enumerate(sizes):
        inside = groups == group
        members = points[inside]
        weights = np.bincount(nearest[inside], minlength=len(centroids)) / size
        offset = _mean(members) - weights @ centroids
        bias = squares / size + squares[inside].mean() * (weights**2 / counts).sum()
        along_offset = points @ offset - (centroids @ offset)[nearest] - inside * bias
        # If the group is one part of an old cluster, the other parts cancel its offset.
        weighted = along_offset * weights[nearest]
        is_part = weighted.sum() < _MIN_NET_OFFSET * weighted[inside].sum()
        variance = euclidean_distances(members, _mean(members)[None], squared=True).mean()
        is_far = squares[inside].mean() * (size - 1) > _MIN_DISTANCE_RATIO * variance * (size + 1)
        if (is_far or _effect_size(along_offset[inside]) > _MIN_OFFSET) and not is_part:
            # Chernoff's bound on so few old rows in a region that has so many new ones.
            expected = size * old_per_new_row
            n_old = min(ratios[inside].mean() * expected + n_unseen, expected)
            evidence[group] = rel_entr([size, n_old], (size + n_old) * by_chance).sum()
    excess = (evidence - _EVIDENCE_BY_CHANCE).clip(0)
    if excess.sum() < _MIN_EVIDENCE:
        return np.zeros(len(sizes), bool)
    # The more groups are plainly new, the likelier the others are, and the less they must show.
    return evidence > _EVIDENCE_BY_CHANCE / np.count_nonzero(excess)


def new_column_groups(
    points: Any, n_known: int, duplicated: np.ndarray, reference: Reference
) -> np.ndarray:
    """For each ``duplicated`` point, the new column that sets it apart, if any, and otherwise -1.

    Columns from ``n_known`` on are new words or categories. They reveal a group of duplicates,
    which has too few distinct points to show in a neighbour graph.
    """
    columns = np.full(len(duplicated), -1)
    if duplicated.any() and n_known < points.shape[1]:
        new = abs(points[duplicated][:, n_known:])
        distances = pairwise_distances_argmin_min(points[duplicated], reference.centroids)[1]
        stands_out = 2 * row_norms(new, squared=True) > distances**2
        columns[duplicated] = np.where(stands_out, np.ravel(new.argmax(1)), -1)
    return columns


def drift(points: Any, labels: np.ndarray, reference: Reference) -> np.ndarray:
    """The shift of each centroid: that of its cluster to its points, by iterative closest point."""
    centroids, shifts = reference.centroids, np.zeros_like(reference.centroids)
    large = np.flatnonzero(np.bincount(labels) >= MIN_ROWS)
    for cluster in np.intersect1d(large, reference.labels):
        members, own = points[labels == cluster], reference.labels == cluster
        shift, size = np.zeros_like(centroids[0]), members.shape[0]
        for _ in range(min(_MAX_DRIFT_ITERATIONS, own.sum())):
            squares = euclidean_distances(members, centroids[own] + shift, squared=True)
            shift = _mean(members) - centroids[own][squares.argmin(1)].mean(0)
        # James-Stein shrinkage removes the sampling noise. The last factor damps small batches.
        noise = 2 * squares.min(1).mean() * (1 / size + 1 / reference.counts[own].sum())
        shifts[own] = shift * max(0, 1 - noise / (shift @ shift + 1e-30)) * size / (size + 10)
    return shifts


def _mean(points: Any) -> np.ndarray:
    return np.asarray(points.mean(0)).ravel()


def _effect_size(values: np.ndarray, min_variance: float = 0.0) -> float:
    """The mean, in standard deviations."""
    return float(values.mean() / (max(values.var(), min_variance) ** 0.5 + 1e-30))
