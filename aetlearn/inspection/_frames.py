"""Tables and columns of any library as those of pandas."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import scipy.sparse as sp

from .._data.frames import as_frame
from .._modalities.tables import schema

_MAX_SPARSE_COLUMNS = 1000  # more are words, which would not fit in memory as a table


def as_pandas(X: Any) -> pd.DataFrame | pd.Series | None:
    """A frame or a column, without the need for Arrow. None for any other container."""
    if isinstance(X, pd.Series) or (isinstance(X, pd.DataFrame) and X.columns.is_unique):
        return X
    if (frame := as_frame(X)) is None:
        return None
    if isinstance(X, pd.DataFrame):
        return frame.to_native()  # under the distinct names that the fit gave its columns
    return pd.DataFrame({column.name or 0: _values(column) for column in frame.iter_columns()})


def as_table(X: Any) -> pd.DataFrame | None:
    """Whatever has columns: also an array, a sparse matrix or a list of records."""
    if (frame := as_pandas(X)) is not None:
        return pd.DataFrame(frame)
    if sp.issparse(X) and X.shape[1] > _MAX_SPARSE_COLUMNS:
        return None
    if isinstance(X, Sequence):
        return pd.DataFrame(list(X)) if len(X) and is_record(X[0]) else None
    if isinstance(X, np.ndarray) and X.dtype.names:
        return pd.DataFrame(X)
    return pd.DataFrame(schema.as_table(X)) if len(getattr(X, "shape", ())) == 2 else None


def is_record(item: Any) -> bool:
    if isinstance(item, list | tuple) or (isinstance(item, np.ndarray) and item.ndim == 1):
        return all(map(pd.api.types.is_scalar, item))
    return isinstance(item, dict)


def _values(column: nw.Series[Any]) -> Any:
    # Through NumPy, a null would become one of the categories, and long ids would be rounded.
    if column.dtype in (nw.Categorical, nw.Enum):
        return pd.Categorical(column.to_list())
    if column.dtype.is_integer() and column.null_count():
        return pd.array(column.to_list())
    values = column.to_numpy()
    return list(values) if values.ndim > 1 else values
