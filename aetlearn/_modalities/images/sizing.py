"""The size that images are trained at, and the rule that brings them to it."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# At this size a network's first layer takes gigabytes for each image.
MAX_TRAINING_PIXELS = 4096**2
# Only a thin strip comes near this. It keeps a file's header from setting the training size.
MAX_AUTO_PIXELS = 512**2
_MIN_SHORT_SIDE = 16


def given_size(image_size: str | int | tuple[int, ...]) -> tuple[int, int] | None:
    """The (height, width) that ``image_size`` asks for, or None for "auto"."""
    if isinstance(image_size, str):
        return None
    height, width = map(int, np.broadcast_to(image_size, 2))
    if height * width > MAX_TRAINING_PIXELS:
        raise ValueError(
            f"image_size={image_size!r} is over the limit of {MAX_TRAINING_PIXELS:,} pixels. It "
            "is the size that images are scaled to for training, usually 32 to 224."
        )
    return height, width


def training_size(
    sizes: np.ndarray, image_size: str | int | tuple[int, int], sides: tuple[int, int]
) -> tuple[int, int]:
    """Resolve ``image_size`` for images of the given (height, width) sizes.

    "auto" keeps the aspect ratio of the median image, and scales it to an area between
    those of the squares with the two ``sides``.
    """
    if size := given_size(image_size):
        return size
    height, width = np.median(sizes, axis=0)
    side = math.sqrt(height * width)
    scale = float(np.clip(side, *sides)) / side
    scale = max(scale, min(1, _MIN_SHORT_SIDE / min(height, width)))  # keep thin strips legible
    if height * width * scale**2 > MAX_AUTO_PIXELS:
        raise ValueError(
            f'For strips of {height:.0f} x {width:.0f}, image_size="auto" is over its limit of '
            f"{MAX_AUTO_PIXELS:,} pixels. Set image_size=(height, width), or cut them into pieces."
        )
    return round(height * scale), round(width * scale)


def crop_box(size: tuple[int, ...], target: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Top, left, height and width of the largest central part with the target's aspect ratio."""
    height, width = (
        torch.sym_max(1, torch.sym_min(size[i], _rounded(size[1 - i] * target[i], target[1 - i])))
        for i in (0, 1)
    )
    return (size[0] - height) // 2, (size[1] - width) // 2, height, width


def _rounded(dividend: int, divisor: int) -> int:
    """``round(dividend / divisor)`` in the integer arithmetic that ONNX has for sizes."""
    return (2 * dividend + divisor - 1 + dividend // divisor % 2) // (2 * divisor)


def resize(images: Tensor, size: tuple[int, ...]) -> Tensor:
    """Centre-crop a batch to the aspect ratio of ``size``, and scale it to that size."""
    if tuple(images.shape[2:]) == tuple(size):
        return images
    top, left, height, width = crop_box(images.shape[2:], size)
    return _scale(images[:, :, top : top + height, left : left + width], size)


def resize_one(pixels: np.ndarray, size: tuple[int, ...]) -> Tensor:
    """Resize a (c, h, w) array to a batch of one. Only the part that is kept becomes floats."""
    top, left, height, width = crop_box(pixels.shape[1:], size)
    part = pixels[:, top : top + height, left : left + width].astype(np.float32, copy=False)
    image = torch.from_numpy(part)[None]
    return image if pixels.shape[1:] == tuple(size) else _scale(image, size)


def _scale(images: Tensor, size: tuple[int, ...]) -> Tensor:
    return F.interpolate(images, size, mode="bilinear", antialias=images.shape[2] > size[0])
