"""Expectation-maximisation for a mixture: a Gaussian for the numbers, and independent categories.

The log-density of each component is linear in a row's sufficient statistics, so a fitted mixture
is a few matrices of coefficients.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

_MAX_ITER = 30
_TOLERANCE = 5e-4  # in nats a row; less iterates longer for labels that no longer change


class Statistics(NamedTuple):
    """The sufficient statistics of some rows."""

    numbers: np.ndarray
    products: np.ndarray  # the flat outer product of a row's numbers, plus their uncertainty
    levels: sp.csr_array  # one-hot, for all categorical columns; a missing value has no entry

    @classmethod
    def of_points(cls, points: np.ndarray) -> "Statistics":
        return cls(points, outer_products(points), sp.csr_array((len(points), 0)))


class Coefficients(NamedTuple):
    """Of the log joint density, with a row for each component and a column for each statistic."""

    numbers: np.ndarray
    products: np.ndarray
    levels: np.ndarray
    intercepts: np.ndarray

    def log_joint(self, rows: Statistics) -> np.ndarray:
        numeric = rows.numbers @ self.numbers.T + rows.products @ self.products.T
        return numeric + rows.levels @ self.levels.T + self.intercepts


class Fit(NamedTuple):
    coefficients: Coefficients
    log_joint: np.ndarray  # of each row and component
    responsibilities: np.ndarray
    log_likelihood: float

    @property
    def n_components(self) -> int:
        return self.log_joint.shape[1]


class Mixture:
    """The model of some weighted rows.

    A component's covariance is its own by at most the share ``own_covariance``, and otherwise the
    pooled one, and ``min_variance`` is added to its diagonal. ``n_levels`` and ``column_weights``
    describe the categorical columns.
    """

    def __init__(
        self,
        rows: Statistics,
        weights: np.ndarray,
        own_covariance: float,
        min_variance: float,
        n_levels: np.ndarray = np.zeros(0, int),  # noqa: B008
        column_weights: np.ndarray = np.zeros(0),  # noqa: B008
    ) -> None:
        self.rows, self.weights, self.total = rows, weights, weights.sum()
        self.own_covariance, self.min_variance = own_covariance, min_variance
        self.column_of_level = np.repeat(np.arange(len(n_levels)), n_levels)
        self.in_column = np.eye(len(n_levels))[self.column_of_level]
        self.level_weights = column_weights[self.column_of_level]
        self.overall_frequencies = self._frequencies(weights @ rows.levels + 1e-3)
        n_numbers = rows.numbers.shape[1]
        # A covariance is partly pooled, and so counts for a quarter.
        self.parameters_per_component = (
            1 + n_numbers + n_numbers * (n_numbers + 1) / 8 + column_weights @ (n_levels - 1)
        )

    def fit_from_labels(self, labels: np.ndarray, max_iter: int = _MAX_ITER) -> Fit:
        return self.fit(np.eye(labels.max() + 1)[labels], max_iter)

    def fit(self, responsibilities: np.ndarray, max_iter: int = _MAX_ITER) -> Fit:
        fit = self._iterate(responsibilities)
        for _ in range(max_iter - 1):
            last, fit = fit.log_likelihood, self._iterate(fit.responsibilities)
            if abs(fit.log_likelihood - last) < _TOLERANCE * self.total:
                break
        return fit

    def _iterate(self, responsibilities: np.ndarray) -> Fit:
        """An M-step, then an E-step."""
        coefficients = self._maximize(responsibilities * self.weights[:, None])
        log_joint = coefficients.log_joint(self.rows)
        highest = log_joint.max(1, keepdims=True)
        joint = np.exp((log_joint - highest).clip(-100))  # denormal numbers are slow
        totals = joint.sum(1, keepdims=True)
        log_likelihood = self.weights @ (highest + np.log(totals))[:, 0]
        return Fit(coefficients, log_joint, joint / totals, log_likelihood)

    def _maximize(self, weighted: np.ndarray) -> Coefficients:
        rows, sizes = self.rows, weighted.sum(0) + 1e-6
        n_numbers = rows.numbers.shape[1]
        means = weighted.T @ rows.numbers / sizes[:, None]
        own = weighted.T @ rows.products / sizes[:, None] - outer_products(means)
        covariances = shrunken_covariances(own, sizes, self.own_covariance, self.min_variance)
        precisions = np.linalg.inv(covariances)
        slopes = np.einsum("kij,kj->ki", precisions, means)
        normalizers = ((slopes * means).sum(1) + np.linalg.slogdet(covariances)[1]) / 2
        # Smoothed by one row's worth of the overall frequencies.
        frequencies = self._frequencies((rows.levels.T @ weighted).T + self.overall_frequencies)
        return Coefficients(
            numbers=slopes,
            products=-precisions.reshape(len(sizes), n_numbers**2) / 2,
            levels=np.log(frequencies) * self.level_weights,
            intercepts=np.log((sizes + 0.5) / self.total) - normalizers,
        )

    def _frequencies(self, counts: np.ndarray) -> np.ndarray:
        """Of each level within its column."""
        return counts / (counts @ self.in_column)[..., self.column_of_level]


def shrunken_covariances(
    own: np.ndarray, sizes: np.ndarray, max_own_share: float, min_variance: float
) -> np.ndarray:
    """Shrink flat covariances towards the pooled one, the more the fewer rows they rest on."""
    n_columns = round(own.shape[1] ** 0.5)
    share = (max_own_share * sizes / (sizes + n_columns))[:, None]
    covariances = share * own + (1 - share) * np.average(own, 0, sizes)
    return covariances.reshape(len(own), n_columns, n_columns) + min_variance * np.eye(n_columns)


def outer_products(rows: np.ndarray) -> np.ndarray:
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), rows.shape[1] ** 2)
