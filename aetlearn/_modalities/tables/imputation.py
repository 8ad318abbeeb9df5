"""Placing a row that has gaps by its other values alone.

A gap gets what those values lead one to expect, and so adds nothing to them. A constant, such as
the column's mean, would draw all rows with that gap together.
"""

from typing import TypedDict

import numpy as np
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

# More centres follow the groups more closely, and each is then a noisier mean.
_ROWS_PER_CENTRE, _MOST_CENTRES, _ROUNDS = 12, 64, 10
_LEAST_VARIANCE = 0.05  # as a share of the column's, or one column's ties would decide


class Expectations(TypedDict):
    """A mixture of Gaussians that share a diagonal covariance."""

    centres: np.ndarray
    log_shares: np.ndarray
    variances: np.ndarray


def fit_expectations(points: np.ndarray) -> Expectations:
    """EM on centred points with NaN for gaps."""
    known, values = ~np.isnan(points), np.nan_to_num(points)
    count = int(np.clip(len(points) // _ROWS_PER_CENTRE, 1, _MOST_CENTRES))
    n_known = known.sum(0).clip(1)
    squares = np.square(values).sum(0)
    least = _LEAST_VARIANCE * (squares / n_known).mean() + 1e-12
    mixture = Expectations(
        centres=kmeans_plusplus(values, count, random_state=0)[0],
        log_shares=np.zeros(count),
        variances=np.full(points.shape[1], least),
    )
    for _ in range(_ROUNDS):
        shares = _memberships(mixture, values, known)
        sums, counts = shares.T @ values, shares.T @ known
        centres = sums / (counts + 1)  # one row at the mean, so that no centre is a single row
        within = squares - (2 * centres * sums - counts * centres**2).sum(0)
        mixture = Expectations(
            centres=centres,
            log_shares=np.log(shares.sum(0) + 1),
            variances=within / n_known + least,
        )
    return mixture


def without_gaps(points: np.ndarray, mixture: Expectations) -> np.ndarray:
    rows = np.flatnonzero(np.isnan(points).any(1))
    known, values = ~np.isnan(points[rows]), np.nan_to_num(points[rows])
    filled = points.copy()
    filled[rows] = np.where(
        known, values, _memberships(mixture, values, known) @ mixture["centres"]
    )
    return filled


def _memberships(mixture: Expectations, values: np.ndarray, known: np.ndarray) -> np.ndarray:
    scaled = (mixture["centres"] / mixture["variances"]).T
    scores = values @ scaled - known @ (mixture["centres"].T * scaled) / 2
    return softmax(scores + mixture["log_shares"], axis=1)
