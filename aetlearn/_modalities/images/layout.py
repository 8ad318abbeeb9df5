"""Reading an array's axes as rows, channels, height and width."""

import math
from collections.abc import Sequence

from ..._data.lazy import Array


def has_channels_last(shape: Sequence[int], channel_axis: str | int) -> bool:
    """Decide whether one image of a three-axis shape is (h, w, c) rather than (c, h, w).

    "auto" takes the only end axis of size 4 or less, or else the only one of size 16 or less.
    """
    if channel_axis != "auto":
        return channel_axis == -1
    for max_channels in (4, 16):
        first, last = shape[0] <= max_channels, shape[-1] <= max_channels
        if first != last:
            return last
    raise ValueError(
        f"Cannot tell which axis of images of shape {tuple(shape)} holds the channels. Set "
        "channel_axis=1 for (n, channels, height, width) or channel_axis=-1 for "
        "(n, height, width, channels)."
    )


def fold(rows: Array, image_shape: Sequence[int] | None) -> Array:
    """Reshape rows to images of ``image_shape``, or to grey squares without one."""
    length = math.prod(rows.shape[1:])
    if image_shape is None:
        side = math.isqrt(length)
        if rows.ndim > 2:
            return rows
        if side * side != length:
            raise ValueError(
                f"Rows of {length} values are not square grey images. Say how they fold, as "
                "in image_shape=(height, width) or image_shape=(height, width, channels)."
            )
        return rows.reshape(len(rows), side, side)
    known = math.prod(size for size in image_shape if size != -1)
    shape = tuple(length // known if size == -1 else size for size in image_shape)
    same_axes = [size for size in shape if size > 1] == [n for n in rows.shape[1:] if n > 1]
    if math.prod(shape) != length or (rows.ndim > 2 and not same_axes):
        raise ValueError(
            f"image_shape={tuple(image_shape)} does not fit X, whose rows have shape "
            f"{rows.shape[1:]}."
        )
    return rows.reshape(len(rows), *shape)


def channels_first_shape(shape: tuple[int, ...], channels_last: bool) -> tuple[int, ...]:
    """The (c, h, w) of one (h, w), (h, w, c) or (c, h, w) image."""
    if len(shape) == 2:
        return 1, *shape
    return (shape[2], *shape[:2]) if channels_last else shape


def to_channels_first(images: Array, channels_last: bool) -> Array:
    """View (n, h, w), (n, h, w, c) or (n, c, h, w) images as (n, c, h, w)."""
    if images.ndim == 3:
        return images.reshape(len(images), 1, *images.shape[1:])
    return images.transpose(0, 3, 1, 2) if channels_last else images
