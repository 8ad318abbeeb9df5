"""Wrapping X as texts, images or a table, with the checks that a fit uses."""

import os
from collections.abc import Sequence
from itertools import islice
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
from .._data.frames import objects_in
from .._modalities.texts.strings import texts_in
from ..plotting._sheet import reads_images
from ._content import Content
from ._frames import as_pandas, as_table, is_record
from ._ignored import Ignored, warn_of_ignored
from ._images import Images
from ._pipelines import Kinds, columns_read, with_fitted_names
from ._tables import SparseTable, Table
from ._texts import Texts

_N_NAMES_JUDGED = 20


def content_of(
    X: Any, steps: Sequence[Any], ignored: Ignored, n_rows: int, name: str = "X"
) -> Content | None:
    """Wrap the input of these steps. None if it holds nothing that a report can or may show."""
    if isinstance(X, str | os.PathLike):
        raise TypeError(f"X must have a row for each sample, but is the single name {X!r:.80}.")
    first = steps[0] if steps else None
    is_vectorizer = isinstance(first, CountVectorizer | HashingVectorizer)
    X = X if (frame := as_pandas(X)) is None else frame
    if (n_given := X.shape[0] if hasattr(X, "shape") else len(X)) != n_rows:
        advice = " A vectoriser takes a column such as X['text'], not a DataFrame."
        raise ValueError(
            f"{name} has {n_given} rows, but the model has labelled {n_rows}."
            + advice * is_vectorizer
        )
    if not hasattr(X, "__getitem__") and not sp.issparse(X):
        X = list(X)  # such as the values of a dict
    X, kinds = _without_private_columns(X, first, ignored)
    if X is None:
        warn_of_ignored(f"{name} has only such data")
        return None
    items = (
        X.ravel().tolist() if isinstance(X, np.ndarray) and X.dtype.kind == "S" else objects_in(X)
    )
    if is_vectorizer and getattr(first, "input", None) != "file":
        X = items = [_decoded(item, first) for item in items]
    if len(items) and isinstance(items[0], Image.Image):  # unpack would decode them all
        return Images(items, first if reads_images(first) else None)
    is_frame = isinstance(X, pd.DataFrame) and not len(items)
    rows = X if is_frame else _unpacked(X, items)
    if rows is not None and (content := _from_unpacked(rows, steps, kinds)) is not None:
        return content
    cells = [_as_string(item) for item in items]
    has_text = any(isinstance(cell, str) and cell for cell in cells)
    if has_text and (texts := texts_in(cells, sure=True)) is not None:
        return Texts(texts)
    if isinstance(X, Sequence) and not (np.isscalar(X[0]) or is_record(X[0])):
        return None
    return Table(pd.DataFrame(X), kinds)


def _without_private_columns(X: Any, first: Any, ignored: Ignored) -> tuple[Any, Kinds]:
    """X, or None if nothing is left of it, and the kinds that the fit gave to its columns."""
    selects = isinstance(first, ColumnTransformer) or hasattr(first, "column_kinds_")
    if not (selects or ignored):
        return X, {}
    if isinstance(X, pd.Series) or (frame := as_table(X)) is None:
        return None if ignored.includes(getattr(X, "name", None), X) else X, {}
    read, kinds = columns_read(with_fitted_names(frame, first), first)
    read = ignored.drop_columns(read)
    if not kinds and read.shape == frame.shape:
        return X, {}  # which may be no table at all, but flat images or lists of words
    return read if read.shape[1] else None, kinds


def _unpacked(X: Any, items: Sequence[Any]) -> Any:
    """None for what only a fit on a table or on texts accepts, or no fit at all."""
    try:
        return unpack(X, images_only=False)
    except (TypeError, ValueError):
        if holds_written_vectors(items) or _name_images(items):  # damaged, but no texts either
            raise
        return None


def _from_unpacked(rows: Any, steps: Sequence[Any], kinds: Kinds) -> Content | None:
    """None for strings that name no image files."""
    first = steps[0] if steps else None
    reader = first if reads_images(first) else None
    if sp.issparse(rows):
        return SparseTable(sp.csr_array(rows))
    if isinstance(rows, MixedImages):
        return Images(rows.images, reader)
    if isinstance(rows, Paths):
        return Images(rows, reader) if reader is not None or _name_images(rows) else None
    for step in steps:  # flat rows may be images too
        row_shape = getattr(getattr(step, "input_spec_", None), "row_shape", None)
        if reads_images(step) and (step is first or row_shape == rows.shape[1:]):
            return Images(rows, step)
    if rows.shape[1:-1] not in ((), (1,)):
        return Images(rows, None)
    if not isinstance(rows, pd.DataFrame):  # vectors may come as batches of one
        rows = pd.DataFrame(rows[:].reshape(len(rows), -1), copy=False)
    return Table(rows, kinds)


def _decoded(item: Any, vectorizer: Any) -> Any:
    """The vectoriser knows the encoding, and whether strings are file names."""
    return vectorizer.decode(item) if isinstance(item, str | bytes | os.PathLike) else item


def _name_images(items: Sequence[Any]) -> bool:
    """Judged by the names alone, so that a missing file gets an error and is not read as text."""
    names = [item for item in islice(items, _N_NAMES_JUDGED) if isinstance(item, str | os.PathLike)]
    suffixes = [Path(name).suffix.lower() for name in names if "://" not in str(name)]
    return sum(suffix in Image.registered_extensions() for suffix in suffixes) > len(names) / 2


def _as_string(item: Any) -> Any:
    """Bytes, a path or a list of tokens as a string, and anything else unchanged."""
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    if isinstance(item, list | tuple) and all(isinstance(token, str) for token in item):
        return " ".join(item)
    return str(item) if isinstance(item, os.PathLike) else item
