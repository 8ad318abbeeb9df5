"""A TIFF's main page, and the samples that Pillow has no mode for, read by tifffile."""

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

STACK = "it has several pages; save each as its own file, or pass them as channels of an array"
_GREY = PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK


def main_page(file: TiffFile) -> TiffPage:
    """The page that a viewer shows. Refuse a stack of pages, of which none is main."""
    pages = (page.aspage() for page in file.pages)
    whole = (page for page in pages if not (page.is_reduced or page.is_mask))
    main = next(whole, file.pages.first)
    if main.imagedepth > 1 or not all(_is_overview(page, main) for page in whole):
        raise ValueError(STACK)
    return main


def is_for_pillow(page: TiffPage) -> bool:
    """Pillow knows more colour spaces and compressions, but few types of sample, and no bands."""
    interleaved = page.planarconfig == PLANARCONFIG.CONTIG or page.samplesperpixel == 1
    if page.photometric not in (*_GREY, PHOTOMETRIC.RGB):
        if page.bitspersample > 8 and not interleaved:
            raise ValueError("its deep, separate planes are neither grey nor RGB; convert it")
        return True
    if n_bands(page) != (3 if is_rgb(page) else 1):
        return False
    if page.samplesperpixel == 1:
        # Compressed and big-endian, these types would come out with their bytes swapped.
        little = ("int16", "int32", "float32") if page.parent.byteorder == "<" else ()
        return page.dtype in ("bool", "uint8", "uint16", *little)
    return page.dtype == "uint8" or (page.dtype == "uint16" and is_rgb(page) and interleaved)


def is_rgb(page: TiffPage) -> bool:
    return page.photometric == PHOTOMETRIC.RGB


def n_bands(page: TiffPage) -> int:
    extra = page.extrasamples
    has_alpha = extra[-1] != EXTRASAMPLE.UNSPECIFIED if extra else is_rgb(page)
    return max(page.samplesperpixel - has_alpha, 3 if is_rgb(page) else 1)


def read_bands(page: TiffPage) -> np.ndarray:
    """The samples as (bands, height, width) in float32, with transparent parts white."""
    planes = np.moveaxis(page.asarray(squeeze=False, maxworkers=1)[:, 0], -1, 0)
    with np.errstate(over="ignore"):  # infinity is named later
        planes = planes.astype(np.float32, order="C").reshape(-1, *planes.shape[2:])
    bands, alpha = planes[: n_bands(page)], planes[n_bands(page) :]
    white = 1 if page.dtype is None or page.dtype.kind == "f" else 2**page.bitspersample - 1
    if len(alpha):
        premultiplied = EXTRASAMPLE.ASSOCALPHA in page.extrasamples
        bands = bands * (1 if premultiplied else alpha / white) + white - alpha
    return bands


def _is_overview(page: TiffPage, main: TiffPage) -> bool:
    """Many writers do not mark one: the same shape, at about half the size or less."""
    size, whole = np.array([(each.imagewidth, each.imagelength) for each in (page, main)])
    scale = size.max() / whole.max()
    return bool(scale < 0.6 and abs(whole * scale - size).max() <= 2)
