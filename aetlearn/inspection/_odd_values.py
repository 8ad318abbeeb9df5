"""The values of a row that are unusual in its cluster."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from ._columns import is_quantity
from ._formatting import format_distinctly, format_value

# In standard deviations. Less would mark a value in most rows of a wide table, which is only
# wanted for the rows that are known to be atypical.
_MIN_DEVIATION, _MIN_DEVIATION_IF_ATYPICAL = 3.0, 2.0
_MAX_PER_ROW = 3
# Of the deviation among all rows. Without it, any change in a nearly constant column comes first.
_MIN_RELATIVE_SPREAD = 0.05
_USUAL_QUANTILES = (0.05, 0.95)

OddValues = dict[int, str]  # by a column's position, what is usual there; the oddest comes first


def odd_values(
    columns: Mapping[int, pd.Series],
    labels: np.ndarray,
    rows: np.ndarray,
    atypical: Sequence[int] = (),
) -> list[OddValues]:
    """For each of ``rows``."""
    positions = list(columns)
    deviations = np.zeros((len(rows), len(columns)), np.float32)
    for i, column in enumerate(columns.values()):
        deviations[:, i] = _deviations(column, labels)[rows]
    bounds = np.where(np.isin(rows, atypical), _MIN_DEVIATION_IF_ATYPICAL, _MIN_DEVIATION)
    is_odd = deviations > bounds[:, None]

    @cache
    def usual(position: int, cluster: int) -> str:
        return _usual(columns[position][labels == cluster])

    found: list[OddValues] = [{} for _ in rows]
    for i in np.flatnonzero(is_odd.any(1)).tolist():
        oddest = np.argsort(-deviations[i], kind="stable")[: min(_MAX_PER_ROW, is_odd[i].sum())]
        found[i] = {positions[j]: usual(positions[j], labels[rows[i]]) for j in oddest}
    return found


def _deviations(column: pd.Series, labels: np.ndarray) -> np.ndarray:
    """How far each value is from the other values of its cluster."""
    is_missing = column.isna().to_numpy()
    if not is_quantity(column):
        return _rarities(pd.factorize(column)[0] + 1, labels)
    values = (column.astype("int64") if column.dtype.kind in "mM" else column).to_numpy(float)
    values = pd.Series(np.where(is_missing | np.isinf(values), np.nan, values))
    groups = values.groupby(labels)
    n_others, residuals = groups.transform("count") - 1, values - groups.transform("mean")
    # Without the row itself, which would hide in the spread that it causes.
    distances = residuals * (n_others + 1) / n_others
    squares = (residuals**2).groupby(labels).transform("sum") - residuals * distances
    variances = (squares / (n_others - 1)).clip(lower=_MIN_RELATIVE_SPREAD**2 * values.var())
    low, high = (groups.transform("quantile", q, "nearest") for q in _USUAL_QUANTILES)
    can_be_odd = (n_others > 2) & ~values.between(low, high)
    deviations = (distances.abs() / np.sqrt(variances)).where(can_be_odd).fillna(0)
    return np.maximum(deviations.to_numpy(), _rarities(is_missing.astype(int), labels))


def _rarities(codes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The deviation at which a normal density is as far below its peak as each level's count."""
    counts = pd.Series(codes).groupby([labels, codes]).transform("size")
    return np.sqrt(2 * np.log(counts.groupby(labels).transform("max") / counts)).to_numpy()


def _usual(values: pd.Series) -> str:
    if not is_quantity(values) or values.isna().mean() > 0.5:
        return format_value(values.value_counts(dropna=False).index[0])
    ends = [values.dropna().quantile(q, "nearest") for q in _USUAL_QUANTILES]
    return " to ".join(dict.fromkeys(format_distinctly(ends)))
