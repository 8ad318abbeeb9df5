"""Values such as -9999 and 1900-01-01 that stand for a missing value."""

from typing import Any

import numpy as np

_NINES = [10**digits - less for digits in range(2, 10) for less in (1, 2, 3)]
_NINES += [99.9, 999.9, 9999.9]
_INTEGER_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_NUMBERS = np.outer([1, -1], _NINES + _INTEGER_LIMITS).ravel()
CUSTOMARY_DAYS = (
    *("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"),
    *("2099-12-31", "2999-12-31", "9999-12-31"),
)
_DATES = np.array(CUSTOMARY_DAYS, "M8[s]").astype(np.float64)
# Values this large are codes, unless a column has many distinct ones, or others nearly as large.
_HUGE, _MAX_FILL_VALUES, _FAR_IF_HUGE = 1e30, 6, 1000
# How many times the range of the other values a code must lie from them. Less would take a price
# of 99 or 999 for a code, and more would miss an age of 999.
_FAR, _FAR_IF_SHORT, _FAR_IF_DATE = 5, 10, 2
_TIMESTAMPS = 1e8  # among values above this, 0 means missing; among prices it is a value


def usual_range(values: np.ndarray, dates: bool = False) -> tuple[float, float]:
    """The range of the values that cannot be codes, or an infinite one if they have no spread."""
    are_data = len(np.unique(values[abs(values) >= _HUGE])) > _MAX_FILL_VALUES
    others = values[~_is_customary(values, dates) & (abs(values) < (np.inf if are_data else _HUGE))]
    nonzero = others[others != 0]
    if len(nonzero) and nonzero.min() > _TIMESTAMPS:
        others = nonzero
    if not len(others) or others.min() == others.max():  # 0 and 999 alone make a binary column
        return -np.inf, np.inf
    return rounded_range(float(others.min()), float(others.max()))


def rounded_range(low: float, high: float) -> tuple[float, float]:
    """Widen a range slightly, since a model stores it and its ends are cells of the table."""
    if not 0 < high - low < np.inf:
        return low, high
    step = 10.0 ** (np.floor(np.log10(high - low)) - 1)
    return float(np.floor(low / step) * step), float(np.ceil(high / step) * step)


def is_code(values: np.ndarray, usual: tuple[float, float], dates: bool = False) -> np.ndarray:
    """Mark the customary codes that lie far outside the column's usual range."""
    low, high = usual
    flags = abs(values) >= _min_huge_code(usual)
    outside = np.flatnonzero((values < low) | (values > high))
    if len(outside):
        odd = values[outside]
        far = _FAR_IF_DATE if dates else np.where(abs(odd) < 100, _FAR_IF_SHORT, _FAR)
        apart = np.maximum(low - odd, odd - high) > far * (high - low)
        # Among non-negative values, a negative code is recognised at any distance.
        apart |= not dates and (odd < 0) & (low >= 0)
        flags[outside] |= apart & _is_customary(odd, dates)
        flags[outside] |= (odd == 0) & (low > max(_TIMESTAMPS, _FAR_IF_DATE * (high - low)))
    return flags


def codes_beside(usual: tuple[float, float]) -> tuple[np.ndarray, float]:
    """What ``is_code`` marks among numbers: these codes, and any value of at least this size."""
    candidates = np.append(_NUMBERS, 0.0)
    return candidates[is_code(candidates, usual)], _min_huge_code(usual)


def named_codes(codes: np.ndarray, dates: bool) -> list[Any]:
    """The distinct codes as a user would write them."""
    if dates:
        return (
            np.unique(codes[abs(codes) < _HUGE].astype("M8[s]").astype("M8[D]"))
            .astype(str)
            .tolist()
        )
    return np.unique(codes).tolist()


def _min_huge_code(usual: tuple[float, float]) -> float:
    low, high = usual
    return max(_HUGE, _FAR_IF_HUGE * (max(-low, high) if np.isfinite(high) else 0.0))


def _is_customary(values: np.ndarray, dates: bool) -> np.ndarray:
    return np.isin(values // 86400 * 86400, _DATES) if dates else np.isin(values, _NUMBERS)
