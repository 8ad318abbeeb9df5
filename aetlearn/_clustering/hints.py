"""Supervision for a clustering: named seed rows, and must-link and cannot-link pairs."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

_no_rows = partial(np.empty, 0, np.intp)
_no_pairs = partial(np.empty, (0, 2), np.intp)


@dataclass(frozen=True, eq=False)
class Hints:
    """Rows are positions, in X or among the points of a graph."""

    seed_rows: np.ndarray = field(default_factory=_no_rows)
    seed_labels: np.ndarray = field(default_factory=_no_rows)  # positions in ``names``
    names: tuple[str, ...] = ()
    must_link: np.ndarray = field(default_factory=_no_pairs)
    cannot_link: np.ndarray = field(default_factory=_no_pairs)

    @property
    def rows(self) -> np.ndarray:
        return np.unique(np.r_[self.seed_rows, self.must_link.ravel(), self.cannot_link.ravel()])

    def __bool__(self) -> bool:
        return len(self.seed_rows) + len(self.must_link) + len(self.cannot_link) > 0

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """All pairs, and 1 or -1 for whether each must or cannot be in one cluster."""
        signs = np.repeat([1, -1], [len(self.must_link), len(self.cannot_link)])
        return np.concatenate([self.must_link, self.cannot_link]), signs

    def reindexed(self, positions: np.ndarray) -> "Hints":
        """The same hints, with ``self.rows`` replaced by these positions."""
        rows = self.rows
        return replace(
            self,
            seed_rows=positions[rows.searchsorted(self.seed_rows)],
            must_link=positions[rows.searchsorted(self.must_link)],
            cannot_link=positions[rows.searchsorted(self.cannot_link)],
        )


def implied_constraints(hints: Hints, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's component under the must-links, and the pairs of components that cannot link."""
    groups = connected_components(_must_link_graph(hints, n_rows), directed=False)[1]
    return groups, groups[_cannot_link_pairs(hints)]


def check_consistency(hints: Hints, n_rows: int) -> None:
    """Raise if must-links and seeds connect two rows that must be in different clusters."""
    apart = implied_constraints(hints, n_rows)[1]
    if not len(conflicts := np.flatnonzero(apart[:, 0] == apart[:, 1])):
        return
    first, last = _cannot_link_pairs(hints)[conflicts[0]].tolist()
    if first == last:
        raise ValueError(f"cannot_link parts row {first} from itself.")
    previous = breadth_first_order(_must_link_graph(hints, n_rows), first, directed=False)[1]
    path = [last]
    while path[-1] != first:
        path.append(int(previous[path[-1]]))
    cause = "cannot_link" if conflicts[0] < len(hints.cannot_link) else "their different seeds"
    raise ValueError(
        f"The hints contradict each other: rows {first} and {last} are kept apart by {cause}, "
        f"and joined by must_link or equal seeds along the rows {path[::-1]}. Correct or drop one "
        "of these hints."
    )


def _first_seeds(hints: Hints) -> np.ndarray:
    return hints.seed_rows[np.unique(hints.seed_labels, return_index=True)[1]]


def _must_link_graph(hints: Hints, n_rows: int) -> sp.csr_array:
    """Seeds of one name count as must-links."""
    of_seeds = np.column_stack([hints.seed_rows, _first_seeds(hints)[hints.seed_labels]])
    pairs = np.concatenate([hints.must_link, of_seeds]).astype(np.int32)
    return sp.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(n_rows, n_rows))


def _cannot_link_pairs(hints: Hints) -> np.ndarray:
    """Seeds of different names count as cannot-links."""
    of_names = np.transpose(np.triu_indices(len(hints.names), 1))
    return np.concatenate([hints.cannot_link, _first_seeds(hints)[of_names]])
