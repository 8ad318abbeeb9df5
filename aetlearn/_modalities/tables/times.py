"""What dates and times of day need beyond being numbers."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.sparse.csgraph import minimum_spanning_tree

from .cells import CLOCK_UNITS
from .columns import Column

DAY = 86400.0
_MIN_AGE, _MIN_RATIO_OF_SPREADS = 365 * DAY, 2
_MAX_DATES = 30  # every two of them are compared
_BINS_OF_A_DAY, _SMOOTHING = 48, 2  # half hours; more smoothing ignores short lulls


def interval(later: Column, earlier: Column) -> Column:
    return Column(later.name, "number", later.values - earlier.values)


def pairs_of_dates(columns: Sequence[Column], rows: np.ndarray) -> list[tuple[Column, Column]]:
    """The later and the earlier date of each interval to encode.

    They are the steadiest intervals that connect all dates. Any other is a sum of those.
    """
    dates = [column for column in columns if column.kind == "date"][:_MAX_DATES]
    spreads, is_later = np.zeros((2, len(dates), len(dates)))
    for one, other in combinations(range(len(dates)), 2):
        lengths = dates[other].values[rows] - dates[one].values[rows]
        if len(lengths := lengths[~np.isnan(lengths)]):
            median = np.median(lengths)
            spreads[one, other], is_later[one, other] = (
                1 + abs(lengths - median).mean(),
                median >= 0,
            )
    edges = zip(*minimum_spanning_tree(spreads).nonzero(), strict=True) if dates else ()
    pairs = [(dates[j], dates[i]) if is_later[i, j] else (dates[i], dates[j]) for i, j in edges]
    return [pair for pair in pairs if not _is_age(*(date.values[rows] for date in pair))]


def _is_age(later: np.ndarray, earlier: np.ndarray) -> bool:
    """An age repeats its early date, which says the same and stays the same over the months."""
    is_long = np.nanmedian(later - earlier) > _MIN_AGE
    return bool(is_long and np.nanstd(earlier) > _MIN_RATIO_OF_SPREADS * np.nanstd(later))


def end_of_day(column: Column) -> float | None:
    """For times of day, the quietest one. Cut there, the circle keeps 23:50 next to 00:10."""
    times = column.values[~column.is_missing]
    is_clock = column.notation is not None and column.notation.unit in CLOCK_UNITS
    # Without a time in the evening, nothing lies across midnight, and they may be durations.
    if not (is_clock and times.min() >= 0 and 0.75 * DAY < times.max() <= DAY):
        return None
    counts = np.histogram(times, _BINS_OF_A_DAY, (0, DAY))[0].astype(float)
    quietest = gaussian_filter1d(counts, _SMOOTHING, mode="wrap", truncate=12).argmin()
    return float((quietest + 0.5) * DAY / _BINS_OF_A_DAY)


def unwrapped(times: np.ndarray, day_end: Any) -> np.ndarray:
    """Times after the end of the day belong to the next, and so are negative."""
    return times if day_end is None else np.where(times > day_end, times - DAY, times)
