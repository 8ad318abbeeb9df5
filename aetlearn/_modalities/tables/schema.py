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
from ..._data.frames import as_frame
from .cells import Notation, normalized
from .columns import Column, raw_columns, read_column, read_columns
from .detection import refuse_records


class ColumnSchema(TypedDict):
    """How one column was read at fit. See :class:`~.columns.Column`."""

    name: Any
    kind: str
    weight: float
    notation: tuple[Any, ...] | None
    usual_range: tuple[float, float]
    missing_codes: list[Any]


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
    return [
        ColumnSchema(
            name=column.name,
            kind=column.kind,
            weight=weights.get(column.name, 0.0),
            notation=column.notation and tuple(column.notation),
            usual_range=column.usual_range,
            missing_codes=list(column.missing_codes),
        )
        for column in columns
    ]


def read_with_schema(X: Any, schema: Sequence[ColumnSchema], caller: str) -> list[Column]:
    """Read the columns that have a weight: a frame's by name, and an array's by position."""
    X, names = as_table(X), [column["name"] for column in schema]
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
    return [
        read_column(
            column["name"],
            raw[column["name"]],
            column["kind"],
            Notation(*column["notation"]) if column["notation"] else None,
            column["usual_range"],
        )
        for column in needed
    ]


def match_names(given: Sequence[Any], fitted: Sequence[Any]) -> dict[Any, Any]:
    """For each fitted name that is found, the given one: itself, or else another spelling."""
    others = {normalized_name(name): name for name in given if name not in fitted}
    found = {name: others[key] for name in fitted if (key := normalized_name(name)) in others}
    return found | {name: name for name in given if name in fitted}


def normalized_name(name: Any) -> str:
    """Exports differ in whether they write "last_seen" or "Last Seen"."""
    return normalized(str(name).replace("_", " "))


def _refuse_misread_file(X: Any) -> None:
    """Detect a CSV file that was read with the wrong separator, or with its title as the header."""
    names = [str(name) for name in getattr(as_frame(X), "columns", ())]
    if len(names) == 1 and (found := re.search(r"([;\t|]).*\1", names[0])):
        raise ValueError(
            f"X has the single column {names[0][:60]!r}, which looks like several. Read the file "
            f"with {found[1]!r} as its separator."
        )
    unnamed = all(re.fullmatch(r"Unnamed: \d+|_duplicated_\d+|", name) for name in names[1:])
    if names and unnamed and (len(names) > 2 or _has_header_in_index(X)):
        raise ValueError(
            f"The columns of X have no names after {names[0][:60]!r}, which looks like a title. "
            "Skip the rows above the header when you read the file."
        )


def _has_header_in_index(X: Any) -> bool:
    """pandas makes an index of the fields for which the first line has no names."""
    if not nw.dependencies.is_pandas_dataframe(X) or X.index.nlevels < 2 or any(X.index.names):
        return False
    return all(isinstance(cell, str) for cell in (*X.index[0], *X.iloc[0]))
