"""Reading TIFF files.

tifffile parses each file, and decodes the layouts that Pillow has no mode for. Pillow decodes the
rest, since without imagecodecs tifffile would read no LZW, JPEG or fax picture, and since it does
not convert palettes, CMYK or Lab.
"""

from contextlib import suppress
from importlib.util import find_spec
from typing import BinaryIO

import numpy as np
from PIL import Image, TiffTags
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from .pictures import inverted, turn_upright

STACK = "it has several pages; save each as its own file, or pass them as channels of an array"
_GREY = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK


def main_page(file: TiffFile) -> TiffPage:
    """The page that a viewer shows. Refuse a stack of pages, of which none is main."""
    pages = (page.aspage() for page in file.pages)
    whole = (page for page in pages if not (page.is_reduced or page.is_mask))
    main = next(whole, file.pages.first)
    if main.imagedepth > 1 or not all(_is_overview(page, main) for page in whole):
        raise ValueError(STACK)
    # These writers may describe a whole stack in its first page.
    if (file.is_imagej or file.is_stk or file.is_shaped) and file.series[0].size > main.size:
        raise ValueError(STACK)
    return main


def pillow_image(file: BinaryIO, page: TiffPage) -> Image.Image | None:
    """The page for Pillow to decode, or None if tifffile is to decode it."""
    if page.photometric in (*_GREY, PHOTOMETRIC.RGB):
        with suppress(Image.UnidentifiedImageError):  # Pillow has no mode for it
            return _opened(file, page) if _keeps_values_in_pillow(page) else None
        return None
    if page.bitspersample > 8 and not _is_interleaved(page):
        raise ValueError("its deep, separate planes are neither grey nor RGB; convert it")
    return _opened(file, page)


def _keeps_values_in_pillow(page: TiffPage) -> bool:
    if n_bands(page) != (3 if _is_rgb(page) else 1):
        return False
    if page.samplesperpixel == 1:
        # Compressed and big-endian, these types would come out with their bytes swapped.
        little = ("int16", "int32", "float32") if page.parent.byteorder == "<" else ()
        return page.dtype in ("bool", "uint8", "uint16", *little)
    if not _is_interleaved(page):  # it misreads a plane of alpha beside grey, or premultiplied
        is_plain = _is_rgb(page) and EXTRASAMPLE.ASSOCALPHA not in page.extrasamples
        return is_plain and page.dtype == "uint8"
    return page.dtype == "uint8" or is_16_bit_rgb(page)


def _is_interleaved(page: TiffPage) -> bool:
    return page.planarconfig == PLANARCONFIG.CONTIG or page.samplesperpixel == 1


def _opened(file: BinaryIO, page: TiffPage) -> Image.Image:
    image = Image.open(file, formats=["TIFF"])
    image.seek(page.index)
    # Loading would follow these pointers to metadata, and fail on a damaged one.
    for tag in TiffTags.TAGS_V2_GROUPS:
        with suppress(KeyError):
            del image.getexif()[tag]
    return image


def orientation(page: TiffPage) -> int:
    return int(page.tags.valueof("Orientation", 1))


def is_bytes(page: TiffPage) -> bool:
    """Whether it is read within 0..255 and rounded, as samples of fewer bits are too."""
    return page.dtype in ("bool", "uint8")


def is_16_bit_rgb(page: TiffPage) -> bool:
    return _is_rgb(page) and page.dtype == "uint16"


def _is_rgb(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.RGB


def n_bands(page: TiffPage) -> int:
    extra = page.extrasamples
    has_alpha = extra[-1] != EXTRASAMPLE.UNSPECIFIED if extra else _is_rgb(page)
    return max(page.samplesperpixel - has_alpha, 3 if _is_rgb(page) else 1)


def read_pixels(page: TiffPage, channels: int | None) -> np.ndarray:
    """The upright bands in float32. RGB loses its extra bands if ``channels`` is 1 or 3."""
    bands = _read_bands(page)
    if page.bitspersample < 8:
        bands *= 255 / (2**page.bitspersample - 1)
    if is_16_bit_rgb(page):
        bands /= 257
    if _is_rgb(page) and channels in (1, 3):
        bands = bands[:3]
    upright = (turn_upright(Image.fromarray(band), orientation(page)) for band in bands)
    return np.stack([np.asarray(band) for band in upright])


def _read_bands(page: TiffPage) -> np.ndarray:
    """The samples as (bands, height, width) in float32, with transparent parts white."""
    planes = np.moveaxis(_samples(page)[:, 0], -1, 0)
    with np.errstate(over="ignore"):  # decode() raises for infinity
        planes = planes.astype(np.float32, order="C").reshape(-1, *planes.shape[2:])
    bands, alpha = planes[: n_bands(page)], planes[n_bands(page) :]
    white = 1 if page.dtype is None or page.dtype.kind == "f" else 2**page.bitspersample - 1
    if len(alpha) and EXTRASAMPLE.ASSOCALPHA not in page.extrasamples:
        bands = bands * (alpha / white)
    if page.photometric == PHOTOMETRIC.MINISWHITE:  # where a transparent zero is white already
        return inverted(bands, page.bitspersample, page.sampleformat == 3)
    return bands + white - alpha if len(alpha) else bands


def _samples(page: TiffPage) -> np.ndarray:
    try:
        return page.asarray(squeeze=False, maxworkers=1)
    except (ImportError, NotImplementedError, ValueError) as error:
        if "imagecodecs" not in str(error) or find_spec("imagecodecs"):
            raise
        raise ImportError(
            "its compression needs the package imagecodecs. In a clone of aetlearn, run: "
            'pip install ".[tiff]"'
        ) from error


def _is_overview(page: TiffPage, main: TiffPage) -> bool:
    """Whether it is a reduced copy of the main page. Many writers do not flag those."""
    size, whole = np.array([(each.imagewidth, each.imagelength) for each in (page, main)])
    scale = size.max() / whole.max()
    return bool(scale < 0.6 and abs(whole * scale - size).max() <= 2)
