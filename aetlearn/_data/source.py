"""The interface behind which every kind of input is read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict, TypeVar

import numpy as np
import torch
from torch import Tensor

from .._sparse import Rows, SparseRows

Kind = Literal["images", "vectors", "documents", "tables", "texts"]
T = TypeVar("T")

_VALUES_PER_CHUNK = 2**22


class Pretrained(TypedDict):
    """The frozen model that images are read through."""

    model: str
    revision: str
    original: str  # what a folder with a copy of its files is compared with
    size: tuple[int, int]
    channels: int
    value_range: tuple[float, float]  # black and white
    n_features: int
    whitening: tuple[np.ndarray, np.ndarray] | None  # a mean and axes


@dataclass(frozen=True)
class InputSpec:
    """What a fit learned about the form of its input."""

    kind: Kind
    # One row as the network gets it: (channels, height, width) or (n_columns,).
    shape: tuple[int, ...]
    # One row as the user gave it. None for files and for images of mixed sizes.
    row_shape: tuple[int, ...] | None = None
    # (channels, height, width) of the user's images, and whether their channels came last.
    image_shape: tuple[int, ...] | None = None
    channels_last: bool = True
    # The columns of a sparse matrix that are in use, in the order of the network's weights.
    columns: np.ndarray | None = None
    # What is subtracted from vectors before they become float32, where a column is far from zero.
    offset: np.ndarray | None = None
    # The minimum and the maximum of dense input.
    value_range: tuple[float, float] | None = None
    # Of vectors, the trimmed range of each column and of the rows' lengths.
    typical_ranges: np.ndarray | None = None
    pretrained: Pretrained | None = None
    # Whether the network gets that model's vectors in place of the images.
    embedded: bool = False
    # The fitted TableEncoder or TextEncoder, for a table or texts.
    reader: Any = field(default=None, repr=False)


class Source(ABC):
    """Rows that can be read in any order, a batch at a time."""

    shape: tuple[int, ...]  # of one row, where rows are dense

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    def values_per_row(self) -> int:
        """How many numbers reading one row takes, about."""
        return math.prod(self.shape)

    @abstractmethod
    def read(self, rows: np.ndarray) -> Rows:
        """Return these rows as float32."""

    def date_columns(self) -> np.ndarray:
        """The positions, within a row, of the values that encode dates."""
        return np.empty(0, int)

    def has_categories(self) -> bool:
        return False

    def are_empty(self, rows: np.ndarray) -> np.ndarray:
        """Which of these rows have only missing values."""
        return np.zeros(len(rows), dtype=bool)

    def may_be_duplicates(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which pairs of rows, whose points nearly coincide, are also alike as they were read."""
        return np.ones(len(rows), dtype=bool)

    def kept(self) -> "Source":
        """Return the same rows in a form that is cheap to read many times."""
        return self

    def on_device(self, device: torch.device) -> "Source":
        """Return the same rows, held by the device if they fit there."""
        return self

    def chunks(self, rows: np.ndarray | None = None, size: int | None = None) -> Iterator[Rows]:
        """Read the rows in order, a bounded number at a time."""
        rows = np.arange(len(self)) if rows is None else rows
        size = size or max(1, _VALUES_PER_CHUNK // self.values_per_row)
        parts = (rows[i : i + size] for i in range(0, len(rows), size))
        if len(rows) <= size:  # nothing for a thread to read ahead
            return (self.read(part) for part in parts)
        return read_ahead(self.read, parts)


def read_ahead(read: Callable[[np.ndarray], T], parts: Iterable[np.ndarray]) -> Iterator[T]:
    """Map ``read`` over ``parts`` in a thread that stays one part ahead of the caller."""
    with ThreadPoolExecutor(1) as pool:
        pending = None
        for part in parts:
            previous, pending = pending, pool.submit(read, part)
            if previous is not None:
                yield previous.result()
        if pending is not None:
            yield pending.result()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a tensor to the device without making the host wait for it."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def send_rows(rows: Rows, device: torch.device) -> Rows:
    if isinstance(rows, SparseRows):
        return SparseRows(*(send(part, device) for part in rows))
    return send(rows, device)


def as_float32(values: np.ndarray, rows: np.ndarray) -> Tensor:
    """Cast the values of the given rows, and refuse those that are not finite."""
    with np.errstate(over="ignore"):
        cast = np.array(values, dtype=np.float32, order="C")
    if values.dtype.kind == "f" and not np.isfinite(cast).all():
        first = int(np.argwhere(~np.isfinite(cast))[0, 0])
        cause = "NaN" if np.isnan(cast[first]).any() else "infinity or a value beyond float32"
        raise ValueError(f"Input X contains {cause} in row {rows[first]}. Impute or drop it.")
    return torch.from_numpy(cast)


def affordable_rows(wanted: int, values_per_row: int, max_values: int = 2**21) -> int:
    """The size of a sample that fits in memory: ``wanted``, or less if the rows are wide."""
    return min(wanted, max(500, max_values // values_per_row))


def spread_rows(n_rows: int, at_most: int) -> np.ndarray:
    """A random sample of row numbers, the same on every call, in increasing order."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    # Not a stride, which would see one class only of rows that cycle through the classes.
    return np.sort(np.random.RandomState(0).permutation(n_rows)[:at_most])
