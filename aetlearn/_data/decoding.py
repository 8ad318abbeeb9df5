"""One image file, read by Pillow."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Literal, NamedTuple, TypeVar

import joblib
import numpy as np
from PIL import ExifTags, Image, TiffTags
from PIL.TiffImagePlugin import TiffImageFile

from .no_data import refuse_no_data
from .pages import seek_main_picture
from .sizing import crop_box
from .tiff import drops_bands, refuse_misread_samples, value_of_black_if_inverted

# Above a 200-megapixel photo. Pillow holds up to four bytes for each pixel.
MAX_PIXELS = 250_000_000
MAX_SIDE = 100_000
VANISHING_ADVICE = (
    "white on transparency, or transparent throughout. Transparent parts are read as white, so "
    "little is left of them. Paste them onto a dark background first, or drop their alpha."
)
T = TypeVar("T")
Depth = Literal["8 bits", "integers of 16 bits or more", "floating-point values"]

_GREY_MODES = ("1", "L", "LA", "La")
_PIXELS_PER_STRIP = 2**22
_NEARLY_WHITE = 235
_TO_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_pillow_settings_lock = threading.RLock()


class TooLargeError(ValueError):
    """A file declares a picture beyond the limits."""


class Header(NamedTuple):
    size: tuple[int, int]  # upright (height, width)
    colour: bool
    depth: Depth
    loses_bits: bool
    loses_bands: bool

    @property
    def deep(self) -> bool:
        return self.depth != "8 bits"


class Picture(NamedTuple):
    pixels: np.ndarray  # (c, h, w): uint8, or one channel of float32 for more than 8 bits
    vanishes: bool  # on the white that replaces its transparency


def read_header(path: str) -> Header:
    with _open(path) as image:
        width, height = image.size
        deep = _is_deep(image)
        loses_bits = not deep and any(
            ";16" in str(tile.args) for tile in getattr(image, "tile", ())
        )
        # Pillow reports a TIFF's size upright.
        if not isinstance(image, TiffImageFile) and _orientation(image) >= 5:
            width, height = height, width
        depth: Depth = "integers of 16 bits or more" if deep else "8 bits"
        if image.mode == "F":
            depth = "floating-point values"
        return Header((height, width), _has_colour(image), depth, loses_bits, drops_bands(image))


def decode(path: str, shape: tuple[int, ...]) -> Picture:
    """Return the upright picture, reduced towards ``shape`` if it is far larger."""
    channels, height, width = shape
    with _open(path) as image:
        image.draft(None, (2 * max(height, width),) * 2)
        refuse_misread_samples(image)
        black = value_of_black_if_inverted(image)
        if (upright := _upright(image)) is not image:
            image.close()  # frees its pixels
        # Whole-number reduction first, so that a large picture never becomes a float array.
        factor = crop_box(upright.size[::-1], (height, width))[2] // (4 * height)
        picture = _pixels_of(upright, channels, max(1, factor))
    if picture.pixels.dtype.kind == "f":
        refuse_no_data(picture.pixels)
    if black is not None:
        np.subtract(black, picture.pixels, out=picture.pixels)
    return picture


def decode_opened(image: Image.Image, channels: int | None = None) -> Picture:
    """Read a Pillow image of the user's as its file would be read, and leave it open."""
    refuse_misread_samples(image)
    black = value_of_black_if_inverted(image)
    picture = _pixels_of(_upright(image), channels)
    return picture if black is None else picture._replace(pixels=black - picture.pixels)


def _pixels_of(image: Image.Image, channels: int | None, factor: int = 1) -> Picture:
    """Convert a picture in strips, so that no step copies a large one whole."""
    deep = _is_deep(image)
    if deep:
        channels, factor = 1, 1
    channels = channels or (3 if _has_colour(image) else 1)
    width, height = image.size
    shape = -(-height // factor), -(-width // factor), channels
    pixels = np.empty(shape, np.float32 if deep else np.uint8)
    visible = np.zeros(256, np.int64)  # how many pixels that show have each grey level
    most_opaque = 0 if image.has_transparency_data and not deep else 255
    step = factor * max(1, _PIXELS_PER_STRIP // (factor * width))
    for top in range(0, height, step):
        strip = image if step >= height else image.crop((0, top, width, min(top + step, height)))
        if not deep:
            if image.has_transparency_data:
                strip = strip.convert("RGBA")
                alpha = strip.getchannel("A")
                visible += strip.convert("L").histogram(alpha)
                most_opaque = max(most_opaque, int(np.asarray(alpha).max()))
                strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip)
            strip = strip.convert("RGB" if channels == 3 else "L").reduce(factor)
        pixels[top // factor : (top + step) // factor] = np.atleast_3d(np.asarray(strip))
    # A white page with rounded corners hardly has a shape to lose.
    has_shape = 0 < visible.sum() < 0.95 * width * height
    vanishes = has_shape and visible[_NEARLY_WHITE:].sum() > 0.9 * visible.sum()
    return Picture(pixels.transpose(2, 0, 1), bool(vanishes) or most_opaque <= 255 - _NEARLY_WHITE)


def try_each(
    read: Callable[[str], T], paths: Iterable[str], most_pixels: int = 1
) -> list[T | Exception]:
    """Read the files in threads. A file that fails gives its exception in place of a result.

    Files of ``most_pixels`` get so few threads that together they keep to the limit for one.
    """

    def attempt(path: str) -> T | Exception:
        try:
            return read(os.fspath(path))
        except Exception as error:  # Pillow's plugins raise many types on damaged files
            return error.with_traceback(None)  # whose frames would keep the pixels alive

    threads = max(1, min(16, joblib.cpu_count(), MAX_PIXELS // most_pixels))
    with _our_pillow_settings(), ThreadPoolExecutor(threads) as pool:
        return list(pool.map(attempt, paths))


@contextmanager
def _open(path: str) -> Iterator[Image.Image]:
    over_limit = f"it is over the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side"
    try:
        # The image's own context fails in Pillow 11.0 if it was closed early to free its pixels.
        with closing(Image.open(path)) as image:
            seek_main_picture(image)
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
                raise TooLargeError(f"{over_limit}: {image.width} x {image.height}")
            if isinstance(image, TiffImageFile):
                # Loading would follow these pointers to metadata, and fail on a damaged one.
                for tag in TiffTags.TAGS_V2_GROUPS:
                    with suppress(KeyError):
                        del image.getexif()[tag]
            yield image
    except Image.DecompressionBombError as error:
        raise TooLargeError(over_limit) from error


def _upright(image: Image.Image) -> Image.Image:
    image.load()  # which turns a TIFF already, and finds a PNG's tags behind the pixels
    turn = _TO_UPRIGHT.get(_orientation(image))
    return image if turn is None else image.transpose(turn)


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation, whatever type it was written as, or 1 if it cannot be read."""
    try:
        # Not a PNG's own method, which would decode the picture to look for tags behind it.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        if isinstance(value, bytes):
            value = value.strip(b"\0")
            value = value if value.isdigit() else value[0]
        orientation = int(value)
    except Exception:  # damaged tags raise many types, and the pixels do not depend on them
        return 1
    return orientation if orientation in _TO_UPRIGHT else 1


def _is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def _has_colour(image: Image.Image) -> bool:
    return not _is_deep(image) and image.mode not in _GREY_MODES


@contextmanager
def _our_pillow_settings() -> Iterator[None]:
    """Set Pillow's process-wide pixel limit to ours, and mute its remarks on size and metadata."""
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
