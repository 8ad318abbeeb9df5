"""Frames and columns of any library, through narwhals."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import narwhals as nw
import numpy as np


def is_missing(value: Any) -> bool:
    """Whether a value is None, NaN or pandas' NA or NaT."""
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    pandas = sys.modules.get("pandas")
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """X as a frame, if it is one or a column of one."""
    if nw.dependencies.is_pandas_dataframe(X) and not X.columns.is_unique:
        X = X.set_axis(range(X.shape[1]), axis=1)  # as after pd.concat, which narwhals refuses
    frame = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return frame.to_frame()
    return frame if isinstance(frame, nw.DataFrame) else None


def objects_in(X: Any) -> Sequence[Any]:
    """The elements of a sequence or of a single column of objects, and otherwise nothing."""
    if isinstance(X, Sequence):
        return X
    shape = getattr(X, "shape", (None,))  # Arrow's columns have none
    if not (hasattr(X, "__array__") and shape and shape[1:] in ((), (1,))):
        return ()
    frame = as_frame(X)
    column = np.asarray(X) if frame is None else next(frame.iter_columns()).to_numpy()
    if column.size > len(column):  # vectors of a fixed width
        if frame is not None and (series := next(frame.iter_columns())).null_count():
            return series.to_list()  # NumPy has turned a missing vector into a row of NaN
        return list(column)
    return column.ravel().tolist() if column.dtype.kind in "OUT" else ()


def check_columns(X: Any) -> None:
    """Raise an error for the first value of a frame or an object array that is no number."""
    for name, values in _columns_to_check(X):
        for row, value in enumerate(values):
            try:
                if is_missing(value):
                    raise ValueError
                float(value)
            except (TypeError, ValueError) as error:
                if isinstance(value, dict):  # scikit-learn's checks expect NumPy's own error
                    raise TypeError(f"Column {name!r} of X, row {row}: {error}.") from None
                found = "a missing value (NaN or None)" if is_missing(value) else f"{value!r:.60}"
                raise ValueError(
                    f"Column {name!r} of X must hold numbers, but has {found} in row {row}. "
                    "Encode, impute or drop it."
                ) from None


def _columns_to_check(X: Any) -> Iterator[tuple[Any, Any]]:
    """The columns whose dtype does not guarantee a number in each row, with their names."""
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind == "O":
        yield from enumerate(X.T)
    elif (frame := as_frame(X)) is not None:
        for column in frame.iter_columns():
            if column.dtype in (nw.Categorical, nw.Enum):
                raise ValueError(f"Column {column.name!r} of X holds categories, not numbers.")
            numeric = column.dtype.is_numeric() or column.dtype == nw.Boolean
            if not numeric or column.null_count():
                yield column.name, column.to_list()
