"""Scaling the columns of vectors: by one common factor, as in an embedding, or each by its own."""

import numpy as np

# Columns whose ranges differ by less than the first ratio share a unit, and beyond the second they
# do not. In between, the two scalings are blended, so that no single value can switch them.
_RANGE_RATIOS = 3.5, 6.5
_MIN_RANKED_COLUMNS = 8  # fewer can be in descending order of variance by chance
TRIMMED_SHARE = 0.005  # at each end of a column; a smaller, distant cluster counts as outliers
_OUTLIER_DISTANCE = 5  # in trimmed ranges; a value beyond it does not affect the scaling


def trimmed_range(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    ordered, trimmed = np.sort(rows, axis=0), int(np.ceil(TRIMMED_SHARE * len(rows)))
    trimmed *= len(rows) >= 20  # among fewer, no row is an outlier
    return ordered[trimmed].copy(), ordered[-1 - trimmed].copy()


def learn_scaling(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shift and the scale of each column, after which the variance is one on average."""
    rows = _clip_outliers(rows)
    mean, std = rows.mean(0, dtype=np.float64), rows.std(0, dtype=np.float64)
    span = np.ptp(rows, axis=0).astype(np.float64)
    if not span.any():
        return mean, np.ones_like(mean)
    # Standardised, a rare binary column would outweigh all continuous ones.
    continuous = _is_continuous(rows)
    binary = (span > 0) & ~continuous
    scale = np.where(binary, span, 1.0)
    if continuous.any():
        blend = _standardization(rows)
        scale[~binary] = np.sqrt(np.mean(std[continuous] ** 2)) ** (1 - blend)
        scale[continuous] *= std[continuous] ** blend
    return mean, scale * np.sqrt(np.mean((std / scale)[span > 0] ** 2))


def have_own_units(rows: np.ndarray) -> bool:
    """Whether ``learn_scaling`` is nearer to standardising each column than to a common scale."""
    return _standardization(_clip_outliers(rows)) > 0.5


def is_normalized(rows: np.ndarray, std: np.ndarray) -> bool:
    """Whether the rows differ in direction but not in length."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    low, median, high = np.quantile(lengths, (0.05, 0.5, 0.95))
    # The second test rules out a large, nearly constant column, such as a year.
    return bool(high - low < 0.006 * median < 0.06 * np.linalg.norm(std))


def is_ranked(std: np.ndarray) -> bool:
    """Whether the variance falls from column to column, as that of principal components does.

    Standardising those would raise the noise in the last ones to the level of the first.
    """
    if len(std) < _MIN_RANKED_COLUMNS:
        return False
    return bool(np.corrcoef(np.argsort(-std, kind="stable"), np.arange(len(std)))[0, 1] > 0.9)


def _standardization(rows: np.ndarray) -> float:
    """From 0, if the continuous columns share a unit, to 1, if each has its own."""
    continuous, std = _is_continuous(rows), rows.std(0, dtype=np.float64)
    if not continuous.any() or is_ranked(std[continuous]) or is_normalized(rows, std):
        return 0.0
    (low, high), span = trimmed_range(rows), np.ptp(rows, axis=0).astype(np.float64)
    ratio = (high - low)[continuous].max() / np.quantile(span[continuous], 0.1, method="lower")
    return float(np.interp(ratio, _RANGE_RATIOS, (0, 1)))


def _is_continuous(rows: np.ndarray) -> np.ndarray:
    """Whether each column has more than two values."""
    return ((rows > rows.min(0)) & (rows < rows.max(0))).any(0)


def _clip_outliers(rows: np.ndarray) -> np.ndarray:
    low, high = trimmed_range(rows)
    typical = np.median(high - low) or _rare_step(rows, low, high)
    margin = _OUTLIER_DISTANCE * np.maximum(high - low, typical)
    is_outlier = (margin > 0) & ((rows < low - margin) | (rows > high + margin))
    return np.where(is_outlier, rows.clip(low, high), rows) if is_outlier.any() else rows


def _rare_step(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """The usual size of the exceptions in columns that are nearly constant, as one-hot ones are."""
    steps = abs(rows - low)[:, low == high]
    return float(np.quantile(steps[steps > 0], 0.25, method="lower")) if steps.any() else 0.0
