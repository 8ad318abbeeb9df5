"""Noticing input that is in other units than at fit, or in units that float32 cannot hold."""

import warnings
from typing import Any

import numpy as np

from ..._data.source import InputSpec, Source, spread_rows
from .scaling import trimmed_range

_MIN_ROWS = 8  # fewer may all be small, or all be outliers
# How far a median must lie outside its fitted range: in widths of that range, or as a factor below
# it. Less would notice smaller changes of unit, and would mistake a new cluster for one.
_WIDTHS_OUTSIDE, _TIMES_BELOW = 2, 3
# The factors for the largest absolute value, which needs neither many rows nor a range per column.
_TIMES_SMALLER, _TIMES_LARGER = 50, 8
# Beyond these, float32 loses a column's digits, or its sum overflows.
_MIN_PEAK, _MAX_PEAK = 1e-33, 1e33


def refuse_extreme_units(rows: np.ndarray) -> None:
    """A few extreme values are allowed, since outliers do not affect the scaling."""
    peaks = np.maximum(rows.max(1).astype(np.float64), -rows.min(1).astype(np.float64))
    if (peak := float(np.median(peaks))) > _MAX_PEAK or 0 < (peak := peaks.max()) < _MIN_PEAK:
        raise ValueError(
            f"The values of X reach {peak:.1e}, which float32 cannot compute with. Change their "
            f"unit, so that the largest lie between {_MIN_PEAK:g} and {_MAX_PEAK:g}."
        )


def typical_ranges(rows: np.ndarray) -> np.ndarray:
    """The trimmed range of each column and, in a last column, of the rows' lengths."""
    return np.column_stack([trimmed_range(rows), trimmed_range(_lengths(rows))])


def warn_of_other_units(rows: np.ndarray, spec: InputSpec) -> None:
    """Check a sample of vectors, from which the spec's offset was subtracted."""
    assert spec.value_range is not None
    ranges, many = spec.typical_ranges, len(rows) >= _MIN_ROWS
    peaks, fitted_peak = abs(rows).max(1), max(map(abs, spec.value_range))
    rescaled = many and 0 < _TIMES_SMALLER * peaks.max() < fitted_peak
    rescaled |= peaks.min() > _TIMES_LARGER * fitted_peak > 0
    shifted = np.empty(0, int)
    if many and ranges is not None:
        # From zero, since the lengths of normalised rows have a range of no width.
        (shortest, longest), lengths = ranges[:, -1], _lengths(rows)
        rescaled |= _is_below(np.median(lengths), shortest)
        rescaled |= _is_outside(np.median(lengths), 0, longest)
        shifted = np.flatnonzero(_is_outside(np.median(rows, axis=0), *ranges[:, :-1]))
    if not (rescaled or len(shifted)):
        return

    offset = 0.0 if spec.offset is None else spec.offset
    fitted = np.array(spec.value_range) if ranges is None else ranges[:, :-1] + offset
    what, rows = "X", rows + offset
    if 0 < len(shifted) <= rows.shape[1] / 2 or (len(shifted) and spec.offset is not None):
        what, rows, fitted = f"column {shifted[0]} of X", rows[:, shifted[0]], fitted[:, shifted[0]]
    _warn(what, rows, fitted)


def warn_of_column_in_other_units(
    name: Any, values: np.ndarray, fitted: tuple[float, float]
) -> None:
    """Check a sample of one of a table's columns, with NaN for a missing value."""
    values = values[~np.isnan(values)]
    if len(values) >= _MIN_ROWS and np.isfinite(fitted).all():
        median = np.median(values)
        if _is_outside(median, *fitted) or _is_below(median, fitted[0]):
            _warn(f"column {name!r} of X", values, fitted)


def warn_if_rescaled(images: Source, fitted: tuple[float, float]) -> None:
    """Check images, which may be in 0..1 where those at fit were in 0..255."""
    sample = np.asarray(images.read(spread_rows(len(images), 32)))
    peak, fitted_peak = abs(sample).max(), max(map(abs, fitted))
    fewer_bits = any(peak <= white < fitted_peak / _TIMES_LARGER for white in (1, 255))
    shrunk = peak > 0 and (_TIMES_SMALLER * peak < fitted_peak or fewer_bits)
    # Not for a few hot pixels: they must be many in one image, or be in many images.
    shares = (abs(sample) > _TIMES_LARGER * fitted_peak).reshape(len(sample), -1).mean(1)
    if shrunk or (fitted_peak > 0 and (shares.max() > 0.02 or np.mean(shares > 0) > 0.25)):
        _warn("X", sample, fitted)


def _is_outside(median: Any, low: Any, high: Any) -> Any:
    return (np.maximum(low - median, median - high) > _WIDTHS_OUTSIDE * (high - low)) & (high > low)


def _is_below(median: float, low: float) -> bool:
    return 0 < _TIMES_BELOW * median < low


def _warn(what: str, values: np.ndarray, fitted: Any) -> None:
    warnings.warn(
        f"The values of {what} range from {values.min():g} to {values.max():g}, but those at fit "
        f"ranged from {np.min(fitted):g} to {np.max(fitted):g}. They are scaled as at fit, so pass "
        "them in the same units.",
        stacklevel=3,
    )


def _lengths(rows: np.ndarray) -> np.ndarray:
    """The Euclidean norms of the nonzero rows, if there are any."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return lengths[lengths > 0] if lengths.any() else lengths
