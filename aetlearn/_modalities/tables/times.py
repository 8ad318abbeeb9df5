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
# More lets an arrival be earlier than its plan, and less lets a shift be longer.
_MAX_EARLY = DAY / 6
_MAX_DATES = 30  # every two of them are compared
_BINS_OF_A_DAY, _SMOOTHING = 48, 2  # half hours; more smoothing ignores short lulls


def interval(later: Column, earlier: Column) -> Column:
    lengths = later.values - earlier.values
    if later.kind != "date":  # times of day, of which the later may be past midnight
        lengths = (lengths + _MAX_EARLY) % DAY - _MAX_EARLY
    return Column(later.name, "number", lengths)


def pairs_of_times(columns: Sequence[Column], rows: np.ndarray) -> list[tuple[Column, Column]]:
    """The later and the earlier column of each interval: two dates or two times of day."""
    dates = _steadiest_pairs([column for column in columns if column.kind == "date"], rows)
    clocks = _steadiest_pairs([column for column in columns if _is_clock(column)], rows)
    dates = [pair for pair in dates if not _is_age(*(date.values[rows] for date in pair))]
    return dates + [pair for pair in clocks if _move_together(*(each.take(rows) for each in pair))]


def _steadiest_pairs(columns: list[Column], rows: np.ndarray) -> list[tuple[Column, Column]]:
    """The steadiest intervals that connect all columns. Any other is a sum of those."""
    sample = [column.take(rows) for column in columns[:_MAX_DATES]]
    spreads, is_later = np.zeros((2, len(sample), len(sample)))
    for one, other in combinations(range(len(sample)), 2):
        lengths = interval(sample[other], sample[one]).values
        if len(lengths := lengths[~np.isnan(lengths)]):
            median = np.median(lengths)
            spreads[one, other] = 1 + abs(lengths - median).mean()
            is_later[one, other] = median >= 0 and (sample[one].kind == "date" or median < DAY / 2)
    edges = zip(*minimum_spanning_tree(spreads).nonzero(), strict=True) if sample else ()
    return [
        (columns[j], columns[i]) if is_later[i, j] else (columns[i], columns[j]) for i, j in edges
    ]


def _move_together(later: Column, earlier: Column) -> bool:
    """A start and its end do. The difference of two unrelated durations would only add noise."""
    spreads = [np.nanstd(unwrapped(each.values, end_of_day(each))) for each in (later, earlier)]
    return bool(np.nanstd(interval(later, earlier).values) < min(spreads))


def _is_age(later: np.ndarray, earlier: np.ndarray) -> bool:
    """An age repeats its early date, which says the same and stays the same over the months."""
    is_long = np.nanmedian(later - earlier) > _MIN_AGE
    return bool(is_long and np.nanstd(earlier) > _MIN_RATIO_OF_SPREADS * np.nanstd(later))


def _is_clock(column: Column) -> bool:
    if column.kind != "number" or not column.notation or column.notation.unit not in CLOCK_UNITS:
        return False
    return not ((column.values < 0) | (column.values > DAY)).any()


def end_of_day(column: Column) -> float | None:
    """For times of day, the quietest one. Cut there, the circle keeps 23:50 next to 00:10."""
    times = column.values[~column.is_missing]
    # Without a time in the evening, nothing lies across midnight, and they may be durations.
    if not (_is_clock(column) and times.max() > 0.75 * DAY):
        return None
    counts = np.histogram(times, _BINS_OF_A_DAY, (0, DAY))[0].astype(float)
    quietest = gaussian_filter1d(counts, _SMOOTHING, mode="wrap", truncate=12).argmin()
    return float((quietest + 0.5) * DAY / _BINS_OF_A_DAY)


def unwrapped(times: np.ndarray, day_end: Any) -> np.ndarray:
    """Times after the end of the day belong to the next, and so are negative."""
    return times if day_end is None else np.where(times > day_end, times - DAY, times)
