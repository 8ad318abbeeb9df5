"""What the report needs from each kind of input."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

# Keywords and columns are ranked on a sample: more rows would hardly change which come first.
_ROWS_FOR_MARKS = 20_000
_FEWEST_ROWS_OF_A_CLUSTER = 100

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
    """The rows of X as a reader knows them."""

    kind: str
    index: pd.Index | None = None
    n_typical, n_borderline = 5, 3
    most_listed: int | None = None
    has_own_units = False  # whether each column of ``vectors`` is on a scale of its own
    copy_cosine: float | None = None  # between sketches of near-copies; None goes by the data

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
        """Give a matrix, dense or sparse, in which alike rows are near."""

    def sketch(self, rows: np.ndarray) -> Any:
        """A matrix in which only copies are very near."""
        return self.vectors(rows)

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


def sample_rows(labels: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """Up to its quota of each cluster's rows, cluster by cluster, the same on every call."""
    rng = np.random.RandomState(0)
    groups = zip(group_rows(labels, len(quotas)), quotas, strict=True)
    return np.concatenate([np.sort(rng.permutation(rows)[:quota]) for rows, quota in groups])


def sample_for_marks(labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows from every cluster, and how many rows of X each of them stands for."""
    sizes = np.bincount(labels, minlength=n_clusters)
    quota = max(_FEWEST_ROWS_OF_A_CLUSTER, _ROWS_FOR_MARKS // int(np.count_nonzero(sizes)))
    rows = sample_rows(labels, np.full(n_clusters, quota))
    return rows, np.maximum(1, sizes / quota)[labels[rows]]
