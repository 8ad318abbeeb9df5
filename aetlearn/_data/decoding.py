"""One image file, read by Pillow."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import joblib
import numpy as np
from PIL import ExifTags, Image, ImageOps

from .sizing import crop_box

MAX_PIXELS = 500_000_000
T = TypeVar("T")

_GREY_MODES = ("1", "L", "LA", "La")
_pixel_limit_lock = threading.RLock()


class Header(NamedTuple):
    size: tuple[int, int]  # upright (height, width)
    colour: bool
    deep: bool  # more than 8 bits a value
    loses_bits: bool


def read_header(path: str) -> Header:
    with Image.open(path) as image:
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")
        # A phone's MPO is one JPEG photo followed by its previews.
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise ValueError("it has several pages or frames; save each as its own file")
        deep = _is_deep(image)
        loses_bits = not deep and any(";16" in str(tile.args) for tile in image.tile)
        # A PNG's getexif() would decode the picture. Pillow reports a TIFF's size upright.
        if "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) >= 5:
            width, height = height, width
        return Header((height, width), not deep and image.mode not in _GREY_MODES, deep, loses_bits)


def decode(path: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return the upright picture as (c, h, w), reduced towards ``shape`` if it is far larger."""
    channels, height, width = shape
    with Image.open(path) as opened:
        opened.draft(None, (2 * max(height, width),) * 2)
        image = ImageOps.exif_transpose(opened)
    if _is_deep(image):
        return np.repeat(np.asarray(image, dtype=np.float32)[None], channels, axis=0)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB" if channels == 3 else "L")
    # Whole-number reduction first, so that a large picture never becomes a float array.
    factor = crop_box(image.size[::-1], (height, width))[2] // (4 * height)
    if factor > 1:
        image = image.reduce(factor)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def try_each(read: Callable[[str], T], paths: Iterable[str]) -> list[T | Exception]:
    """Read the files in threads. A file that fails gives its exception in place of a result."""

    def attempt(path: str) -> T | Exception:
        try:
            return read(os.fspath(path))
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            return error

    with _our_pixel_limit(), ThreadPoolExecutor(min(16, joblib.cpu_count())) as pool:
        return list(pool.map(attempt, paths))


def _is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


@contextmanager
def _our_pixel_limit() -> Iterator[None]:
    """Lift Pillow's process-wide limit, which refuses a 200-megapixel phone's photos."""
    with _pixel_limit_lock:
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before
