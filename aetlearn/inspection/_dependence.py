"""Columns that state the same fact as another, or as the clusters."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

_N_ROWS = 4000  # more would change the scores by less than the thresholds' margins
_MAX_LEVELS = 50  # a column with many more determines any other, by chance
# Lower values would merge columns that are only related, such as length and weight.
_MIN_DETERMINATION, _MIN_RANK_CORRELATION = 0.98, 0.99
_MIN_DETERMINATION_OF_CLUSTERS = 0.95


class Redundancy:
    """Whether two columns state one fact, such as minutes and their charge, or agent and team."""

    def __init__(self, columns: Mapping[int, pd.Series]) -> None:
        self.columns = columns
        self._codes: dict[int, np.ndarray] = {}
        self._known: dict[frozenset[int], bool] = {}

    def __call__(self, one: int, other: int) -> bool:
        if (pair := frozenset((one, other))) not in self._known:
            self._known[pair] = one == other or self._compare(one, other)
        return self._known[pair]

    def _compare(self, one: int, other: int) -> bool:
        first, second = self._codes_of(one), self._codes_of(other)
        if max(first.max(), second.max()) < min(_MAX_LEVELS, len(first) / 10):
            both_ways = _determination(first, second), _determination(second, first)
            return max(both_ways) >= _MIN_DETERMINATION
        if not all(self.columns[i].dtype.kind in "iufmM" for i in (one, other)):
            return min(_determination(first, second), _determination(second, first)) == 1
        known = (first > 0) & (second > 0)
        if known.mean() < 0.5 or not (np.ptp(first[known]) and np.ptp(second[known])):
            return False
        return bool(abs(np.corrcoef(first[known], second[known])[0, 1]) >= _MIN_RANK_CORRELATION)

    def _codes_of(self, position: int) -> np.ndarray:
        if position not in self._codes:
            column = self.columns[position]
            self._codes[position] = _codes(column.iloc[_sample(len(column))])
        return self._codes[position]


def sole_explanations(columns: Mapping[int, pd.Series], labels: np.ndarray) -> list[int]:
    """The columns from each of which alone the cluster of a held-out row can be predicted."""
    rows = _sample(len(labels))
    clusters = labels[rows]
    train, test = clusters[::2], clusters[1::2]
    n_errors_by_chance = np.sum(test != np.bincount(train).argmax())
    found = []
    for position, column in columns.items() if n_errors_by_chance else ():
        codes = _codes(column.iloc[rows])[:, None]
        # A quantity may have one interval for each cluster, and a level may go to any.
        is_quantity = column.dtype.kind in "iufmM"
        n_leaves = max(2, len(np.unique(train))) if is_quantity else None
        tree = DecisionTreeClassifier(max_leaf_nodes=n_leaves).fit(codes[::2], train)
        n_errors = np.sum(tree.predict(codes[1::2]) != test)
        if 1 - n_errors / n_errors_by_chance >= _MIN_DETERMINATION_OF_CLUSTERS:
            found.append(position)
    return found


def _sample(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_rows)[:_N_ROWS]


def _codes(column: pd.Series) -> np.ndarray:
    """The ranks of the distinct values from 1, and 0 for a missing value."""
    return pd.factorize(column, sort=True)[0] + 1


def _determination(given: np.ndarray, wanted: np.ndarray) -> float:
    """Goodman and Kruskal's lambda: the share of errors that knowing ``given`` avoids."""
    pairs, counts = np.unique(given * (wanted.max() + 1) + wanted, return_counts=True)
    n_right = np.zeros(given.max() + 1, int)
    np.maximum.at(n_right, pairs // (wanted.max() + 1), counts)
    by_chance = np.bincount(wanted).max()
    return (n_right.sum() - by_chance) / max(1, len(wanted) - by_chance)
