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
_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
GAPS_AMONG_NUMBERS = GAPS | DASHES | _SPREADSHEET_ERRORS | {"none", "unknown", "missing"}
FLAGS = dict.fromkeys(["true", "yes", "y", "1"], "1") | dict.fromkeys(
    ["false", "no", "n", "0"], "0"
)

_CURRENCY = r"[a-z]{0,2}[$\u00a2-\u00a5\u20a0-\u20bf]|[a-z]{3} |usd|eur|gbp|(?:rs|kr|rp)[. ]"
# A bound, such as a laboratory's "<0.5", is read as its number.
_AMOUNT = re.compile(
    rf"(?:[<>]=?|[~\u2248\u2264\u2265])? ?(?P<sign>[-+(]?) ?(?P<before>{_CURRENCY})? ?"
    r"(?P<inner>[-(]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>e[-+]?\d+)?\)? ?"
    r"(?P<after>[^\d\s().,:-]{1,12}(?:(?<=m)[23]|(?<=[a-z]{2}) (?:ft|old|ago))?)?\.?\)?(?P<last>-?)"
)
_MULTIPLES = frozenset(["k", "m", "b", "bn", "mn", "million", "billion"])
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{2,3}})*[{groups}]\d{{3}})([{mark}]\d*)?"
    )
    for mark, groups in ((".", ",' "), (",", ".' "))
}
# Among this many numbers with decimals, some would have fewer than three.
_ENOUGH_TO_RULE_OUT_DECIMALS = 20
# Fewer distinct amounts in several units, such as "6 months" and "1 year", make a good category.
_MOST_AMOUNTS_IN_A_CATEGORY, _MOST_UNITS = 20, 5
_SHARE_OF_STRAYS = 0.05  # cells in so rare a unit are named as gaps

_CLOCK = (
    r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_DURATION = re.compile(rf"(?:(?P<days>-?\d+) days?,? \+?)?{_CLOCK}")
_ZONE = r"(?:z|utc|gmt|[a-z]{1,2}[sde]t)?(?: ?(?P<zone>[-+]\d\d):?(?P<part>\d\d))?"
_TIME = re.compile(rf"[ :t]{_CLOCK} ?{_ZONE}(?!\S)")
CLOCK_UNITS = "hm", "hms"  # "3:45" may be minutes and seconds, and so unlike "1:03:45"
# Weekdays, the ends of ordinals and punctuation, with that of Chinese, Japanese and Korean.
_AROUND_A_DAY = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:at|of)\b|(?<=sep)t\b"
    r"|[-/.,:\u5e74\u6708\u65e5\ub144\uc6d4\uc77c]"
)
_EXIF_DAY = re.compile(r"^(\d{4}):(\d\d):(?=\d\d )")  # whose colons would pass for a clock's
_QUARTER = re.compile(
    r"(?=.*q(?P<quarter>[1-4]))(?:q\d[-/ ]?)?(?P<year>(?:19|20)\d\d)(?:[-/ ]?q\d)?"
)
_NAMED_MONTHS = "%d {} %Y", "{} %d %Y", "%d {} %y", "{} %Y", "%Y {} %d"
_PLAIN_DAYS = (
    *("%Y %m %d", "%Y %m", "%m %Y"),
    *(form.format(month) for form in _NAMED_MONTHS for month in ("%b", "%B")),
)
_ORDERED_DAYS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}


class Notation(NamedTuple):
    """How one column writes its values."""

    decimal_mark: str = "."
    unit: str = ""
    day_first: bool | None = None  # None where no date shows the order


def plain(text: str) -> str:
    """The spelling under which "Basic", "BASIC" and "basic " are one value."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())


def loose(level: str) -> str:
    """The spelling of a plain level that survives a change of type: 007 and 7.0 are 7."""
    return FLAGS.get(level) or re.sub(r"^0*(\d+)(?:\.0+)?$", r"\1", level)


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
    amounts = {cell: parts for cell in cells if (parts := _amount(cell))}
    units = Counter(filter(None, map(_unit, amounts.values()))).most_common(1)
    point = [cell for cell, a in amounts.items() if _fits(a, ".") and not _fits(a, ",")]
    comma = [cell for cell, a in amounts.items() if _fits(a, ",") and not _fits(a, ".")]
    either = [a["digits"] for a in amounts.values() if re.search("[.,]", a["digits"])]
    mark, doubt = "," if len(comma) > len(point) else ".", ""
    if point and comma:
        doubt = f"has both a decimal point, as in {point[0]!r}, and a comma, as in {comma[0]!r}"
    elif not (point or comma) and 0 < len(either) < len(amounts):
        # A format that writes 987 without decimals would not write 12,500 with zeros.
        if len(either) >= _ENOUGH_TO_RULE_OUT_DECIMALS or any(d.endswith("0") for d in either):
            mark = "," if "." in either[0] else "."
        else:
            doubt = f"holds {either[0]!r}, whose separator may mark thousands or decimals"
    if 2 * len(amounts) > len(cells):
        doubt = doubt or _doubt_about_units(amounts)
    return Notation(mark, units[0][0] if units else ""), doubt


def lost_thousands(values: np.ndarray) -> str:
    """The doubt about numbers whose reader took the point in 1.234 for a decimal one."""
    distinct = np.unique(abs(values[np.isfinite(values) & (values != 0)]))
    whole, broken = distinct[distinct % 1 == 0], distinct[distinct % 1 != 0]
    if min(len(whole), len(broken)) < _ENOUGH_TO_RULE_OUT_DECIMALS / 2:
        return ""
    fit_the_format = distinct[0] >= 1 and distinct[-1] < 1000
    three_decimals = (broken.round(3) == broken).all() and (broken.round(2) != broken).mean() > 0.5
    if fit_the_format and three_decimals and np.median(whole) > 5 * np.median(broken):
        return f"holds {whole[-1]:g} beside {broken[0]:.3f}, whose point seems to mark thousands"
    return ""


def as_dates(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """Seconds since 1970, and NaN for each plain cell that is no date."""
    days = [*_PLAIN_DAYS, *_ORDERED_DAYS[bool(notation.day_first)]]
    return np.array([_moment(cell, days) for cell in cells], np.float64)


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


def _amount(cell: str) -> re.Match[str] | None:
    # A spreadsheet keeps a number as text by a leading apostrophe, or as ="12".
    cell = cell.replace("\u2212", "-").replace("\u2019", "'").lstrip("'=").strip('"')
    if clock := _DURATION.fullmatch(cell):
        total = 86400 * int(clock["days"] or 0) + _seconds_on(clock)
        cell = f"{total:.6f} {CLOCK_UNITS[bool(clock['seconds'])]}"
    return _AMOUNT.fullmatch(cell) if len(cell) < 40 else None


def _unit(parts: re.Match[str]) -> str:
    after = parts["after"] or ""
    return (parts["before"] or "").strip() + re.sub(r"(?<=[a-z]{3})s\b", "", after)


def _doubt_about_units(amounts: dict[str, re.Match[str]]) -> str:
    """Whether "1.2k" stands beside "950", or "2 kg" beside "500 g". Seats such as "12a" may."""
    units = {cell: _unit(parts) for cell, parts in amounts.items()}
    uses, bare = Counter(units.values()), [cell for cell, unit in units.items() if not unit]
    examples = {
        unit: cell
        for cell, unit in units.items()
        if uses[unit] > _SHARE_OF_STRAYS * len(units) or unit in ("", *_MULTIPLES)
    }
    are_shares = any("." in cell for cell in bare) and all(cell[0] == "0" for cell in bare)
    if not (examples.keys() & _MULTIPLES or ("%" in examples and are_shares)):
        examples.pop("", None)  # the unit is left out in some cells
    if len(amounts) <= _MOST_AMOUNTS_IN_A_CATEGORY or not 1 < len(examples) <= _MOST_UNITS:
        return ""
    are_codes = all(re.fullmatch(r"\d+[a-z]*", cell) for cell in amounts)
    if not are_codes or examples.keys() <= {"", *_MULTIPLES} - {"b"}:
        one, other, *_ = examples.values()
        return f"has several units, as in {one!r} and {other!r}"
    return ""


def _fits(parts: re.Match[str], decimal_mark: str) -> bool:
    return bool(_DIGITS[decimal_mark].fullmatch(parts["digits"]))


def _seconds_on(clock: re.Match[str]) -> float:
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"] == "p")
    return 3600 * hours + 60 * int(clock["minutes"]) + float(clock["seconds"] or 0)


def _moment(cell: str, days: list[str]) -> float:
    """Without an offset, a time is taken as UTC."""
    if not 6 <= len(cell) < 60 or cell.isdigit():
        return np.nan
    cell = _EXIF_DAY.sub(r"\1-\2-", cell)
    if period := _QUARTER.fullmatch(cell):
        cell = f"{period['year']}-{3 * int(period['quarter']) - 2:02}-01"
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell.upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    since_midnight = 0.0
    if clock := _TIME.search(cell):
        cell, zone = cell.replace(clock[0], " "), clock["zone"] or "+0"
        offset = 3600 * int(zone) + 60 * int(zone[0] + (clock["part"] or "0"))
        since_midnight = _seconds_on(clock) - offset
    parts = re.findall(r"\d+|[^\d\s]+", _AROUND_A_DAY.sub(" ", cell))
    day = _parsed(" ".join(parts), days) if 2 <= len(parts) <= 3 else None
    return day.replace(tzinfo=UTC).timestamp() + since_midnight if day else np.nan


def _parsed(text: str, formats: list[str]) -> datetime | None:
    """The format that fits moves to the front, since the next cell is likely to share it."""
    for position, form in enumerate(formats):
        with suppress(ValueError):
            moment = datetime.strptime(text, form)
            formats.insert(0, formats.pop(position))
            return moment
    return None
