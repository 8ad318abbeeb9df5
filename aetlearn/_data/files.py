"""A list of image files as a source."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np
import torch
from torch import Tensor

from .decoding import Header, decode, read_header, try_each
from .dense import stored
from .sizing import resize
from .source import Source


def read_headers(paths: Sequence[str]) -> list[Header]:
    """Check that the files can be one data set, without decoding them."""
    headers = [item for item in try_each(read_header, paths) if isinstance(item, Header)]
    if len(headers) < len(paths):
        _raise_unreadable(paths)

    def first(condition: Callable[[Header], bool]) -> str | None:
        return next((p for p, h in zip(paths, headers, strict=True) if condition(h)), None)

    deep, shallow = first(lambda header: header.deep), first(lambda header: not header.deep)
    if deep and shallow:
        raise ValueError(
            f"The files mix bit depths, so their values have no common scale: {deep} has 16 "
            f"bits or more and {shallow} has 8. Convert them to one depth."
        )
    if lossy := first(lambda header: header.loses_bits):
        warnings.warn(
            f"Pillow reads only the top 8 bits of 16-bit colour files such as {lossy}. To keep "
            "all bits, load them with another library and pass arrays.",
            stacklevel=2,
        )
    return headers


class FileSource(Source):
    """Image files, decoded in threads when they are read."""

    def __init__(
        self, paths: Sequence[str], headers: Sequence[Header], shape: tuple[int, ...]
    ) -> None:
        self.paths = paths
        self.shape = shape
        self.deep = headers[0].deep
        self.enlarges = any(self._is_small(header.size) for header in headers)

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def values_per_row(self) -> int:
        return math.prod(self.shape)

    def read(self, rows: np.ndarray) -> Tensor:
        results = try_each(self._load, [self.paths[row] for row in rows])
        images = [image for image in results if isinstance(image, Tensor)]
        if len(images) < len(rows):
            _raise_unreadable(self.paths)
        return torch.cat(images)

    def kept(self) -> Source:
        return stored(self, self.shape, np.float32 if self.deep or self.enlarges else np.uint8)

    def _is_small(self, size: Sequence[int]) -> bool:
        return size[0] < self.shape[1] or size[1] < self.shape[2]

    def _load(self, path: str) -> Tensor:
        pixels = _finite_pixels(path, self.shape)
        image = resize(torch.from_numpy(pixels.astype(np.float32))[None], self.shape[1:])
        # Rounded here too, so that a picture is the same whether it was kept as bytes or not.
        return image if self.deep or self._is_small(pixels.shape[1:]) else image.round()


def _finite_pixels(path: str, shape: tuple[int, ...]) -> np.ndarray:
    pixels = decode(path, shape)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise ValueError("it contains NaN or infinity")
    return pixels


def _raise_unreadable(paths: Sequence[str]) -> NoReturn:
    """Try every file, so that one error can name all the bad ones."""

    def check(path: str) -> None:
        read_header(path)
        _finite_pixels(path, (1, 1, 1))

    results = zip(paths, try_each(check, paths), strict=True)
    lines = [f"  {path}: {error}" for path, error in results if error is not None]
    raise ValueError(
        f"{len(lines)} of {len(paths)} image files cannot be read. Repair them or leave them "
        "out of X:\n" + "\n".join(lines)
    )
