"""The size that images are trained at, and the rule that brings them to it."""

import math

import numpy as np
import torch.nn.functional as F
from torch import Tensor

_THIN_SIDE = 16


def training_size(
    sizes: np.ndarray, image_size: str | int | tuple[int, int], sides: tuple[int, int]
) -> tuple[int, int]:
    """Resolve ``image_size`` for images of the given (height, width) sizes.

    "auto" keeps the aspect ratio of the median image, and scales it to an area between
    those of the squares with the two ``sides``.
    """
    if isinstance(image_size, int | np.integer):
        return int(image_size), int(image_size)
    if not isinstance(image_size, str):
        return int(image_size[0]), int(image_size[1])
    height, width = np.median(sizes, axis=0)
    side = math.sqrt(height * width)
    scale = float(np.clip(side, *sides)) / side
    scale = max(scale, min(1, _THIN_SIDE / min(height, width)))  # spare thin strips
    return round(height * scale), round(width * scale)


def crop_box(size: tuple[int, ...], target: tuple[int, ...]) -> tuple[int, int, int, int]:
    """Top, left, height and width of the largest central part with the target's aspect ratio."""
    height = max(1, min(size[0], round(size[1] * target[0] / target[1])))
    width = max(1, min(size[1], round(size[0] * target[1] / target[0])))
    return (size[0] - height) // 2, (size[1] - width) // 2, height, width


def resize(images: Tensor, size: tuple[int, ...]) -> Tensor:
    """Scale a batch to cover ``size`` without distortion, and cut off what sticks out."""
    if tuple(images.shape[2:]) == tuple(size):
        return images
    top, left, height, width = crop_box(images.shape[2:], size)
    images = images[:, :, top : top + height, left : left + width]
    return F.interpolate(images, size, mode="bilinear", antialias=height > size[0])
