"""Images resized, cropped and scaled as a pretrained model expects them."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import joblib
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..._data.dense import ArraySource, ImageListSource
from ..._data.source import Source
from ..vectors.units import warn_if_rescaled
from .files import FileSource

_BYTE_RANGE = (0.0, 255.0)
# Data that peaks below this is not taken for 8-bit pixels. A higher value would also stretch
# sets of dark photos; a lower one would leave grey levels such as 0..16 nearly black.
_MIN_BYTE_PEAK = 64
# Float pictures overshoot their range by about this share after resizing or filtering.
_OVERSHOOT = 0.1
# Pixels are outliers if they are at most this share of at most this share of the images, and widen
# the range by this factor. A lower factor would also drop the highlights of ordinary sets.
_OUTLIER_SHARE, _OUTLIER_FACTOR = 0.02, 4
_MIN_IMAGES = 5  # with fewer, an outlier cannot be told from a bright image


@dataclass(frozen=True)
class Framing:
    """A pretrained model's preprocessing: a resize, then a centre crop."""

    resize: int | tuple[int, int]  # the shorter side, or a (height, width) that may distort
    crop: tuple[int, int]
    resample: int  # Pillow's filter
    # Where an odd margin is halved: transformers rounds down, and timm to the nearest even number.
    rounding: Callable[[float], int] = math.floor

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """Frame a float32 image of shape (channels, height, width)."""
        size = image.shape[1:]
        resized = (
            [self.resize * side // min(size) for side in size]
            if isinstance(self.resize, int)
            else self.resize
        )
        # The crop in the original's coordinates, so that what is cut off is never computed.
        top, bottom = self._kept_span(size[0], resized[0], self.crop[0])
        left, right = self._kept_span(size[1], resized[1], self.crop[1])
        box = left, top, right, bottom
        planes = [Image.fromarray(p).resize(self.crop[::-1], self.resample, box) for p in image]
        return np.array(planes)

    def to_size(self, size: tuple[int, int]) -> "Framing":
        """The same crop ratio at another output size."""
        margins = np.broadcast_to(self.resize, 2) / self.crop
        height, width = (math.ceil(side) for side in margins * size)
        resize = max(height, width) if isinstance(self.resize, int) else (height, width)
        return replace(self, resize=resize, crop=size)

    def _kept_span(self, side: int, resized: int, kept: int) -> tuple[float, float]:
        start = self.rounding((resized - kept) / 2)
        return start * side / resized, (start + kept) * side / resized


class FramedSource(Source):
    """The images of another source, framed from their own size, with ``value_range`` as 0..1."""

    def __init__(
        self, source: Source, framing: Framing, channels: int, value_range: tuple[float, float]
    ) -> None:
        self.source = source
        self.framing = framing
        self.shape = (channels, *framing.crop)
        self.value_range = value_range

    def __len__(self) -> int:
        return len(self.source)

    def read(self, rows: np.ndarray) -> Tensor:
        if isinstance(self.source, FileSource):
            images = self.source.map_whole(self._frame, rows, self.shape)
        else:
            with ThreadPoolExecutor(min(16, joblib.cpu_count())) as pool:
                images = list(pool.map(self._frame_row, rows[:, None]))
        return torch.from_numpy(np.stack(images))

    def _frame_row(self, row: np.ndarray) -> np.ndarray:
        assert isinstance(self.source, ArraySource | ImageListSource)
        return self._frame(self.source.read_whole(row)[0].numpy())

    def _frame(self, image: np.ndarray) -> np.ndarray:
        (black, white), image = self.value_range, image.astype(np.float32, copy=False)
        # Clip the filter's overshoot as uint8 would, but keep inputs that were out of range.
        framed = self.framing(image).clip(min(black, image.min()), max(white, image.max()))
        return np.broadcast_to((framed - black) / (white - black), self.shape)


def pixel_range(source: Source) -> tuple[float, float]:
    """The values that stand for black and for white."""
    if _is_byte_files(source):
        return _BYTE_RANGE
    extremes = np.empty((2, len(source)))
    start = 0
    for pixels in map(np.asarray, source.chunks()):
        extremes[:, start : start + len(pixels)] = pixels.min((1, 2, 3)), pixels.max((1, 2, 3))
        start += len(pixels)
    return _robust_range(source, *extremes)


def _black_and_white(low: float, high: float) -> tuple[float, float]:
    for white, min_peak in (1.0, 0), (255.0, _MIN_BYTE_PEAK):
        if low >= -_OVERSHOOT * white and min_peak <= high <= (1 + _OVERSHOOT) * white:
            return 0.0, white
    return (low, high) if low < high else (min(low, 0.0), max(high, 0.0))


def _robust_range(source: Source, lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
    """A hot pixel in one image would set the range, and leave all the others nearly flat."""
    whole = _black_and_white(float(lows.min()), float(highs.max()))
    low = float(np.quantile(lows, _OUTLIER_SHARE, method="higher"))
    high = float(np.quantile(highs, 1 - _OUTLIER_SHARE, method="lower"))
    if len(lows) < _MIN_IMAGES or low >= high:
        return whole
    # An image with more than a few extreme pixels does widen the range.
    for pixels in map(np.asarray, source.chunks(np.flatnonzero((lows < low) | (highs > high)))):
        bulk = np.quantile(pixels, (_OUTLIER_SHARE, 1 - _OUTLIER_SHARE), axis=(1, 2, 3))
        low, high = min(low, float(bulk.min())), max(high, float(bulk.max()))
    usual = _black_and_white(low, high)
    return usual if np.ptp(whole) > _OUTLIER_FACTOR * np.ptp(usual) else whole


def check_channels(source: Source, channels: int, wanted: int, model: str) -> None:
    if channels not in (1, wanted) and not isinstance(source, FileSource):
        raise ValueError(
            f"X has images of {channels} channels, but {model} takes "
            f"{'1' if wanted == 1 else f'1 or {wanted}'}. Select those to use, as in "
            f"X[..., :{wanted}]."
        )


def warn_if_out_of_range(source: Source, value_range: tuple[float, float]) -> None:
    if not (_is_byte_files(source) and value_range == _BYTE_RANGE):  # avoids decoding a sample
        warn_if_rescaled(source, value_range)


def _is_byte_files(source: Source) -> bool:
    return isinstance(source, FileSource) and source.is_bytes
