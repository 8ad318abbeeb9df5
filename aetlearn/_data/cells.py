"""Numbers, dates and gaps that a table holds as text, since its reader could not convert them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

# "none" and "unknown" are answers in a category, and gaps only among numbers or dates.
GAPS = frozenset(["", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n"])
DASHES = frozenset(["-", "--", "\u2013", "\u2014", "."])
GAPS_AMONG_NUMBERS = GAPS | DASHES | {"none", "unknown", "missing", "#div/0!", "#value!", "#ref!"}

_CURRENCY = r"[a-z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf]|[a-z]{3} "
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<before>{_CURRENCY})? ?(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>e[-+]?\d+)?"
    r"\)? ?(?P<after>[^\d\s().,:-]{1,6})?\)?(?P<last>-?)"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{2,3}})*[{groups}]\d{{3}})([{mark}]\d*)?"
    )
    for mark, groups in ((".", ",' "), (",", ".' "))
}
# Among this many numbers with a decimal comma, some would have fewer than three decimals.
_ENOUGH_TO_RULE_OUT_DECIMALS = 20

_DATE = re.compile(r"(.*?\d.*?)(?:,? (\d{1,2}:\d\d.*))?")
_NAMED_MONTHS = "%d {} %Y", "{} %d %Y", "%d {} %y", "{} %Y"
_PLAIN_DAYS = "%Y %m %d", *(form.format(month) for form in _NAMED_MONTHS for month in ("%b", "%B"))
_ORDERED_DAYS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}
_TIMES = "%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p"


class Notation(NamedTuple):
    """How one column writes its values."""

    decimal_mark: str = "."
    unit: str = ""
    day_first: bool | None = None  # None where no date shows the order


def plain(text: str) -> str:
    """The spelling under which "Basic", "BASIC" and "basic " are one value."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())


def as_numbers(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """NaN for each plain cell that is no number in this notation."""
    values = np.full(len(cells), np.nan)
    for position, parts in enumerate(map(_amount, cells)):
        if parts and _unit(parts) in ("", notation.unit) and _fits(parts, notation.decimal_mark):
            digits = re.sub(rf"[^\d{notation.decimal_mark}]", "", parts["digits"])
            negative = {parts["sign"], parts["inner"], parts["last"]} & {"-", "("}
            value = float(digits.replace(",", ".") + (parts["power"] or ""))
            values[position] = -value if negative else value
    return values


def number_notation(cells: Sequence[str]) -> tuple[Notation, str]:
    """The notation that reads most of these distinct cells, and any doubt about it."""
    amounts = [parts for parts in map(_amount, cells) if parts]
    units = Counter(filter(None, map(_unit, amounts))).most_common(1)
    point = [a[0] for a in amounts if _fits(a, ".") and not _fits(a, ",")]
    comma = [a[0] for a in amounts if _fits(a, ",") and not _fits(a, ".")]
    either = [a["digits"] for a in amounts if "," in a["digits"] and _fits(a, ".")]
    doubt = ""
    if point and comma:
        doubt = f"has both a decimal point, as in {point[0]!r}, and a comma, as in {comma[0]!r}"
    # A format that writes 987 without decimals would not write 12,500 with zeros.
    elif not (point or comma or any(digits.endswith("0") for digits in either)) and (
        0 < len(either) < min(len(amounts), _ENOUGH_TO_RULE_OUT_DECIMALS)
    ):
        doubt = f"holds {either[0]!r}, whose comma may mark thousands or decimals"
    return Notation("," if len(comma) > len(point) else ".", units[0][0] if units else ""), doubt


def as_dates(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """Seconds since 1970, and NaN for each plain cell that is no date."""
    days = [*_PLAIN_DAYS, *_ORDERED_DAYS[bool(notation.day_first)]]
    times = list(_TIMES)
    moments = (_moment(cell, days, times) for cell in cells)
    return np.array([np.nan if moment is None else seconds(moment) for moment in moments])


def date_notation(cells: Sequence[str]) -> tuple[Notation, str]:
    """The order of day and month that reads most of these distinct cells, and any doubt."""
    first, second = (as_dates(cells, Notation(day_first=each)) for each in (True, False))
    only_first, only_second = np.isnan(second) > np.isnan(first), np.isnan(first) > np.isnan(second)
    differ = np.flatnonzero(abs(first - second) > 0)
    doubt, day_first = "", bool(only_first.sum() >= only_second.sum())
    if only_first.any() and only_second.any():
        one, other = cells[only_first.argmax()], cells[only_second.argmax()]
        doubt = f"has the day first in {one!r} and the month first in {other!r}"
    # Dates with dots have the day first everywhere.
    elif len(differ) and not (only_first | only_second).any() and "." not in cells[differ[0]]:
        doubt = f"holds {cells[differ[0]]!r}, which may have the day or the month first"
    is_ordered = len(differ) or (only_first | only_second).any()
    return Notation(day_first=day_first if is_ordered else None), doubt


def seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _amount(cell: str) -> re.Match[str] | None:
    # A spreadsheet keeps a number as text by a leading apostrophe.
    cell = cell.replace("\u2212", "-").replace("\u2019", "'").removeprefix("'")
    return _AMOUNT.fullmatch(cell) if len(cell) < 40 else None


def _unit(parts: re.Match[str]) -> str:
    return (parts["before"] or "").strip() + (parts["after"] or "")


def _fits(parts: re.Match[str], decimal_mark: str) -> bool:
    return bool(_DIGITS[decimal_mark].fullmatch(parts["digits"]))


def _moment(cell: str, days: list[str], times: list[str]) -> datetime | None:
    if not 6 <= len(cell) < 40 or cell.isdigit():
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(f"{cell}-01" if len(cell) == 7 else cell.upper())
    parts = _DATE.fullmatch(cell)
    if not parts or not (day := _parsed(re.sub(r"[-/., ]+", " ", parts[1]), days)):
        return None
    time = _parsed(parts[2], times) if parts[2] else day
    return time and datetime.combine(day, time.time())


def _parsed(text: str, formats: list[str]) -> datetime | None:
    """The format that fits moves to the front, since the next cell is likely to share it."""
    for position, form in enumerate(formats):
        with suppress(ValueError):
            moment = datetime.strptime(text, form)
            formats.insert(0, formats.pop(position))
            return moment
    return None
