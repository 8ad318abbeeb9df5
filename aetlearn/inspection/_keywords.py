"""Ranking terms by how much more often a cluster's rows have them than other rows do.

A term is a word, a pair of words, or a column of a sparse matrix.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from ._content import group_rows

# How many times more frequent than elsewhere a term must be. Common ones must differ more, since
# a cluster's style moves them too; this is what removes an unlisted language's stop words.
_LEAST_LIFT, _LEAST_LIFT_IF_COMMON, _COMMON_SHARE = 2.0, 3.0, 0.1
# Beyond this only coverage counts, or names and signatures, telling but rare, would come first.
_MOST_LIFT = 30
# In standard errors. Lower would let chance name a cluster, higher would leave small ones bare.
_LEAST_SIGNIFICANCE = 3.0


class Keywords(NamedTuple):
    """A cluster's terms, the strongest first, and the shares of rows that have each."""

    terms: np.ndarray
    strength: np.ndarray
    inside: np.ndarray
    outside: np.ndarray


class TermCounts:
    """Which rows have which terms. A row's weight is the number of rows that it stands for."""

    def __init__(self, has_term: sp.csr_array, labels: np.ndarray, weights: np.ndarray) -> None:
        self.has_term, self.weights = has_term, weights
        self.members = group_rows(labels, labels.max() + 1)
        self.everywhere = has_term.T @ weights

    def keywords(self, cluster: int, rival: int | None = None) -> Keywords:
        """Against the rival, or else all other rows. A lone cluster gets its most frequent."""
        rows = self.members[cluster]
        terms, counts = np.unique(self.has_term[rows].indices, return_counts=True)
        n_rows, n_others = len(rows), len(self.weights) - len(rows)
        if rival is None:
            elsewhere = (self.everywhere[terms] - self.weights[rows[0]] * counts).clip(0)
            mass = self.weights.sum() - self.weights[rows].sum()
        else:
            theirs = np.sort(self.has_term[self.members[rival]].indices)
            elsewhere = np.searchsorted(theirs, terms, "right") - np.searchsorted(theirs, terms)
            mass = n_others = len(self.members[rival])

        strength = inside = counts / n_rows * (counts >= min(n_rows, 2 + n_rows // 100, 4))
        if n_others:
            outside = (elsewhere + 0.5) / (mass + 1)
            pooled = (counts + outside * n_others) / (n_rows + n_others)
            error = np.sqrt(pooled * (1 - pooled) * (1 / n_rows + 1 / n_others))
            lift = inside / outside
            distinct = lift >= np.where(outside > _COMMON_SHARE, _LEAST_LIFT_IF_COMMON, _LEAST_LIFT)
            distinct &= inside - outside >= _LEAST_SIGNIFICANCE * error
            strength = distinct * (inside - outside) * np.log1p(lift.clip(max=_MOST_LIFT))
        best = np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
        return Keywords(terms[best], strength[best], inside[best], elsewhere[best] / (mass or 1))
