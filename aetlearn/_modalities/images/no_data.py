"""The values that rasters put where a pixel has no data."""

import warnings

import numpy as np

# Such as float32's least value and netCDF's 9.97e36. No picture's scale survives them.
_NEVER_DATA = 1e30
# These can be data too, so they count only where they stand far from all other values.
_ENDS_OF_TYPES = -(2**31), -32768, -32767, 32767, 65535, 2**31, 2**32
_CUSTOMARY = -1e20, -999999, -99999, -9999, -999, 9999, 99999, 1e20
_CODES = np.array([*_ENDS_OF_TYPES, *_CUSTOMARY], dtype=np.float32)


class NoDataFiller:
    """Fills the images of one X in place, before resizing blurs the marks, and says so once."""

    def __init__(self) -> None:
        self.warned = False

    def __call__(self, images: np.ndarray, rows: np.ndarray) -> None:
        """Each image is judged alone, so that its result does not depend on its batch."""
        ends = np.stack([images.min((1, 2, 3)), images.max((1, 2, 3))], axis=1)
        doubtful = (abs(ends) >= _NEVER_DATA) | (ends[..., None] == _CODES).any(2)
        for index in np.flatnonzero(doubtful.any(1)):
            image, values = images[index], ends[index, doubtful[index]]
            rest = image[~np.isin(image, values)]
            for value in (value for value in values if _stands_apart(value, rest)):
                if not _is_black_or_white(value, rest):
                    for band in image:
                        known = band[~np.isin(band, values)]
                        band[band == value] = np.median(known) if known.size else 0
                    self._warn(rows[index], value, "were taken as missing, and set to the median")
                elif rest.size and _stands_apart(value, ends[ends != value]) and np.ptp(rest):
                    self._warn(rows[index], value, "were kept. If they mark gaps, fill them")

    def _warn(self, row: int, value: float, outcome: str) -> None:
        if not self.warned:
            self.warned = True
            warnings.warn(
                f"Row {row} of X has pixels of {value:g}, a usual mark for missing data. Such "
                f"pixels {outcome}.",
                stacklevel=2,
            )


def _stands_apart(value: float, others: np.ndarray) -> bool:
    if abs(value) >= _NEVER_DATA or not others.size:
        return True
    low, high = others.min(), others.max()
    return bool(max(low - value, value - high) > max(high - low, abs(value) / 2))


def _is_black_or_white(value: float, others: np.ndarray) -> bool:
    """Whether it may be the ink or the paper of a picture that uses all of its 16 bits."""
    return value in (32767, 65535) or (value in (-32768, -32767) and others.max(initial=0) > 2**14)
