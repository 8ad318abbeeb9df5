"""A table's rows as vectors, under a fitted map."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._data.dense import ArraySource, stored
from ..._data.lazy import LazyArray
from ..._data.source import spread_rows
from .columns import Column
from .encodings import are_later, discrete_codes, encode, width
from .imputation import impute
from .mapping import TableMap, inputs_of, weighted_vectors
from .relevance import merged_codes

# In fewer rows, a column may lack every value by chance. More than the second take long to check.
_MIN_ROWS_TO_WARN, _ROWS_TO_CHECK = 10, 1000
# As a share of their variance. Dates come in bursts, each of which would be a very likely class.
# More also blurs cohorts that lie years apart.
_NOISE_OF_DATES = 0.15


class Evidence(NamedTuple):
    """Rows as a latent class model needs them: continuous and discrete columns apart."""

    numbers: np.ndarray  # weighted, with missing values imputed
    variances: np.ndarray  # of each of those values: zero, unless it is a date or was imputed
    codes: np.ndarray  # of the discrete columns, with -1 for a missing value
    code_weights: np.ndarray


class TableSource(ArraySource):
    """A table's encoded rows, which are computed once and kept."""

    def __init__(self, columns: Sequence[Column], table: TableMap) -> None:
        self.columns, self.table = inputs_of(table, columns), table
        self._widths = [width(encoding) for encoding in table["encodings"]]
        n_rows, shape = len(columns[0].values), table["imputer"]["variances"].shape
        self._is_empty = np.zeros(n_rows, bool)
        lazy = LazyArray(self._vectors, (n_rows, *shape), np.dtype(np.float64))
        # Imputing takes a value per row and component, which also bounds the size of a chunk.
        widest = (max(shape[0], len(table["imputer"]["means"])),)
        super().__init__(stored(ArraySource(lazy, widest), shape).array, shape)

    def date_columns(self) -> np.ndarray:
        is_date = [column.kind == "date" for column in self.columns]
        return np.flatnonzero(np.repeat(is_date, self._widths))

    def has_categories(self) -> bool:
        return len(self.evidence(np.arange(1)).code_weights) > 0

    def are_empty(self, rows: np.ndarray) -> np.ndarray:
        return self._is_empty[rows]

    def evidence(self, rows: np.ndarray) -> Evidence:
        table, sample = self.table, [column.take(rows) for column in self.columns]
        codes = [discrete_codes(*pair) for pair in zip(table["encodings"], sample, strict=True)]
        measured = np.repeat([own is None for own in codes], self._widths)
        is_missing = np.isnan(weighted_vectors(table["encodings"], table["weights"], sample))
        is_date = [column.kind == "date" for column in sample]
        noise = np.repeat(_NOISE_OF_DATES * table["weights"] ** 2 * is_date, self._widths)
        discrete = [block for block in table["blocks"] if codes[block[0]] is not None]
        merged = [merged_codes(codes, block) for block in discrete]
        return Evidence(
            numbers=self.array[rows][:, measured] / np.float64(table["gain"]),
            variances=(is_missing * table["imputer"]["variances"] + noise)[:, measured],
            codes=np.array(merged, int).reshape(-1, len(rows)).T,
            code_weights=np.array([table["weights"][block].max() for block in discrete]),
        )

    def warn_of_empty_columns(self) -> None:
        """Name the columns in which new rows have no value that the fit knows."""
        if len(self) < _MIN_ROWS_TO_WARN:
            return
        rows = spread_rows(len(self), _ROWS_TO_CHECK)
        has_values: dict[object, bool] = {}
        for encoding, column in zip(self.table["encodings"], self.columns, strict=True):
            is_read = ~np.isnan(encode(encoding, part := column.take(rows))[:, 0])
            is_known = (is_read | are_later(encoding, part)).any()
            has_values[column.name] = has_values.get(column.name) or is_known
        if names := [name for name, is_known in has_values.items() if not is_known]:
            warnings.warn(
                f"The columns {names} of X are empty, or hold only values that the fit did not "
                "see. They are imputed from the other columns, which can change the results.",
                stacklevel=2,
            )

    def _vectors(self, rows: np.ndarray) -> np.ndarray:
        table, sample = self.table, [column.take(rows) for column in self.columns]
        points = weighted_vectors(table["encodings"], table["weights"], sample)
        self._is_empty[rows] = np.isnan(points).all(1)
        # A later date becomes one that is typical of the fit's latest rows, and so is not odd.
        later = [are_later(*pair) for pair in zip(table["encodings"], sample, strict=True)]
        is_later = np.repeat(later, self._widths, axis=0).T
        return table["gain"] * impute(points, table["imputer"], is_later)
