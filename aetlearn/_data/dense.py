"""Sources over arrays: vectors, images of one size, and images of many."""

import math
import tempfile
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .sizing import resize
from .source import Source, as_float32, send

# Resized images are kept in memory up to this size, and in a temporary file beyond it.
_MEMORY_BYTES = 2**29
_SHARE_OF_FREE_GPU_MEMORY = 0.25


class ArraySource(Source):
    """Rows of an (n, d) or (n, c, h, w) array, which is never written to or copied whole."""

    def __init__(self, array: np.ndarray, shape: tuple[int, ...]) -> None:
        self.array = array
        self.shape = shape

    def __len__(self) -> int:
        return len(self.array)

    @property
    def values_per_row(self) -> int:
        return max(math.prod(self.shape), math.prod(self.array.shape[1:]))

    def read(self, rows: np.ndarray) -> Tensor:
        batch = as_float32(self.array[rows], rows)
        return resize(batch, self.shape[1:]) if batch.ndim == 4 else batch

    def kept(self) -> Source:
        shrinks = math.prod(self.shape) < math.prod(self.array.shape[1:])
        return stored(self, self.shape) if shrinks else self

    def on_device(self, device: torch.device) -> Source:
        if device.type != "cuda":
            return self
        room = _SHARE_OF_FREE_GPU_MEMORY * torch.cuda.mem_get_info(device)[0]
        fits = 4 * len(self) * math.prod(self.shape) <= room
        return ResidentSource(self, device) if fits else self


class ResidentSource(Source):
    """Rows held whole by a device."""

    def __init__(self, source: ArraySource, device: torch.device) -> None:
        self.tensor = torch.empty(len(source), *source.shape, device=device)
        start = 0
        for chunk in source.chunks():
            assert isinstance(chunk, Tensor)
            self.tensor[start : start + len(chunk)] = chunk.to(device)
            start += len(chunk)

    def __len__(self) -> int:
        return len(self.tensor)

    @property
    def values_per_row(self) -> int:
        return math.prod(self.tensor.shape[1:])

    def read(self, rows: np.ndarray) -> Tensor:
        return self.tensor[send(torch.from_numpy(rows), self.tensor.device)]


class ImageListSource(Source):
    """Images of different sizes, each a (c, h, w) array."""

    def __init__(self, images: Sequence[np.ndarray], shape: tuple[int, ...]) -> None:
        self.images = images
        self.shape = shape

    def __len__(self) -> int:
        return len(self.images)

    @property
    def values_per_row(self) -> int:
        return math.prod(self.shape)

    def read(self, rows: np.ndarray) -> Tensor:
        singles = (as_float32(self.images[row][None], row[None]) for row in rows)
        return torch.cat([resize(single, self.shape[1:]) for single in singles])

    def kept(self) -> Source:
        return stored(self, self.shape)


def stored(source: Source, shape: tuple[int, ...], dtype: type = np.float32) -> ArraySource:
    """Read a source once and keep the result, in memory if it fits and on disk if not."""
    whole = (len(source), *shape)
    array: np.ndarray
    if math.prod(whole) * np.dtype(dtype).itemsize <= _MEMORY_BYTES:
        array, start = np.empty(whole, dtype), 0
        for values in map(np.asarray, source.chunks()):
            array[start : start + len(values)] = values
            start += len(values)
    else:
        # Written through the file, since a full disk under a memory map kills the process.
        with tempfile.TemporaryFile(prefix="aetlearn-") as file:
            for chunk in source.chunks():
                file.write(np.asarray(chunk).astype(dtype).tobytes())
            file.flush()
            array = np.memmap(file, dtype=dtype, mode="r", shape=whole)
    return ArraySource(array, shape)
