"""The sample of the rows on which a partition is found, as points."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .duplicates import near_duplicates
from .neighbors import first_of_each

# More rows find smaller groups, and the search for neighbours grows with their square.
MAX_SAMPLES, _ROWS_PER_CLUSTER = 8000, 25
# While the number of clusters is unknown, the representation is made for this many.
_EXPECTED_CLUSTERS = 30
# A row is frequent if it has so many duplicates, that share of all rows, and so many times the
# duplicates of 95% of the distinct rows. Less would make a cluster of each common answer.
_MIN_DUPLICATES, _MIN_SHARE, _MIN_RATIO = 20, 0.015, 10
# More levels, or a lower ratio between full and empty cells, would take data for a coarse grid
# whose curved groups the neighbour graph still traces.
_MAX_LEVELS, _FULL_TO_EMPTY_CELLS = 11, 3


def subsample_size(n_clusters: int, max_samples: int = MAX_SAMPLES) -> int:
    return max(max_samples, _ROWS_PER_CLUSTER * n_clusters)


def expected_clusters(low: int, high: int) -> int:
    return int(np.clip(_EXPECTED_CLUSTERS, low, high))


@dataclass(frozen=True, eq=False)
class Subsample:
    """Distinct rows only: duplicates would be one another's neighbours, and look like groups."""

    rows: np.ndarray
    points: np.ndarray
    counts: np.ndarray  # how many rows of the sample each stands for

    @classmethod
    def of(
        cls, rows: np.ndarray, points: np.ndarray, counts: np.ndarray | None = None
    ) -> "Subsample":
        first, inverse = first_of_each(points)
        return cls(rows[first], points[first], np.bincount(inverse, counts))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Subsample":
        return Subsample(self.rows[chosen], self.points[chosen], self.counts[chosen])

    def without_near_duplicates(
        self,
        n_clusters: int | None,
        seed: int,
        confirm: Callable[[np.ndarray, np.ndarray], np.ndarray],
    ) -> "Subsample":
        """The first of each set stands for the others, if ``confirm`` accepts their two rows."""
        firsts = near_duplicates(self.points, n_clusters, seed)
        firsts = np.where(confirm(self.rows, self.rows[firsts]), firsts, np.arange(len(self)))
        kept, inverse = np.unique(firsts, return_inverse=True)
        return Subsample(self.rows[kept], self.points[kept], np.bincount(inverse, self.counts))

    def joined(self, other: "Subsample") -> "Subsample":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Subsample(*map(np.concatenate, pairs))

    def are_frequent(self) -> np.ndarray:
        """Which points are repeated far more often than the others, as a default record is."""
        usual = np.quantile(self.counts, 0.95, method="lower")
        least = max(_MIN_DUPLICATES, _MIN_SHARE * self.counts.sum(), _MIN_RATIO * usual)
        return self.counts >= least

    def is_coarse_grid(self) -> bool:
        """Whether the rows fill a few cells of a grid, as ratings do.

        The distinct rows are then evenly spaced, and only their counts show the groups.
        """
        empty, full = np.quantile(self.counts, (0.25, 0.75))
        if full < _FULL_TO_EMPTY_CELLS * empty:
            return False
        return bool((np.diff(np.sort(self.points, axis=0), axis=0) > 0).sum(0).max() < _MAX_LEVELS)
