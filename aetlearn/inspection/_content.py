"""What the report needs from each kind of input."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from .._data.source import spread_rows

# Keywords and columns are ranked on a sample: more rows would hardly change which come first.
_ROWS_FOR_MARKS = 20_000
_MIN_ROWS_PER_CLUSTER = 100

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")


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


@dataclass(frozen=True)
class Example:
    """One row of X, ready to be shown."""

    name: str
    text: str = ""
    image: str = ""  # a data URL
    cells: Sequence[tuple[str, str]] = ()  # a column's name, and this row's value
    context: Sequence[tuple[str, str]] = ()


class Content(ABC):
    """The rows of X in their original form: texts, images or a table."""

    kind: str
    index: pd.Index | None = None
    n_typical, n_borderline = 5, 3
    max_listed: int | None = None
    has_column_units = False  # whether the columns of ``vectors`` may differ in unit
    duplicate_cosine: float | None = None  # that of near-duplicates; None estimates a radius

    @abstractmethod
    def marks(self, labels: np.ndarray, nearest: np.ndarray) -> tuple[Marks, Marks]:
        """Find what sets each cluster apart from all others, and from its nearest."""

    @abstractmethod
    def examples(self, rows: np.ndarray, marks: Marks) -> list[Example]:
        """Prepare these rows, each given with the marks of its cluster."""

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

    def ids(self, rows: np.ndarray) -> list[str]:
        if self.index is None:
            return [f"row {row}" for row in rows]
        name = self.index.name or "index"
        return [shorten(f"{name} {label}", 60) for label in self.index[rows].tolist()]


def shorten(value: Any, length: int) -> str:
    """One line of at most ``length`` characters that UTF-8 can hold."""
    text = _BLANKS.sub(" ", str(value).lstrip()[: 20 * length]).strip()
    text = text if len(text) <= length else text[: length - 1].rstrip() + "…"
    return text.encode(errors="replace").decode()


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
