"""What comes before the scaling of vectors: logarithms of counts and of skewed columns."""

import numpy as np

from .scaling import is_normalized

_FEWEST_COUNTED_COLUMNS, _RANGE_OF_COUNTS = 50, 20  # less is a table, or pixels
_MOST_AMOUNTS = 5  # so few columns beyond that range are an age or a sum beside ratings
_MOST_CODES = 3  # so few different values beyond that range are codes, such as 999 for "no answer"
_MOST_FOR_THE_LEAST_COUNT = 1e5  # far larger floats are whole whatever they measure
_FEWEST_LEVELS = 20  # fewer are ratings or codes
# In nats a row. Less takes logarithms of columns that are skewed only by a small, far group.
_GAIN_OF_A_LOGARITHM = 0.15


def total_of_counts(rows: np.ndarray) -> float:
    """The usual sum of a row if the rows are counts of many things, such as genes, and else 0."""
    if rows.shape[1] < _FEWEST_COUNTED_COLUMNS or rows.min() < 0 or (rows != rows.round()).any():
        return 0.0
    if not rows.any() or rows[rows > 0].min() > _MOST_FOR_THE_LEAST_COUNT:
        return 0.0
    large = rows > _RANGE_OF_COUNTS * np.median(rows[rows > 0])
    if len(np.unique(rows[large])) <= _MOST_CODES or large.any(0).sum() <= _MOST_AMOUNTS:
        return 0.0
    sums = rows.sum(1, dtype=np.float64)
    return float(np.median(sums[sums > 0]))


def knees(rows: np.ndarray) -> np.ndarray:
    """Where each column should turn logarithmic, or 0 if it should stay as it is."""
    result, ordered = np.zeros(rows.shape[1]), np.sort(rows, axis=0)
    skewed = (ordered[0] >= 0) & (ordered[len(rows) * 99 // 100] / 3 > ordered[len(rows) // 2])
    skewed &= (np.diff(ordered, axis=0) > 0).sum(0) >= _FEWEST_LEVELS
    if skewed.any() and is_normalized(rows, rows.std(0, dtype=np.float64)):
        # An embedding of few rows has columns of mere rounding, which a logarithm would blow up.
        skewed &= ordered[-1] > 1e-5 * ordered[-1].max()
    for column in np.flatnonzero(skewed):
        values = ordered[:, column].astype(np.float64)
        values = values[values > 0]
        knee = values[len(values) // 20]
        values, logs = values / knee, np.log1p(values / knee)
        # The likelihood of three levels with equal noise, on either scale.
        gain = _log_noise(values) - _log_noise(logs) - logs.mean()
        result[column] = knee * (gain > _GAIN_OF_A_LOGARITHM)
    return result


def _log_noise(ordered: np.ndarray) -> float:
    """What is left after k-means with three centres, with the cost of telling which."""
    centres, totals = np.quantile(ordered, (0.05, 0.5, 0.95)), np.append(0, ordered.cumsum())
    for _ in range(10):
        ends = np.r_[0, ordered.searchsorted((centres[1:] + centres[:-1]) / 2), len(ordered)]
        sizes = np.diff(ends)
        centres = np.where(sizes, np.diff(totals[ends]) / sizes.clip(min=1), centres)
    shares = sizes[sizes > 0] / len(ordered)
    noise = np.mean((ordered - centres.repeat(sizes)) ** 2) + 1e-30
    return float(np.log(noise) / 2 - shares @ np.log(shares))
