"""A Pillow image as upright pixels, on a background where it is transparent."""

from collections.abc import Iterator

import numpy as np
from PIL import ExifTags, Image, ImageOps
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION

_GREY_MODES = ("1", "L", "LA", "La")
_PIXELS_PER_STRIP = 2**22
_NEARLY_WHITE = 235


def pixels_of(image: Image.Image, channels: int | None, factor: int = 1) -> np.ndarray:
    """Return (c, h, w) of uint8, or one channel of float32 for more than 8 bits."""
    deep = is_deep(image)
    if deep:
        channels, factor = 1, 1
    channels = channels or (3 if has_colour(image) else 1)
    width, height = image.size
    shape = -(-height // factor), -(-width // factor), channels
    pixels = np.empty(shape, np.float32 if deep else np.uint8)
    background = None if deep else _background(image)
    for top, strip in _strips(image, factor):
        if background is not None:
            plain = Image.new("RGBA", strip.size, background)
            strip = Image.alpha_composite(plain, strip.convert("RGBA"))
        if not deep:
            strip = strip.convert("RGB" if channels == 3 else "L").reduce(factor)
        pixels[top // factor :][: strip.height] = np.atleast_3d(np.asarray(strip))
    # Pillow inverts a TIFF in which zero is white only if it has 8 bits or fewer.
    tags = getattr(image, "tag_v2", {})
    if deep and tags.get(PHOTOMETRIC_INTERPRETATION) == 0:
        pixels = inverted(pixels, tags[BITSPERSAMPLE][0], image.mode == "F")
    return pixels.transpose(2, 0, 1)


def _strips(image: Image.Image, factor: int = 1) -> Iterator[tuple[int, Image.Image]]:
    """Horizontal strips with their top rows, so that a large image is never copied whole."""
    width, height = image.size
    step = factor * max(1, _PIXELS_PER_STRIP // (factor * width))
    for top in range(0, height, step):
        strip = image if step >= height else image.crop((0, top, width, min(top + step, height)))
        yield top, strip.convert("LA") if strip.mode == "La" else strip  # its only conversion


def _background(image: Image.Image) -> str | None:
    """White, unless the picture would vanish on it. None if its alpha is absent or unused."""
    if not image.has_transparency_data:
        return None
    visible = np.zeros(256, np.int64)  # the histogram of the visible grey levels
    most_opaque = 0
    for _, strip in _strips(image):
        strip = strip.convert("RGBA")
        alpha = strip.getchannel("A")
        visible += strip.convert("L").histogram(alpha)
        most_opaque = max(most_opaque, int(np.asarray(alpha).max()))
    if most_opaque <= 255 - _NEARLY_WHITE:
        return None
    # An almost opaque image, such as a page with rounded corners, keeps a white background.
    has_shape = visible.sum() < 0.95 * image.width * image.height
    return "black" if has_shape and visible[_NEARLY_WHITE:].sum() > 0.9 * visible.sum() else "white"


def inverted(pixels: np.ndarray, bits: int, is_float: bool) -> np.ndarray:
    if is_float:
        raise ValueError("zero is white in it, and floats have no value for black; invert it")
    return np.subtract(2**bits - 1, pixels, out=pixels)


def orientation(image: Image.Image, loaded: bool = False) -> int:
    """The EXIF orientation, whatever type it was written as, or 1 if it cannot be read."""
    if loaded:
        image.load()  # which turns a TIFF already, and finds a PNG's tags behind the pixels
    try:
        # Not a PNG's own method, which would decode the picture to look for tags behind it.
        value = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        if isinstance(value, bytes):
            value = value.strip(b"\0")
            value = value if value.isdigit() else value[0]
        found = int(value)
    except Exception:  # damaged tags raise many types, and the pixels do not depend on them
        return 1
    return found if 1 <= found <= 8 else 1


def turn_upright(image: Image.Image, orientation: int) -> Image.Image:
    """Turn the image in place, and return it."""
    if orientation > 1:
        # Pillow would write the tags back after the turn, and fail on a damaged one.
        image.getexif()[ExifTags.Base.Orientation] = orientation
        for key in "exif", "Raw profile type exif", "XML:com.adobe.xmp", "xmp":
            image.info.pop(key, None)
        ImageOps.exif_transpose(image, in_place=True)
    return image


def is_deep(image: Image.Image) -> bool:
    return image.mode[0] in "IF"


def has_colour(image: Image.Image) -> bool:
    return not is_deep(image) and image.mode not in _GREY_MODES
