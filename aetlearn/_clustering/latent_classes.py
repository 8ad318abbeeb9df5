"""A latent class model: in each class, a Gaussian for the numbers and shares for each category.

EM gets stuck easily, so it starts with too many classes and merges them one pair at a time. That
also gives a fit for every number of classes.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import entr

from .kmeans import kmeans

_MOST_AXES = 16  # of the numbers; a covariance costs their square
# How far a large class's covariance is its own and not the shared one. More lets a class shrink
# onto rounded or repeated values, and less misses a tight class within a wide one.
_OWN_COVARIANCE = 0.7
_LEAST_VARIANCE = 0.04  # of a standardised column, against the same shrinking
_SHARE_OF_A_SPIKE = 0.25
_N_PATHS, _N_STARTS, _MERGES_TRIED = 3, 4, 3
_ROUNDS_ON_A_PATH, _MOST_ROUNDS, _TOLERANCE = 10, 30, 5e-4
_MOST_CLASSES_ON_A_PATH = 20  # more are taken from the given partition, if the model agrees with it
_AGREEMENT = 0.95
# In nats a row. Less lets the last, tiny gains make an elbow.
_NEGLIGIBLE_GAIN = 0.005
_CLASSES_AHEAD = 2


class Fit(NamedTuple):
    log_joint: np.ndarray  # of each row and class
    memberships: np.ndarray
    log_likelihood: float

    @property
    def n_classes(self) -> int:
        return self.log_joint.shape[1]


class LatentClasses:
    """The model of some rows, each of which stands for ``counts`` of them.

    A gap among the ``codes`` is -1, and is left out of the likelihood. A gap among the ``numbers``
    has its expected value there, and its uncertainty in ``variances``.
    """

    def __init__(
        self,
        numbers: np.ndarray,
        variances: np.ndarray,
        codes: np.ndarray,
        code_weights: np.ndarray,
        counts: np.ndarray,
    ) -> None:
        self.counts, self.total = counts, counts.sum()
        axes = np.eye(numbers.shape[1])
        if len(axes) > _MOST_AXES:
            axes = np.linalg.eigh(numbers.T @ numbers)[1][:, -_MOST_AXES:]
        self.numbers = numbers @ axes
        self.squares = _outer(self.numbers) + (variances + _spikes(numbers)) @ _outer(axes)

        sizes = codes.max(0, initial=0) + 1
        rows, columns = np.nonzero(codes >= 0)
        levels = codes[rows, columns] + (np.cumsum(sizes) - sizes)[columns]
        self.levels = sp.csr_array((np.ones(len(rows)), (rows, levels)), (len(codes), sizes.sum()))
        self.column_of = np.repeat(np.arange(len(sizes)), sizes)
        self.level_weights = code_weights[self.column_of]
        self.in_column = np.eye(len(sizes))[self.column_of]
        n_axes = self.numbers.shape[1]
        # A covariance is partly shared, and so counts for a quarter.
        self.parameters_per_class = (
            1 + n_axes + n_axes * (n_axes + 1) / 8 + code_weights @ (sizes - 1)
        )
        self.overall = self._shares(counts @ self.levels + 1e-3)

    def fits(self, points: np.ndarray, fewest: int, most: int, seed: int) -> dict[int, Fit]:
        """The likeliest fit found for each number of classes. ``points`` give the starts."""
        best: dict[int, Fit] = {}
        rng = np.random.RandomState(seed)

        def start(n_classes: int, rounds: int) -> Fit:
            labels = kmeans(points, n_classes, rng.randint(2**31), n_init=1, max_iter=10)
            return self.improve(np.eye(n_classes)[labels], rounds)

        def keep(fit: Fit) -> None:
            old = best.setdefault(fit.n_classes, fit)
            best[fit.n_classes] = fit if fit.log_likelihood > old.log_likelihood else old

        for _ in range(_N_PATHS):
            fit = start(min(len(points), most + min(most, 10) + 4), _ROUNDS_ON_A_PATH)
            while True:
                if fit.n_classes <= most:
                    keep(fit)
                if fit.n_classes <= fewest:
                    break
                fit = self.improve(self._merged(fit), _ROUNDS_ON_A_PATH)
        if fewest == most:
            for _ in range(_N_STARTS):
                keep(start(most, _MOST_ROUNDS))
        return best

    def improve(self, memberships: np.ndarray, rounds: int = _MOST_ROUNDS) -> Fit:
        fit = self._step(memberships)
        for _ in range(rounds - 1):
            last, fit = fit.log_likelihood, self._step(fit.memberships)
            if abs(fit.log_likelihood - last) < _TOLERANCE * self.total:
                break
        return fit

    def _step(self, memberships: np.ndarray) -> Fit:
        weighted = memberships * self.counts[:, None]
        sizes = weighted.sum(0) + 1e-6
        shares = self._shares((self.levels.T @ weighted).T + self.overall)
        log_joint = self.levels @ (np.log(shares) * self.level_weights).T
        log_joint += self._log_densities(weighted, sizes) + np.log((sizes + 0.5) / self.total)
        highest = log_joint.max(1, keepdims=True)
        memberships = np.exp((log_joint - highest).clip(-100))
        totals = memberships.sum(1, keepdims=True)
        return Fit(log_joint, memberships / totals, self.counts @ (highest + np.log(totals))[:, 0])

    def _shares(self, uses: np.ndarray) -> np.ndarray:
        return uses / (uses @ self.in_column)[..., self.column_of]

    def _log_densities(self, weighted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        n_classes, n_axes = len(sizes), self.numbers.shape[1]
        means = weighted.T @ self.numbers / sizes[:, None]
        own = weighted.T @ self.squares / sizes[:, None] - _outer(means)
        trust = (_OWN_COVARIANCE * sizes / (sizes + n_axes))[:, None]
        covariances = trust * own + (1 - trust) * (sizes @ own / self.total)
        covariances = covariances.reshape(n_classes, n_axes, n_axes) + _LEAST_VARIANCE * np.eye(
            n_axes
        )
        precisions = np.linalg.inv(covariances)
        pulls = np.einsum("kij,kj->ki", precisions, means)
        constants = (pulls * means).sum(1) + np.linalg.slogdet(covariances)[1]
        quadratic = self.squares @ precisions.reshape(n_classes, n_axes**2).T
        return self.numbers @ pulls.T - (quadratic + constants) / 2

    def _merged(self, fit: Fit) -> np.ndarray:
        """The memberships after the merge that costs least, of the few that look cheapest."""
        weighted = fit.memberships * self.counts[:, None]
        sizes = weighted.sum(0) + 1e-6
        mean_densities = weighted.T @ (fit.log_joint - np.log(sizes)) / sizes[:, None]
        divergences = np.diag(mean_densities)[:, None] - mean_densities
        first, second = np.triu_indices(fit.n_classes, 1)
        distances = np.sqrt((divergences * divergences.T).clip(0))[first, second]
        costs = distances / (1 / sizes[first] + 1 / sizes[second])

        def after(pair: int) -> Fit:
            memberships = np.delete(fit.memberships, second[pair], axis=1)
            memberships[:, first[pair]] += fit.memberships[:, second[pair]]
            return self._step(memberships)

        tried = map(after, np.argsort(costs, kind="stable")[:_MERGES_TRIED])
        return max(tried, key=lambda each: each.log_likelihood).memberships


def likeliest_partition(
    model: LatentClasses, points: np.ndarray, given: np.ndarray, bounds: tuple[int, int], seed: int
) -> np.ndarray:
    """Labels in a number of classes within ``bounds``. ``given`` are another method's."""
    fewest, most = bounds
    n_given = int(given.max()) + 1
    from_given = model.improve(np.eye(n_given)[given])
    if fewest == most:
        fit = model.fits(points, most, most, seed)[most]
        fit = (
            from_given
            if n_given == most and from_given.log_likelihood > fit.log_likelihood
            else fit
        )
    else:
        most = min(most, max(_MOST_CLASSES_ON_A_PATH, 2 * fewest), len(points) // 2 - 1)
        if most < fewest:
            return given
        fits = model.fits(points, 1, most + _CLASSES_AHEAD, seed)
        fit = fits[_elbow(model, fits, fewest, most)]
        agrees = np.mean(from_given.log_joint.argmax(1) == given) >= _AGREEMENT
        if n_given > most and agrees and _criterion(model, from_given) > _criterion(model, fit):
            return given
    labels = model.improve(fit.memberships).log_joint.argmax(1)
    if fewest == most and len(np.unique(labels)) < len(np.unique(given)):
        return given  # the model left a class empty
    return np.unique(labels, return_inverse=True)[1]


def _elbow(model: LatentClasses, fits: dict[int, Fit], fewest: int, most: int) -> int:
    """The number after which the gains drop most. An information criterion only bounds it.

    Real classes are never quite as the model has them, so it would go on dividing them.
    """
    counts = range(1, len(fits) + 1)
    bound = min(most, int(np.argmax([_criterion(model, fits[k]) for k in counts])) + 1)
    if bound <= max(fewest, 1):
        return fewest
    levels = np.maximum.accumulate([_separation(model, fits[k]) for k in counts]) / model.total
    at = np.arange(max(fewest, 2), bound + 1) - 1
    last, average = levels[at] - levels[at - 1], (levels[at] - levels[0]) / at
    ahead = (levels[at + _CLASSES_AHEAD] - levels[at]) / _CLASSES_AHEAD
    return int(at[np.argmax(np.sqrt(last * average) / (ahead + _NEGLIGIBLE_GAIN))]) + 1


def _separation(model: LatentClasses, fit: Fit) -> float:
    """The likelihood, less a part for the rows whose class is unsure."""
    return fit.log_likelihood - model.counts @ entr(fit.memberships).sum(1) / 2


def _criterion(model: LatentClasses, fit: Fit) -> float:
    """The integrated completed likelihood, with half its penalties as shares are smoothed."""
    penalty = fit.n_classes * model.parameters_per_class * np.log(model.total) / 4
    return _separation(model, fit) - penalty


def _outer(rows: np.ndarray) -> np.ndarray:
    return (rows[:, :, None] * rows[:, None]).reshape(len(rows), rows.shape[1] ** 2)


def _spikes(numbers: np.ndarray) -> np.ndarray:
    """A variance for a value that many rows have, such as zero, or they alone would be a class."""
    variances = np.zeros_like(numbers)
    for column, values in enumerate(numbers.T):
        _, places, uses = np.unique(values, return_inverse=True, return_counts=True)
        shares = uses[places] / len(values)
        variances[:, column] = shares * (shares > _SHARE_OF_A_SPIKE) * values.var()
    return variances
