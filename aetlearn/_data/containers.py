"""Telling what the user's X is: paths, a sparse matrix, an array or a list of images."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from PIL import Image
from sklearn.utils import check_array


class Paths(list[str]):
    """Names of image files."""


class MixedImages(list[np.ndarray]):
    """Images that differ in shape."""


def unpack(X: Any, images_only: bool) -> Paths | MixedImages | np.ndarray | sp.csr_array:
    """Take X out of its container, without copying an array or reading a file."""
    if isinstance(X, str | os.PathLike):
        raise ValueError(
            f"X is the single name {os.fspath(X)[:200]!r}, but must have a row for each sample. "
            "For a folder of images, pass aetlearn.datasets.list_images(folder)."
        )
    if X is None or isinstance(X, dict | set | Iterator):
        raise TypeError(f"X must be an array, a sparse matrix or a list, got {type(X).__name__}.")
    if isinstance(X, list | tuple) and not X:
        raise ValueError("X has no rows (0 samples).")
    if isinstance(X, torch.Tensor):
        X = _from_tensor(X)
    if np.ma.is_masked(X):
        raise ValueError("X is a masked array with masked values. Fill them first.")
    items = _objects_in(X)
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
    array = check_array(
        X,
        accept_sparse=False if images_only else ["csr", "csc", "coo"],
        allow_nd=True,
        ensure_all_finite=False,  # checked by the batch, so that a memmap is not copied
        input_name="X",
    )
    if array.dtype.kind not in "biuf":
        array = array.astype(np.float64)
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


def _from_tensor(tensor: torch.Tensor) -> np.ndarray | sp.coo_array:
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), tensor.shape)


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
    arrays = [_from_tensor(item) if isinstance(item, torch.Tensor) else item for item in items]
    first = arrays[0]
    if first.ndim >= 2:
        scale = (first.dtype.kind == "f", first.dtype == np.uint16, first.dtype == bool)
        for row, array in enumerate(arrays):
            if (array.dtype.kind == "f", array.dtype == np.uint16, array.dtype == bool) != scale:
                raise ValueError(
                    f"The images may not share a scale: row 0 is {first.dtype} and row {row} is "
                    f"{array.dtype}. Convert them to one type and range."
                )
    if all(array.shape == first.shape for array in arrays):
        return np.stack(arrays)
    for row, array in enumerate(arrays):
        if array.ndim not in (2, 3) or array.size == 0 or array.dtype.kind not in "biuf":
            raise ValueError(
                f"The rows of X differ in shape, so each must be an image with two or three "
                f"axes, but row {row} is {array.dtype} of shape {array.shape}."
            )
    return MixedImages(arrays)
