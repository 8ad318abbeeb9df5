"""Tables and sparse matrices in the report."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from ._columns import N_COLUMNS, distinctive_columns, format_value, is_quantity
from ._content import Content, Example, Mark, shorten
from ._keywords import TermCounts
from ._phrases import distinctive_phrases

_PHRASES_BESIDE_COLUMNS = 4
# In standard deviations. An example shows such a value first, since it makes the row odd.
_EXTREME = 3.5


class Table(Content):
    kind = "rows"
    n_typical = 3

    def __init__(self, frame: pd.DataFrame) -> None:
        super().__init__(frame.index)
        self.names = dict(enumerate(map(_column_name, frame.columns)))
        self.columns = [_typed(frame.iloc[:, i]) for i in range(frame.shape[1])]
        self.free_text = [i for i, column in enumerate(self.columns) if _is_free_text(column)]

    def marks(self, labels: np.ndarray, n_clusters: int) -> list[list[Mark]]:
        others = {i: column for i, column in enumerate(self.columns) if i not in self.free_text}
        marks = distinctive_columns(others, self.names, labels, n_clusters)
        if not self.free_text:
            return marks
        fields = zip(*(self.columns[i].fillna("") for i in self.free_text), strict=True)
        phrases = distinctive_phrases([" | ".join(row) for row in fields], labels, n_clusters)
        return [
            [*map(Mark, words[:_PHRASES_BESIDE_COLUMNS]), *own]
            for words, own in zip(phrases, marks, strict=True)
        ]

    def examples(self, rows: dict[int, int], marks: list[list[Mark]]) -> dict[int, Example]:
        examples = {}
        deviations = np.column_stack([_deviations(column, list(rows)) for column in self.columns])
        for (row, cluster), own in zip(rows.items(), deviations, strict=True):
            extreme = [int(own.argmax())] if own.max() > _EXTREME else []
            marked = [mark.column for mark in marks[cluster] if mark.column is not None]
            order = dict.fromkeys(
                [*extreme, *marked, *range(min(len(self.columns), 2 * N_COLUMNS))]
            )
            shown = [i for i in order if i not in self.free_text][:N_COLUMNS]
            cells = {i: (self.names[i], format_value(self.columns[i].iloc[row])) for i in shown}
            fields = [self.columns[i].iloc[row] for i in self.free_text]
            text = shorten(" | ".join(filter(pd.notna, fields)), 240)
            examples[row] = Example(self.name(row), text, cells=cells)
        return examples


class SparseTable(Content):
    """Unnamed columns, compared by how often they are not zero, or if filled by their values."""

    kind = "rows"
    n_typical = 3

    def __init__(self, matrix: sp.csr_array) -> None:
        super().__init__(None)
        # Only the columns in use, since a hashed matrix can have billions.
        self.columns, indices = np.unique(matrix.indices, return_inverse=True)
        shape = matrix.shape[0], len(self.columns)
        self.matrix = sp.csr_array(
            (matrix.data.astype(float), indices, matrix.indptr.copy()), shape
        )
        self.matrix.sum_duplicates()

    def marks(self, labels: np.ndarray, n_clusters: int) -> list[list[Mark]]:
        counts = TermCounts(self.matrix != 0, labels, np.ones(len(labels)))
        filled = np.flatnonzero(counts.everywhere > len(labels) / 2)
        numbers = dict(zip(filled, map(pd.Series, self.matrix[:, filled].toarray().T), strict=True))
        marks = distinctive_columns(numbers, {i: self._name(i) for i in filled}, labels, n_clusters)
        for cluster in np.unique(labels):
            for i, _, inside, outside in zip(*counts.keywords(cluster), strict=True):
                if len(marks[cluster]) < N_COLUMNS and i not in numbers:
                    shares = f"{inside:.0%}", f"{outside:.0%}"
                    marks[cluster].append(Mark(self._name(i), "present", *shares, i))
        return marks

    def examples(self, rows: dict[int, int], marks: list[list[Mark]]) -> dict[int, Example]:
        examples = {}
        for row in rows:
            entries = self.matrix[[row]]
            largest = np.argsort(-abs(entries.data), kind="stable")[:N_COLUMNS]
            pairs = zip(entries.indices[largest], entries.data[largest], strict=True)
            cells = {i: (self._name(i), format_value(value)) for i, value in pairs}
            examples[row] = Example(self.name(row), cells=cells)
        return examples

    def _name(self, position: int) -> str:
        return _column_name(self.columns[position])


def _column_name(name: Any) -> str:
    if isinstance(name, int | np.integer):
        return f"column {name}"
    return shorten(" ".join(map(str, name)) if isinstance(name, tuple) else name, 60)


def _typed(column: pd.Series) -> pd.Series:
    """Numbers, dates or flags as they are, and anything else as strings, indexed by position."""
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:  # as from a FITS file
        column = column.astype(column.dtype.newbyteorder())
    column = column.reset_index(drop=True).infer_objects()
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if column.dtype == np.float16:  # pandas can neither hash nor sort these
        return column.astype(np.float32)
    if is_quantity(column) or column.dtype.kind == "b":
        return column
    numbers = ("integer", "floating", "mixed-integer-float", "decimal")
    if pd.api.types.infer_dtype(column) in numbers:
        return pd.to_numeric(column)
    strings = zip(column.tolist(), column.isna(), strict=True)
    return pd.Series([None if missing else str(value) for value, missing in strings], dtype=object)


def _deviations(column: pd.Series, rows: list[int]) -> np.ndarray:
    """How many standard deviations these rows lie from the mean; 0 where that has no meaning."""
    if column.dtype.kind not in "iuf":
        return np.zeros(len(rows))
    values = column.to_numpy(float, na_value=np.nan)
    finite = values[np.isfinite(values)]
    if not len(finite) or not np.ptp(finite):
        return np.zeros(len(rows))
    return np.nan_to_num(abs(values[rows] - finite.mean()) / finite.std())


def _is_free_text(column: pd.Series) -> bool:
    """Categories are few or short, and they repeat."""
    if column.dtype != object:
        return False
    n_values, length = column.nunique(), column.dropna().map(len).mean()
    return bool((n_values > 50 and length >= 20) or (n_values > len(column) / 2 and length >= 8))
