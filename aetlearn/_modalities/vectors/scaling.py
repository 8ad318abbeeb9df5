"""How the columns of vectors are scaled: in one unit like an embedding, or each in its own."""

import numpy as np

# Columns whose ranges differ by less than the first factor share a unit, and beyond the second
# they do not. Between the two the scaling shifts gradually, so that no single cell can flip it.
_ALIKE, _UNLIKE = 3.5, 6.5
_FEWEST_RANKED_COLUMNS = 8  # fewer can fall in order by chance
_TRIMMED_SHARE = 0.005  # at each end of a column; a smaller group far away counts as outliers
_FAR = 5  # times the trimmed range: a value beyond that does not count in the scaling


def trimmed_range(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered, trimmed = np.sort(rows, axis=0), int(np.ceil(_TRIMMED_SHARE * len(rows)))
    trimmed *= len(rows) >= 20  # among fewer, no row is an outlier
    return ordered[trimmed].copy(), ordered[-1 - trimmed].copy()


def learn_scaling(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shift and the scale of each column, after which the variance is one on average."""
    low, high = trimmed_range(rows)
    reach = _FAR * np.maximum(high - low, np.median(high - low) or _rare_step(rows, low, high))
    far = (reach > 0) & ((rows < low - reach) | (rows > high + reach))
    rows = np.where(far, rows.clip(low, high), rows) if far.any() else rows
    mean, std = rows.mean(0, dtype=np.float64), rows.std(0, dtype=np.float64)
    span = np.ptp(rows, axis=0).astype(np.float64)
    if not span.any():
        return mean, np.ones_like(mean)
    # Standardised, a rare 0/1 column would outweigh all measurements.
    flags = ((rows == rows.min(0)) | (rows == rows.max(0))).all(0) & (span > 0)
    measured = (span > 0) & ~flags
    scale = np.where(flags, span, 1.0)
    if measured.any():
        common = np.sqrt(np.mean(std[measured] ** 2))
        ratio = (high - low)[measured].max() / np.quantile(span[measured], 0.1, method="lower")
        own_share = np.interp(ratio, (_ALIKE, _UNLIKE), (0, 1))
        own_share *= not (is_ranked(std[measured]) or is_normalized(rows, std))
        scale[~flags] = common ** (1 - own_share)
        scale[measured] *= std[measured] ** own_share
    return mean, scale * np.sqrt(np.mean((std / scale)[span > 0] ** 2))


def _rare_step(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """The usual size of the exceptions in columns that are nearly constant, as one-hot ones are."""
    steps = abs(rows - low)[:, low == high]
    return float(np.quantile(steps[steps > 0], 0.25, method="lower")) if steps.any() else 0.0


def is_normalized(rows: np.ndarray, std: np.ndarray) -> bool:
    """Whether the rows differ in direction but not in length."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    low, typical, high = np.quantile(lengths, (0.05, 0.5, 0.95))
    # A table's large, steady column, such as a year, also evens out the lengths.
    return bool(high - low < 0.006 * typical < 0.06 * np.linalg.norm(std))


def is_ranked(std: np.ndarray) -> bool:
    """Whether the spread falls from column to column, as that of principal components does.

    Standardising those would raise the noise in the last ones to the level of the first.
    """
    if len(std) < _FEWEST_RANKED_COLUMNS:
        return False
    return bool(np.corrcoef(np.argsort(-std, kind="stable"), np.arange(len(std)))[0, 1] > 0.9)
