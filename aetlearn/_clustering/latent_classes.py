"""Fitting a latent class model.

EM gets stuck easily, so it starts with too many classes and merges them one pair at a time. Such
a merge path also gives a fit for every number of classes.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import entr

from .kmeans import kmeans
from .mixture import Fit, Mixture, Statistics, outer_products

_MAX_COMPONENTS = 16  # principal components of the numbers; a covariance costs their square
# How far a large class's covariance is its own and not the pooled one. More lets a class collapse
# onto rounded or repeated values, and less misses a tight class within a wide one.
_OWN_COVARIANCE = 0.5
_MIN_VARIANCE = 0.015  # of a standardised column, against the same collapse
_MIN_SHARE_OF_POINT_MASS = 0.25  # less blurs columns that have few distinct values
_N_DIRECT_STARTS, _N_MERGES_TRIED, _ITERATIONS_ON_PATH = 4, 3, 10  # more take longer, for little
_MAX_CLASSES_ON_PATH = 24  # a path's time grows with their square


class Design(NamedTuple):
    """How the rows of a table become sufficient statistics.

    ``rows`` have ``numbers``, with imputed values where they are missing, the ``variances`` of
    those imputations, and the ``codes`` of their categories, with -1 where one is missing.
    """

    axes: np.ndarray
    n_levels: np.ndarray
    # A value that many rows have, such as zero, gets a variance, or they alone would be a class.
    point_masses: list[tuple[int, float, float]]  # the column, the value and that variance

    @classmethod
    def of(cls, rows: Any) -> "Design":
        axes = np.eye(rows.numbers.shape[1])
        if len(axes) > _MAX_COMPONENTS:
            axes = np.linalg.eigh(rows.numbers.T @ rows.numbers)[1][:, -_MAX_COMPONENTS:]
        point_masses = [
            (column, float(value), float(count / len(values) * values.var()))
            for column, values in enumerate(rows.numbers.T)
            for value, count in zip(*np.unique(values, return_counts=True), strict=True)
            if count > _MIN_SHARE_OF_POINT_MASS * len(values)
        ]
        return cls(axes, rows.codes.max(0, initial=0) + 1, point_masses)

    def statistics(self, rows: Any) -> Statistics:
        numbers, variances = rows.numbers @ self.axes, np.array(rows.variances, dtype=float)
        for column, value, variance in self.point_masses:
            variances[:, column] += variance * (rows.numbers[:, column] == value)
        products = outer_products(numbers) + variances @ outer_products(self.axes)
        at, columns = np.nonzero((rows.codes >= 0) & (rows.codes < self.n_levels))
        levels = rows.codes[at, columns] + (np.cumsum(self.n_levels) - self.n_levels)[columns]
        one_hot = sp.csr_array(
            (np.ones(len(at)), (at, levels)), (len(numbers), self.n_levels.sum())
        )
        return Statistics(numbers, products, one_hot)

    def mixture(self, rows: Any, weights: np.ndarray) -> Mixture:
        categories = self.n_levels, rows.code_weights
        return Mixture(self.statistics(rows), weights, _OWN_COVARIANCE, _MIN_VARIANCE, *categories)


def fit_classes(model: Mixture, points: np.ndarray, n_classes: int, n_paths: int, seed: int) -> Fit:
    """The best fit that is found. k-means on ``points`` gives the starts."""
    rng = np.random.RandomState(seed)
    fits = [_merge_paths(model, points, n_classes, n_classes, n_paths, rng)[n_classes]]
    starts = [_kmeans_start(points, n_classes, rng) for _ in range(_N_DIRECT_STARTS)]
    fits += map(model.fit, starts)
    likeliest = model.fit(max(fits, key=lambda fit: fit.log_likelihood).responsibilities)
    # Where one category alone sets groups apart, EM blurs them at no loss of likelihood.
    unblurred = [model.fit(start, max_iter=1) for start in starts]
    return max([likeliest, *unblurred], key=lambda fit: _icl(model, fit))


def fits_on_path(
    model: Mixture, points: np.ndarray, high: int, seed: int
) -> tuple[dict[int, Fit], int]:
    """The fits of one class, two classes and so on, and the most classes that are plausible.

    An information criterion is only such a bound: real classes are never quite Gaussian, so it
    would go on dividing them. The bound is ``high`` if the criterion still rises at the path's end.
    """
    last = min(high + 1, _MAX_CLASSES_ON_PATH, len(points) // 2 - 1)
    fits = _merge_paths(model, points, 1, last, 1, np.random.RandomState(seed))
    most = max(sorted(fits), key=lambda count: _icl(model, fits[count]))
    return fits, most if most < last else high


def _merge_paths(
    model: Mixture,
    points: np.ndarray,
    low: int,
    high: int,
    n_paths: int,
    rng: np.random.RandomState,
) -> dict[int, Fit]:
    """The likeliest fit of all paths for each number of classes from ``low`` to ``high``."""
    best: dict[int, Fit] = {}
    for _ in range(n_paths):
        start = _kmeans_start(points, min(len(points), high + min(high, 10) + 4), rng)
        while True:
            fit = model.fit(start, _ITERATIONS_ON_PATH)
            count = fit.n_components
            if count <= high and fit.log_likelihood >= best.get(count, fit).log_likelihood:
                best[count] = fit
            if count <= low:
                break
            start = _after_cheapest_merge(model, fit)
    return best


def _kmeans_start(points: np.ndarray, n_classes: int, rng: np.random.RandomState) -> np.ndarray:
    return np.eye(n_classes)[kmeans(points, n_classes, rng.randint(2**31), n_init=1, max_iter=10)]


def _after_cheapest_merge(model: Mixture, fit: Fit) -> np.ndarray:
    """The responsibilities after the merge that loses least, of a few pairs of close classes."""
    weighted = fit.responsibilities * model.weights[:, None]
    sizes = weighted.sum(0) + 1e-6
    mean_densities = weighted.T @ (fit.log_joint - np.log(sizes)) / sizes[:, None]
    divergences = np.diag(mean_densities)[:, None] - mean_densities
    first, second = np.triu_indices(fit.n_components, 1)
    distances = np.sqrt((divergences * divergences.T).clip(0))[first, second]
    costs = distances / (1 / sizes[first] + 1 / sizes[second])

    def merged(pair: int) -> Fit:
        responsibilities = np.delete(fit.responsibilities, second[pair], axis=1)
        responsibilities[:, first[pair]] += fit.responsibilities[:, second[pair]]
        return model.fit(responsibilities, max_iter=1)

    tried = map(merged, np.argsort(costs, kind="stable")[:_N_MERGES_TRIED])
    return max(tried, key=lambda each: each.log_likelihood).responsibilities


def _icl(model: Mixture, fit: Fit) -> float:
    """The integrated completed likelihood, with half its penalties since estimates are smoothed."""
    entropy = model.weights @ entr(fit.responsibilities).sum(1)
    complexity = fit.n_components * model.parameters_per_component * np.log(model.total) / 2
    return fit.log_likelihood - (entropy + complexity) / 2
