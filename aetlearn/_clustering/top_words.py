"""Ranking terms by how much more often a cluster's rows contain them than other rows do.

A term is a column of a sparse matrix: a word, a pair of words or anything else.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

N_TOP_WORDS = 100

# The lift is a term's document frequency in the cluster, over that elsewhere. Higher would let
# names and signatures, which are exclusive but rare, outrank the terms that cover the cluster.
_MAX_LIFT = 30
# For a term to be significant. Common terms need more, since a cluster's style affects them too.
# This removes most stop words of the languages that have no list.
_MIN_LIFT, _MIN_LIFT_IF_COMMON, _COMMON_SHARE = 2.0, 3.0, 0.1
_MIN_Z_SCORE = 3.0  # lower admits chance findings, and higher leaves small clusters without any
_RANK_OFFSET = 3  # in reciprocal rank fusion; higher favours the words that several lists share


class RankedTerms(NamedTuple):
    """Terms of one cluster, the highest score first."""

    terms: np.ndarray
    scores: np.ndarray
    inside: np.ndarray  # the share of the cluster's rows that contain each
    outside: np.ndarray  # the same share of the rows that it is compared with


class TermRanker:
    """A row contains the terms for which ``matrix`` stores an entry.

    If the rows are a stratified sample, ``weights`` say how many rows each represents.
    """

    def __init__(
        self, matrix: sp.csr_array, labels: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        self.matrix, self.labels = matrix, labels
        self.weights = np.ones(len(labels)) if weights is None else weights
        entry_weights = None if weights is None else np.repeat(weights, np.diff(matrix.indptr))
        self.totals = np.bincount(matrix.indices, entry_weights, matrix.shape[1])

    def rank(
        self, cluster: int, versus: int | None = None, *, only_significant: bool
    ) -> RankedTerms:
        """Against the cluster ``versus``, or else all other rows, or if none by frequency."""
        rows = np.flatnonzero(self.labels == cluster)
        terms, counts = np.unique(self.matrix[rows].indices, return_counts=True)
        n_rows, n_others = len(rows), len(self.labels) - len(rows)
        if versus is None:
            own_weight = self.weights[rows].sum()
            other_counts = (self.totals[terms] - own_weight / max(n_rows, 1) * counts).clip(0)
            other_weight = self.weights.sum() - own_weight
        else:
            others = self.matrix[np.flatnonzero(self.labels == versus)]
            theirs = np.sort(others.indices)
            other_counts = np.searchsorted(theirs, terms, "right") - np.searchsorted(theirs, terms)
            other_weight = n_others = others.shape[0]

        scores = inside = counts / max(n_rows, 1)
        is_significant = counts >= min(n_rows, 2 + n_rows // 100, 4)
        if n_rows and n_others:
            outside = (other_counts + 0.5) / (other_weight + 1)
            scores = (inside - outside) * np.log1p((inside / outside).clip(max=_MAX_LIFT))
            is_significant &= _differ(inside, outside, n_rows, n_others)
        best = np.argsort(-scores, kind="stable")
        best = best[is_significant[best]] if only_significant else best
        shares = inside[best], other_counts[best] / (other_weight or 1)
        return RankedTerms(terms[best], scores[best], *shares)


def _differ(inside: np.ndarray, outside: np.ndarray, n_inside: int, n_outside: int) -> np.ndarray:
    """Which terms have a high lift, and pass a two-proportion z-test."""
    pooled = (inside * n_inside + outside * n_outside) / (n_inside + n_outside)
    error = np.sqrt(pooled * (1 - pooled) * (1 / n_inside + 1 / n_outside))
    min_lift = np.where(outside > _COMMON_SHARE, _MIN_LIFT_IF_COMMON, _MIN_LIFT)
    return (inside >= min_lift * outside) & (inside - outside >= _MIN_Z_SCORE * error)


def top_columns(matrix: sp.csr_array, labels: np.ndarray, n_clusters: int) -> list[np.ndarray]:
    """For each cluster, the columns of its top words."""
    ranker = TermRanker(matrix, labels)
    rankings = (ranker.rank(cluster, only_significant=False) for cluster in range(n_clusters))
    return [ranked.terms[:N_TOP_WORDS].astype(np.intp) for ranked in rankings]


def merge_columns(
    columns: list[np.ndarray], sizes: np.ndarray, groups: np.ndarray
) -> list[np.ndarray]:
    """The top words of merged clusters, by reciprocal rank fusion weighted by the parts' sizes.

    They cannot be ranked again, since a fitted model keeps no documents.
    """
    result = []
    for group in range(groups.max() + 1):
        parts = np.flatnonzero(groups == group)
        words, places = np.unique(np.concatenate([columns[k] for k in parts]), return_inverse=True)
        votes = [sizes[k] / (_RANK_OFFSET + np.arange(len(columns[k]))) for k in parts]
        scores = np.bincount(places, np.concatenate(votes))
        result.append(words[np.argsort(-scores, kind="stable")[:N_TOP_WORDS]])
    return result
