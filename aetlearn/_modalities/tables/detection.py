"""Telling a table, whose columns need reading, from vectors that can be taken as they are."""

from datetime import date
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from ..._data.frames import as_frame, is_missing, objects_in
from ..._data.source import spread_rows
from .mapping import MANY_NUMBERS
from .missing_codes import is_code, usual_range

_ROWS_TO_JUDGE_BY = 2000
_FEWEST_ROWS = 30  # in fewer, any column may have only two values
_MOST_COLUMNS = 500
_SHARE_OF_CODES = 0.01  # among many columns, some count is 99 twice by chance
_MOST_VALUES = 2**28  # of an array, since a table is held whole


def is_mixed(X: Any) -> bool:
    """Whether X is a frame, or an array of objects, that holds more than numbers without gaps."""
    if isinstance(X, np.ndarray):
        is_wide = X.ndim == 2 and X.shape[1] > 1 and X.dtype.kind in "OU"
        return is_wide and any(isinstance(cell, str) for cell in X[:_ROWS_TO_JUDGE_BY].flat)
    frame = _frame(X)
    if frame is None:
        return False
    # Paths, pictures and vectors come as one column of objects too.
    first = next((item for item in objects_in(X) if not is_missing(item)), 0.0)
    if not isinstance(first, Number | date):
        return False
    return any(
        not (column.dtype.is_numeric() or column.dtype == nw.Boolean)
        or column.null_count()
        or (column.dtype.is_float() and np.isnan(column.to_numpy()).any())
        for column in frame.iter_columns()
    )


def is_table_of_numbers(X: Any, array: Any) -> bool:
    """``array`` is X unpacked. Many columns of numbers are pixels or an embedding.

    A frame of fewer is a table. An array is one only if it has codes for gaps, or flags among
    its measurements.
    """
    rows = spread_rows(len(array), _ROWS_TO_JUDGE_BY)
    if (frame := _frame(X)) is not None and frame.shape[1] == array.shape[1]:
        whole = (column for column in frame[rows].iter_columns() if column.dtype.is_integer())
        has_id = len(rows) >= _FEWEST_ROWS and any(each.n_unique() == len(rows) for each in whole)
        if frame.shape[1] < MANY_NUMBERS or has_id:
            return True
    too_large = array.shape[1] > _MOST_COLUMNS or len(array) * array.shape[1] > _MOST_VALUES
    if too_large or len(array) < _FEWEST_ROWS:
        return False
    sample = np.asarray(array[rows], np.float64)
    n_values = 1 + (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(0)
    measured = sample[:, n_values > 2]
    few = 0 < measured.shape[1] < MANY_NUMBERS
    fewest_codes = 2 if few else max(2, _SHARE_OF_CODES * len(sample))
    has_codes = any(is_code(each, usual_range(each)).sum() >= fewest_codes for each in measured.T)
    # Among few rows, a pixel that is rarely lit has two values too.
    n_high = (sample == sample.max(0)).sum(0)[n_values == 2]
    has_flags = bool((np.minimum(n_high, len(sample) - n_high) > 2).any())
    # A NaN in an array is an error, which is raised when the rows are read as vectors.
    return (has_codes or (few and has_flags)) and bool(np.isfinite(array[:]).all())


def refuse_records(X: Any) -> None:
    """Rows with named or mixed fields are a table, whose reading is the frame library's work."""
    first = next(iter(X), None) if isinstance(X, list | tuple) else None
    fields = first if isinstance(first, list | tuple | dict) else ()
    words = [field for field in fields if isinstance(field, str) and field[:1].isalpha()]
    is_structured = isinstance(X, np.ndarray) and X.dtype.names
    # A dict with bytes is a picture.
    if is_structured or (len(fields) > 1 and words and "bytes" not in words):
        raise TypeError(
            "X holds records. Make a frame of them, as with pandas.DataFrame(X). If they are the "
            "words of texts, join them."
        )


def _frame(X: Any) -> nw.DataFrame[Any] | None:
    shape = getattr(X, "shape", ())
    return as_frame(X) if len(shape) == 2 and 0 not in shape else None
