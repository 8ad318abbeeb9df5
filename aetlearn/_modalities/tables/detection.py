"""Telling a table, whose columns need reading, from vectors that can be taken as they are."""

from datetime import date
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np

from ..._data.frames import as_frame, holds_long_ids, is_missing, objects_in
from ..._data.lazy import Array
from ..._data.source import affordable_rows, spread_rows
from ..vectors.scaling import have_own_units
from .cells import from_day_numbers
from .encodings import MIN_CONTINUOUS_VALUES
from .mapping import MIN_EMBEDDING_COLUMNS
from .missing_codes import is_code, usual_range

_SAMPLE_ROWS = 2000
# So few columns are coordinates in any units. Their clusters may have any shape, which the
# neighbour graph follows and a table's latent class model does not.
_MAX_COORDINATES = 3
_MIN_ROWS = 30  # in fewer, a column may be binary, or all distinct, by chance
_MAX_COLUMNS_TO_SEARCH = 500  # for missing-value codes, which takes a pass for each column
_MIN_SHARE_OF_CODES = 0.01  # among many columns of counts, one holds 99 twice by chance
_MAX_VALUES = 2**28  # a table is held in memory whole, and vectors are read by the batch
_VALUES_PER_CHUNK = 2**22


def is_mixed(X: Any) -> bool:
    """Whether X is a frame, or an array of objects, with values that are no plain numbers."""
    if isinstance(X, np.ndarray):
        is_wide = X.ndim == 2 and X.shape[1] > 1 and X.dtype.kind in "OU"
        return is_wide and any(
            isinstance(cell, str) or is_missing(cell) for cell in X[:_SAMPLE_ROWS].flat
        )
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
        or holds_long_ids(column)
        or (column.dtype.is_float() and np.isnan(column.to_numpy()).any())
        for column in frame.iter_columns()
    )


def is_table_of_numbers(array: Array) -> bool:
    """Whether the columns differ in kind or unit, judged by the values alone.

    If they do not, the rows are points in one space, and distances between them mean something
    as they are. Many columns count as such in any units: they are features, genes or pixels.
    """
    if len(array) < 2 or len(array) * array.shape[1] > _MAX_VALUES:
        return False
    sample = np.asarray(
        array[spread_rows(len(array), affordable_rows(_SAMPLE_ROWS, array.shape[1]))], np.float64
    )
    is_narrow = array.shape[1] < MIN_EMBEDDING_COLUMNS
    if _has_missing_values(array, or_infinite=is_narrow):
        return True
    if not np.isfinite(sample).all():
        return False  # refused when the rows are read
    if is_narrow and array.shape[1] > _MAX_COORDINATES and have_own_units(sample):
        return True
    if is_narrow and any(from_day_numbers(column) is not None for column in sample.T):
        return True
    if len(sample) < _MIN_ROWS:
        return False
    n_values = 1 + (np.diff(np.sort(sample, axis=0), axis=0) > 0).sum(0)
    are_ratings = is_narrow and 2 < np.median(n_values) < MIN_CONTINUOUS_VALUES
    if are_ratings or _has_id(sample, n_values, len(array)):
        return True
    if array.shape[1] > _MAX_COLUMNS_TO_SEARCH:
        return False
    continuous = sample[:, n_values > 2]
    are_few = is_narrow or 0 < continuous.shape[1] < MIN_EMBEDDING_COLUMNS
    if are_few and _has_binary_column(sample[:, n_values == 2]):
        return True
    min_codes = 2 if are_few else max(2, _MIN_SHARE_OF_CODES * len(sample))
    return any(is_code(column, usual_range(column)).sum() >= min_codes for column in continuous.T)


def _has_missing_values(array: Array, or_infinite: bool) -> bool:
    if array.dtype.kind != "f":
        return False
    step = max(1, _VALUES_PER_CHUNK // array.shape[1])
    chunks = (array[start : start + step] for start in range(0, len(array), step))
    return any((~np.isfinite(part) if or_infinite else np.isnan(part)).any() for part in chunks)


def _has_id(sample: np.ndarray, n_values: np.ndarray, n_rows: int) -> bool:
    """Distinct integers that are nearly consecutive, or that stand beside real numbers."""
    is_whole = (sample == sample.round()).all(0)
    ids = sample[:, is_whole & (n_values == len(sample))]
    ids = ids[:, (ids % 2).any(0)]  # very large floats are whole and even, whatever they measure
    return bool(((np.ptp(ids, axis=0) < 2 * n_rows) | ~is_whole.all()).any())


def _has_binary_column(two_valued: np.ndarray) -> bool:
    """Not one whose rarer value occurs once or twice, as that of a pixel at the border may."""
    n_high = (two_valued == two_valued.max(0)).sum(0)
    return bool((np.minimum(n_high, len(two_valued) - n_high) > 2).any())


def refuse_records(X: Any) -> None:
    """Refuse rows with named or mixed fields, which a frame library should convert."""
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
