"""Arrays whose rows are fetched when they are asked for: HDF5, Zarr and sparse tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class LazyArray:
    """A minimal read-only array. ``reshape`` and ``transpose`` must keep the first axis."""

    fetch: Callable[[np.ndarray], np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype
    costly: bool = False  # whether a fit should cache the rows, and not fetch them in each epoch

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return self.fetch(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)

    def reshape(self, *shape: int) -> "LazyArray":
        return replace(self, fetch=lambda rows: self[rows].reshape(-1, *shape[1:]), shape=shape)

    def transpose(self, *axes: int) -> "LazyArray":
        shape = tuple(self.shape[axis] for axis in axes)
        return replace(self, fetch=lambda rows: self[rows].transpose(axes), shape=shape)


Array = np.ndarray | LazyArray


def is_stored_array(X: Any) -> bool:
    """Whether X is no NumPy array but its slices are, as with h5py and Zarr."""
    dtype = getattr(X, "dtype", None)
    return (
        not (isinstance(X, np.ndarray) or sp.issparse(X))
        and isinstance(dtype, np.dtype)
        and dtype.kind in "biuf"
        and len(getattr(X, "shape", ())) >= 2
        and hasattr(X, "__getitem__")
        and isinstance(X[:1], np.ndarray)
    )


def from_stored_array(X: Any) -> LazyArray:
    if isinstance(X, LazyArray):
        return X
    whole_rows = (slice(None),) * (len(X.shape) - 1)

    def fetch(rows: np.ndarray) -> np.ndarray:
        # h5py takes each row once and in order, and reads a slice far faster than a list.
        distinct, order = np.unique(rows, return_inverse=True)
        start, stop = int(distinct[0]), int(distinct[-1]) + 1
        index = slice(start, stop) if stop - start == len(distinct) else (distinct, *whole_rows)
        return X[index][order]

    return LazyArray(fetch, tuple(map(int, X.shape)), X.dtype)


def from_sparse(X: sp.spmatrix | sp.sparray) -> LazyArray:
    matrix = sp.csr_array(X)
    return LazyArray(lambda rows: matrix[rows].toarray(), matrix.shape, matrix.dtype)
