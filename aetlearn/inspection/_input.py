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

from .._data.lazy import LazyArray
from .._estimators.pretrained import PretrainedFeaturizer
from ..plotting._base import steps_of
from ._content import Content
from ._images import Images
from ._tables import SparseTable, Table
from ._texts import Texts


def content_of(X: Any, features: Any, steps: Sequence[Any], n_rows: int) -> Content:
    """Wrap X, or what the clusterer got if X is of no kind that can be shown."""
    X = _columns_read(_plain(X), steps[0])
    if (n_given := X.shape[0] if hasattr(X, "shape") else len(X)) != n_rows:
        raise ValueError(
            f"X has {n_given} rows, but the pipeline made {n_rows} of them. A vectoriser takes "
            "a column such as X['text'], not a DataFrame."
        )
    index = X.index if isinstance(X, pd.Series | pd.DataFrame) else None
    if sp.issparse(X):
        return SparseTable(sp.csr_array(X))
    if items := _single_objects(X):
        if (content := _from_objects(items, steps[0], index)) is not None:
            return content
        if _are_vectors(items):
            return Table(pd.DataFrame(np.array(items), index=index))
        if not isinstance(X, list) or np.isscalar(items[0]) or _is_record(items[0]):
            return Table(pd.DataFrame(X))
        return content_of(features, features, steps[-1:], n_rows)
    for step in steps:
        spec = getattr(step, "input_spec_", None)
        if spec and spec.kind == "images" and (step is steps[0] or spec.row_shape == X.shape[1:]):
            return Images(X, step, index)
    embeds_images = isinstance(steps[0], PretrainedFeaturizer) and hasattr(steps[0], "value_range_")
    if X.ndim > 2 or embeds_images or getattr(steps[0], "image_shape", None) is not None:
        return Images(X, steps[0], index)
    return Table(pd.DataFrame(X, copy=False))


def _plain(X: Any) -> Any:
    """X as a list, an array, a sparse matrix or a pandas object."""
    if isinstance(X, pd.Series | pd.DataFrame | np.ndarray | LazyArray) or sp.issparse(X):
        return X
    if isinstance(X, torch.Tensor):
        return X.detach().cpu().to_dense().float().numpy()
    if hasattr(X, "columns"):
        return pd.DataFrame({name: np.asarray(X[name]) for name in X.columns})
    if hasattr(X, "__array__"):
        return np.asarray(X)
    rows = list(X)
    return np.asarray(rows) if _are_vectors(rows) else rows


def _are_vectors(rows: list[Any]) -> bool:
    return all(_is_vector(row) and len(row) == len(rows[0]) > 0 for row in rows)


def _is_vector(row: Any) -> bool:
    if isinstance(row, list | tuple):
        return all(isinstance(value, Real | np.bool_) for value in row)
    return getattr(row, "ndim", 0) == 1 and np.asarray(row).dtype.kind in "biuf"


def _columns_read(X: Any, first: Any) -> Any:
    """Leave out the columns that the model drops: they may be identifiers, or private."""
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


def _single_objects(X: Any) -> list[Any]:
    """The elements of a list or of a single column, unless that is of numbers."""
    if isinstance(X, list):
        return X
    if X.shape[1:] not in ((), (1,)):
        return []
    column = np.asarray(X).ravel()
    return column.tolist() if column.dtype.kind in "OSUT" else []


def _from_objects(items: list[Any], first: Any, index: pd.Index | None) -> Content | None:
    reads_images = getattr(getattr(first, "input_spec_", None), "kind", None) == "images"
    if isinstance(first, CountVectorizer | HashingVectorizer) and first.input != "file":
        items = [first.decode(item) if _is_string(item) else item for item in items]
    elif reads_images or (_is_image(items[0]) and _is_image(items[-1])):
        return Images(items, first, index)
    texts = [_as_text(item) for item in items]
    if any(texts) and None not in texts:
        return Texts([text or "" for text in texts], index)
    return None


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
