"""Telling whether the raw input is text, images or a table."""

import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from PIL import Image
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer
from torch.utils.data import Dataset

from .._data.containers import MixedImages, unpack
from .._data.embeddings import holds_written_vectors, read_vectors
from .._data.frames import as_frame
from .._data.lazy import LazyArray, is_stored_array
from ..plotting._base import steps_of
from ..plotting._sheet import reads_images
from ._content import Content
from ._images import Images
from ._tables import SparseTable, Table
from ._texts import Texts


def content_of(X: Any, steps: Sequence[Any], n_rows: int, name: str = "X") -> Content | None:
    """Wrap what these steps read, or give None if X is of no kind that can be shown."""
    first = steps[0] if steps else None
    X = _columns_read(_plain(X), first)
    if (n_given := X.shape[0] if hasattr(X, "shape") else len(X)) != n_rows:
        advice = " A vectoriser takes a column such as X['text'], not a DataFrame."
        raise ValueError(
            f"{name} has {n_given} rows, but the model has labelled {n_rows}."
            + advice * isinstance(first, CountVectorizer | HashingVectorizer)
        )
    spec = getattr(first, "input_spec_", None)
    if spec and spec.kind == "vectors" and getattr(X, "shape", ())[1:] != spec.row_shape:
        vectors: Any = unpack(X, images_only=False)  # as text, say, or as batches of one
        X = vectors.reshape(n_rows, *spec.row_shape)
    if sp.issparse(X):
        return SparseTable(sp.csr_array(X))
    kinds = getattr(first, "column_kinds_", None)
    if len(items := _single_objects(X)):
        if (content := _from_objects(items, first)) is not None:
            return content
        if _are_vectors(items):
            return Table(pd.DataFrame(np.array(items)))
        if not isinstance(X, list) or np.isscalar(items[0]) or _is_record(items[0]):
            return Table(pd.DataFrame(X), kinds)
        return None
    for step in steps:
        row_shape = getattr(getattr(step, "input_spec_", None), "row_shape", None)
        if reads_images(step) and (step is first or row_shape == X.shape[1:]):
            return Images(X, step)
    if X.ndim > 2:
        return Images(X, None)
    return Table(pd.DataFrame(X[:] if isinstance(X, LazyArray) else X, copy=False), kinds)


def as_pandas(X: Any) -> pd.DataFrame | pd.Series | None:
    """A frame or a column of any library, without the need for Arrow."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X
    if (frame := as_frame(X)) is None:
        return None
    columns = {}
    for column in frame.iter_columns():
        # NumPy would turn integers with gaps into floats, which changes long ids.
        with_gaps = column.dtype.is_integer() and column.null_count()
        values = pd.array(column.to_list()) if with_gaps else column.to_numpy()
        columns[column.name or 0] = list(values) if values.ndim > 1 else values
    return pd.DataFrame(columns)


def _plain(X: Any) -> Any:
    """X as a sequence, an array, a sparse matrix or a pandas object."""
    if isinstance(X, torch.Tensor | Dataset) or is_stored_array(X):
        X = unpack(X, images_only=False)
        return X.images if isinstance(X, MixedImages) else X
    if isinstance(X, np.ndarray) or sp.issparse(X):
        return X
    if (frame := as_pandas(X)) is not None:
        return frame
    if hasattr(X, "__array__"):
        return np.asarray(X)
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"X must have a row for each sample, but is the single name {X!r:.80}.")
    if isinstance(X, Sequence) and len(X) and isinstance(X[0], Image.Image):
        return X  # a lazy column's pictures are never all in memory
    rows = list(X)
    return np.asarray(rows) if _are_vectors(rows) else rows


def _are_vectors(rows: Sequence[Any]) -> bool:
    return all(_is_vector(row) and len(row) == len(rows[0]) > 0 for row in rows)


def _is_vector(row: Any) -> bool:
    if isinstance(row, list | tuple):
        return all(isinstance(value, Real | np.bool_) for value in row)
    return getattr(row, "ndim", 0) == 1 and np.asarray(row).dtype.kind in "biuf"


def _columns_read(X: Any, first: Any) -> Any:
    """Leave out the columns that the model drops: they may be identifiers, or private."""
    if isinstance(X, pd.DataFrame) and (kinds := getattr(first, "column_kinds_", None)):
        # Those that it ignores of its own accord, such as ids, help to find a row.
        given = first.column_kinds if isinstance(first.column_kinds, dict) else {}
        read = [name in kinds and given.get(name) != "ignore" for name in X.columns]
        return X.loc[:, read] if any(read) else X
    if not isinstance(first, ColumnTransformer) or not isinstance(X, pd.DataFrame | np.ndarray):
        return X
    frame = pd.DataFrame(X, copy=False)
    if isinstance(X, pd.DataFrame) and hasattr(first, "feature_names_in_"):
        # It takes a frame's columns by the names at fit, whatever has been added or moved since.
        return frame[list(first.feature_names_in_[_positions_read(first)])]
    return frame.iloc[:, _positions_read(first)]


def _positions_read(columns: ColumnTransformer) -> list[int]:
    """Among the columns at fit."""
    names = getattr(columns, "feature_names_in_", None)
    positions = pd.Series(range(columns.n_features_in_), index=names)
    kept, named = set(), set()
    for name, transformer, key in columns.transformers_:
        if name != "remainder":
            parts = [key.start, key.stop] if isinstance(key, slice) else np.ravel(key)
            by_name = any(isinstance(part, str) for part in parts)
            given = np.ravel((positions.loc if by_name else positions.iloc)[key])
            named |= set(given)
            inner = (steps_of(transformer) or [transformer])[0]
            if isinstance(inner, ColumnTransformer) and len(given):
                given = given[_positions_read(inner)]
            kept |= set() if transformer == "drop" else set(given)
    if columns.remainder != "drop":
        kept |= set(positions) - named
    return sorted(kept)


def _single_objects(X: Any) -> Sequence[Any]:
    """The elements of a sequence or of a single column, unless that is of numbers."""
    if not hasattr(X, "shape"):
        return X
    if X.shape[1:] not in ((), (1,)):
        return []
    column = np.asarray(X).ravel()
    return column.tolist() if column.dtype.kind in "OSUT" else []


def _from_objects(items: Sequence[Any], first: Any) -> Content | None:
    if isinstance(first, CountVectorizer | HashingVectorizer) and first.input != "file":
        items = [first.decode(item) if _is_string(item) else item for item in items]
    elif reads_images(first) or (_is_image(items[0]) and _is_image(items[len(items) - 1])):
        return Images(items, first if reads_images(first) else None)
    elif holds_written_vectors(items):
        return Table(pd.DataFrame(np.array(read_vectors(items))))
    texts = [_as_text(item) for item in items]
    return Texts([text or "" for text in texts]) if any(texts) and None not in texts else None


def _is_string(item: Any) -> bool:
    return isinstance(item, str | bytes | os.PathLike)


def _is_image(item: Any) -> bool:
    if isinstance(item, str | os.PathLike):
        # os.path, unlike Path, answers for a string too long to be a name.
        is_file = os.path.isfile(item)  # noqa: PTH113
        return is_file and Path(item).suffix.lower() in Image.registered_extensions()
    return isinstance(item, Image.Image) or getattr(item, "ndim", 0) in (2, 3)


def _is_record(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return all(map(pd.api.types.is_scalar, item))
    return isinstance(item, dict)


def _as_text(item: Any) -> str | None:
    """A string, a list of tokens or a missing value as text, and anything else as None."""
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, str | os.PathLike):
        return str(item)
    if isinstance(item, list | tuple) and all(isinstance(token, str) for token in item):
        return " ".join(item)
    return "" if pd.isna(item) is True else None
