"""Columns that were not clustered: and the index."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.frames import check_same_order
from ._frames import as_pandas


def read_context(context: Any, n_rows: int) -> pd.DataFrame:
    if context is None:
        return pd.DataFrame(index=pd.RangeIndex(n_rows))
    frame = as_pandas(context)
    if frame is None and (isinstance(context, str) or not np.iterable(context)):
        raise TypeError(f"context must be a frame or a column, got {type(context).__name__}.")
    frame = pd.DataFrame(context if frame is None else frame)
    if len(frame) != n_rows:
        raise ValueError(f"context has {len(frame)} rows, but X has {n_rows}.")
    return frame.set_axis(["context"], axis=1) if frame.columns.tolist() == [0] else frame


def shared_index(**arguments: Any) -> pd.Index | None:
    """The first index that is not just the rows' positions."""
    check_same_order(**arguments)
    indexes = (v.index for v in arguments.values() if isinstance(v, pd.Series | pd.DataFrame))
    named = (i for i in indexes if i.name or not i.equals(pd.RangeIndex(len(i))))
    return next(named, None)
