"""Imputing the no-data values with which rasters mark missing pixels."""

import warnings

import numpy as np

# Larger magnitudes are always no-data values, such as float32's minimum and netCDF's 9.97e36.
_MAX_MAGNITUDE = 1e30
# These can be data too, so they count only if they are far from all other values.
_INTEGER_LIMITS = -(2**31), -32768, -32767, 32767, 65535, 2**31, 2**32
_COMMON_CODES = -1e20, -999999, -99999, -9999, -999, 9999, 99999, 1e20
_CODES = np.array([*_INTEGER_LIMITS, *_COMMON_CODES], dtype=np.float32)


class NoDataFiller:
    """Imputes the band's median in place, before resizing blurs the codes. It warns once."""

    def __init__(self) -> None:
        self.warned = False

    def __call__(self, images: np.ndarray, rows: np.ndarray) -> None:
        """Each image is checked separately, so that its result does not depend on its batch."""
        ends = np.stack([images.min((1, 2, 3)), images.max((1, 2, 3))], axis=1)
        suspect = (abs(ends) >= _MAX_MAGNITUDE) | (ends[..., None] == _CODES).any(2)
        for index in np.flatnonzero(suspect.any(1)):
            image, values = images[index], ends[index, suspect[index]]
            rest = image[~np.isin(image, values)]
            for value in (value for value in values if _is_outlier(value, rest)):
                if not _is_black_or_white(value, rest):
                    for band in image:
                        known = band[~np.isin(band, values)]
                        band[band == value] = np.median(known) if known.size else 0
                    self._warn(rows[index], value, "were taken as missing, and set to the median")
                elif rest.size and _is_outlier(value, ends[ends != value]) and np.ptp(rest):
                    self._warn(
                        rows[index], value, "were kept. If they are missing values, impute them"
                    )

    def _warn(self, row: int, value: float, outcome: str) -> None:
        if not self.warned:
            self.warned = True
            warnings.warn(
                f"Row {row} of X has pixels of {value:g}, a usual mark for missing data. Such "
                f"pixels {outcome}.",
                stacklevel=2,
            )


def _is_outlier(value: float, others: np.ndarray) -> bool:
    if abs(value) >= _MAX_MAGNITUDE or not others.size:
        return True
    low, high = others.min(), others.max()
    return bool(max(low - value, value - high) > max(high - low, abs(value) / 2))


def _is_black_or_white(value: float, others: np.ndarray) -> bool:
    """Whether it may be true black or white, in an image that uses the full 16-bit range."""
    return value in (32767, 65535) or (value in (-32768, -32767) and others.max(initial=0) > 2**14)
