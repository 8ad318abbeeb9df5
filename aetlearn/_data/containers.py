"""Telling what the user's X is: paths, a sparse matrix, an array or a list of images."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from PIL import Image
from sklearn.utils import check_array
from torch.utils.data import DataLoader, Dataset, IterableDataset

from .frames import check_columns
from .lazy import Array, LazyArray, from_stored_array, is_stored_array
from .torch_data import DatasetRows, from_tensor


class Paths(list[str]):
    """Names of image files."""


@dataclass(frozen=True)
class MixedImages:
    """Images that differ in shape."""

    images: Sequence[np.ndarray] | DatasetRows
    shapes: Sequence[tuple[int, ...]]

    def __len__(self) -> int:
        return len(self.shapes)


def unpack(X: Any, images_only: bool) -> Paths | MixedImages | Array | sp.csr_array:
    """Take X out of its container, without copying an array or reading an image file."""
    if _is_ready(X, images_only):
        return X
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            f"X is the single name {os.fspath(X)[:200]!r}, but must have a row for each sample. "
            "For a folder of images, pass aetlearn.datasets.list_images(folder)."
        )
    if X is None or isinstance(X, Mapping | set | Iterator):
        raise TypeError(f"X must be an array, a sparse matrix or a list, got {type(X).__name__}.")
    if isinstance(X, DataLoader | IterableDataset):
        raise TypeError(
            f"X is a {type(X).__name__}, whose rows cannot be read by their number. Pass a Dataset "
            "with __len__ and __getitem__, such as loader.dataset, or each batch to partial_fit."
        )
    if isinstance(X, list | tuple | Dataset) and not len(X):  # type: ignore[arg-type]
        raise ValueError("X has no rows (0 samples).")
    if isinstance(X, Dataset):
        return _from_dataset(DatasetRows(X))
    if isinstance(X, torch.Tensor):
        X = from_tensor(X)
    if is_stored_array(X):
        return _with_checked_shape(from_stored_array(X))
    items = _objects_in(X)
    if np.ma.is_masked(X) or any(map(np.ma.is_masked, items)):
        raise ValueError("X holds a masked array with masked values. Fill them first.")
    if len(items) and all(isinstance(item, str | os.PathLike) for item in items):
        return _paths(items, images_only)
    if len(items) and any(isinstance(item, str | os.PathLike) for item in items):
        row = next(i for i, item in enumerate(items) if not isinstance(item, str | os.PathLike))
        raise ValueError(f"X mixes paths with other values: row {row} is {items[row]!r:.80}.")
    if any(isinstance(item, Image.Image) for item in items):
        raise TypeError("X holds Pillow images. Pass their paths, or numpy.asarray of each.")
    if len(items) and all(isinstance(item, np.ndarray | torch.Tensor) for item in items):
        X = _arrays(items)
        if isinstance(X, MixedImages):
            return X
    elif len(items) and all(isinstance(item, list | tuple) for item in items):
        X = items  # such as a column of embeddings, read from JSON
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


def _objects_in(X: Any) -> Sequence[Any]:
    """The elements of a list or of a single column of objects, and otherwise nothing."""
    if isinstance(X, list | tuple):
        return X
    shape = getattr(X, "shape", ())
    if sp.issparse(X) or not (len(shape) == 1 or shape[1:] == (1,)):
        return ()
    column = np.asarray(X).ravel()
    return column.tolist() if column.dtype.kind in "OUT" else ()


def _paths(items: Sequence[Any], images_only: bool) -> Paths:
    paths = Paths(os.fspath(item) for item in items)
    # os.path.exists, unlike Path.exists, answers for a string too long to be a name.
    if not images_only and not any(map(os.path.exists, paths)):
        raise ValueError(
            f"X holds strings, which are read as paths of images, but none exists: the first is "
            f"{paths[0][:80]!r}. Text needs a vectoriser first, as in "
            "make_pipeline(TfidfVectorizer(), estimator)."
        )
    if os.path.isdir(paths[0]):  # noqa: PTH112
        raise ValueError(
            f"X names the folder {Path(paths[0])}. Pass aetlearn.datasets.list_images(folder)."
        )
    return paths


def _arrays(items: Sequence[Any]) -> MixedImages | np.ndarray:
    arrays = [from_tensor(item) if isinstance(item, torch.Tensor) else item for item in items]
    shapes = [array.shape for array in arrays]
    _check_rows(shapes, [array.dtype for array in arrays], map(_exceeds_a_byte, arrays))
    return np.stack(arrays) if len(set(shapes)) == 1 else MixedImages(arrays, shapes)


def _from_dataset(items: DatasetRows) -> MixedImages | Array:
    """Look at each item once, since any may differ in shape, and keep none."""
    each = (items[row] for row in range(len(items)))
    looks = ((item.shape, item.dtype, _exceeds_a_byte(item)) for item in each)
    shapes, dtypes, deep = zip(*looks, strict=True)
    if items.pillow_channels is None and set(map(len, shapes)) == {2, 3}:
        return _from_dataset(DatasetRows(items.dataset, pillow_channels=3))  # as for files
    _check_rows(shapes, dtypes, deep)
    if len(set(shapes)) > 1:
        return MixedImages(items, shapes)
    array = LazyArray(
        lambda rows: np.stack([items[row] for row in rows]),
        (len(items), *shapes[0]),
        np.result_type(*set(dtypes)),
        costly=True,
    )
    return _with_checked_shape(array)


def _exceeds_a_byte(image: np.ndarray) -> bool:
    """uint16 is chosen for its depth. Other integer types hold 8-bit pixels as well."""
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
        for row, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True)):
            if len(shape) not in (2, 3) or 0 in shape or dtype.kind not in "biuf":
                raise ValueError(
                    f"The rows of X differ in shape, so each must be an image with two or three "
                    f"axes, but row {row} is {dtype} of shape {shape}."
                )
