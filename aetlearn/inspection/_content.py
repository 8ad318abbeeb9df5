"""What the report needs from each kind of input."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.source import spread_rows
from ._formatting import exact_formatter, shorten

# Keywords and columns are ranked on a sample: more rows would hardly change which come first.
_ROWS_FOR_MARKS = 20_000
_MIN_ROWS_PER_CLUSTER = 100

MAX_ID_LENGTH = 1000


@dataclass(frozen=True)
class Mark:
    """An entry of the table's ``marks``: a keyword, or a distinctive column with its values."""

    name: str
    relation: str = ""
    inside: str = ""
    outside: str = ""
    column: int | None = None
    stands_out: bool = True

    @property
    def label(self) -> str:
        return f"{self.name} {self.relation}".strip()

    def __str__(self) -> str:
        return f"{self.label} ({self.inside} vs {self.outside})" if self.inside else self.label


Marks = list[list[Mark]]
FitInput = tuple[Any, dict[int, str] | None]  # X and ``column_kinds``
Cells = list[tuple[str, list[str]]]  # a column's name, and its value in each of some rows


class Cell(NamedTuple):
    name: str
    value: str
    usual: str = ""  # in the row's cluster, if the value is odd there


@dataclass(frozen=True)
class Example:
    """One row of X, ready to be shown."""

    name: str
    text: str = ""
    image: str = ""  # a data URL
    cells: Sequence[Cell] = ()
    context: Sequence[Cell] = ()


class Content(ABC):
    """The rows of X in their original form: texts, images or a table."""

    kind: str
    index: pd.Index | None = None
    n_typical, n_borderline = 5, 3
    max_listed: int | None = None
    has_column_units = False  # whether the columns of ``vectors`` may differ in unit
    is_raw_table = False  # and not a matrix of features
    duplicate_cosine: float | None = None  # that of near-duplicates; None estimates a radius

    @abstractmethod
    def marks(self, labels: np.ndarray, nearest: np.ndarray) -> tuple[Marks, Marks]:
        """Find what sets each cluster apart from all others, and from its nearest."""

    @abstractmethod
    def examples(
        self, rows: np.ndarray, labels: np.ndarray, marks: Marks, atypical: list[int]
    ) -> list[Example]:
        """Prepare ``rows``, given all rows' labels, all clusters' marks and the atypical rows."""

    @abstractmethod
    def bodies(self, rows: np.ndarray) -> list[str]:
        """Give each row's whole text, or a data URL of its picture."""

    @abstractmethod
    def vectors(self, rows: np.ndarray) -> Any:
        """Give a matrix, dense or sparse, in which duplicates are very near."""

    @abstractmethod
    def fit_input(self) -> FitInput:
        """Give all rows in a form that a fit accepts."""

    def cells(self, rows: np.ndarray) -> Cells:
        return []

    def odd_cells(self, rows: np.ndarray, labels: np.ndarray) -> list[dict[int, str]]:
        """For each row, what is usual in its cluster for those of ``cells`` that are odd there."""
        return [{} for _ in rows]

    def as_columns(self) -> pd.DataFrame:
        """What the page shows of each row, for the table of rows."""
        return pd.DataFrame()

    @property
    def id_name(self) -> str:
        """What ``ids`` are: "row" for positions."""
        if self.index is None:
            return "row"
        return shorten(", ".join(str(name or "index") for name in self.index.names), 60)

    def ids(self, rows: np.ndarray) -> list[str]:
        if self.index is None:
            return [str(row) for row in rows]
        texts = [map(write, level[rows].tolist()) for level, write in self._index_levels]
        return [shorten(", ".join(parts), MAX_ID_LENGTH) for parts in zip(*texts, strict=True)]

    def captions(self, rows: np.ndarray) -> list[str]:
        return [f"{self.id_name} {label}" for label in self.ids(rows)]

    @cached_property
    def _index_levels(self) -> list[tuple[pd.Index, Callable[[Any], str]]]:
        assert self.index is not None
        levels = map(self.index.get_level_values, range(self.index.nlevels))
        return [(level, exact_formatter(level.to_series())) for level in levels]


def common_start(sequences: Sequence[Sequence[str]]) -> int:
    """How many leading elements all the sequences share."""
    alike = (len(set(elements)) == 1 for elements in zip(*sequences, strict=False))
    return sum(takewhile(bool, alike))


def by_chunks(compute: Callable[[np.ndarray], Any], rows: np.ndarray, size: int = 5000) -> Any:
    return np.concatenate([compute(rows[i : i + size]) for i in range(0, len(rows), size)])


def group_rows(labels: np.ndarray, n_clusters: int) -> list[np.ndarray]:
    ends = np.bincount(labels, minlength=n_clusters).cumsum()
    return np.split(np.argsort(labels, kind="stable"), ends[:-1])


def moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, ignoring missing values. A constant's is one."""
    known = np.ma.masked_invalid(matrix.astype(float))
    deviation = known.std(0).filled(0)
    return known.mean(0).filled(0), np.where(deviation > 0, deviation, 1)


def stratified_sample(labels: np.ndarray, rows: np.ndarray, size: int, minimum: int) -> np.ndarray:
    """About ``size`` of ``rows``, ordered by cluster, with ``minimum`` of each that has them."""
    groups = [rows[own] for own in group_rows(labels[rows], labels.max() + 1)]
    quotas = (max(minimum, math.ceil(size * len(own) / len(rows))) for own in groups)
    pairs = zip(groups, quotas, strict=True)
    return np.concatenate([own[spread_rows(len(own), quota)] for own, quota in pairs])


def sample_for_marks(labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Equally many rows of every cluster, and how many rows of X each represents."""
    sizes = np.bincount(labels, minlength=n_clusters)
    quota = max(_MIN_ROWS_PER_CLUSTER, _ROWS_FOR_MARKS // int(np.count_nonzero(sizes)))
    rows = stratified_sample(labels, np.arange(len(labels)), 0, quota)
    return rows, np.maximum(1, sizes / quota)[labels[rows]]
