"""Detecting the kind of a parsed column."""

import re
from collections import Counter
from typing import Any, Literal

import numpy as np

from ..._data.source import spread_rows
from ..texts.tokens import tokenize
from .options import find_separator

ColumnKind = Literal["number", "category", "date", "text", "ignore"]

_SAMPLE_LEVELS = 1000
_MIN_DISTINCT_SHARE_OF_AN_ID = 0.9  # less than all, since tables repeat some rows
_MIN_ROWS_OF_AN_ID = 20
_MAX_PHRASE_LEVELS = 50
_MAX_CODES_OF_ANY_WIDTH = 20
_MIN_SHARE_OF_ONE_WIDTH = 0.9  # less than all, since a file reader drops leading zeros


def kind_of_numbers(name: Any, values: np.ndarray, kind: ColumnKind) -> ColumnKind:
    """``kind`` is "number" or "date", and ``values`` has NaN for a missing value."""
    filled = values[~np.isnan(values)]
    distinct = np.unique(filled)
    if len(distinct) < 2:
        return "category" if kind == "number" and _is_tick_box(len(filled), values) else "ignore"
    if kind == "date" or (distinct % 1).any():
        return kind
    is_code = _is_code(name, distinct)
    hardly_repeat = len(distinct) >= _MIN_DISTINCT_SHARE_OF_AN_ID * len(filled)
    if len(filled) >= _MIN_ROWS_OF_AN_ID and hardly_repeat:
        # Consecutive integers are row numbers, not measurements.
        steps = np.diff(distinct)
        if is_code or np.mean(steps == steps.min()) > 0.5:
            return "ignore"
    return "category" if is_code or distinct.tolist() == [0, 1] else "number"


def kind_of_strings(levels: list[str], codes: np.ndarray) -> ColumnKind:
    """``codes`` are positions in ``levels``, with -1 for a missing value."""
    n_levels, n_filled = len(levels), int(np.count_nonzero(codes >= 0))
    if n_levels < 2:
        return "category" if _is_tick_box(n_filled, codes) else "ignore"
    if find_separator(levels):
        return "category"
    if n_levels > min(_MAX_PHRASE_LEVELS, n_filled / 2):
        sample = [levels[i][:200] for i in spread_rows(n_levels, _SAMPLE_LEVELS)]
        # An ASCII string without a space is a code, a path or an address, not a phrase.
        phrases = [text for text in sample if " " in text or not text.isascii()]
        words = Counter(word for text in phrases for word in tokenize(text) if word)
        if words.total() >= (2 if n_levels > n_filled / 2 else 3) * len(sample):
            return "text"
    return "ignore" if n_levels >= _MIN_DISTINCT_SHARE_OF_AN_ID * n_filled else "category"


def _is_tick_box(n_filled: int, values: np.ndarray) -> bool:
    """A survey writes the option where it was ticked, and nothing elsewhere."""
    return 1 < n_filled < len(values) - 1


def _is_code(name: Any, distinct: np.ndarray) -> bool:
    """Whether integers name things. The column's name must say so, and the values agree."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())
    before, last = ["", "", *words][-2:]
    if before in ("of", "per"):  # as in "visits per id"
        return False
    if last in ("id", "zip", "zipcode", "postcode") or (before, last) == ("zip", "code"):
        return True
    widths = np.log10(abs(distinct).clip(1)).astype(int)
    has_one_width = np.bincount(widths).max() >= _MIN_SHARE_OF_ONE_WIDTH * len(distinct)
    return last == "code" and (has_one_width or len(distinct) <= _MAX_CODES_OF_ANY_WIDTH)
