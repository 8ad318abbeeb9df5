"""Values as text: rounded in a summary, and exact in a row."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_MAX_VALUE_LENGTH = 40
# A column that needs more decimals was computed and not recorded, and is shown as pandas does.
_MAX_RECORDED_DECIMALS, _COMPUTED_DECIMALS = 8, 6


def shorten(value: Any, length: int) -> str:
    """One line of at most ``length`` characters that UTF-8 can hold."""
    text = _BLANKS.sub(" ", str(value).lstrip()[: 20 * length]).strip()
    text = text if len(text) <= length else text[: length - 1].rstrip() + "…"
    return text.encode(errors="replace").decode()


def format_value(value: Any, digits: int = 4) -> str:
    """A float to ``digits`` significant digits, and anything else in a few words at most."""
    if not isinstance(value, float | np.floating) or np.isnan(value):
        return shorten(_as_text(value), _MAX_VALUE_LENGTH)
    if 10 ** (digits - 1) <= (size := abs(float(value))) < 1e15:
        return f"{value:,.0f}" if size >= 10_000 else f"{value:.0f}"  # no comma in a year
    return f"{value:.{digits}g}"


def format_distinctly(values: Sequence[Any]) -> list[str]:
    """Format with three digits, or as many more as it takes to show the difference."""
    for digits in range(3, 18):
        shown = [format_value(value, digits) for value in values]
        if len(set(shown)) == len(set(values)):
            break
    return shown


def exact_formatter(column: pd.Series) -> Callable[[Any], str]:
    """A function that writes a cell of this column in full, as people look it up."""
    if not pd.api.types.is_float_dtype(column.dtype):
        return _as_text
    values = column.dropna().to_numpy()
    values = values[np.isfinite(values)]
    is_exact = (
        np.array_equal(values.astype(float).round(decimals).astype(values.dtype), values)
        for decimals in range(_MAX_RECORDED_DECIMALS + 1)
    )
    decimals = next((decimals for decimals, exact in enumerate(is_exact) if exact), None)

    def write(value: Any) -> str:
        if pd.isna(value):
            return _as_text(value)
        if decimals is not None:
            return f"{value:.{decimals}f}"
        if abs(value) < 1:
            return f"{value:.{_COMPUTED_DECIMALS}g}"
        return f"{value:.{_COMPUTED_DECIMALS}f}".rstrip("0").rstrip(".")

    return write


def to_precision_of(column: pd.Series, values: pd.Series) -> pd.Series:
    """Round dates or durations to the coarsest unit in which all of the column is whole."""
    if column.dtype.kind in "mM":
        known = column.dropna()
        for unit in "D", "min", "s":
            if known.dt.floor(unit).equals(known):
                return values.dt.floor(unit)
    return values


def _as_text(value: Any) -> str:
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, pd.Timestamp):
        if value.second or value.microsecond:
            return str(value.tz_localize(None))
        return value.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    if isinstance(value, pd.Timedelta):
        return str(value).removeprefix("0 days ").removesuffix(" 00:00:00")
    return str(value)
