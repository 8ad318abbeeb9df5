"""Choosing the transform of a skewed column, for tables and vectors alike.

The transform is ``arcsinh((x - anchor) / knee)``: linear near the anchor, and logarithmic beyond
the knee. Unlike a logarithm, it is defined for zero and for negative values.
"""

import numpy as np
from scipy.stats import skew

from .scaling import TRIMMED_SHARE, is_normalized

_MIN_SKEWNESS = 1.0
_MIN_LOG_GAIN = 0.3  # in nats per value; less would transform columns that merely start at zero
_MIN_DISTINCT_VALUES = 20  # fewer are ratings or codes

_MIN_COUNT_COLUMNS = 50  # fewer are a table
_LARGE_COUNT = 20  # times the median; pixels and ratings stay below it
_MAX_AMOUNT_COLUMNS = 5  # so few columns with large values are an age or a sum beside ratings
_MAX_CODES = 3  # so few distinct large values are codes, such as 999 for "no answer"
_MAX_SMALLEST_COUNT = 1e5  # far larger floats are whole whatever they measure


def fit_knee(values: np.ndarray) -> tuple[float, float]:
    """The anchor and the knee that make a column most symmetric. Zeros if it is not skewed."""
    values = winsorized(values)
    skewness = skew(values - values[0])
    if not (abs(skewness) > _MIN_SKEWNESS or (skewness > 0 and _is_log_normal(values))):
        return 0.0, 0.0
    low, high = values.min(), values.max()
    # Amounts start at zero, even if a few are negative.
    anchor = 0.0 if skewness > 0 and abs(low) < high / 5 else low if skewness > 0 else high
    distances = abs(values - anchor)
    knees = np.geomspace(np.quantile(distances[distances > 0], 0.1), distances.max(), 12)
    remaining = abs(skew(np.arcsinh((values - anchor) / knees[:, None]), axis=1))
    return float(anchor), float(knees[remaining.argmin()])


def unskewed(values: np.ndarray, anchor: float, knee: float) -> np.ndarray:
    return np.arcsinh((values - anchor) / knee) if knee else values


def winsorized(values: np.ndarray) -> np.ndarray:
    """Clip the extreme values, unless that would make the column constant."""
    low, high = np.quantile(values, (TRIMMED_SHARE, 1 - TRIMMED_SHARE))
    return values.clip(low, high) if low < high else values


def knees(rows: np.ndarray) -> np.ndarray:
    """For each column of vectors, the knee of ``CompressedScale``, or 0 to leave it as it is.

    A transform takes a column out of the unit that it shares with the others. So only those get
    one that are non-negative and span orders of magnitude.
    """
    result, ordered = np.zeros(rows.shape[1]), np.sort(rows, axis=0)
    skewed = (ordered[0] >= 0) & (ordered[len(rows) * 99 // 100] / 3 > ordered[len(rows) // 2])
    skewed &= (np.diff(ordered, axis=0) > 0).sum(0) >= _MIN_DISTINCT_VALUES
    if skewed.any() and is_normalized(rows, rows.std(0, dtype=np.float64)):
        # An embedding of few rows has columns of rounding error, which a logarithm would amplify.
        skewed &= ordered[-1] > 1e-5 * ordered[-1].max()
    for column in np.flatnonzero(skewed):
        values = ordered[:, column].astype(np.float64)
        if _is_log_normal(winsorized(values[values > 0])):
            # The network computes log1p(x / k), which approximates arcsinh(x / 2k).
            result[column] = fit_knee(values)[1] / 2
    return result


def total_of_counts(rows: np.ndarray) -> float:
    """The median sum of a row if the rows are counts of many things, such as genes, and else 0."""
    if rows.shape[1] < _MIN_COUNT_COLUMNS or rows.min() < 0 or (rows != rows.round()).any():
        return 0.0
    if not rows.any() or rows[rows > 0].min() > _MAX_SMALLEST_COUNT:
        return 0.0
    large = rows > _LARGE_COUNT * np.median(rows[rows > 0])
    if len(np.unique(rows[large])) <= _MAX_CODES or large.any(0).sum() <= _MAX_AMOUNT_COLUMNS:
        return 0.0
    sums = rows.sum(1, dtype=np.float64)
    return float(np.median(sums[sums > 0]))


def _is_log_normal(values: np.ndarray) -> bool:
    """Whether a Gaussian fits the logarithms far better. Clusters can keep the skewness low."""
    if values.min() <= 0:
        return False
    logs = np.log(values)
    return bool(np.log(values.std() / logs.std()) - logs.mean() > _MIN_LOG_GAIN)
