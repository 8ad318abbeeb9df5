"""Decoding one image file into pixels."""

import math
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, cast

import joblib
import numpy as np
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import PREFIXES, TiffImageFile
from tifffile import TiffFile, TiffPage

from . import tiff
from .pictures import has_colour, is_deep, orientation, pixels_of, turn_upright
from .sizing import crop_box

# Above a 200-megapixel photo. Pillow holds up to four bytes for each pixel.
MAX_PIXELS = 250_000_000
MAX_SIDE = 100_000
T = TypeVar("T")
# Colour of 16 bits is read as fractions within 0..255, so that it mixes with other photos.
Depth = Literal["8 bits or 16-bit colour", "integers of 16 bits or more", "floating-point values"]

# Formats whose further frames are separate images, and not an animation, layers or previews.
_STACK_FORMATS = ("DCX", "IM", "MIC", "SPIDER")
_LUMINANCE = np.array([[0.299, 0.587, 0.114]], np.float32)  # as in Pillow's conversion
_OVER_LIMIT = f"it is over the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side"
_pillow_settings_lock = threading.RLock()


class TooLargeError(ValueError):
    """A file declares a picture beyond the limits."""


class Header(NamedTuple):
    size: tuple[int, int]  # upright (height, width)
    channels: int
    depth: Depth
    is_bytes: bool


def read_header(path: str) -> Header:
    with _open(path) as image:
        if isinstance(image, TiffPage):
            size, channels = (image.imagelength, image.imagewidth), tiff.n_bands(image)
            turned = tiff.orientation(image) >= 5
            is_float, is_bytes = image.sampleformat == 3, tiff.is_bytes(image)
            deep = not (is_bytes or tiff.is_16_bit_rgb(image))
        else:
            size, channels = (image.height, image.width), 3 if has_colour(image) else 1
            # Pillow reports a TIFF's size upright.
            turned = not isinstance(image, TiffImageFile) and orientation(image) >= 5
            is_float, deep = image.mode == "F", is_deep(image)
            is_bytes = not (deep or _has_low_bytes(image))
    depth: Depth = "integers of 16 bits or more" if deep else "8 bits or 16-bit colour"
    upright = (size[1], size[0]) if turned else size
    return Header(upright, channels, "floating-point values" if is_float else depth, is_bytes)


def decode(path: str, shape: tuple[Any, ...]) -> np.ndarray:
    """Return the upright picture, reduced towards ``shape`` if it is far larger.

    It has one channel or those of ``shape``, where None stands for the file's own.
    """
    channels, *size = shape
    with _open(path) as image:
        if isinstance(image, TiffPage):
            pixels = _to_channels(tiff.read_pixels(image, channels), channels)
            if tiff.is_bytes(image):
                pixels = pixels.round().astype(np.uint8)
        else:
            image.draft(None, (2 * max(size),) * 2)
            has_low_bytes = _has_low_bytes(image)
            turn_upright(image, orientation(image, loaded=True))
            # Downsample by an integer factor first, so that a large image never becomes floats.
            factor = max(1, crop_box(image.size[::-1], tuple(size))[2] // (4 * size[0]))
            if has_low_bytes:
                high = pixels_of(image, 3)
                image.close()  # frees its pixels
                pixels = _to_channels(_with_low_bytes(path, high, factor), channels)
            else:
                pixels = pixels_of(image, channels, factor)
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        raise ValueError("it contains NaN or infinity")
    return pixels


def decode_opened(image: Image.Image, channels: int | None = None) -> np.ndarray:
    """Read a Pillow image of the user's as its file would be read, and leave it as it is."""
    turn = orientation(image, loaded=True)
    return pixels_of(image if turn == 1 else turn_upright(image.copy(), turn), channels)


def try_each(
    read: Callable[[str], T], paths: Iterable[str], max_pixels: int = 1
) -> list[T | Exception]:
    """Read the files in threads. A file that fails gives its exception in place of a result.

    ``max_pixels`` is the largest file's. Fewer threads are used for large files, to bound memory.
    """

    def attempt(path: str) -> T | Exception:
        try:
            return read(os.fspath(path))
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            return error.with_traceback(None)  # whose frames would keep the pixels alive

    threads = max(1, min(16, joblib.cpu_count(), MAX_PIXELS // max_pixels))
    with _our_pillow_settings(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(attempt, paths))


@contextmanager
def _open(path: str) -> Iterator[Image.Image | TiffPage]:
    """The main picture of a file, within the limits and not yet decoded."""
    with ExitStack() as stack:
        file = stack.enter_context(Path(path).open("rb"))
        try:
            if file.read(4) in PREFIXES:
                page = tiff.main_page(stack.enter_context(TiffFile(file, offset=0, is_ome=False)))
                if (image := tiff.pillow_image(file, page)) is None:
                    n_values = max(page.size, math.prod(page.chunks))
                    _check_size(page.imagewidth, page.imagelength, n_values)
                    yield page
                    return
            else:
                image = Image.open(file)
            stack.callback(image.close)
            if image.format in _STACK_FORMATS and getattr(image, "n_frames", 1) > 1:
                raise ValueError(tiff.STACK)
            _check_size(*image.size, image.width * image.height)
            yield image
        except Image.DecompressionBombError as error:
            raise TooLargeError(_OVER_LIMIT) from error
        except Image.UnidentifiedImageError as error:
            raise ValueError("it is no picture in a format that Pillow reads") from error


def _check_size(width: int, height: int, n_pixels: int) -> None:
    if n_pixels > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise TooLargeError(f"{_OVER_LIMIT}: {width} x {height}")


def _to_channels(bands: np.ndarray, channels: int | None) -> np.ndarray:
    if (len(bands), channels) == (3, 1):
        return np.tensordot(_LUMINANCE, bands, 1)
    if channels is not None and len(bands) not in (1, channels):
        raise ValueError(f"it has {len(bands)} bands, where the model or others have {channels}")
    return bands


def _has_low_bytes(image: Image.Image) -> bool:
    """Whether it is 16-bit colour, of which Pillow keeps 8 bits: 4 of a 12-bit camera's."""
    tiles = getattr(image, "tile", ()) if image.format in ("PNG", "TIFF") else ()
    return not is_deep(image) and any(";16" in str(tile.args) for tile in tiles)


def _with_low_bytes(path: str, high: np.ndarray, factor: int) -> np.ndarray:
    """Decode the file again in the other byte order, which gives the low bytes."""
    with _open(path) as image:
        assert isinstance(image, ImageFile.ImageFile)
        args = image.tile[0].args
        layout, *rest = (args,) if isinstance(args, str) else cast(tuple, args)
        # Grey with alpha has no layout in the other order. Read as RGBA, its low bytes are G.
        swapped = "RGBA" if layout == "LA;16B" else layout[:-1] + "BL"[layout[-1] == "B"]
        image.tile = [tile._replace(args=(swapped, *rest)) for tile in image.tile]
        turn_upright(image, orientation(image, loaded=True))
        low = pixels_of(image.getchannel("G") if swapped == "RGBA" else image, 3)
    bands = (Image.fromarray((np.float32(256) * high[band] + low[band]) / 257) for band in range(3))
    return np.stack([np.asarray(band.reduce(factor)) for band in bands])


@contextmanager
def _our_pillow_settings() -> Iterator[None]:
    """Set Pillow's process-wide pixel limit to ours, and silence its warnings."""
    with _pillow_settings_lock:
        # Pillow refuses at twice its setting, also for a picture inside another, as in an icon.
        before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, MAX_PIXELS // 2
        # Not catch_warnings, which would undo what other threads do to the filters meanwhile.
        warnings.filterwarnings("ignore", module=r"PIL\.\w+$")
        muted = warnings.filters[0]
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = before
            with suppress(ValueError):
                warnings.filters.remove(muted)  # type: ignore[attr-defined]
