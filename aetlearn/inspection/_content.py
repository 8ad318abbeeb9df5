"""What the report needs from each kind of input."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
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

    @property
    def label(self) -> str:
        return f"{self.name} {self.relation}".strip()

    def __str__(self) -> str:
        return f"{self.label} ({self.inside} vs {self.outside})" if self.inside else self.label


@dataclass(frozen=True)
class Example:
    """One row of X, ready to be shown."""

    name: str
    text: str = ""
    image: str = ""  # a data URL
    cells: dict[int, tuple[str, str]] | None = None  # by column: its name and this row's value


class Content(ABC):
    """The rows of X as a reader knows them."""

    kind: str
    n_typical, n_borderline = 5, 3

    def __init__(self, index: pd.Index | None) -> None:
        self.index = index

    @abstractmethod
    def marks(self, labels: np.ndarray, n_clusters: int) -> list[list[Mark]]:
        """Find what sets each cluster apart, the strongest first."""

    @abstractmethod
    def examples(self, rows: dict[int, int], marks: list[list[Mark]]) -> dict[int, Example]:
        """Prepare the rows at these positions, each given with its cluster."""

    def identity(self, row: int) -> Hashable:
        """A value that rows share if showing one of them is enough."""
        return row

    def name(self, row: int) -> str:
        if self.index is None or self.index.equals(pd.RangeIndex(len(self.index))):
            return f"row {row}"
        label = self.index[row : row + 1].tolist()[0]
        return shorten(f"{self.index.name or 'index'} {label}", 60)


def shorten(value: Any, length: int) -> str:
    """One line of at most ``length`` characters that UTF-8 can hold."""
    text = _BLANKS.sub(" ", str(value).lstrip()[: 20 * length]).strip()
    text = text if len(text) <= length else text[: length - 1].rstrip() + "…"
    return text.encode(errors="replace").decode()


def common_start(sequences: Sequence[Sequence[str]]) -> int:
    """How many leading elements all the sequences share."""
    alike = (len(set(elements)) == 1 for elements in zip(*sequences, strict=False))
    return sum(takewhile(bool, alike))


def take(X: Any, rows: Sequence[int] | np.ndarray) -> Any:
    """The rows at these positions, whatever a frame's index is."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return [X[row] for row in rows] if isinstance(X, list | tuple) else X[rows]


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
