"""Detecting what the user's X is: paths, a sparse matrix, an array or a list of images."""

import io
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from PIL import Image
from sklearn.utils import check_array
from torch.utils.data import DataLoader, Dataset, IterableDataset

from .embeddings import holds_written_vectors, read_vectors
from .frames import check_columns, objects_in
from .lazy import Array, LazyArray, from_stored_array, is_stored_array
from .torch_data import DatasetRows, from_tensor

# Objects that hold data in several ways, by an attribute that identifies them, with advice.
_WRAPPERS = {
    "obsm": 'Pass its matrix adata.X, or an embedding such as adata.obsm["X_pca"].',
    "column_names": 'Pass one column, such as dataset["text"], or dataset.to_pandas().',
    "collect": "Collect it first, as with X.collect().",
}


class Paths(list[str]):
    """Names of image files."""


@dataclass(frozen=True)
class MixedImages:
    """Images that may differ in shape."""

    images: Sequence[np.ndarray] | DatasetRows
    shapes: Sequence[tuple[int, ...]]
    like_files: bool = False  # as Pillow images are: a grey one suits a model for colour

    def __len__(self) -> int:
        return len(self.shapes)


def unpack(X: Any, images_only: bool) -> Paths | MixedImages | Array | sp.csr_array:
    """Take X out of its container, without copying an array or reading an image file."""
    if _is_ready(X, images_only):
        return X
    _check_container(X)
    if isinstance(X, Dataset):
        return _from_dataset(DatasetRows(X))
    if isinstance(X, torch.Tensor):
        X = from_tensor(X)
    if is_stored_array(X):
        return _with_checked_shape(from_stored_array(X))
    items = objects_in(X)
    # Before the list is made, so that a lazy column's pictures are never all in memory.
    if len(items) and isinstance(items[0], Image.Image):
        return _from_dataset(DatasetRows(items), like_files=True)
    if len(items) and _is_encoded(items[0]):
        raise TypeError(
            f"X holds bytes or open files: row 0 is {items[0]!r:.40}. Open pictures first, as with "
            "PIL.Image.open(io.BytesIO(data)), and decode texts."
        )
    if isinstance(X, Sequence):
        X = items = list(items)
    if np.ma.is_masked(X) or any(map(np.ma.is_masked, items)):
        raise ValueError("X holds a masked array with masked values. Fill them first.")
    if holds_written_vectors(items):
        items = read_vectors(items)
    if _all_are(items, str | os.PathLike, "paths"):
        return _paths(items)
    if _all_are(items, np.ndarray | torch.Tensor | list | tuple | Image.Image, "vectors or images"):
        if any(isinstance(item, Image.Image) for item in items):
            return _from_dataset(DatasetRows(items), like_files=True)
        X = _arrays(items)
        if isinstance(X, MixedImages):
            return X
    check_columns(X)
    array = check_array(
        X,
        accept_sparse=False if images_only else ["csr", "csc", "coo"],
        allow_nd=True,
        ensure_all_finite=False,  # checked by the batch, so that a memmap is not copied
        input_name="X",
    )
    if array.dtype.kind not in "biuf":
        array = array.astype(np.float64)
    return _with_checked_shape(array)


def _is_ready(X: Any, images_only: bool) -> bool:
    """Whether X would pass all checks unchanged. They cost more than a small network's pass."""
    plain = type(X) is np.ndarray or (type(X) in (sp.csr_array, sp.csr_matrix) and not images_only)
    return plain and X.dtype.kind in "biuf" and 2 <= X.ndim <= 4 and 0 not in X.shape


def _with_checked_shape(array: Array) -> Array:
    if array.ndim > 4 or 0 in array.shape:
        raise ValueError(
            f"X has shape {array.shape}. Expected rows of values, or images as (n, height, "
            "width), (n, height, width, channels) or (n, channels, height, width)."
        )
    return array


def _check_container(X: Any) -> None:
    """Refuse containers without random access to rows, and say what to pass."""
    kind = type(X).__name__
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            f"X is the single name {os.fspath(X)[:200]!r}, but must have a row for each sample. "
            "For a folder of images, pass aetlearn.datasets.list_images(folder)."
        )
    if X is None or isinstance(X, Mapping | MappingView | set | Iterator | bytes | Image.Image):
        raise TypeError(f"X must be an array, a sparse matrix or a list, got {kind}.")
    if isinstance(X, DataLoader | IterableDataset):
        raise TypeError(
            f"X is a {kind}, whose rows cannot be read by their number. Pass a Dataset "
            "with __len__ and __getitem__, such as loader.dataset, or each batch to partial_fit."
        )
    if not hasattr(X, "__array__"):  # a frame may have a column of such a name
        for attribute, advice in _WRAPPERS.items():
            if hasattr(X, attribute):
                raise TypeError(f"X must be an array, a frame or a list, got {kind}. {advice}")
    if isinstance(X, Sequence | Dataset) and not len(X):  # type: ignore[arg-type]
        raise ValueError("X has no rows (0 samples).")


def _is_encoded(item: Any) -> bool:
    """The Parquet files of ``datasets`` hold each picture as a dict."""
    return isinstance(item.get("bytes") if isinstance(item, dict) else item, bytes | io.IOBase)


def _all_are(items: Sequence[Any], kind: Any, name: str) -> bool:
    """Whether all items are of a kind. If only some are, raise an error for the first other."""
    of_kind = [isinstance(item, kind) for item in items]
    if any(of_kind) and not all(of_kind):
        row = of_kind.index(False)
        raise ValueError(f"X mixes {name} with other values: row {row} is {items[row]!r:.80}.")
    return any(of_kind)


def _paths(items: Sequence[Any]) -> Paths:
    paths = Paths(os.fspath(item) for item in items)
    if os.path.isdir(paths[0]):  # noqa: PTH112
        raise ValueError(
            f"X names the folder {Path(paths[0])}. Pass aetlearn.datasets.list_images(folder)."
        )
    return paths


def _arrays(items: Sequence[Any]) -> MixedImages | np.ndarray:
    arrays = [_as_array(item) for item in items]
    shapes = [array.shape for array in arrays]
    _check_rows(shapes, [array.dtype for array in arrays], map(_exceeds_a_byte, arrays))
    return np.stack(arrays) if len(set(shapes)) == 1 else MixedImages(arrays, shapes)


def _as_array(item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        return from_tensor(item)
    array = np.asarray(item)
    # As objects, or one string would turn the numbers beside it into strings too.
    return np.array(item, dtype=object) if array.dtype.kind in "US" else array


def _from_dataset(items: DatasetRows, like_files: bool = False) -> MixedImages | Array:
    """Look at each item once, since any may differ in shape, and keep none."""
    each = (items[row] for row in range(len(items)))
    looks = ((item.shape, item.dtype, _exceeds_a_byte(item)) for item in each)
    shapes, dtypes, deep = zip(*looks, strict=True)
    if items.pillow_channels is None and set(map(len, shapes)) == {2, 3}:
        return _from_dataset(DatasetRows(items.dataset, pillow_channels=3), like_files)
    _check_rows(shapes, dtypes, deep)
    if like_files or len(set(shapes)) > 1:
        return MixedImages(items, shapes, like_files)
    array = LazyArray(
        lambda rows: np.stack([items[row] for row in rows]),
        (len(items), *shapes[0]),
        np.result_type(*set(dtypes)),
        costly=True,
    )
    return _with_checked_shape(array)


def _exceeds_a_byte(image: np.ndarray) -> bool:
    """uint16 always means 16-bit pixels. Other wide integer types may hold 8-bit ones."""
    if image.ndim < 2 or image.dtype.kind not in "iu" or image.itemsize == 1:
        return False
    return image.dtype.type is np.uint16 or bool(image.max(initial=0) > 255)


def _check_rows(
    shapes: Sequence[tuple[int, ...]], dtypes: Sequence[np.dtype], deep: Iterable[bool]
) -> None:
    """Check that separate arrays can be the rows of one X."""
    if len(shapes[0]) >= 2 and len({dtype.type for dtype in dtypes}) > 1:
        # Among wide integers alone, a picture that stays within a byte is just a dark one.
        has_depth = any(dtype.itemsize == 1 or dtype.type is np.uint16 for dtype in dtypes)
        pairs = zip(dtypes, deep, strict=True)
        scales = [(t.kind == "f", t.kind == "b", has_depth and own) for t, own in pairs]
        for row, scale in enumerate(scales):
            if scale != scales[0]:
                raise ValueError(
                    f"The images may not share a scale: row 0 is {dtypes[0]} and row {row} is "
                    f"{dtypes[row]}. Convert them to one type and range."
                )
    if len(set(shapes)) > 1:
        usual = Counter(shapes).most_common(1)[0][0]
        for row, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True)):
            is_image = len(shape) in (2, 3) and 0 not in shape and dtype.kind in "biuf"
            if shape != usual if len(usual) < 2 else not is_image:
                raise ValueError(
                    f"The rows of X differ in shape, which only images with two or three axes "
                    f"may: row {row} is {dtype} of shape {shape}, and others have shape {usual}."
                )
