"""Sources over arrays: vectors, images of one size, and images of many."""

import math
import tempfile
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._modalities.images.layout import to_channels_first
from .._modalities.images.no_data import NoDataFiller
from .._modalities.images.sizing import resize
from .containers import MixedImages
from .lazy import Array, LazyArray
from .source import Source, as_float32, send, spread_rows

# Resized images are kept in memory up to this size, and in a temporary file beyond it.
_MEMORY_BYTES = 2**29
_MAX_OFFSET_RATIO = 1e4  # median over spread; beyond it float32 keeps under three digits
_SHARE_OF_FREE_GPU_MEMORY = 0.25


class ArraySource(Source):
    """Rows of an (n, d) or (n, c, h, w) array, which is never written to or copied whole."""

    def __init__(
        self, array: Array, shape: tuple[int, ...], offset: np.ndarray | None = None
    ) -> None:
        self.array = array
        self.offset = offset
        self.shape = shape
        self.fill_no_data = NoDataFiller()

    def __len__(self) -> int:
        return len(self.array)

    @property
    def values_per_row(self) -> int:
        return max(math.prod(self.shape), math.prod(self.array.shape[1:]))

    def read(self, rows: np.ndarray) -> Tensor:
        batch = self.read_whole(rows)
        return resize(batch, self.shape[1:]) if batch.ndim == 4 else batch

    def read_whole(self, rows: np.ndarray) -> Tensor:
        """The rows before images are resized."""
        values = self.array[rows]
        batch = as_float32(values if self.offset is None else values - self.offset, rows)
        if batch.ndim == 4 and self.array.dtype.itemsize > 1:
            self.fill_no_data(batch.numpy(), rows)
        return batch

    def kept(self) -> Source:
        shrinks = math.prod(self.shape) < math.prod(self.array.shape[1:])
        costly = isinstance(self.array, LazyArray) and self.array.costly and self.array.ndim == 4
        return stored(self, self.shape) if shrinks or costly else self

    def on_device(self, device: torch.device) -> Source:
        if device.type != "cuda":
            return self
        # The driver counts as taken what torch's allocator keeps from earlier fits for reuse.
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        room = _SHARE_OF_FREE_GPU_MEMORY * (torch.cuda.mem_get_info(device)[0] + cached)
        fits = 4 * len(self) * math.prod(self.shape) <= room
        return ResidentSource(self, device) if fits else self


def far_offsets(array: Any) -> np.ndarray | None:
    """The medians of columns, such as timestamps, whose differences float32 would round away."""
    sample = np.asarray(array[spread_rows(len(array), 200)], dtype=np.float64)
    with np.errstate(invalid="ignore"):  # reading the rows raises for NaN and infinity
        low, median, high = np.quantile(sample, (0.1, 0.5, 0.9), axis=0)
        far = (abs(median) > _MAX_OFFSET_RATIO * (high - low)) & (np.ptp(sample, axis=0) > 0)
        far &= (high > low) | (abs(median) > _MAX_OFFSET_RATIO * np.ptp(sample, axis=0))
    return np.where(far, median, 0.0) if far.any() else None


class ResidentSource(Source):
    """A source that is held entirely in a device's memory."""

    def __init__(self, source: ArraySource, device: torch.device) -> None:
        self.shape = source.shape
        self.tensor = _read_into(torch.empty(len(source), *self.shape, device=device), source)

    def __len__(self) -> int:
        return len(self.tensor)

    def read(self, rows: np.ndarray) -> Tensor:
        return self.tensor[send(torch.from_numpy(rows), self.tensor.device)]


class ImageListSource(Source):
    """Images of different sizes."""

    def __init__(self, images: MixedImages, channels_last: bool, shape: tuple[int, ...]) -> None:
        self.images = images.images
        self.channels_last = channels_last
        self.shape = shape
        self.fill_no_data = NoDataFiller()

    def __len__(self) -> int:
        return len(self.images)

    def read(self, rows: np.ndarray) -> Tensor:
        images = (resize(self.read_whole(row), self.shape[1:]) for row in rows[:, None])
        return torch.cat([image.expand(1, *self.shape) for image in images])

    def read_whole(self, row: np.ndarray) -> Tensor:
        """One image at its own size, as a batch."""
        pixels = to_channels_first(self.images[row[0]][None], self.channels_last)
        image = as_float32(np.asarray(pixels), row)
        self.fill_no_data(image.numpy(), row)
        return image

    def kept(self) -> Source:
        return stored(self, self.shape)


def stored(source: Source, shape: tuple[int, ...], dtype: type = np.float32) -> ArraySource:
    """Read a source once and keep the result, in memory if it fits and on disk if not."""
    whole = (len(source), *shape)
    if math.prod(whole) * np.dtype(dtype).itemsize <= _MEMORY_BYTES:
        array = _read_into(torch.from_numpy(np.empty(whole, dtype)), source).numpy()
        return ArraySource(array, shape)
    # Written through the file, since a full disk under a memory map kills the process.
    with tempfile.TemporaryFile(prefix="aetlearn-") as file:
        for chunk in source.chunks():
            file.write(np.asarray(chunk).astype(dtype).tobytes())
        file.flush()
        return ArraySource(np.memmap(file, dtype=dtype, mode="r", shape=whole), shape)


def _read_into(tensor: Tensor, source: Source) -> Tensor:
    start = 0
    for chunk in source.chunks():
        assert isinstance(chunk, Tensor)
        tensor[start : start + len(chunk)] = chunk
        start += len(chunk)
    return tensor
