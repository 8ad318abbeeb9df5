"""Parsing each column of a frame."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Any, get_args

import narwhals as nw
import numpy as np

from ..._data.frames import as_frame, holds_long_ids, is_missing, is_token_list
from ..._data.source import spread_rows
from . import cells
from .cells import Notation
from .kinds import ColumnKind, kind_of_numbers, kind_of_strings
from .missing_codes import is_code, named_codes, usual_range

_SAMPLE_CELLS = 1000
_NUMBER_TYPES = int, float, np.number, Decimal
# Of the non-missing cells. Less would read codes such as "A/5 21171" and "347082" as numbers.
_MIN_PARSED_SHARE = 0.9
_MIN_AMBIGUOUS_SHARE = 0.25  # to raise an error for an ambiguous notation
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
    missing_codes: tuple[Any, ...] = ()  # the customary values that were read as missing
    is_declared: bool = False  # by column_kinds or a categorical dtype; values are then literal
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


def read_column(name: Any, raw: Any, kind: Any = None) -> Column:
    """Read one of ``raw_columns`` for a fit. ``kind`` is the user's, or None to detect it."""
    column = _as_stored(name, raw)
    if kind == "ignore" or (kind is None and column.is_nested):
        return replace(column, kind="ignore")
    is_categorical = isinstance(raw, nw.Series) and raw.dtype in (nw.Categorical, nw.Enum)
    column = replace(column, is_declared=bool(kind) or is_categorical)
    if kind is None and column.kind == "number" and (lost := cells.lost_thousands(column.values)):
        raise _ambiguity_error(column, lost, "number")
    if kind in _READERS or not column.is_declared:
        column = _parsed(column, kind)
        if kind in (None, "date"):
            column = _with_days_as_dates(column, are_expected=kind == "date")
        if column.levels is None:
            column = replace(column, kind=kind or column.kind)
            column = _without_codes(column, usual_range(column.values, column.kind == "date"))
            kind = kind or kind_of_numbers(name, column.values, column.kind)
    if kind not in (None, "category", "text"):
        return replace(column, kind=kind)
    column = _with_merged_levels(column, _keys_at_fit)
    assert column.levels is not None
    return replace(column, kind=kind or kind_of_strings(column.levels, column.values))


def read_as_fitted(raw: Any, fitted: Column) -> Column:
    """Read new rows in the kind, notation and range of the fit, each cell on its own."""
    column = replace(_as_stored(fitted.name, raw), is_declared=fitted.is_declared)
    if fitted.kind not in _READERS:
        return replace(_with_merged_levels(column, _keys_of_new_rows), kind=fitted.kind)
    # Before 0.4, a declared date such as 20241207 was read as seconds, and its model expects that.
    if fitted.kind == "date" and not all(1e7 < end < 3e7 for end in fitted.usual_range):
        column = _with_days_as_dates(column, are_expected=True)
    if (column.kind, fitted.kind) == ("number", "date"):
        _refuse_numbers_for_dates(column, fitted.usual_range)
    if column.levels is not None:
        spelled, is_filled = _spelled(column.levels)
        values = np.full(len(spelled), np.nan)
        values[is_filled] = _parsed_as_fitted(spelled[is_filled], fitted)
        column = _with_values(column, fitted.kind, values, is_filled)
    return _without_codes(replace(column, kind=fitted.kind), fitted.usual_range)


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


def _with_days_as_dates(column: Column, are_expected: bool) -> Column:
    """Numbers such as 20241207, as databases export days, become dates."""
    is_number = column.kind == "number"
    if not is_number or (seconds := cells.from_day_numbers(column.values, are_expected)) is None:
        return column
    return replace(column, kind="date", values=seconds, notation=None)


def _refuse_numbers_for_dates(column: Column, usual: tuple[float, float]) -> None:
    """Such as a spreadsheet's day numbers. Seconds since 1970 are the dates themselves."""
    filled, reach = abs(column.values[~column.is_missing]), max(map(abs, usual))
    if len(filled) and np.isfinite(reach) and not reach / 1000 < np.median(filled) < 10 * reach:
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


def _spelled(levels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The normalised strings, and which of them are no marker of a missing value."""
    levels = ["0" if level == cells.PADDED_ZERO else level for level in levels]
    spelled = np.array([cells.normalized(level[:80]) for level in levels], dtype=object)
    return spelled, np.array([cell not in cells.MISSING_AMONG_NUMBERS for cell in spelled], bool)


def _parsed(column: Column, kind: ColumnKind | None) -> Column:
    """Numbers or dates, if the strings are such or ``kind`` demands it."""
    if column.levels is None:
        return column
    spelled, is_filled = _spelled(column.levels)
    filled = column.values[np.append(is_filled, False)[column.values]]
    judged, uses = np.unique(filled[spread_rows(len(filled), _SAMPLE_CELLS)], return_counts=True)
    sample = spelled[judged].tolist()
    if kind is None and (not sample or cells.are_codes(sample)):
        return column
    for candidate in [kind] if kind else _READERS:
        find_notation, parse = _READERS[candidate]
        notation, ambiguity = find_notation(sample)
        is_read = ~np.isnan(parse(sample, notation))
        # By distinct cells too, since one word, such as "refused", may fill many rows.
        share = max(uses[is_read].sum() / max(1, uses.sum()), is_read.sum() / max(1, len(uses)))
        if ambiguity and (kind or share >= _MIN_AMBIGUOUS_SHARE):
            raise _ambiguity_error(column, ambiguity, candidate)
        if kind and sample and not share:
            raise ValueError(f"Column {column.name!r} of X holds no {kind}s, but {sample[0]!r}.")
        if kind or share >= _MIN_PARSED_SHARE:
            parsed = _with_values(column, candidate, parse(spelled.tolist(), notation), is_filled)
            is_open = candidate == "date" and notation.day_first is None
            return replace(parsed, notation=None if is_open else notation)
    return column


def _parsed_as_fitted(spelled: np.ndarray, fitted: Column) -> np.ndarray:
    """Cells that the fit's notation cannot parse may have another, unless that casts doubt."""
    find_notation, parse = _READERS[fitted.kind]
    known = fitted.notation
    values = parse(spelled.tolist(), known) if known else np.full(len(spelled), np.nan)
    if not len(unread := np.flatnonzero(np.isnan(values))):
        return values
    own, ambiguity = find_notation(
        spelled[unread[spread_rows(len(unread), _SAMPLE_CELLS)]].tolist()
    )
    if ambiguity:
        raise _ambiguity_error(fitted, ambiguity, fitted.kind)
    fitted_unit = known.unit if known else ""
    if own.unit != fitted_unit and (fitted_unit or own.unit in cells.MULTIPLES):
        return values
    others = parse(spelled.tolist(), own)
    if len(evidence := unread[~np.isnan(others[unread])]) and (abs(others - values) > 0).any():
        doubtful = spelled[(abs(others - values) > 0).argmax()]
        raise _ambiguity_error(
            fitted,
            f"writes {spelled[evidence[0]]!r} in another way than at fit, so {doubtful!r} has two "
            "readings",
            fitted.kind,
        )
    values[unread] = others[unread]
    return values


def _with_values(
    column: Column, kind: ColumnKind, values: np.ndarray, is_filled: np.ndarray
) -> Column:
    """Replace each level by its value, and warn of those that could not be parsed."""
    assert column.levels is not None
    if len(rows := np.flatnonzero(np.append(np.isnan(values) & is_filled, False)[column.values])):
        warnings.warn(
            f"Column {column.name!r} of X holds {kind}s, but row {rows[0]} has "
            f"{column.levels[column.values[rows[0]]][:40]!r}. Such cells, {len(rows)} in all, are "
            "read as missing.",
            stacklevel=2,
        )
    markers = (column.levels[i] for i in np.flatnonzero(~is_filled))
    return replace(
        column,
        kind=kind,
        values=np.append(values, np.nan)[column.values],
        levels=None,
        missing_codes=tuple(filter(str.strip, markers)),
    )


def _without_codes(column: Column, usual: tuple[float, float]) -> Column:
    values, dates = column.values, column.kind == "date"
    flags = np.isinf(values) if column.is_declared else is_code(values, usual, dates)
    return replace(
        column,
        values=np.where(flags, np.nan, values),
        usual_range=usual,
        missing_codes=(*column.missing_codes, *named_codes(values[flags], dates)),
    )


def level_key(level: str, is_declared: bool) -> str:
    """Two levels with the same key are one. Case and spacing count only in a declared category."""
    return level.strip() if is_declared else cells.normalized(level)


def _keys_of_new_rows(keys: list[str]) -> list[str]:
    """A dash stays, since the fit may know it as a level. If not, it is missing like any other."""
    return ["" if key in cells.MISSING_MARKERS else key for key in keys]


def _keys_at_fit(keys: list[str]) -> list[str]:
    """Markers of missing values become empty, and the spellings of a flag become one."""
    keys = ["" if key in cells.DASHES else key for key in keys] if "+" not in keys else keys
    keys = _keys_of_new_rows(keys)
    are_flags = set(keys) - {""} <= cells.FLAGS.keys()
    return [cells.FLAGS.get(key, key) for key in keys] if are_flags else keys


def _with_merged_levels(column: Column, interpret: Callable[[list[str]], list[str]]) -> Column:
    """Merge the levels that have one key, and sort them. An empty key is a missing value."""
    codes, levels = column.values, column.levels
    if levels is None:
        distinct, codes = np.unique(codes, return_inverse=True)
        levels = [_as_string(value) for value in distinct]
    keys = [level_key(level, column.is_declared) for level in levels]
    keys = keys if column.is_declared else interpret(keys)
    position = {key: i for i, key in enumerate(sorted(set(keys) - {""}))}
    joined = np.array([position.get(key, -1) for key in keys] + [-1])
    by_use = np.argsort(np.bincount(codes[codes >= 0], minlength=len(levels)), kind="stable")
    spelling = {joined[level]: levels[level].strip() for level in by_use}
    named = [level for level, key in zip(levels, keys, strict=True) if level.strip() and not key]
    return replace(
        column,
        values=joined[codes],
        levels=[spelling[i] for i in range(len(position))],
        missing_codes=(*column.missing_codes, *named),
    )
