"""Tables and sparse matrices in the report."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._clustering.top_words import TermRanker
from .._modalities.tables.cells import CLOCK_UNITS
from .._modalities.tables.columns import Column, raw_columns, read_column
from ._columns import N_COLUMNS, distinctive_columns, format_value, profile_columns
from ._content import Cells, Content, Example, FitInput, Mark, Marks, moments, shorten
from ._phrases import distinctive_phrases
from ._texts import Texts, excerpt

_PHRASES_BESIDE_COLUMNS = 4
# An example shows such a value first, since it explains why the row is atypical.
_OUTLIER_Z_SCORE = 3.5
_MAX_COLUMNS_LISTED = 30
# A wider frame of numbers is taken as an embedding, whose columns need no parsing.
_MAX_TABLE_COLUMNS = 100


class Table(Content):
    kind = "rows"
    n_typical = 3
    has_column_units = True

    def __init__(self, frame: pd.DataFrame, kinds: Mapping[Any, str] | None = None) -> None:
        if not all(getattr(dtype, "isnative", True) for dtype in set(frame.dtypes)):  # as in FITS
            frame = frame.apply(_native)
        self.frame = frame
        self.names = dict(enumerate(map(_column_name, frame.columns)))
        self.columns: dict[int, pd.Series] = {}  # numbers, dates and categories, by position
        self.texts: dict[int, pd.Series] = {}
        self.kinds: dict[int, str] = {}
        has_names = not all(isinstance(name, int | np.integer) for name in frame.columns)
        of_numbers = all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(frame.dtypes))
        self.is_matrix = of_numbers and (not has_names or frame.shape[1] > _MAX_TABLE_COLUMNS)
        for position, name in enumerate(frame.columns):
            raw = _native(frame.iloc[:, position].set_axis(pd.RangeIndex(len(frame))))
            if self.is_matrix:
                self.columns[position], self.kinds[position] = raw, "number"
            elif (column := _read(name, raw, (kinds or {}).get(name))).kind != "ignore":
                found = self.texts if column.kind == "text" else self.columns
                found[position], self.kinds[position] = _as_series(column, raw), column.kind

    def marks(self, labels: np.ndarray, nearest: np.ndarray) -> tuple[Marks, Marks]:
        marks, versus = distinctive_columns(self.columns, self.names, labels, nearest)
        if self.texts:
            phrases = distinctive_phrases(self._text.texts, labels, nearest)
            for columns, words in zip([*marks, *versus], [*phrases[0], *phrases[1]], strict=True):
                columns[:0] = words[:_PHRASES_BESIDE_COLUMNS]
        return marks, versus

    def profiles(self, labels: np.ndarray, n_clusters: int) -> Marks:
        """Describe every column in every cluster, and free text by its keywords."""
        marks = profile_columns(self.columns, self.names, labels, n_clusters)
        for position, column in self.texts.items():
            texts = column.astype(object).fillna("").tolist()
            keywords, _ = distinctive_phrases(texts, labels, np.full(n_clusters, -1))
            for own, found in zip(marks, keywords, strict=True):
                if words := ", ".join(mark.name for mark in found[:_PHRASES_BESIDE_COLUMNS]):
                    own.insert(0, Mark(self.names[position], f"has {words}", column=position))
        return marks

    def examples(self, rows: np.ndarray, marks: Marks) -> list[Example]:
        numbers = [i for i, column in self.columns.items() if column.dtype.kind in "iuf"]
        deviations = np.zeros((len(rows), len(self.names) + 1))
        for i in numbers:
            mean, deviation = moments(self.columns[i].to_numpy()[:, None])
            deviations[:, i] = np.nan_to_num(
                abs(self.columns[i].to_numpy()[rows] - mean) / deviation
            )
        values, others = self.frame.iloc[rows].to_numpy(object), self._listed(with_texts=False)
        examples = []
        for i, (name, text) in enumerate(zip(self.ids(rows), self.bodies(rows), strict=True)):
            extreme = (
                [int(deviations[i].argmax())] if deviations[i].max() > _OUTLIER_Z_SCORE else []
            )
            distinctive = [mark.column for mark in marks[i] if mark.column is not None]
            shown = list(dict.fromkeys([*extreme, *distinctive, *others]))[:N_COLUMNS]
            cells = [(self.names[j], format_value(values[i, j], self._digits)) for j in shown]
            examples.append(Example(name, excerpt(text, marks[i]), cells=cells))
        return examples

    def bodies(self, rows: np.ndarray) -> list[str]:
        return self._text.bodies(rows) if self.texts else [""] * len(rows)

    def cells(self, rows: np.ndarray, with_texts: bool = False) -> Cells:
        listed = self._listed(with_texts)
        values = self.frame.iloc[rows, listed].astype(object).to_numpy().T
        return [
            (self.names[i], [format_value(value, self._digits, 300) for value in column])
            for i, column in zip(listed, values, strict=True)
        ]

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        if self.is_matrix:
            return self.frame.iloc[rows].to_numpy(float)
        parts = [_as_numbers(column, rows) for column in (self.columns | self.texts).values()]
        return np.column_stack([np.zeros(len(rows)), *parts])

    def fit_input(self) -> FitInput:
        if self.is_matrix and np.isfinite(matrix := self.frame.to_numpy()).all():
            return matrix, None
        if any(column.nunique() > 1 for column in self.columns.values()):
            return pd.DataFrame(self.columns | self.texts), self.kinds
        # A fit refuses a table in which no column varies.
        return self._text.fit_input() if self.texts else (np.zeros((len(self.frame), 1)), None)

    @property
    def _digits(self) -> int:
        """People look up a table's exact values, but not those of vectors."""
        return 4 if self.is_matrix else 7

    def _listed(self, with_texts: bool) -> list[int]:
        listed = [i for i in self.names if with_texts or i not in self.texts]
        return listed[: N_COLUMNS if len(listed) > _MAX_TABLE_COLUMNS else _MAX_COLUMNS_LISTED]

    @cached_property
    def _text(self) -> Texts:
        fields = zip(*(column.tolist() for column in self.texts.values()), strict=True)
        return Texts([" | ".join(filter(pd.notna, row)) for row in fields])


class SparseTable(Content):
    """Unnamed columns, compared by their share of nonzeros, or if mostly filled by value."""

    kind = "rows"
    n_typical = 3

    def __init__(self, matrix: sp.csr_array) -> None:
        # Only the columns in use, since a hashed matrix can have billions.
        self.columns, indices = np.unique(matrix.indices, return_inverse=True)
        parts = matrix.data.astype(float), indices, matrix.indptr.copy()
        self.matrix = sp.csr_array(parts, (matrix.shape[0], len(self.columns) + 1))
        self.matrix.sum_duplicates()
        self.filled = np.flatnonzero(np.bincount(indices, minlength=1) > matrix.shape[0] / 2)
        # Numbers beside one-hot columns, as a ColumnTransformer makes them, and not words.
        self.has_column_units = len(self.filled) > 0 and len(self.columns) <= 3 * _MAX_TABLE_COLUMNS

    def marks(self, labels: np.ndarray, nearest: np.ndarray) -> tuple[Marks, Marks]:
        ranker = TermRanker(self.matrix != 0, labels)
        dense = map(pd.Series, self.matrix[:, self.filled].toarray().T)
        numbers = dict(zip(self.filled, dense, strict=True))
        names = {i: self._name(i) for i in numbers}
        marks, versus = distinctive_columns(numbers, names, labels, nearest)
        for cluster in np.unique(labels):
            comparisons = [(marks, None), (versus, nearest[cluster])][: 1 + (nearest[cluster] >= 0)]
            for found, other in comparisons:
                ranked = ranker.rank(cluster, other, only_significant=True)
                for i, _, inside, outside in zip(*ranked, strict=True):
                    if len(found[cluster]) < N_COLUMNS and i not in numbers:
                        shares = f"{inside:.0%}", f"{outside:.0%}"
                        found[cluster].append(Mark(self._name(i), "present", *shares, i))
        return marks, versus

    def examples(self, rows: np.ndarray, marks: Marks) -> list[Example]:
        pairs = zip(self.ids(rows), rows, strict=True)
        return [Example(name, cells=self._largest(row)) for name, row in pairs]

    def bodies(self, rows: np.ndarray) -> list[str]:
        return [", ".join(map(": ".join, self._largest(row))) for row in rows]

    def vectors(self, rows: np.ndarray) -> Any:
        return self.matrix[rows].toarray() if self.has_column_units else self.matrix[rows]

    def fit_input(self) -> FitInput:
        return self.matrix[:, :-1].toarray() if self.has_column_units else self.matrix, None

    def _largest(self, row: int) -> list[tuple[str, str]]:
        entries = slice(*self.matrix.indptr[row : row + 2])
        columns, values = self.matrix.indices[entries], self.matrix.data[entries]
        largest = np.argsort(-abs(values), kind="stable")[:N_COLUMNS]
        return [(self._name(columns[i]), format_value(values[i])) for i in largest]

    def _name(self, position: int) -> str:
        return _column_name(self.columns[position])


def _column_name(name: Any) -> str:
    if isinstance(name, int | np.integer):
        return f"column {name}"
    return shorten(" ".join(map(str, name)) if isinstance(name, tuple) else name, 60)


def _native(column: pd.Series) -> pd.Series:
    """In a type that pandas can hash and sort."""
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder())
    return column.astype(np.float32) if column.dtype == np.float16 else column


def _read(name: Any, raw: pd.Series, kind: str | None) -> Column:
    if isinstance(raw.dtype, pd.DatetimeTZDtype):
        raw = raw.dt.tz_localize(None)  # keep the local times
    elif kind is None and raw.dtype.kind in "iuf" and raw.dropna().between(19e6, 21e6).all():
        digits = raw.astype(str).str.removesuffix(".0")  # as 20240131
        days = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
        raw = days if days.count() == raw.count() else raw
    values = raw_columns(raw.to_frame("values"))["values"]
    try:
        return read_column(name, values, kind)
    except ValueError as error:
        cause = str(error).partition(", or pass")[0].replace(" of X", "", 1).rstrip(".")
        warnings.warn(f"{cause}. The report shows it, but does not describe it.", stacklevel=2)
        return read_column(name, values, "ignore")


def _as_series(column: Column, raw: pd.Series) -> pd.Series:
    if column.levels is not None:
        return pd.Series(pd.Categorical.from_codes(column.values, pd.Index(column.levels, object)))
    is_clock = column.notation is not None and column.notation.unit in CLOCK_UNITS
    if column.kind == "date" or raw.dtype.kind == "m" or is_clock:
        unit = "M8[us]" if column.kind == "date" else "m8[us]"
        return pd.Series(np.rint(1e6 * column.values).astype("m8[us]").view(unit))
    return pd.Series(column.values)


def _as_numbers(column: pd.Series, rows: np.ndarray) -> np.ndarray:
    """Dates become seconds. A category becomes a pseudo-random point, so that rare ones differ."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()[rows].astype(float)
        return np.column_stack([np.sin(codes * 1e3), np.cos(codes * 7e3), np.sin(codes * 13e3 + 1)])
    values = column.to_numpy()[rows]
    if values.dtype.kind in "mM":
        return values.view("m8[us]") / np.timedelta64(1, "s")
    return values.astype(float)
