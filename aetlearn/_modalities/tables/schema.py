"""Reading a whole table: at fit by its values, and later by the schema that the fit recorded."""

import re
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypedDict

import narwhals as nw
import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from ..._checks import check_choice, check_number
from ..._data.containers import unpack
from ..._data.embeddings import refuse_embedding_column
from ..._data.frames import as_frame, is_missing, refuse_loose_rows
from .cells import Notation, as_numbers, normalized
from .columns import Column, raw_columns, read_as_fitted, read_columns
from .detection import refuse_records
from .kinds import ColumnKind

_SAMPLE_LINES = 20


class ColumnSchema(TypedDict):
    """How one column was read at fit. See :class:`~.columns.Column`."""

    name: Any
    kind: ColumnKind
    weight: float
    notation: tuple[Any, ...] | None
    usual_range: tuple[float, float]
    missing_codes: list[Any]
    is_declared: bool


def check_overrides(column_kinds: Any, column_weights: Any) -> None:
    """Check the two parameters, as far as that is possible without X."""
    for name, value in ("column_kinds", column_kinds), ("column_weights", column_weights):
        if not isinstance(value, Mapping):
            check_choice(name, value, ("auto",), "or a dict by column name")
    if isinstance(column_weights, Mapping):
        for name, weight in column_weights.items():
            check_number(f"column_weights[{name!r}]", weight, 0)


def as_table(X: Any) -> Any:
    """X as a frame or a two-dimensional array."""
    if (frame := as_frame(X)) is not None:
        refuse_wrong_separator(X)
        return frame.to_native()
    if isinstance(X, list | tuple) and X and all(isinstance(row, list | tuple) for row in X):
        X = np.array(X, dtype=object)
        X = X.astype(float) if all(isinstance(cell, Real) for cell in X.flat) else X
    if not (type(X) is np.ndarray and X.ndim == 2):
        X = unpack(X, images_only=False)
    if getattr(X, "ndim", 0) != 2:
        raise ValueError("X must be a frame or a two-dimensional array.")
    X = X.toarray() if sp.issparse(X) else np.asarray(X[:])
    # Refuses an array that is empty or complex.
    return X if X.size and X.dtype.kind != "c" else check_array(X, dtype=None, input_name="X")


def read_table(X: Any, kinds: Mapping[Any, str]) -> list[Column]:
    """Read the input of a fit. ``kinds`` overrides the detected kinds of some columns."""
    refuse_records(X)
    X = as_table(X)
    if X.shape[0] < 2 or not X.shape[1]:
        raise ValueError(
            f"A table needs at least 2 samples and a column; got {X.shape[0]} sample(s) and "
            f"{X.shape[1]} column(s)."
        )
    _refuse_misread_file(X)
    for name, raw in raw_columns(X).items():
        if name not in kinds:
            refuse_embedding_column(name, raw)
    columns = read_columns(X, kinds)
    for column in columns:
        if column.is_nested and column.name not in kinds:
            warnings.warn(
                f"Column {column.name!r} of X holds lists or arrays, and is ignored. Pass it "
                "alone, or spread it over columns of numbers.",
                stacklevel=2,
            )
    return columns


def schema_of(columns: Sequence[Column], weights: Mapping[Any, float]) -> list[ColumnSchema]:
    """A column without weight is never read again, so nothing about its values is kept."""
    return [
        ColumnSchema(
            name=column.name,
            kind=column.kind,
            weight=(weight := weights.get(column.name, 0.0)),
            notation=tuple(column.notation) if weight and column.notation else None,
            usual_range=column.usual_range if weight else (-np.inf, np.inf),
            missing_codes=list(column.missing_codes),  # customary ones, which are nobody's data
            is_declared=column.is_declared,
        )
        for column in columns
    ]


def read_with_schema(X: Any, schema: Sequence[ColumnSchema], caller: str) -> list[Column]:
    """Read the columns that have a weight: a frame's by name, and an array's by position."""
    names = [column["name"] for column in schema]
    refuse_loose_rows(X, names)
    X = as_table(X)
    raw = raw_columns(X)
    if isinstance(X, np.ndarray) or (names == list(range(len(names))) and names[0] not in raw):
        if len(raw) != len(names):
            raise ValueError(
                f"X has {len(raw)} features, but {caller} is expecting {len(names)} "
                "features as input."
            )
        raw = dict(zip(names, raw.values(), strict=True))
    raw = {name: raw[given] for name, given in match_names(list(raw), names).items()}
    needed = [column for column in schema if column["weight"]]
    if lacking := [column["name"] for column in needed if column["name"] not in raw]:
        raise ValueError(f"X lacks columns that {caller} was fitted on: {lacking}.")
    if not X.shape[0]:
        raise ValueError("X has no rows (0 samples).")
    return [read_as_fitted(raw[column["name"]], _without_rows(column)) for column in needed]


def _without_rows(column: ColumnSchema) -> Column:
    return Column(
        column["name"],
        column["kind"],
        np.empty(0),
        notation=Notation(*column["notation"]) if column["notation"] else None,
        usual_range=column["usual_range"],
        is_declared=column["is_declared"],
    )


def match_names(given: Sequence[Any], fitted: Sequence[Any]) -> dict[Any, Any]:
    """For each fitted name that is found, the given one: itself, or else another spelling."""
    others = {normalized_name(name): name for name in given if name not in fitted}
    found = {name: others[key] for name in fitted if (key := normalized_name(name)) in others}
    return found | {name: name for name in given if name in fitted}


def normalized_name(name: Any) -> str:
    """Exports differ in whether they write "last_seen" or "Last Seen"."""
    return normalized(str(name).replace("_", " "))


def refuse_wrong_separator(X: Any) -> None:
    """Detect a CSV file whose lines were read as one column."""
    frame = as_frame(X)
    if frame is None or len(frame.columns) != 1 or not isinstance(header := frame.columns[0], str):
        return
    for found in re.findall(r"[;\t|]|,(?! )", header):
        lines = [" ".join(fields) for fields in _first_lines(frame)]
        is_in_lines = sum(found in line for line in lines) > len(lines) / 2
        if is_in_lines or (found != "," and header.count(found) > 1):
            raise ValueError(
                f"X has the single column {header[:60]!r}, which looks like several. Read the "
                f"file with {found!r} as its separator."
            )


def _refuse_misread_file(X: Any) -> None:
    """Detect a CSV file that was read with its title as the header."""
    if (frame := as_frame(X)) is None:
        return
    names = [str(name) for name in frame.columns]
    unnamed = all(re.fullmatch(r"Unnamed: \d+|_duplicated_\d+|", name) for name in names[1:])
    if unnamed and (len(names) > 2 or _has_header_in_index(X) or _has_header_in_rows(frame)):
        raise ValueError(
            f"The columns of X have no names after {names[0][:60]!r}, which looks like a title. "
            "Skip the rows above the header when you read the file."
        )


def _has_header_in_index(X: Any) -> bool:
    """pandas makes an index of the fields for which the first line has no names."""
    if not nw.dependencies.is_pandas_dataframe(X) or X.index.nlevels < 2 or any(X.index.names):
        return False
    return all(isinstance(cell, str) for cell in (*X.index[0], *X.iloc[0]))


def _has_header_in_rows(frame: nw.DataFrame[Any]) -> bool:
    """Whether the first full line of two fields has no number, and a column of numbers follows."""
    lines = [fields for fields in _first_lines(frame) if len(fields) == 2 and all(fields)]
    is_number = np.array([~np.isnan(as_numbers(fields, Notation())) for fields in lines])
    return len(lines) > 2 and not is_number[0].any() and bool(is_number[1:].all(0).any())


def _first_lines(frame: nw.DataFrame[Any]) -> list[list[str]]:
    """The fields of the file's lines, with those of which pandas has made an index."""
    head = frame.head(_SAMPLE_LINES)
    lines, index = head.rows(), nw.maybe_get_index(head)
    if index is not None and index.dtype.kind == "O" and not any(index.names):
        lines = [(*np.ravel(row), *line) for row, line in zip(index, lines, strict=True)]
    return [["" if is_missing(field) else str(field) for field in line] for line in lines]
