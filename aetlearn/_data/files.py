"""A list of image files as a source."""

import math
import warnings
from collections.abc import Iterable, Sequence
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from .decoding import VANISHING_ADVICE, Header, TooLargeError, decode, read_header, try_each
from .dense import stored
from .no_data import NoDataCheck
from .sizing import resize_one
from .source import Source

# A file over the limits is refused at once, unless decoding the others takes less than a second.
_QUICKLY_DECODED_PIXELS = 5_000_000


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
    if lossy := next((p for p, h in zip(paths, headers, strict=True) if h.loses_bits), None):
        warnings.warn(
            f"Pillow reads only the top 8 bits of 16-bit colour files such as {lossy}. To keep "
            "all bits, load them with another library and pass arrays.",
            stacklevel=2,
        )
    if banded := next((p for p, h in zip(paths, headers, strict=True) if h.loses_bands), None):
        warnings.warn(
            f"Pillow leaves out the extra bands of files such as {banded}. To keep all bands, "
            "load them with another library and pass arrays.",
            stacklevel=2,
        )
    return headers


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
        self.deep = headers[0].deep
        self.enlarges = any(self._is_small(header.size) for header in headers)
        self.check_no_data = NoDataCheck()
        self.warned_of_vanishing = False

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def values_per_row(self) -> int:
        return math.prod(self.shape)

    def read(self, rows: np.ndarray) -> Tensor:
        row_of = {self.paths[row]: row for row in rows}
        vanishing = []

        def load(path: str) -> Tensor:
            pixels, vanishes = decode(path, self.shape)
            if vanishes:
                vanishing.append(path)
            if self.deep:
                self.check_no_data(pixels[None], np.array([row_of[path]]))
            return self._resize(pixels)

        most_pixels = _most_pixels(self.headers[row] for row in rows)
        results = try_each(load, [self.paths[row] for row in rows], most_pixels)
        images = [image for image in results if isinstance(image, Tensor)]
        if len(images) < len(rows):
            errors = _decode_all(self.paths, self.headers)
            if not any(errors):  # not the files' fault: a lack of memory, say
                raise next(error for error in results if isinstance(error, Exception))
            _raise_unreadable(self.paths, errors)
        if vanishing and not self.warned_of_vanishing:
            self.warned_of_vanishing = True
            warnings.warn(f"Pictures such as {min(vanishing)} are {VANISHING_ADVICE}", stacklevel=2)
        return torch.cat(images)

    def kept(self) -> Source:
        return stored(self, self.shape, np.float32 if self.deep or self.enlarges else np.uint8)

    def _is_small(self, size: Sequence[int]) -> bool:
        return size[0] < self.shape[1] or size[1] < self.shape[2]

    def _resize(self, pixels: np.ndarray) -> Tensor:
        image = resize_one(pixels, self.shape[1:]).expand(1, *self.shape)
        # Rounded here too, so that a picture is the same whether it was kept as bytes or not.
        return image if self.deep or self._is_small(pixels.shape[1:]) else image.round()


def _most_pixels(headers: Iterable[Header]) -> int:
    return max((math.prod(header.size) for header in headers), default=1)


def _decode_all(
    paths: Sequence[str], headers: Sequence[Header | Exception]
) -> list[Exception | None]:
    def check(path: str) -> None:
        decode(path, (3, 8, 8))

    good = [(path, h) for path, h in zip(paths, headers, strict=True) if isinstance(h, Header)]
    errors = iter(try_each(check, [path for path, _ in good], _most_pixels(h for _, h in good)))
    return [next(errors) if isinstance(header, Header) else header for header in headers]


def _raise_unreadable(paths: Sequence[str], results: Sequence[object]) -> NoReturn:
    """One error names all the bad files."""
    pairs = zip(paths, results, strict=True)
    lines = [f"  {path}: {error}" for path, error in pairs if isinstance(error, Exception)]
    raise ValueError(
        f"{len(lines)} of {len(paths)} image files cannot be read. Repair them or leave them "
        "out of X:\n" + "\n".join(lines)
    )
