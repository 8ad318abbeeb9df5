"""Frames and columns of any library, through narwhals."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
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
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(X, arrow.RecordBatch | arrow.Table):
        X = arrow.Table.from_arrays(X.columns, _distinct_names(X.column_names))
    elif arrow and isinstance(X, arrow.Array):
        X = arrow.chunked_array([X])
    elif nw.dependencies.is_pandas_dataframe(X) and not X.columns.is_unique:
        X = X.set_axis(_distinct_names(list(X.columns)), axis=1)
    frame = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(frame, nw.Series):
        return frame.to_frame()
    return frame if isinstance(frame, nw.DataFrame) else None


def _distinct_names(names: list[Any]) -> list[Any]:
    """A join repeats names, which narwhals refuses. Two columns "a" become "a#1" and "a#2"."""
    if not all(isinstance(name, str) for name in names):
        return list(range(len(names)))
    uses, seen, distinct = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name}#{seen[name]}" if uses[name] > 1 else name)
    return distinct


def to_numpy(column: nw.Series[Any]) -> np.ndarray:
    """Arrow's own conversion would turn the nulls of a dictionary column into its last value."""
    if column.dtype == nw.Categorical and column.null_count():
        return np.array(column.to_list(), dtype=object)
    return column.to_numpy()


def holds_long_ids(column: nw.Series[Any] | np.ndarray) -> bool:
    """Whether it has integers that a float would round. Times in nanoseconds end in zeros."""
    if isinstance(column, nw.Series):
        return column.dtype.is_integer() and holds_long_ids(column.drop_nulls().to_numpy())
    if column.dtype.kind not in "iu" or column.itemsize < 8:
        return False
    return bool((column[abs(column) > 2**53] % 1000).any())


def is_token_list(value: Any) -> bool:
    """Whether a value is a list or an array of strings, such as a text's words or its tags."""
    is_list = isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim == 1)
    return is_list and all(isinstance(token, str) for token in value)


def objects_in(X: Any) -> Sequence[Any]:
    """The elements of a sequence or of a single column of objects, and otherwise nothing."""
    if isinstance(X, Sequence):
        return X
    shape = getattr(X, "shape", (None,))  # Arrow's columns have none
    if not (hasattr(X, "__array__") and shape and shape[1:] in ((), (1,))):
        return ()
    frame = as_frame(X)
    column = np.asarray(X) if frame is None else to_numpy(next(frame.iter_columns()))
    if column.size > len(column):  # vectors of a fixed width
        if frame is not None and (series := next(frame.iter_columns())).null_count():
            return series.to_list()  # NumPy has turned a missing vector into a row of NaN
        return list(column)
    return column.ravel().tolist() if column.dtype.kind in "OUT" else ()


def refuse_loose_rows(X: Any, names: Sequence[Any]) -> None:
    """Refuse dicts, and one row of a frame, where a frame with these columns is expected."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    if isinstance(first, Mapping):
        rows = "[X]" if first is X else "X"
        raise TypeError(f"X holds records. Make a frame of them, as with pandas.DataFrame({rows}).")
    if nw.dependencies.is_pandas_series(X):
        found = [name for name in names if isinstance(name, str) and name in X.index]
        if len(found) > 1:
            raise ValueError(
                f"X is a Series of the fields of one row, such as {found[0]!r}. Pass a frame of "
                "one row, as with X.iloc[[7]] in place of X.iloc[7]."
            )


def check_same_order(**arguments: Any) -> None:
    """Rows are matched by position, which is a mistake if two indexes differ only in order."""
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if nw.dependencies.is_pandas_series(value) or nw.dependencies.is_pandas_dataframe(value)
    }
    for (first, base), (name, index) in combinations(indexes.items(), 2):
        if len(index) == len(base) and not index.equals(base) and set(index) == set(base):
            raise ValueError(
                f"{first} and {name} have the same index in different orders, and rows are matched "
                f"by position. Put {name} in order with .loc[{first}.index], or if it is in order "
                "already, use reset_index(drop=True) on both."
            )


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
