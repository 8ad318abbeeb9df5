"""Dropping addresses, ids and times from a text in lower case.

They may be private, and they would group texts by who wrote them and when.
"""

import re

from .scripts import KATAKANA, LETTER, MARKS, UNSPACED

_BREAK = " ; "
_DIGIT = re.compile(r"\d")

_IN_A_NAME = rf"(?:{LETTER}|[{MARKS}._%+'=-])"
# No space shows where an address in Chinese characters starts and ends.
_MAIL = re.compile(
    rf"(?:(?<!{LETTER}){_IN_A_NAME}{{1,64}}|[{UNSPACED}{KATAKANA}]{{1,4}}(?=@[\w-]+\.\w))"
    rf"@(?:[{UNSPACED}]{{1,8}}\.[{UNSPACED}]{{2}}|{LETTER}(?:\.?(?:{LETTER}|[{MARKS}-]))*)"
)
_URL = re.compile(rf"(?:[a-z]{{2,10}}://|www\.)(?:[!-~{MARKS}]|{LETTER})+(?<![.!?])")

_START, _END = r"(?<![a-z0-9])", r"(?![a-z0-9])"
_IDS = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",  # a UUID
    r"(?=[a-f:]*\d)(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{1,4}",  # an IPv6 or a MAC address
    r"\d\d?:\d\d(?: ?[ap]m)?",
    # A date, or a number of a phone, a card or an order. Shorter ones are often a topic: a year,
    # a model or an error's code.
    r"[a-z0-9]*?\d(?:[ ()./-]{0,2}\d){5,}[a-z0-9]*",
    r"(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}",  # a hash
    r"(?=[a-z0-9]{10})[a-z]*(?:\d+[a-z]+){2,}\d[a-z0-9]*",  # a random key
)
_ID = re.compile(rf"{_START}(?=[a-z:-]{{0,40}}\d)(?:{'|'.join(_IDS)}){_END}")

# A time to the second, an IPv4 address, a process's number, or a date or a count of seconds first.
_LOG_LINE = re.compile(r"\d:\d\d:\d\d|\d\.\d{1,3}\.\d{1,3}\.\d|[a-z]\[\d{3,}\]|^\W*\d[\d/.-]{5}")
_IN_A_LOG_LINE = re.compile(
    r"(?<=[ =])(?P<status>[2-5]0\d)(?=[ ,]|$)"
    r"|\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)\b"
    r"|\b(?:[ap]m|utc|gmt|[ecmp][sd]t|ces?t)\b|(?<![a-z0-9._-])[a-z._-]*\d[a-z0-9._-]*"
)


def without_addresses(text: str) -> str:
    """Drop the web and mail addresses, in any script."""
    text = _URL.sub(_BREAK, text) if "://" in text or "www." in text else text
    return _MAIL.sub(_BREAK, text) if "@" in text else text


def without_ids(text: str) -> str:
    """Drop times and long numbers, and in a log's line all that has a digit but HTTP's statuses."""
    return "\n".join(map(_line_without_ids, text.split("\n"))) if _DIGIT.search(text) else text


def _line_without_ids(line: str) -> str:
    if not _LOG_LINE.search(line):
        return _ID.sub(_BREAK, line)
    return _IN_A_LOG_LINE.sub(lambda found: found["status"] or _BREAK, _ID.sub("0", line))
