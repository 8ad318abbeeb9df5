"""Naming the values that rasters put where a pixel has no data."""

import warnings

import numpy as np

# Such as float32's least value and netCDF's 9.97e36. No picture's scale survives them.
_NEVER_DATA = 1e30
# These can be data too, so they count only where they stand far from all other values.
_ENDS_OF_TYPES = -(2**31), -32768, -32767, 32767, 65535, 2**31, 2**32
_CUSTOMARY = -1e20, -999999, -99999, -9999, -999, 9999, 99999, 1e20
_CODES = np.array([*_ENDS_OF_TYPES, *_CUSTOMARY], dtype=np.float32)
_ADVICE = "looks like a mark for missing data. Fill such pixels, for example with the median."


class NoDataCheck:
    """Looks at the images of one X before resizing blurs them, and warns only once."""

    def __init__(self) -> None:
        self.warned = False

    def __call__(self, images: np.ndarray, rows: np.ndarray) -> None:
        for value in (images.min(), images.max()):
            fatal = abs(value) >= _NEVER_DATA
            if fatal or (not self.warned and value in _CODES and _stands_apart(value, images)):
                row = rows[np.argmax((images == value).reshape(len(images), -1).any(1))]
                message = f"Row {row} of X has a pixel of {value:g}, which {_ADVICE}"
                if fatal:
                    raise ValueError(message)
                self.warned = True
                warnings.warn(message, stacklevel=2)


def refuse_no_data(pixels: np.ndarray) -> None:
    """For the pixels of one file, which the caller names."""
    for value in (pixels.min(), pixels.max()):
        if not np.isfinite(value):
            raise ValueError("it contains NaN or infinity")
        if abs(value) >= _NEVER_DATA:
            raise ValueError(f"its pixel of {value:g} {_ADVICE}")


def _stands_apart(value: float, images: np.ndarray) -> bool:
    others = images[images != value]
    if not others.size:
        return False
    low, high = others.min(), others.max()
    return bool(max(low - value, value - high) > max(high - low, abs(value) / 2))
