"""The clusters' sizes over time."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ._tables import Table

_MAX_PERIODS = 40
_MAX_SPANS_AWAY = 3  # a date is an outlier beyond so many times the central range
_PERIODS = {"min": "minute", "h": "hour", "D": "day", "W": "week", "M": "month", "Q": "quarter"}
_MIN_COVERAGE = 0.9  # of a complete period; a smaller shortfall does not show in a bar
_QUANTILE_OF_USUAL_GAPS = 0.9  # high enough for the weekends between working days


@dataclass(frozen=True)
class Timeline:
    column: str
    unit: str
    periods: list[str]
    counts: np.ndarray  # (clusters, periods)
    is_partial: np.ndarray  # the data may start within the first period, and end within the last

    @classmethod
    def of(cls, context: Table, labels: np.ndarray, n_clusters: int) -> Self | None:
        """Count the rows by the first column of dates, in the finest periods that fit."""
        dated = (i for i, own in context.columns.items() if own.dtype.kind == "M" and own.count())
        if (position := next(dated, None)) is None:
            return None
        dates = _without_outliers(context.columns[position].dropna())
        for code in [*_PERIODS, "Y"]:
            ordinals = pd.PeriodIndex(dates, freq=code).asi8
            if np.ptp(ordinals) < _MAX_PERIODS:
                break
        step = 1 + np.ptp(ordinals) // _MAX_PERIODS  # more than one only for years
        bins = (ordinals - ordinals.min()) // step
        counts = np.zeros((n_clusters, bins.max() + 1), int)
        np.add.at(counts, (labels[dates.index], bins), 1)
        first = dates.min().to_period(code)
        edges = [first + int(i * step) for i in range(counts.shape[1] + 1)]
        periods = [str(period).partition("/")[0] for period in edges[:-1]]
        unit = _PERIODS.get(code, "year" if step == 1 else f"{step} years")
        is_partial = _coverage(dates, [period.start_time for period in edges]) < _MIN_COVERAGE
        return cls(context.names[position], unit, periods, counts, is_partial)

    @property
    def partial_periods(self) -> list[str]:
        return [self.periods[i] for i in np.flatnonzero(self.is_partial)]

    @property
    def has_growth(self) -> bool:
        return bool(np.sum(~self.is_partial) > 1)

    def growth(self) -> np.ndarray:
        """Each cluster's relative change between the two halves of the complete periods."""
        counts = self.counts[:, ~self.is_partial]
        half = counts.shape[1] // 2
        earlier, later = counts[:, :half].sum(1), counts[:, counts.shape[1] - half :].sum(1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return later / earlier - 1


def _without_outliers(dates: pd.Series) -> pd.Series:
    """One mistyped year would put all other dates into one period."""
    ticks = dates.astype("int64").astype(float)
    low, high = ticks.quantile([0.02, 0.98])
    is_near = abs(ticks - ticks.clip(low, high)) <= _MAX_SPANS_AWAY * (high - low)
    return dates[is_near] if low < high else dates


def _coverage(dates: pd.Series, edges: list[pd.Timestamp]) -> np.ndarray:
    """The share of each period that lies within the dates, or within a usual gap from them."""
    coverage = np.ones(len(edges) - 1)
    if len(coverage) > 1:
        gaps = dates.drop_duplicates().sort_values().diff().dropna()
        gap = gaps.quantile(_QUANTILE_OF_USUAL_GAPS, "lower")
        coverage[0] = (edges[1] - dates.min() + gap) / (edges[1] - edges[0])
        coverage[-1] = (dates.max() + gap - edges[-2]) / (edges[-1] - edges[-2])
    return coverage
