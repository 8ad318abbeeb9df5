"""Noticing vectors that are in other units than those of the fit, or in extreme ones."""

import warnings
from typing import Any

import numpy as np

from ..._data.source import InputSpec
from .scaling import trimmed_range

_FEWEST_ROWS = 8  # fewer may all be small, or all be outliers
# How far the typical row must lie outside the fitted ranges. Less notices smaller changes of
# units, and takes a new group for one.
_TIMES_THE_LENGTH, _SPANS_OF_A_COLUMN = 3, 2
# The same for the largest values, which need neither many rows nor the fit's typical ranges.
_TIMES_SMALLER, _TIMES_LARGER = 50, 8
# Beyond these, float32 loses a column's digits, or its sum overflows.
_LEAST_PEAK, _MOST_PEAK = 1e-33, 1e33


def refuse_extreme_units(rows: np.ndarray) -> None:
    """A few wild values are allowed, since they do not count in the scaling."""
    peaks = np.maximum(rows.max(1).astype(np.float64), -rows.min(1).astype(np.float64))
    if (peak := float(np.median(peaks))) > _MOST_PEAK or 0 < (peak := peaks.max()) < _LEAST_PEAK:
        raise ValueError(
            f"The values of X reach {peak:.1e}, which float32 cannot compute with. Change their "
            f"unit, so that the largest lie between {_LEAST_PEAK:g} and {_MOST_PEAK:g}."
        )


def typical_ranges(rows: np.ndarray) -> np.ndarray:
    """The low and the high end of each column and, in a last column, of the rows' lengths."""
    return np.column_stack([trimmed_range(rows), trimmed_range(_lengths(rows))])


def warn_of_other_units(rows: np.ndarray, spec: InputSpec) -> None:
    """``rows`` are a sample, less the spec's offset."""
    assert spec.value_range is not None
    ranges, many = spec.typical_ranges, len(rows) >= _FEWEST_ROWS
    peaks, fitted_peak = abs(rows).max(1), max(-spec.value_range[0], spec.value_range[1])
    shrunk = many and 0 < _TIMES_SMALLER * peaks.max() < fitted_peak
    rescaled = shrunk or peaks.min() > _TIMES_LARGER * fitted_peak > 0
    strays = np.empty(0, int)
    if many and ranges is not None:
        (shortest, longest), length = ranges[:, -1], np.median(_lengths(rows))
        rescaled |= 0 < _TIMES_THE_LENGTH * length < shortest
        rescaled |= length > _TIMES_THE_LENGTH * longest > 0
        (low, high), median = ranges[:, :-1], np.median(rows, axis=0)
        beyond = np.maximum(low - median, median - high)
        strays = np.flatnonzero((beyond > _SPANS_OF_A_COLUMN * (high - low)) & (high > low))
    if not (rescaled or len(strays)):
        return

    offset = 0.0 if spec.offset is None else spec.offset
    fitted = np.array(spec.value_range) if ranges is None else ranges[:, :-1] + offset
    what, rows = "X", rows + offset
    if 0 < len(strays) <= rows.shape[1] / 2 or (len(strays) and spec.offset is not None):
        what, rows, fitted = f"column {strays[0]} of X", rows[:, strays[0]], fitted[:, strays[0]]
    _warn(what, rows, fitted)


def warn_of_column_in_other_units(
    name: Any, values: np.ndarray, fitted: tuple[float, float]
) -> None:
    """The same for a sample of one of a table's columns, with NaN for gaps."""
    values, (low, high) = values[~np.isnan(values)], fitted
    if len(values) < _FEWEST_ROWS or not np.isfinite(high):
        return
    median = np.median(values)
    beyond = max(low - median, median - high) > _SPANS_OF_A_COLUMN * (high - low)
    if beyond or 0 < _TIMES_THE_LENGTH * median < low:
        _warn(f"column {name!r} of X", values, np.array(fitted))


def _warn(what: str, values: np.ndarray, fitted: np.ndarray) -> None:
    warnings.warn(
        f"The values of {what} range from {values.min():g} to {values.max():g}, but those at fit "
        f"ranged from {fitted.min():g} to {fitted.max():g}. They are scaled as at fit, so pass "
        "them in the same units.",
        stacklevel=3,
    )


def _lengths(rows: np.ndarray) -> np.ndarray:
    """Of the rows that are not empty, if there are any."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return lengths[lengths > 0] if lengths.any() else lengths
