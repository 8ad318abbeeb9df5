"""Parsing times of day, their zones, and durations. Cells are in lower case."""

import re
from collections.abc import Iterable
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

# Hours ahead of UTC. zoneinfo cannot look up an abbreviation.
_NORTH_AMERICA = {
    **{"nst": -3.5, "ast": -4, "est": -5, "cst": -6, "mst": -7, "pst": -8, "akst": -9, "hst": -10},
    **{"ndt": -2.5, "adt": -3, "edt": -4, "cdt": -5, "mdt": -6, "pdt": -7, "akdt": -8, "hdt": -9},
}
_WITHOUT_SEASON = {"et": -5, "ct": -6, "mt": -7, "pt": -8}
_OFFSETS = {
    **_NORTH_AMERICA,
    **_WITHOUT_SEASON,
    **{"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2},
    **{"eet": 2, "eest": 3, "msk": 3, "wat": 1, "cat": 2, "sast": 2, "eat": 3, "idt": 3},
    **{"pkt": 5, "ist": 5.5, "ict": 7, "wib": 7, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9},
    **{"awst": 8, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13},
    "brt": -3,
}
# Also the times of Arabia, China, and Ireland or Israel. The others depend on the season.
_AMBIGUOUS = {"ast", "cst", "ist", *_WITHOUT_SEASON}

_CLOCK = (
    r"(?P<hours>\d{1,3}):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
    r" ?(?:(?P<half>[ap])\.?m\.?|uhr)?"
)
_NAME = rf"{'|'.join(_OFFSETS)}|[a-z]{{1,2}}[sde]t"
# JavaScript, Java and Go write the zone's name again after its offset.
_OFFSET = (
    r"(?P<sign>[-+])(?P<ahead>[01]\d|(?<=[a-z].)\d)(?::?(?P<part>[0-5]\d))?"
    rf"(?: \(.*|\[.*| (?:{_NAME}))?"
)
_ZONE = rf" ?(?P<zone>(?P<name>{_NAME})?(?: ?{_OFFSET})?)"
_RANGE = r"\d+:\d\d ?-\d\d(?::\d\d)?$"  # 10:00-11:00 has no offset
# Days come first as Python and pandas write them, or before a dot as .NET does. In .NET a minus
# belongs to the whole duration, and not to the days.
_DAYS = r"(?P<days>-\d+(?= )|\d+)(?: days?,? \+?|\.(?=\d\d:\d\d:))"
_TIME_ALONE = re.compile(rf"(?!{_RANGE})(?:{_DAYS})?{_CLOCK}{_ZONE}")
TIME_IN_A_DATE = re.compile(rf"[ :t]{_CLOCK}{_ZONE}(?!\S)")
CLOCK_UNITS = "hm", "hms"  # distinct, since "3:45" may mean minutes and seconds

_DAY = 86400
_YEAR = 365.2425 * _DAY
_ISO_DURATION = re.compile(
    r"p(?=.*\d)(?:{n}y)?(?:{n}m)?(?:{n}w)?(?:{n}d)?(?:t(?:{n}h)?(?:{n}m)?(?:{n}s)?)?".format(
        n=r"(-?\d+(?:[.,]\d+)?)"
    )
)
# Directly after years, "m" means months.
_NAMES_OF_PARTS = (
    *("y|yrs?|years?", "(?(1)m|mo)|mos?|months?", "w|wks?|weeks?", "d|days?"),
    *("h|hrs?|hours?", "m|mins?|minutes?", "s|secs?|seconds?"),
)
_SPELLED_DURATION = re.compile(
    r"(?=\d)" + "".join(rf"(?:(\d+(?:\.\d+)?) ?(?:{names}),? ?)?" for names in _NAMES_OF_PARTS)
)
_SECONDS_IN_PARTS = _YEAR, _YEAR / 12, 7 * _DAY, _DAY, 3600, 60, 1
DURATION_UNIT = "s"
LONE_M = re.compile(r"(-?[\d.]+) ?m")


def as_seconds(cell: str, among_durations: bool = False) -> tuple[float, str] | None:
    """A duration or a time of day in seconds, and its unit. A time with a zone becomes UTC.

    One part alone, as in "5m", is a duration only ``among_durations``.
    """
    if clock := _TIME_ALONE.fullmatch(cell):
        seconds = _DAY * int(clock["days"] or 0) + since_midnight(clock)
        return seconds % _DAY if clock["zone"] else seconds, CLOCK_UNITS[bool(clock["seconds"])]
    if cell.startswith("-") and (positive := as_seconds(cell[1:40].lstrip("-"), among_durations)):
        return -positive[0], positive[1]
    duration = _SPELLED_DURATION.fullmatch(cell)
    if not (duration and (among_durations or sum(map(bool, duration.groups())) > 1)):
        duration = _ISO_DURATION.fullmatch(cell)
    if not duration:
        return None
    parts = zip(duration.groups("0"), _SECONDS_IN_PARTS, strict=True)
    return sum(float(count.replace(",", ".")) * length for count, length in parts), DURATION_UNIT


def meaning_of_m(cells: Iterable[str]) -> str:
    """The unit of a lone "6m" among these durations: "min", "mo", or "" if it may be either."""
    spelled = (_SPELLED_DURATION.fullmatch(cell.lstrip("-")) for cell in cells)
    parts = [duration.groups() for duration in spelled if duration]
    if not any(years for years, *_ in parts):
        return "min"
    has_months = any(years and months for years, months, *_ in parts)
    has_clock = any(hours or seconds for *_, hours, _, seconds in parts)
    return "" if has_months == has_clock else "mo" if has_months else "min"


def split_off_region(cell: str) -> tuple[str, ZoneInfo | None]:
    """The date without a zone such as "europe/berlin" at its end, and that zone if it is needed."""
    rest, _, last = cell.rpartition(" ")
    if not ("/" in last and last[0].isalpha() and last in _regions()):
        return cell, None
    clock = TIME_IN_A_DATE.search(rest)
    return rest, ZoneInfo(_regions()[last]) if clock and not clock["zone"] else None


@cache
def _regions() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def since_midnight(clock: re.Match[str]) -> float:
    """Seconds since the midnight of UTC. A time without a known zone is taken as UTC."""
    hours = int(clock["hours"])
    if clock["half"]:
        hours = hours % 12 + 12 * (clock["half"] == "p")
    offset = _OFFSETS.get(clock["name"], 0)
    if clock["sign"]:
        offset = int(f"{clock['sign']}1") * (int(clock["ahead"]) + int(clock["part"] or 0) / 60)
    return 3600 * (hours - offset) + 60 * int(clock["minutes"]) + float(clock["seconds"] or 0)


def ambiguous_zone(cells: Iterable[str]) -> str:
    """A phrase for the error if the cells' order depends on what a zone's name means.

    It does not if all cells are in that zone, or in zones of its region.
    """
    clocks = (_TIME_ALONE.fullmatch(cell) or TIME_IN_A_DATE.search(cell) for cell in cells)
    zones = {clock["zone"].strip(): bool(clock["sign"]) for clock in clocks if clock}
    zones.pop("", None)
    if len(zones) < 2 or any(
        zones.keys() <= own.keys() for own in (_NORTH_AMERICA, _WITHOUT_SEASON)
    ):
        return ""
    for zone, has_offset in zones.items():
        if zone in _AMBIGUOUS or not (has_offset or zone in _OFFSETS):
            other = next(each for each in zones if each != zone)
            return (
                f"has times in {other.upper()} and in {zone.upper()}, whose offset from UTC is "
                "ambiguous"
            )
    return ""
