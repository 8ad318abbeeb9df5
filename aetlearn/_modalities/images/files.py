"""A list of image files as a source."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from ..._data.dense import stored
from ..._data.source import Source
from .decoding import Header, TooLargeError, decode, read_header, try_each
from .no_data import NoDataFiller
from .sizing import resize_one

# A file over the limits is refused at once, unless decoding the others takes less than a second.
_QUICKLY_DECODED_PIXELS = 5_000_000
T = TypeVar("T")


def read_headers(paths: Sequence[str]) -> list[Header]:
    """Check that the files can be one data set, without decoding them."""
    results = try_each(read_header, paths)
    headers = [item for item in results if isinstance(item, Header)]
    if len(headers) < len(paths):
        too_large = any(isinstance(item, TooLargeError) for item in results)
        slow = sum(math.prod(header.size) for header in headers) > _QUICKLY_DECODED_PIXELS
        _raise_unreadable(paths, results if too_large and slow else _decode_all(paths, results))
    examples = {header.depth: path for path, header in zip(paths, headers, strict=True)}
    if len(examples) > 1:
        found = " and ".join(f"{path} has {depth}" for depth, path in examples.items())
        raise ValueError(
            f"The files mix bit depths, so their values have no common scale: {found}. Convert "
            "them to one depth."
        )
    return headers


def shared_channels(headers: Sequence[Header]) -> int:
    """The files' number of channels if they all agree, and otherwise 3."""
    counts = {header.channels for header in headers}
    return counts.pop() if len(counts) == 1 else 3


def find_unreadable(paths: Sequence[str]) -> dict[str, Exception]:
    """Decode every file, and return the error of each that fails."""
    results = zip(paths, _decode_all(paths, try_each(read_header, paths)), strict=True)
    return {path: error for path, error in results if error is not None}


class FileSource(Source):
    """Image files, decoded in threads when they are read."""

    def __init__(
        self, paths: Sequence[str], headers: Sequence[Header], shape: tuple[int, ...]
    ) -> None:
        self.paths = paths
        self.headers = headers
        self.shape = shape
        self.is_bytes = all(header.is_bytes for header in headers)
        self.enlarges = any(self._is_small(header.size) for header in headers)
        self.fill_no_data = NoDataFiller()
        self.warned_of_bands = False

    def __len__(self) -> int:
        return len(self.paths)

    def read(self, rows: np.ndarray) -> Tensor:
        return torch.cat(self.map_whole(self._resize, rows, self.shape))

    def map_whole(
        self, function: Callable[[np.ndarray], T], rows: np.ndarray, shape: tuple[int, ...]
    ) -> list[T]:
        """Apply ``function`` in threads to the uncropped images. Large ones are downsampled."""
        row_of = {self.paths[row]: row for row in rows}

        def load(path: str) -> T:
            pixels = decode(path, shape)
            if pixels.dtype.kind == "f":
                self.fill_no_data(pixels[None], np.array([row_of[path]]))
            return function(pixels)

        max_pixels = _max_pixels(self.headers[row] for row in rows)
        results = try_each(load, [self.paths[row] for row in rows], max_pixels)
        if failures := [result for result in results if isinstance(result, Exception)]:
            errors = _decode_all(self.paths, self.headers, shape[0])
            if not any(errors):  # not the files' fault: a lack of memory, say
                raise failures[0]
            _raise_unreadable(self.paths, errors)
        banded = [row for row in rows if self.headers[row].channels > max(3, shape[0])]
        if banded and not self.warned_of_bands:
            self.warned_of_bands = True
            warnings.warn(
                f"Pictures such as {self.paths[banded[0]]} are read without their extra bands, "
                "which the model or the other files do not have.",
                stacklevel=2,
            )
        return cast(list[T], results)

    def kept(self) -> Source:
        in_bytes = self.is_bytes and not self.enlarges
        return stored(self, self.shape, np.uint8 if in_bytes else np.float32)

    def _is_small(self, size: Sequence[int]) -> bool:
        return size[0] < self.shape[1] or size[1] < self.shape[2]

    def _resize(self, pixels: np.ndarray) -> Tensor:
        image = resize_one(pixels, self.shape[1:]).expand(1, *self.shape)
        # Rounded here too, so that a picture is the same whether it was kept as bytes or not.
        in_bytes = pixels.dtype == np.uint8 and not self._is_small(pixels.shape[1:])
        return image.round() if in_bytes else image


def _max_pixels(headers: Iterable[Header]) -> int:
    """A band of floats takes as much memory as a whole pixel of bytes."""
    return max((math.prod(h.size) * (1 if h.is_bytes else h.channels) for h in headers), default=1)


def _decode_all(
    paths: Sequence[str], headers: Sequence[Header | Exception], channels: int | None = None
) -> list[Exception | None]:
    def check(path: str) -> None:
        decode(path, (channels, 8, 8))

    good = [(path, h) for path, h in zip(paths, headers, strict=True) if isinstance(h, Header)]
    errors = iter(try_each(check, [path for path, _ in good], _max_pixels(h for _, h in good)))
    return [next(errors) if isinstance(header, Header) else header for header in headers]


def _raise_unreadable(paths: Sequence[str], results: Sequence[object]) -> NoReturn:
    """One error names all the bad files."""
    pairs = zip(paths, results, strict=True)
    lines = [f"  {path}: {error}" for path, error in pairs if isinstance(error, Exception)]
    errors = (error for error in results if isinstance(error, Exception))
    lacks_codec = all(isinstance(error, ImportError) for error in errors)
    raise (ImportError if lacks_codec else ValueError)(
        f"{len(lines)} of {len(paths)} image files cannot be read. Repair them or leave them "
        "out of X:\n" + "\n".join(lines)
    )
