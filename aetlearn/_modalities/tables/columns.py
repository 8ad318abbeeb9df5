"""Parsing each column of a frame, and detecting its kind."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, Literal, get_args

import narwhals as nw
import numpy as np

from ..._data.frames import as_frame, holds_long_ids, is_missing, is_token_list
from ..._data.source import spread_rows
from ..texts.tokens import tokenize
from . import cells
from .cells import Notation
from .missing_codes import is_code, usual_range

ColumnKind = Literal["number", "category", "date", "text", "ignore"]

_SAMPLE_CELLS = 1000
_NUMBER_TYPES = int, float, np.number, Decimal
# Of the non-missing cells. Less would read codes such as "A/5 21171" and "347082" as numbers.
_MIN_PARSED_SHARE = 0.9
_MIN_AMBIGUOUS_SHARE = 0.25  # to raise an error for an ambiguous notation
_MIN_DISTINCT_SHARE_OF_AN_ID = 0.9  # less than all, since tables repeat some rows
_MIN_ROWS_OF_AN_ID = 20
_MAX_PHRASE_LEVELS = 50
_NAME_OF_A_CODE = re.compile(r"(?i:(^|[\W_])(id|code|zip|zipcode|postcode))\s*$|[a-z](Id|ID|Code)$")
_READERS: dict[ColumnKind, tuple[Callable[..., Any], Callable[..., np.ndarray]]] = {
    "number": (cells.number_notation, cells.as_numbers),
    "date": (cells.date_notation, cells.as_dates),
}


@dataclass(frozen=True)
class Column:
    """One parsed column."""

    name: Any
    kind: ColumnKind
    # Numbers, and dates as seconds since 1970, with NaN for a missing value. Categories and texts
    # are positions in ``levels``, with -1 for a missing value. An ignored column has either form.
    values: np.ndarray
    levels: list[str] | None = None  # each in its most common spelling
    notation: Notation | None = None  # if its cells were strings that showed one
    usual_range: tuple[float, float] = (-np.inf, np.inf)  # without missing-value codes
    missing_codes: tuple[Any, ...] = ()  # the values that were read as missing
    is_nested: bool = False  # lists or arrays, which are all read as missing

    @property
    def is_missing(self) -> np.ndarray:
        return np.isnan(self.values) if self.levels is None else self.values < 0

    def take(self, rows: np.ndarray | slice) -> "Column":
        return replace(self, values=self.values[rows])


def raw_columns(X: Any) -> dict[Any, Any]:
    """The columns of a frame by name, or those of a two-dimensional array by position."""
    if isinstance(X, np.ndarray):
        return dict(enumerate(X.T))
    frame = as_frame(X)
    assert frame is not None
    names = [name.item() if isinstance(name, np.generic) else name for name in frame.columns]
    return dict(zip(names, frame.iter_columns(), strict=True))


def read_columns(X: Any, kinds: Mapping[Any, str] | None = None) -> list[Column]:
    """Read each column as ``kinds`` says, or else as its values suggest."""
    raw, kinds = raw_columns(X), kinds or {}
    for name, kind in kinds.items():
        if name not in raw:
            raise ValueError(f"column_kinds names {name!r}, which is no column of X.")
        if kind not in get_args(ColumnKind):
            raise ValueError(
                f"column_kinds[{name!r}] must be one of {get_args(ColumnKind)}, got {kind!r}."
            )
    return [read_column(name, values, kinds.get(name)) for name, values in raw.items()]


def read_column(
    name: Any,
    raw: Any,
    kind: Any = None,
    notation: Notation | None = None,
    usual: tuple[float, float] | None = None,
) -> Column:
    """Read one of ``raw_columns``. New rows are given the kind, notation and range of the fit."""
    column = _as_stored(name, raw)
    if kind == "ignore" or (kind is None and column.is_nested):
        return replace(column, kind="ignore")
    declared = isinstance(raw, nw.Series) and raw.dtype in (nw.Categorical, nw.Enum)
    if column.kind == "number":
        _check_numbers(column, kind, usual)
    if kind in _READERS or (kind is None and not declared):
        column = _parsed(column, kind, notation, is_new=usual is not None)
        if column.levels is None:
            column = _without_codes(column, usual)
    kind = kind or (_kind_of_numbers(column) if column.levels is None else None)
    if kind not in (None, "category", "text"):
        return replace(column, kind=kind)
    column = _with_normalized_levels(column)
    return replace(column, kind=kind or _kind_of_strings(column))


def _as_stored(name: Any, raw: Any) -> Column:
    """Numbers and dates where the type says so, and anything else as its distinct strings."""
    if isinstance(raw, np.ndarray):
        if raw.dtype.kind in "biuf" and not holds_long_ids(raw):
            return Column(name, "number", raw.astype(np.float64))
    elif raw.dtype.is_numeric() and not holds_long_ids(raw):
        # Arrow refuses to cast an integer that a float would round.
        exact = raw if raw.dtype.is_integer() else raw.cast(nw.Float64)
        numbers = exact.fill_null(0).to_numpy().astype(np.float64)
        return Column(name, "number", np.where(raw.is_null().to_numpy(), np.nan, numbers))
    elif raw.dtype in (nw.Datetime, nw.Duration):
        if getattr(raw.dtype, "time_zone", None):
            raw = raw.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        moments = raw.to_numpy()
        if moments.dtype.kind in "mM":
            since = moments.astype(f"{moments.dtype.kind}8[us]").view("m8[us]")
            kind: ColumnKind = "date" if raw.dtype == nw.Datetime else "number"
            return Column(name, kind, since / np.timedelta64(1, "s"))
    items = raw.tolist() if isinstance(raw, np.ndarray) else raw.to_list()
    nested = (item for item in items[:_SAMPLE_CELLS] if isinstance(item, list | dict | np.ndarray))
    if not all(map(is_token_list, nested)):
        return Column(name, "ignore", np.full(len(items), -1), [], is_nested=True)
    if set(map(type, items)) - {int, type(None)} == {float}:
        return Column(name, "number", np.array(items, np.float64))
    levels: dict[str, int] = {}
    texts = (item if type(item) is str else _as_string(item) for item in items)
    codes = np.fromiter((levels.setdefault(text, len(levels)) for text in texts), int, len(items))
    # A column of mostly numbers is parsed again, where 1.125 must not seem to have thousands.
    numbers = {_as_string(item) for item in items if isinstance(item, _NUMBER_TYPES)}
    padded = numbers if 2 * len(numbers) >= len(levels) else ()
    spelled = [cells.with_plain_decimals(text) if text in padded else text for text in levels]
    return Column(name, "category", codes, spelled)


def _check_numbers(column: Column, kind: ColumnKind | None, usual: Any) -> None:
    """Refuse numbers into which a file reader has wrongly converted amounts or dates."""
    if kind is None and (ambiguity := cells.lost_thousands(column.values)):
        raise _ambiguity_error(column, ambiguity, "number")
    filled = abs(column.values[~column.is_missing])
    if kind == "date" and usual and len(filled) and np.isfinite(usual).all():
        reach = max(map(abs, usual))
        if not reach / 1000 < np.median(filled) < 10 * reach:
            raise ValueError(
                f"Column {column.name!r} of X held dates at fit, but now has numbers such as "
                f"{filled[0]:.0f}. Convert them to dates."
            )


def _ambiguity_error(column: Column, ambiguity: str, kind: str) -> ValueError:
    return ValueError(
        f"Column {column.name!r} of X {ambiguity}. Convert it to {kind}s when you read the file, "
        f'or pass column_kinds={{{column.name!r}: "ignore"}}.'
    )


def _as_string(value: Any) -> str:
    if is_missing(value):
        return ""
    if is_token_list(value):
        return "; ".join(value)
    if isinstance(value, float | np.floating):  # NaN turns a column of 1 and 2 into 1.0 and 2.0
        return str(value).removesuffix(".0")
    return value.isoformat() if isinstance(value, date) else str(value)


def _parsed(
    column: Column, kind: ColumnKind | None, notation: Notation | None, is_new: bool
) -> Column:
    """Numbers or dates, if the strings are such or ``kind`` demands it."""
    if not column.levels:
        return column if kind is None or column.levels is None else _all_missing(column)
    spelled = np.array([cells.normalized(level[:80]) for level in column.levels], dtype=object)
    is_filled = np.array([cell not in cells.MISSING_AMONG_NUMBERS for cell in spelled])
    filled = column.values[is_filled[column.values]]
    judged, uses = np.unique(filled[spread_rows(len(filled), _SAMPLE_CELLS)], return_counts=True)
    sample = spelled[judged].tolist()
    if kind is None and (not sample or cells.are_codes(sample)):
        return column
    for candidate in [kind] if kind else _READERS:
        find_notation, parse = _READERS[candidate]
        found, ambiguity = (notation, "") if notation else find_notation(sample)
        is_read = ~np.isnan(parse(sample, found))
        if notation and not is_read.all():  # a new file may be written in another way
            own, own_ambiguity = find_notation(sample)
            reads_all = not own_ambiguity and not np.isnan(parse(sample, own)).any()
            found = own if reads_all and notation.unit in ("", own.unit) else found
        # By distinct cells too, since one word, such as "refused", may fill many rows.
        share = max(uses[is_read].sum() / max(1, uses.sum()), is_read.sum() / max(1, len(uses)))
        if ambiguity and (kind or share >= _MIN_AMBIGUOUS_SHARE):
            raise _ambiguity_error(column, ambiguity, candidate)
        if kind and sample and not (share or is_new):
            raise ValueError(f"Column {column.name!r} of X holds no {kind}s, but {sample[0]!r}.")
        if kind or share >= _MIN_PARSED_SHARE:
            values = parse(spelled.tolist(), found)
            unread = [
                level
                for level, failed in zip(column.levels, np.isnan(values), strict=True)
                if failed
            ]
            _warn_of_unparsed(column, candidate, np.isnan(values) & is_filled)
            codes = tuple(filter(str.strip, unread))[:_MAX_PHRASE_LEVELS]
            values = values[column.values]
            shown = None if candidate == "date" and found.day_first is None else found
            return Column(column.name, candidate, values, None, shown, missing_codes=codes)
    return column


def _all_missing(column: Column) -> Column:
    return Column(column.name, "number", np.full(len(column.values), np.nan))


def _warn_of_unparsed(column: Column, kind: str, is_unparsed: np.ndarray) -> None:
    if is_unparsed.any():
        assert column.levels is not None
        rows = np.flatnonzero(is_unparsed[column.values])
        warnings.warn(
            f"Column {column.name!r} of X holds {kind}s, but row {rows[0]} has "
            f"{column.levels[column.values[rows[0]]][:40]!r}. Such cells, {len(rows)} in all, are "
            "read as missing.",
            stacklevel=2,
        )


def _without_codes(column: Column, usual: tuple[float, float] | None) -> Column:
    dates = column.kind == "date"
    usual = usual or usual_range(column.values, dates)
    flags = is_code(column.values, usual, dates)
    codes = np.unique(column.values[flags])
    named = (codes.astype("M8[s]").astype("M8[D]").astype(str) if dates else codes).tolist()
    return replace(
        column,
        values=np.where(flags, np.nan, column.values),
        usual_range=usual,
        missing_codes=(*column.missing_codes, *named),
    )


def _with_normalized_levels(column: Column) -> Column:
    """Merge the levels that differ only in case and spaces, and sort them."""
    codes, levels = column.values, column.levels
    if levels is None:
        distinct, codes = np.unique(codes, return_inverse=True)
        levels = [_as_string(value) for value in distinct]
    keys = [cells.normalized(level) for level in levels]
    markers = cells.MISSING_MARKERS if "+" in keys else cells.MISSING_MARKERS | cells.DASHES
    if set(keys) - markers <= cells.FLAGS.keys():
        keys = [cells.FLAGS.get(key, key) for key in keys]
    position = {key: i for i, key in enumerate(sorted(set(keys) - markers))}
    joined = np.array([position.get(key, -1) for key in keys] + [-1])
    by_use = np.argsort(np.bincount(codes[codes >= 0], minlength=len(levels)), kind="stable")
    spelling = {joined[level]: levels[level].strip() for level in by_use}
    named = [level for level, key in zip(levels, keys, strict=True) if key and key in markers]
    return replace(
        column,
        values=joined[codes],
        levels=[spelling[i] for i in range(len(position))],
        missing_codes=(*column.missing_codes, *named),
    )


def _kind_of_numbers(column: Column) -> ColumnKind:
    filled = column.values[~column.is_missing]
    distinct = np.unique(filled)
    if len(distinct) < 2:
        return "ignore"
    if column.kind == "date" or (distinct % 1).any():
        return column.kind
    if len(filled) >= _MIN_ROWS_OF_AN_ID and len(distinct) >= _MIN_DISTINCT_SHARE_OF_AN_ID * len(
        filled
    ):
        # Consecutive integers that hardly repeat are row numbers, not measurements.
        steps = np.diff(distinct)
        if np.mean(steps == steps.min()) > 0.5 or _NAME_OF_A_CODE.search(str(column.name)):
            return "ignore"
    is_flag = distinct.tolist() == [0, 1]
    return "category" if is_flag or _NAME_OF_A_CODE.search(str(column.name)) else "number"


def _kind_of_strings(column: Column) -> ColumnKind:
    assert column.levels is not None
    n_levels, n_filled = len(column.levels), np.count_nonzero(~column.is_missing)
    if n_levels < 2:
        return "ignore"
    if n_levels > min(_MAX_PHRASE_LEVELS, n_filled / 2):
        sample = [column.levels[i][:200] for i in spread_rows(n_levels, _SAMPLE_CELLS)]
        # An ASCII string without a space is a code, a path or an address, not a phrase.
        phrases = [text for text in sample if " " in text or not text.isascii()]
        words = Counter(word for text in phrases for word in tokenize(text) if word)
        if words.total() >= (2 if n_levels > n_filled / 2 else 3) * len(sample):
            return "text"
    return "ignore" if n_levels >= _MIN_DISTINCT_SHARE_OF_AN_ID * n_filled else "category"
