"""Columns that were not clustered: reading them, and the clusters' sizes over time."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._data.frames import check_same_order
from ._input import as_pandas
from ._tables import Table

_MAX_PERIODS = 40
_MAX_SPANS_AWAY = 3  # a date is an outlier beyond so many times the central range
_PERIODS = {"min": "minute", "h": "hour", "D": "day", "W": "week", "M": "month", "Q": "quarter"}


@dataclass(frozen=True)
class Timeline:
    column: str
    unit: str
    periods: list[str]
    counts: np.ndarray  # (clusters, periods)

    @classmethod
    def of(cls, context: Table, labels: np.ndarray, n_clusters: int) -> Self | None:
        """Count the rows by the first column of dates, in the finest periods that fit."""
        dated = (i for i, column in context.columns.items() if column.dtype.kind == "M")
        if (position := next(dated, None)) is None:
            return None
        dates = context.columns[position].dropna()
        # One mistyped year would put all other dates into one period.
        ticks = dates.astype("int64").astype(float)
        low, high = ticks.quantile([0.02, 0.98])
        if low < high:
            dates = dates[abs(ticks - ticks.clip(low, high)) <= _MAX_SPANS_AWAY * (high - low)]
        for code in [*_PERIODS, "Y"]:
            ordinals = pd.PeriodIndex(dates, freq=code).asi8
            if np.ptp(ordinals) < _MAX_PERIODS:
                break
        step = 1 + np.ptp(ordinals) // _MAX_PERIODS  # more than one only for years
        bins = (ordinals - ordinals.min()) // step
        counts = np.zeros((n_clusters, bins.max() + 1), int)
        np.add.at(counts, (labels[dates.index], bins), 1)
        first = dates.min().to_period(code)
        periods = [str(first + int(i * step)).partition("/")[0] for i in range(counts.shape[1])]
        unit = _PERIODS.get(code, "year" if step == 1 else f"{step} years")
        return cls(context.names[position], unit, periods, counts)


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
