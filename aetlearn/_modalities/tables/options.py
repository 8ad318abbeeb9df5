"""Cells that list several options, such as "bus;tram"."""

from collections import Counter

from ..._data.source import spread_rows
from .cells import normalized

MAX_OPTIONS = 64
_SEPARATORS = ";#", ";", "|", "\n", ","  # the first is SharePoint's
_SAMPLE_LEVELS = 1000
_MIN_COVERED_SHARE = 0.8  # of all choices; the rest may be free answers under "other"


def split_options(cell: str, separator: str | None) -> list[str]:
    """The normalised options. Brackets and quotes are those of a list that was written as text."""
    if separator is None:
        return [normalized(cell)]
    if separator == "\n":
        return list(filter(None, map(normalized, cell.splitlines())))
    parts = (part.strip(" '\"") for part in normalized(cell).strip("[]{}").split(separator))
    return list(filter(None, parts))


def find_separator(levels: list[str]) -> str | None:
    """The separator, if these distinct cells combine a few options in many ways."""
    sample = [levels[i][:500] for i in spread_rows(len(levels), _SAMPLE_LEVELS)]
    for separator in _SEPARATORS:
        if not any(separator in cell for cell in sample):
            continue
        lists = [split_options(cell, separator) for cell in sample]
        uses = Counter(option for options in lists for option in options)
        common = {option for option, count in uses.most_common(MAX_OPTIONS) if count > 1}
        # Unlike the parts of "Lyon, France", an option can stand first or later.
        first = {option for options in lists for option in options[:1]}
        later = {option for options in lists for option in options[1:]}
        is_covered = sum(uses[option] for option in common) >= _MIN_COVERED_SHARE * uses.total()
        have_no_place = 2 * len(common & first & later) >= max(1, len(common) - 1)
        if is_covered and have_no_place and len(common) < len(sample):
            return separator
    return None
