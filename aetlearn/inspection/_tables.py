"""Tables and sparse matrices in the report."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._clustering.top_words import TermRanker
from .._modalities.tables.cells import CLOCK_UNITS
from .._modalities.tables.columns import Column, raw_columns, read_as_fitted, read_column
from ._columns import N_COLUMNS, distinctive_columns, profile_columns
from ._content import MAX_ID_LENGTH, Cell, Cells, Content, Example, FitInput, Mark, Marks
from ._formatting import exact_formatter, format_value, shorten
from ._odd_values import odd_values
from ._phrases import distinctive_phrases
from ._pipelines import FittedKind, Kinds
from ._texts import Texts, excerpt

_PHRASES_BESIDE_COLUMNS = 4
# A row of a matrix is listed whole up to so many columns, and beyond that by its first few.
_MAX_NAMED_COLUMNS_LISTED = 1000
_MAX_VALUE_LENGTH, _MAX_NAME_LENGTH = 80, 200  # the first in an example; the list has it whole
# A wider frame of numbers is taken as an embedding, whose columns need no parsing.
_MAX_TABLE_COLUMNS = 100


class Table(Content):
    kind = "rows"
    n_typical = 3
    has_column_units = True

    def __init__(self, frame: pd.DataFrame, kinds: Kinds | None = None) -> None:
        if not all(getattr(dtype, "isnative", True) for dtype in set(frame.dtypes)):  # as in FITS
            frame = frame.apply(_native)
        self.frame = frame.reset_index(drop=True)
        self.names = dict(enumerate(map(_column_name, frame.columns)))
        self.columns: dict[int, pd.Series] = {}  # numbers, dates and categories, by position
        self.texts: dict[int, pd.Series] = {}
        self.kinds: dict[int, str] = {}
        has_names = not all(isinstance(name, int | np.integer) for name in frame.columns)
        of_numbers = all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(frame.dtypes))
        self.is_matrix = of_numbers and (not has_names or frame.shape[1] > _MAX_TABLE_COLUMNS)
        self.is_raw_table = not self.is_matrix
        max_listed = _MAX_NAMED_COLUMNS_LISTED if has_names else _MAX_TABLE_COLUMNS
        self.is_abridged = self.is_matrix and frame.shape[1] > max_listed
        self._formatters: dict[int, Callable[[Any], str]] = {}
        for position, name in enumerate(frame.columns):
            raw = _native(self.frame.iloc[:, position])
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

    def examples(
        self, rows: np.ndarray, labels: np.ndarray, marks: Marks, atypical: list[int]
    ) -> list[Example]:
        """An odd value comes first, since it explains why the row is atypical."""
        others = [i for i in self._listed(with_texts=False) if i != self._id_column]
        odd = odd_values(self.columns, labels, rows, atypical)
        examples = []
        for row, name, text, usual in zip(
            rows, self.captions(rows), self.bodies(rows), odd, strict=True
        ):
            own = marks[labels[row]]
            distinctive = [mark.column for mark in own if mark.column is not None]
            shown = list(dict.fromkeys([*usual, *distinctive, *others]))[:N_COLUMNS]
            values = {i: shorten(self._write(i, [row])[0], _MAX_VALUE_LENGTH) for i in shown}
            cells = [Cell(self.names[i], values[i], usual.get(i, "")) for i in shown]
            examples.append(Example(name, excerpt(text, own), cells=cells))
        return examples

    def bodies(self, rows: np.ndarray) -> list[str]:
        return self._text.bodies(rows) if self.texts else [""] * len(rows)

    def cells(self, rows: np.ndarray, with_texts: bool = False) -> Cells:
        return [(self.names[i], self._write(i, rows)) for i in self._listed(with_texts)]

    def odd_cells(self, rows: np.ndarray, labels: np.ndarray) -> list[dict[int, str]]:
        listed = enumerate(self._listed(with_texts=False))
        return odd_values(
            {j: self.columns[i] for j, i in listed if i in self.columns}, labels, rows
        )

    def as_columns(self) -> pd.DataFrame:
        listed = self._listed(with_texts=True)
        names = [self.frame.columns[i] for i in listed]
        names = [name if isinstance(name, str) else _column_name(name) for name in names]
        return self.frame.iloc[:, listed].set_axis(names, axis=1)

    @property
    def id_name(self) -> str:
        return super().id_name if self._id_column is None else self.names[self._id_column]

    def ids(self, rows: np.ndarray) -> list[str]:
        if self._id_column is None:
            return super().ids(rows)
        return [shorten(label, MAX_ID_LENGTH) for label in self._write(self._id_column, rows)]

    @cached_property
    def identifiers(self) -> list[int]:
        """The columns that are neither described nor compared, and differ between most rows."""
        unread = (i for i in self.names if i not in self.kinds)
        return [i for i in unread if self.frame.iloc[:, i].map(str).nunique() > len(self.frame) / 2]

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
    def _id_column(self) -> int | None:
        """Without an index, a row is known by its first id rather than by its position."""
        return next(iter(self.identifiers), None) if self.index is None else None

    def _write(self, position: int, rows: Any) -> list[str]:
        """People look up a table's exact values, but not those of an embedding."""
        column = self.frame.iloc[:, position]
        if position not in self._formatters:
            self._formatters[position] = (
                format_value if self.is_abridged else exact_formatter(column)
            )
        return list(map(self._formatters[position], column.iloc[rows].tolist()))

    def _listed(self, with_texts: bool) -> list[int]:
        listed = [i for i in self.names if with_texts or i not in self.texts]
        return listed[:N_COLUMNS] if self.is_abridged else listed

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

    def examples(
        self, rows: np.ndarray, labels: np.ndarray, marks: Marks, atypical: list[int]
    ) -> list[Example]:
        pairs = zip(self.captions(rows), rows, strict=True)
        return [Example(name, cells=self._largest(row)) for name, row in pairs]

    def bodies(self, rows: np.ndarray) -> list[str]:
        return [", ".join(f"{c.name}: {c.value}" for c in self._largest(row)) for row in rows]

    def vectors(self, rows: np.ndarray) -> Any:
        return self.matrix[rows].toarray() if self.has_column_units else self.matrix[rows]

    def fit_input(self) -> FitInput:
        return self.matrix[:, :-1].toarray() if self.has_column_units else self.matrix, None

    def _largest(self, row: int) -> list[Cell]:
        entries = slice(*self.matrix.indptr[row : row + 2])
        columns, values = self.matrix.indices[entries], self.matrix.data[entries]
        largest = np.argsort(-abs(values), kind="stable")[:N_COLUMNS]
        return [Cell(self._name(columns[i]), format_value(values[i])) for i in largest]

    def _name(self, position: int) -> str:
        return _column_name(self.columns[position])


def _column_name(name: Any) -> str:
    if isinstance(name, int | np.integer):
        return f"column {name}"
    return shorten(" ".join(map(str, name)) if isinstance(name, tuple) else name, _MAX_NAME_LENGTH)


def _native(column: pd.Series) -> pd.Series:
    """In a type that pandas can hash and sort."""
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:
        column = column.astype(column.dtype.newbyteorder())
    return column.astype(np.float32) if column.dtype == np.float16 else column


def _read(name: Any, raw: pd.Series, fitted: FittedKind | None) -> Column:
    if isinstance(raw.dtype, pd.DatetimeTZDtype):
        raw = raw.dt.tz_localize(None)  # keep the local times
    elif fitted is None and raw.dtype.kind in "iuf" and raw.dropna().between(19e6, 21e6).all():
        digits = raw.astype(str).str.removesuffix(".0")  # as 20240131
        days = pd.to_datetime(digits, format="%Y%m%d", errors="coerce")
        raw = days if days.count() == raw.count() else raw
    values = raw_columns(raw.to_frame("values"))["values"]
    try:
        if fitted and not fitted.is_declared and fitted.kind != "ignore":
            return _read_as_detected(name, values, fitted.kind)
        return read_column(name, values, fitted and fitted.kind)
    except ValueError as error:
        cause = str(error).partition(", or pass")[0].replace(" of X", "", 1).rstrip(".")
        warnings.warn(f"{cause}. The report shows it, but does not describe it.", stacklevel=2)
        return read_column(name, values, "ignore")


def _read_as_detected(name: Any, values: Any, kind: str) -> Column:
    """In the kind that the fit detected. A given kind alone would keep codes such as -9999."""
    is_literal = False
    with suppress(ValueError):
        if (column := read_column(name, values)).kind == kind:
            return column
        is_literal = column.is_declared  # by a categorical dtype
    # These rows suggest another kind than those of the fit.
    return read_as_fitted(values, replace(read_column(name, values, kind), is_declared=is_literal))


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
