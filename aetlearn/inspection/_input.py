"""Wrapping X as texts, images or a table, with the checks that a fit uses."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from PIL import Image
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer

from .._data.containers import MixedImages, Paths, unpack
from .._data.embeddings import holds_written_vectors
from .._data.frames import as_frame, objects_in
from .._modalities.texts.strings import texts_in
from ..plotting._base import steps_of
from ..plotting._sheet import reads_images
from ._content import Content
from ._images import Images
from ._tables import SparseTable, Table
from ._texts import Texts


def content_of(X: Any, steps: Sequence[Any], n_rows: int, name: str = "X") -> Content | None:
    """Wrap the input of these steps. None if it holds objects that a report cannot show."""
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"X must have a row for each sample, but is the single name {X!r:.80}.")
    first = steps[0] if steps else None
    is_vectorizer = isinstance(first, CountVectorizer | HashingVectorizer)
    X = _columns_read(X if (frame := as_pandas(X)) is None else frame, first)
    if (n_given := X.shape[0] if hasattr(X, "shape") else len(X)) != n_rows:
        advice = " A vectoriser takes a column such as X['text'], not a DataFrame."
        raise ValueError(
            f"{name} has {n_given} rows, but the model has labelled {n_rows}."
            + advice * is_vectorizer
        )
    if not hasattr(X, "__getitem__") and not sp.issparse(X):
        X = list(X)  # such as the values of a dict
    items = (
        X.ravel().tolist() if isinstance(X, np.ndarray) and X.dtype.kind == "S" else objects_in(X)
    )
    if is_vectorizer and getattr(first, "input", None) != "file":
        X = items = [_decoded(item, first) for item in items]
    if len(items) and isinstance(items[0], Image.Image):  # unpack would decode them all
        return Images(items, first if reads_images(first) else None)
    is_frame = isinstance(X, pd.DataFrame) and not len(items)
    rows = X if is_frame else _unpacked(X, items)
    if rows is not None and (content := _from_unpacked(rows, steps)) is not None:
        return content
    cells = [_as_string(item) for item in items]
    has_text = any(isinstance(cell, str) and cell for cell in cells)
    if has_text and (texts := texts_in(cells, sure=True)) is not None:
        return Texts(texts)
    if isinstance(X, Sequence) and not (np.isscalar(X[0]) or _is_record(X[0])):
        return None
    return Table(pd.DataFrame(X), getattr(first, "column_kinds_", None))


def _unpacked(X: Any, items: Sequence[Any]) -> Any:
    """None for what only a fit on a table or on texts accepts, or no fit at all."""
    try:
        return unpack(X, images_only=False)
    except (TypeError, ValueError):
        if holds_written_vectors(items):  # damaged ones, which are no texts either
            raise
        return None


def _from_unpacked(rows: Any, steps: Sequence[Any]) -> Content | None:
    """None for strings that name no image files."""
    first = steps[0] if steps else None
    reader = first if reads_images(first) else None
    if sp.issparse(rows):
        return SparseTable(sp.csr_array(rows))
    if isinstance(rows, MixedImages):
        return Images(rows.images, reader)
    if isinstance(rows, Paths):
        are_images = reader is not None or (_is_image_file(rows[0]) and _is_image_file(rows[-1]))
        return Images(rows, reader) if are_images else None
    for step in steps:  # flat rows may be images too
        row_shape = getattr(getattr(step, "input_spec_", None), "row_shape", None)
        if reads_images(step) and (step is first or row_shape == rows.shape[1:]):
            return Images(rows, step)
    if rows.shape[1:-1] not in ((), (1,)):
        return Images(rows, None)
    if not isinstance(rows, pd.DataFrame):  # vectors may come as batches of one
        rows = pd.DataFrame(rows[:].reshape(len(rows), -1), copy=False)
    return Table(rows, getattr(first, "column_kinds_", None))


def as_pandas(X: Any) -> pd.DataFrame | pd.Series | None:
    """A frame or a column of any library, without the need for Arrow."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X
    if (frame := as_frame(X)) is None:
        return None
    columns = {}
    for column in frame.iter_columns():
        # NumPy would turn integers with missing values into floats, which changes long ids.
        has_missing = column.dtype.is_integer() and column.null_count()
        values = pd.array(column.to_list()) if has_missing else column.to_numpy()
        columns[column.name or 0] = list(values) if values.ndim > 1 else values
    return pd.DataFrame(columns)


def _columns_read(X: Any, first: Any) -> Any:
    """Leave out the columns that the model drops: they may be identifiers, or private."""
    if isinstance(X, pd.DataFrame) and (kinds := getattr(first, "column_kinds_", None)):
        # Columns that it ignores automatically, such as ids, stay: they help to find a row.
        given = first.column_kinds if isinstance(first.column_kinds, dict) else {}
        read = [name in kinds and given.get(name) != "ignore" for name in X.columns]
        return X.loc[:, read] if any(read) else X
    if not isinstance(first, ColumnTransformer) or not isinstance(X, pd.DataFrame | np.ndarray):
        return X
    frame = pd.DataFrame(X, copy=False)
    if isinstance(X, pd.DataFrame) and hasattr(first, "feature_names_in_"):
        # It selects by the names at fit, whatever columns have been added or moved since.
        return frame[list(first.feature_names_in_[_positions_read(first)])]
    return frame.iloc[:, _positions_read(first)]


def _positions_read(columns: ColumnTransformer) -> list[int]:
    """The positions, among the columns at fit, of those that it does not drop."""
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


def _decoded(item: Any, vectorizer: Any) -> Any:
    """The vectoriser knows the encoding, and whether strings are file names."""
    return vectorizer.decode(item) if isinstance(item, str | bytes | os.PathLike) else item


def _is_image_file(name: str) -> bool:
    # os.path, unlike Path, does not raise for a string that is too long for a file name.
    is_file = os.path.isfile(name)  # noqa: PTH113
    return is_file and Path(name).suffix.lower() in Image.registered_extensions()


def _is_record(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return all(map(pd.api.types.is_scalar, item))
    return isinstance(item, dict)


def _as_string(item: Any) -> Any:
    """Bytes, a path or a list of tokens as a string, and anything else unchanged."""
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, list | tuple) and all(isinstance(token, str) for token in item):
        return " ".join(item)
    return str(item) if isinstance(item, os.PathLike) else item
