"""Parsing the numbers, dates and missing values that a table holds as strings."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from ..._data.spelling import normalized as normalized
from .clocks import CLOCK_UNITS as CLOCK_UNITS
from .clocks import (
    DURATION_UNIT,
    LONE_M,
    TIME_IN_A_DATE,
    ambiguous_zone,
    as_seconds,
    meaning_of_m,
    since_midnight,
    split_off_region,
)

# "none" and "unknown" are valid categories, and missing values only among numbers or dates.
MISSING_MARKERS = frozenset(
    ["", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "\\n"]
)
DASHES = frozenset(["-", "--", "\u2013", "\u2014", "."])
_SPREADSHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING_AMONG_NUMBERS = (
    MISSING_MARKERS | DASHES | _SPREADSHEET_ERRORS | {"none", "unknown", "missing"}
)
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
# Excel's Accounting format writes zero as a dash beside the currency.
_ACCOUNTING_ZERO = re.compile(
    rf"(?:{_CURRENCY}) ?[-\u2013]|[-\u2013] ?(?:{_CURRENCY}|kr\.?|z\u0142)"
)
# Without a currency, only the format's padding tells it from the dash of a missing value.
PADDED_ZERO = " -   "
MULTIPLES = frozenset(["k", "m", "b", "bn", "mn", "million", "billion"])
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{2,3}})*[{groups}]\d{{3}})([{mark}]\d*)?"
    )
    for mark, groups in ((".", ",' "), (",", ".' "))
}
# If this many numbers all have three digits after a separator, it marks thousands.
_MIN_NUMBERS_WITH_THOUSANDS = 20
# Fewer distinct amounts in several units, such as "6 months" and "1 year", are read as a category.
_MAX_AMOUNTS_IN_A_CATEGORY, _MAX_UNITS = 20, 5
_MIN_UNIT_SHARE = 0.05  # cells in a rarer unit are read as missing, with a warning

# Leading zeros, as of a postcode, or more digits than a float keeps. A time in nanoseconds has as
# many, but ends in zeros.
_CODE = re.compile(r"0\d+|-?\d{16,}(?<!000)")
_NUMBERED_OPTIONS = re.compile(r"\d\d?(?:, ?\d\d?){2,}")  # a survey's answer, as in "4,8,10"
_MIN_SHARE_OF_OPTIONS = 0.1  # fewer such cells are mistyped numbers
# A date with dots would have a leading zero somewhere, or a year of four digits.
_VERSION = re.compile(r"(?!.*\b(?:0\d|(?:19|20)\d\d\b))(?P<major>\d+)\.\d+\.\d+")
_MAX_MAJOR_VERSIONS = 9  # more first parts are the days of dates such as 5.3.24

# Weekdays, ordinal suffixes and punctuation, with that of Chinese, Japanese and Korean.
_AROUND_A_DAY = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b|\b(?:at|of)\b|(?<=sep)t\b"
    r"|[-/.,:\u5e74\u6708\u65e5\ub144\uc6d4\uc77c]"
)
_EXIF_DAY = re.compile(r"^(\d{4}):(\d\d):(?=\d\d )")  # its colons would be parsed as a time
# After a day, as Oracle writes 14.05.00 and French 14h05.
_TIME_WITHOUT_COLONS = re.compile(r"(?<=\d\d )\d\d?(?:\.\d\d\.|h)\d\d\b")
_QUARTER = re.compile(
    r"(?=.*q(?P<quarter>[1-4]))(?:q\d[-/ ]?)?(?P<year>(?:19|20)\d\d)(?:[-/ ]?q\d)?"
)
# Excel writes any month as "Jan-15", and a day without its year as "15-Jan".
_MONTH_AND_YEAR = re.compile(r"(?P<month>[a-z]{3,9})\.?(?:-| ?')(?P<year>\d\d)")
_FIRST_YEAR = 1950  # of the hundred that its two digits stand for
_NAMED_MONTHS = "%d {} %Y", "{} %d %Y", "%d {} %y", "{} %Y", "%Y {} %d"
_PLAIN_DAYS = (
    *("%Y %m %d", "%Y %m", "%m %Y"),
    *(form.format(month) for form in _NAMED_MONTHS for month in ("%b", "%B")),
)
_FIRST_DAY, _LAST_DAY, _NO_END = 1900_01_01, 2099_12_31, 9999_12_31
_MIN_DAYS = 10  # fewer distinct numbers of eight digits may all be days by chance
_ORDERED_DAYS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y")}


class Notation(NamedTuple):
    """How one column writes its values."""

    decimal_mark: str = "."
    unit: str = ""
    day_first: bool | None = None  # None where no date shows the order
    lone_m: str = "min"  # the unit of "6m" among durations, or empty if it is ambiguous


def untyped(level: str) -> str:
    """Normalise a level further, so that a change of dtype keeps it: 007 and 7.0 are 7."""
    if re.fullmatch(r"\d{16,20}|\d(?:\.\d+)?e\+1\d", level):  # a long id, which a float rounds
        return f"{float(level):.0f}"
    return FLAGS.get(level) or re.sub(r"^0*(\d+)(?:\.0+)?$", r"\1", level)


def are_codes(cells: Sequence[str]) -> bool:
    """Whether these distinct cells only look like numbers or dates, as 01067 and 1.2.10 do."""
    if sum(map(bool, map(_NUMBERED_OPTIONS.fullmatch, cells))) > _MIN_SHARE_OF_OPTIONS * len(cells):
        return True
    versions = [found["major"] for cell in cells if (found := _VERSION.fullmatch(cell))]
    dotted = [cell for cell in cells if cell.count(".") == 2 and cell[0].isdigit()]
    # With three digits after each dot, they mark thousands.
    are_amounts = all(_DIGITS[","].fullmatch(cell) for cell in dotted)
    are_versions = len(versions) == len(dotted) and len(set(versions)) <= _MAX_MAJOR_VERSIONS
    is_most = 2 * len(versions) > len(cells)
    return (are_versions and is_most and not are_amounts) or any(map(_CODE.fullmatch, cells))


def as_numbers(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """Parse normalised cells, with NaN for those that are no number in this notation."""
    values, are_durations = np.full(len(cells), np.nan), notation.unit == DURATION_UNIT
    for position, cell in enumerate(cells):
        if are_durations and (alone := LONE_M.fullmatch(cell)):
            cell = alone[1] + notation.lone_m if notation.lone_m else ""
        parts = _amount(cell, are_durations)
        if parts and _unit(parts) in ("", notation.unit) and _fits(parts, notation.decimal_mark):
            digits = re.sub(rf"[^\d{notation.decimal_mark}]", "", parts["digits"])
            negative = {parts["sign"], parts["inner"], parts["last"]} & {"-", "("}
            value = float(digits.replace(",", ".") + (parts["power"] or ""))
            values[position] = -value if negative else value
    return values


def number_notation(cells: Sequence[str]) -> tuple[Notation, str]:
    """The notation that parses most of these distinct cells, and any ambiguity, as a phrase."""
    are_durations = any(time[1] == DURATION_UNIT for time in map(as_seconds, cells) if time)
    amounts = {cell: parts for cell in cells if (parts := _amount(cell, are_durations))}
    units = Counter(filter(None, map(_unit, amounts.values()))).most_common(1)
    point = [cell for cell, a in amounts.items() if _fits(a, ".") and not _fits(a, ",")]
    comma = [cell for cell, a in amounts.items() if _fits(a, ",") and not _fits(a, ".")]
    either = [a["digits"] for a in amounts.values() if re.search("[.,]", a["digits"])]
    mark, ambiguity = "," if len(comma) > len(point) else ".", ""
    if point and comma:
        ambiguity = f"has both a decimal point, as in {point[0]!r}, and a comma, as in {comma[0]!r}"
    elif not (point or comma) and 0 < len(either) < len(amounts):
        # A format that writes 987 without decimals would not write 12,500 with zeros.
        if len(either) >= _MIN_NUMBERS_WITH_THOUSANDS or any(d.endswith("0") for d in either):
            mark = "," if "." in either[0] else "."
        else:
            ambiguity = f"holds {either[0]!r}, whose separator may mark thousands or decimals"
    lone_m = meaning_of_m(amounts) if are_durations else "min"
    if 2 * len(amounts) > len(cells):
        ambiguity = ambiguity or _mixed_units(amounts) or ambiguous_zone(amounts)
        if not (ambiguity or lone_m) and (alone := next(filter(LONE_M.fullmatch, amounts), "")):
            ambiguity = f"holds years and {alone!r}, which may be months or minutes"
    return Notation(mark, units[0][0] if units else "", lone_m=lone_m), ambiguity


def with_plain_decimals(number: str) -> str:
    """Spell 1.125 as 1.1250, whose point cannot mark thousands."""
    return f"{number}0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", number) else number


def lost_thousands(values: np.ndarray) -> str:
    """A phrase for the error if a CSV reader seems to have read 1.234 (thousands) as a decimal."""
    distinct = np.unique(abs(values[np.isfinite(values) & (values != 0)]))
    whole, broken = distinct[distinct % 1 == 0], distinct[distinct % 1 != 0]
    if min(len(whole), len(broken)) < _MIN_NUMBERS_WITH_THOUSANDS / 2:
        return ""
    fit_the_format = distinct[0] >= 1 and distinct[-1] < 1000
    three_decimals = (broken.round(3) == broken).all() and (broken.round(2) != broken).mean() > 0.5
    if fit_the_format and three_decimals and np.median(whole) > 5 * np.median(broken):
        return f"holds {whole[-1]:g} beside {broken[0]:.3f}, whose point seems to mark thousands"
    return ""


def as_dates(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """Seconds since 1970, and NaN for each normalised cell that is no date."""
    days = [*_PLAIN_DAYS, *_ORDERED_DAYS[bool(notation.day_first)]]
    return np.array([_moment(cell, days) for cell in cells], np.float64)


def from_day_numbers(values: np.ndarray, are_expected: bool = False) -> np.ndarray | None:
    """Seconds since 1970, if each number is a day such as 20241207, or 0 or NaN for none."""
    is_day = ~np.isnan(values) & (values != 0)
    filled = values[is_day]
    if not ((filled.clip(_FIRST_DAY, _LAST_DAY).round() == filled) | (filled == _NO_END)).all():
        return None
    days, places = np.unique(filled, return_inverse=True)
    if len(days) < (1 if are_expected else _MIN_DAYS):
        return None
    with suppress(ValueError):
        moments = [datetime.fromisoformat(f"{day:.0f}T00Z").timestamp() for day in days]
        seconds = np.full(len(values), np.nan)
        seconds[is_day] = np.array(moments)[places]
        return seconds
    return None


def date_notation(cells: Sequence[str]) -> tuple[Notation, str]:
    """The order of day and month that parses most of these distinct cells, and any ambiguity."""
    first, second = (as_dates(cells, Notation(day_first=each)) for each in (True, False))
    only_first, only_second = np.isnan(second) > np.isnan(first), np.isnan(first) > np.isnan(second)
    differ = np.flatnonzero(abs(first - second) > 0)
    ambiguity, day_first = "", bool(only_first.sum() >= only_second.sum())
    if only_first.any() and only_second.any():
        one, other = cells[only_first.argmax()], cells[only_second.argmax()]
        ambiguity = f"has the day first in {one!r} and the month first in {other!r}"
    # Dates with dots have the day first everywhere.
    elif len(differ) and not (only_first | only_second).any() and "." not in cells[differ[0]]:
        ambiguity = f"holds {cells[differ[0]]!r}, which may have the day or the month first"
    ambiguity = ambiguity or ambiguous_zone(cells) or _days_or_years(cells)
    is_ordered = len(differ) or (only_first | only_second).any()
    return Notation(day_first=day_first if is_ordered else None), ambiguity


def _amount(cell: str, among_durations: bool) -> re.Match[str] | None:
    # A spreadsheet keeps a number as text by a leading apostrophe, or as ="12".
    cell = cell.replace("\u2212", "-").replace("\u2019", "'").lstrip("'=").strip('"')
    if time := as_seconds(cell, among_durations):
        cell = "{:.6f} {}".format(*time)
    elif _ACCOUNTING_ZERO.fullmatch(cell):
        cell = re.sub("[-\u2013]", "0", cell)
    return _AMOUNT.fullmatch(cell) if len(cell) < 40 else None


def _unit(parts: re.Match[str]) -> str:
    after = parts["after"] or ""
    return (parts["before"] or "").strip() + re.sub(r"(?<=[a-z]{3})s\b", "", after)


def _mixed_units(amounts: dict[str, re.Match[str]]) -> str:
    """A phrase for the error if "2 kg" stands beside "500 g". Codes such as "12a" are allowed."""
    units = {cell: _unit(parts) for cell, parts in amounts.items()}
    uses, bare = Counter(units.values()), [cell for cell, unit in units.items() if not unit]
    examples = {
        unit: cell
        for cell, unit in units.items()
        if uses[unit] > _MIN_UNIT_SHARE * len(units) or unit in ("", *MULTIPLES)
    }
    are_shares = any("." in cell for cell in bare) and all(cell[0] == "0" for cell in bare)
    if not (examples.keys() & MULTIPLES or ("%" in examples and are_shares)):
        examples.pop("", None)  # the unit is left out in some cells
    if len(amounts) <= _MAX_AMOUNTS_IN_A_CATEGORY or not 1 < len(examples) <= _MAX_UNITS:
        return ""
    are_codes = all(re.fullmatch(r"\d+[a-z]*", cell) for cell in amounts)
    if not are_codes or examples.keys() <= {"", *MULTIPLES} - {"b"}:
        one, other, *_ = examples.values()
        return f"has several units, as in {one!r} and {other!r}"
    return ""


def _fits(parts: re.Match[str], decimal_mark: str) -> bool:
    return bool(_DIGITS[decimal_mark].fullmatch(parts["digits"]))


def _days_or_years(cells: Sequence[str]) -> str:
    """A phrase for the error if the numbers in cells such as "Jan-15" are the days of a month."""
    months = [found for cell in cells if (found := _MONTH_AND_YEAR.fullmatch(cell))]
    if set(range(1, 29)) <= {int(month["year"]) for month in months} <= set(range(1, 32)):
        return f"holds {months[0][0]!r}, whose number may be a day or a year"
    return ""


def _moment(cell: str, days: list[str]) -> float:
    is_other_number = cell.isdigit() and not re.fullmatch(r"(?:19|20|99)\d{6}", cell)
    if is_other_number or not 6 <= len(cell) <= 80:
        return np.nan
    cell, region = split_off_region(cell)
    if region and not np.isnan(local := _moment(cell, days)):
        return (datetime(1970, 1, 1, tzinfo=region) + timedelta(seconds=local)).timestamp()
    cell = _EXIF_DAY.sub(r"\1-\2-", cell.replace("\u2212", "-"))
    cell = _TIME_WITHOUT_COLONS.sub(lambda time: re.sub("[.h]", ":", time[0]), cell)
    if month := _MONTH_AND_YEAR.fullmatch(cell):
        cell = f"{month['month']} {_FIRST_YEAR + (int(month['year']) - _FIRST_YEAR) % 100}"
    if period := _QUARTER.fullmatch(cell):
        cell = f"{period['year']}-{3 * int(period['quarter']) - 2:02}-01"
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell.upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    seconds = 0.0
    if clock := TIME_IN_A_DATE.search(cell):
        cell, seconds = cell.replace(clock[0], " "), since_midnight(clock)
    parts = re.findall(r"\d+|[^\d\s]+", _AROUND_A_DAY.sub(" ", cell))
    day = _parsed(" ".join(parts), days) if 2 <= len(parts) <= 3 else None
    return day.replace(tzinfo=UTC).timestamp() + seconds if day else np.nan


def _parsed(text: str, formats: list[str]) -> datetime | None:
    """The format that fits moves to the front, since the next cell is likely to share it."""
    for position, form in enumerate(formats):
        with suppress(ValueError):
            moment = datetime.strptime(text, form)
            formats.insert(0, formats.pop(position))
            return moment
    return None
