"""Taking in tables and texts, which are read through what the fit learned about them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._modalities.tables.cells import Notation, plain
from .._modalities.tables.columns import Column, raw_columns, read_column, read_columns
from .._modalities.tables.detection import is_mixed, refuse_misread_file
from .._modalities.tables.mapping import TableSource, fit_table, with_new_levels
from .._modalities.texts.documents import DocumentSource
from .._modalities.texts.strings import texts_in
from .._modalities.texts.vocabulary import (
    Vocabulary,
    count_words,
    extend_vocabulary,
    fit_vocabulary,
)
from .containers import unpack
from .embeddings import refuse_embedding_column
from .frames import as_frame
from .source import InputSpec, Reading, Source


def take_table(
    X: Any, kinds: Mapping[Any, str] | None, labeled: bool
) -> tuple[Source, InputSpec] | None:
    """A table in which only text counts is taken as texts. None for numbers that say nothing."""
    refuse_misread_file(X)
    for name, raw in raw_columns(X).items():
        if name not in (kinds or {}):
            refuse_embedding_column(name, raw)
    columns = read_columns(X, kinds)
    for column in columns:
        if column.is_nested and column.name not in (kinds or {}):
            warnings.warn(
                f"Column {column.name!r} of X holds lists or arrays, and is ignored. Pass it "
                "alone, or spread it over columns of numbers.",
                stacklevel=2,
            )
    readings = [_reading(column) for column in columns]
    used = [column for column in columns if column.kind != "ignore"]
    table = None if _are_texts(used) else fit_table(used, labeled)
    if table is not None:
        used = [column for column in used if column.name in table["names"]]
    if _are_texts(used):
        source, spec = take_texts(_joined(used), labeled)
        weights = {column.name: 1.0 for column in used}
    elif table is not None:
        source = TableSource(used, table)
        spec = InputSpec("tables", source.shape, table=table)
        weights = dict(zip(table["names"], table["weights"].tolist(), strict=True))
    elif not kinds and not is_mixed(X):
        return None
    else:
        raise ValueError(
            "No column of X tells its rows apart: each is empty, constant, an id or ignored. If "
            f'one was misread, name its kind, as in column_kinds={{{columns[0].name!r}: "text"}}.'
        )
    for reading in readings:
        reading["weight"] = weights.get(reading["name"], 0.0)
    return source, replace(spec, row_shape=(len(columns),), readings=readings)


def take_texts(texts: Sequence[str], labeled: bool) -> tuple[Source, InputSpec]:
    vocabulary, counts = fit_vocabulary(texts, labeled)
    if not vocabulary["words"]:
        raise ValueError(
            f"X holds texts, such as {max(texts[:100], key=len)[:60]!r}, but no word is in more "
            "than one of them. A sentence model needs none: see PretrainedFeaturizer."
        )
    return _documents(counts), _with_vocabulary(InputSpec("texts", ()), vocabulary)


def read_again(X: Any, spec: InputSpec, estimator_name: str) -> Source:
    if spec.vocabulary is not None:
        return _documents(count_words(spec.vocabulary, _texts_like(X, spec, estimator_name)))
    assert spec.table is not None
    return TableSource(_columns_like(X, spec, estimator_name), spec.table)


def read_with_new_words(
    X: Any, spec: InputSpec, estimator_name: str, labeled: bool
) -> tuple[Source, InputSpec]:
    assert spec.vocabulary is not None
    texts = _texts_like(X, spec, estimator_name)
    vocabulary, counts = extend_vocabulary(spec.vocabulary, texts, labeled)
    return _documents(counts), _with_vocabulary(spec, vocabulary)


def read_with_new_levels(X: Any, spec: InputSpec, estimator_name: str) -> tuple[Source, InputSpec]:
    assert spec.table is not None
    columns = _columns_like(X, spec, estimator_name)
    source = TableSource(columns, with_new_levels(spec.table, columns))
    return source, replace(spec, shape=source.shape, table=source.table)


def _reading(column: Column) -> Reading:
    return Reading(
        name=column.name,
        kind=column.kind,
        weight=0.0,
        notation=column.notation and tuple(column.notation),
        usual_range=column.usual_range,
        missing_codes=list(column.missing_codes),
    )


def _are_texts(columns: list[Column]) -> bool:
    return {column.kind for column in columns} == {"text"}


def _joined(columns: list[Column]) -> list[str]:
    parts = (np.array([*(column.levels or ()), ""], object)[column.values] for column in columns)
    return ["\n".join(row) for row in zip(*parts, strict=True)]


def _documents(counts: sp.csr_array) -> DocumentSource:
    return DocumentSource(counts, np.arange(counts.shape[1]))


def _with_vocabulary(spec: InputSpec, vocabulary: Vocabulary) -> InputSpec:
    n_words = len(vocabulary["words"])
    return replace(spec, shape=(n_words,), columns=np.arange(n_words), vocabulary=vocabulary)


def _texts_like(X: Any, spec: InputSpec, estimator_name: str) -> list[str]:
    if spec.readings is not None and getattr(X, "shape", ())[1:] not in ((), (1,)):
        return _joined(_columns_like(X, spec, estimator_name))
    texts = texts_in(X, sure=True)
    if texts is None:
        raise ValueError(
            f"{estimator_name} was fitted on texts, so X must be a list or one column of strings; "
            f"got {type(X).__name__}."
        )
    return texts


def _columns_like(X: Any, spec: InputSpec, estimator_name: str) -> list[Column]:
    """The columns that have a weight: a frame's by name, and an array's by position."""
    assert spec.readings is not None
    names = [reading["name"] for reading in spec.readings]
    is_frame = as_frame(X) is not None and len(X.shape) == 2
    raw = raw_columns(X if is_frame else _as_matrix(X))
    if not is_frame or (names == list(range(len(names))) and names[0] not in raw):
        if len(raw) != len(names):
            raise ValueError(
                f"X has {len(raw)} features, but {estimator_name} is expecting {len(names)} "
                "features as input."
            )
        raw = dict(zip(names, raw.values(), strict=True))
    others = {_plain_name(name): raw[name] for name in raw.keys() - set(names)}
    raw = {name: others[key] for name in names if (key := _plain_name(name)) in others} | raw
    needed = [reading for reading in spec.readings if reading["weight"]]
    if lacking := [reading["name"] for reading in needed if reading["name"] not in raw]:
        raise ValueError(f"X lacks columns that {estimator_name} was fitted on: {lacking}.")
    if not len(raw[needed[0]["name"]]):
        raise ValueError("X has no rows (0 samples).")
    return [
        read_column(
            each["name"],
            raw[each["name"]],
            each["kind"],
            Notation(*each["notation"]) if each["notation"] else None,
            each["usual_range"],
        )
        for each in needed
    ]


def _plain_name(name: Any) -> str:
    """Exports differ in whether they write "last_seen" or "Last Seen"."""
    return plain(str(name).replace("_", " "))


def _as_matrix(X: Any) -> np.ndarray:
    if isinstance(X, list | tuple) and all(isinstance(row, list | tuple) for row in X):
        X = np.array(X, dtype=object)
    if not (isinstance(X, np.ndarray) and X.ndim == 2):
        X = unpack(X, images_only=False)
    if getattr(X, "ndim", 0) != 2:
        raise ValueError("X must be a frame or a two-dimensional array, as at fit.")
    return X.toarray() if sp.issparse(X) else X[:]
