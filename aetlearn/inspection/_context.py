"""Columns that were not clustered: and the index."""

from typing import Any

import numpy as np
import pandas as pd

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
    """The first index that is not just the rows' positions.

    Rows are matched by position, which is a mistake if two indexes differ only in their order.
    """
    indexes = {
        name: value.index
        for name, value in arguments.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    }
    first = next(iter(indexes), None)
    for name, index in indexes.items():
        base = indexes[first]  # type: ignore[index]
        if len(index) == len(base) and not index.equals(base) and set(index) == set(base):
            raise ValueError(
                f"{first} and {name} have the same index in different orders, and rows are matched "
                f"by position. Put {name} in order with .loc[{first}.index], or if it is in order "
                "already, use reset_index(drop=True) on both."
            )
    named = (i for i in indexes.values() if i.name or not i.equals(pd.RangeIndex(len(i))))
    return next(named, None)
