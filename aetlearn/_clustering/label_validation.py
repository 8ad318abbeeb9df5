"""Cross-validated label spreading: wrong labels, probabilities, and points of no known class."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax
from sklearn.preprocessing import StandardScaler

from .geometry import Geometry
from .graph import cluster_means
from .spreading import Spread, has_few_labels, spread_probabilities

# Few labels get the most folds, since each label counts. Many get the fewest, which saves time.
_MIN_FOLDS, _MAX_FOLDS, _LABELS_TIMES_FOLDS = 4, 10, 3000
# A Gaussian prior on the weights of the three models. A higher precision steadies a fit to ten
# labels, and follows a collection's own evidence later.
PRIOR_WEIGHTS, _PRIOR_PRECISION = np.array([0.77, 0.49, 0.4]), 5.0
_PRIOR_WRONG, _PRIOR_RIGHT = 2.0, 20.0  # pseudo-counts for the share of wrong labels
# Of the smoothed probabilities in a pseudo-label. More is safer with ten labels, and less gains
# more from hundreds.
_WEIGHT_OF_SMOOTHED = 0.75
# Of the step from unknown to known, in deviations of the labelled points' closeness.
_STEP_WIDTH = 0.3
_STEP_FLOOR = 0.1  # or one stray label would rule out a step above it
# The odds of being wrong at which a label is left out: of the second round of cross-validation,
# and of the training. Lower odds also leave out right labels.
_MIN_ODDS_OF_WRONG = 0.3, 3.0
# No label is left out in this share of the points, the farthest from other labels. There it is
# most often the only label of a part of its class.
_REMOTE_SHARE = 0.05


class Validation(NamedTuple):
    """Arrays with a row for each point. A labelled point is judged without its label."""

    proba: np.ndarray  # calibrated, given that the point is of a known class
    predicted: np.ndarray
    is_wrong: np.ndarray  # whether it has a label that should be left out
    known_log_odds: np.ndarray  # that it is of a class that has labels


def validate_labels(
    geometry: Geometry, features: Any, y: np.ndarray, n_classes: int, seed: int
) -> Validation:
    """``y`` is negative for points without a label."""
    labeled, few = np.flatnonzero(y >= 0), has_few_labels(y, n_classes)
    # The only label of a class says nothing about the models, and they nothing about it.
    judged = labeled[np.bincount(y[labeled])[y[labeled]] > 1]
    folds, is_wrong = _stratified_folds(y, seed), np.zeros(len(y), bool)
    # In the second round, wrong labels no longer blur the evidence on the others.
    for min_odds in _MIN_ODDS_OF_WRONG:
        left_out = is_wrong
        spread = _held_out(geometry, features, np.where(left_out, -1, y), n_classes, few, folds)
        weights, noise = _fit_weights(spread.log_proba_by_model[judged], y[judged])
        proba = softmax(spread.log_proba_by_model @ weights, axis=1)
        closeness = _combined_closeness(spread)
        is_remote = closeness < np.quantile(closeness, _REMOTE_SHARE)
        is_wrong = _are_wrong(proba, y, judged, noise, min_odds) & ~is_remote
        if not is_wrong.any():
            break
    if (is_wrong != left_out).any():
        final = spread_probabilities(geometry, features, np.where(is_wrong, -1, y), n_classes, few)
        for whole, part in zip(spread, final, strict=True):
            whole[y < 0] = part[y < 0]
    logits = spread.log_proba_by_model @ weights
    predicted = (logits + _WEIGHT_OF_SMOOTHED * spread.log_proba).argmax(1)
    classes = np.where((y < 0) | is_wrong, predicted, y)
    known_log_odds = _known_log_odds(_combined_closeness(spread), classes, labeled)
    return Validation(softmax(logits, axis=1), predicted, is_wrong, known_log_odds)


def _combined_closeness(spread: Spread) -> np.ndarray:
    """The sum of the two standardised measures of closeness to the labels."""
    return StandardScaler().fit_transform(spread.closeness).sum(1)


def _stratified_folds(y: np.ndarray, seed: int) -> list[np.ndarray]:
    """Unlike ``StratifiedKFold``, it takes classes that have fewer labels than there are folds."""
    rows = np.random.RandomState(seed).permutation(np.flatnonzero(y >= 0))
    rows = rows[np.argsort(y[rows], kind="stable")]
    # Once no fold has two labels of a class, more folds only cost time.
    wanted = min(_LABELS_TIMES_FOLDS // len(rows), np.bincount(y[rows]).max())
    count = min(np.clip(wanted, _MIN_FOLDS, _MAX_FOLDS), len(rows))
    return [rows[start::count] for start in range(count)]


def _held_out(
    geometry: Geometry,
    features: Any,
    y: np.ndarray,
    n_classes: int,
    few: bool,
    folds: list[np.ndarray],
) -> Spread:
    """From all labels for an unlabelled point, and from the other folds for a labelled one."""
    result = spread_probabilities(geometry, features, y, n_classes, few)
    for fold in folds:
        others = y.copy()
        others[fold] = -1
        if (others >= 0).any():
            without = spread_probabilities(geometry, features, others, n_classes, few)
            for whole, part in zip(result, without, strict=True):
                whole[fold] = part[fold]
    return result


def _fit_weights(log_proba_by_model: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Stacking with label noise: the models' weights, and the share of labels that are wrong.

    A wrong label is taken to be any other class with equal chance.
    """
    rows, n_others = np.arange(len(y)), log_proba_by_model.shape[1] - 1
    models = log_proba_by_model.astype(np.float64)

    def negative_log_posterior(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, noise = parameters[:-1], expit(parameters[-1])
        proba = softmax(models @ weights, axis=1)
        own, shift = proba[rows, y], weights - PRIOR_WEIGHTS
        likelihood = (1 - noise) * own + noise * (1 - own) / n_others
        log_prior = _PRIOR_WRONG * np.log(noise) + _PRIOR_RIGHT * np.log1p(-noise)
        log_prior -= _PRIOR_PRECISION * shift @ shift / 2

        log_own_by_weights = models[rows, y] - np.einsum("nk,nkm->nm", proba, models)
        by_weights = (1 - noise - noise / n_others) * (own / likelihood) @ log_own_by_weights
        by_noise = noise * (1 - noise) * (((1 - own) / n_others - own) / likelihood).sum()
        by_noise += _PRIOR_WRONG * (1 - noise) - _PRIOR_RIGHT * noise
        gradient = np.append(by_weights - _PRIOR_PRECISION * shift, by_noise)
        return -np.log(likelihood).sum() - log_prior, -gradient

    bounds = [(0, 5)] * len(PRIOR_WEIGHTS) + [(-9, -1)]
    start = np.append(PRIOR_WEIGHTS, -3)
    found = minimize(negative_log_posterior, start, jac=True, bounds=bounds).x
    return found[:-1], float(expit(found[-1]))


def _are_wrong(
    proba: np.ndarray, y: np.ndarray, judged: np.ndarray, noise: float, min_odds: float
) -> np.ndarray:
    """By Bayes' rule. A class keeps its more probable half, or it could vanish."""
    own, is_wrong = proba[judged, y[judged]], np.zeros(len(y), bool)
    medians = {label: np.median(own[y[judged] == label]) for label in np.unique(y[judged])}
    is_low = own < np.array([medians[label] for label in y[judged]])
    if_wrong, if_right = noise * (1 - own) / (proba.shape[1] - 1), (1 - noise) * own
    is_wrong[judged] = is_low & (if_wrong > min_odds * if_right)
    return is_wrong


def _known_log_odds(closeness: np.ndarray, classes: np.ndarray, labeled: np.ndarray) -> np.ndarray:
    """Positive-unlabelled learning of a logistic step in the closeness.

    Held-out labelled points are of known classes. So the step lies where many points are less
    close than all of those, and without such points below all. It is the posterior's mean.
    """
    width = _STEP_WIDTH * max(closeness[labeled].std(), 0.1 * closeness.std(), 1e-6)
    scaled = closeness / width
    # Evenly spaced, so that a wide gap between two groups of points is a probable place.
    steps = np.linspace(scaled.min() - 8, np.median(scaled), 100)
    # Within each class, since people often label as many rows of a small class as of a large one.
    known = _STEP_FLOOR + expit(scaled[:, None] - steps)
    log_likelihood = np.log(known[labeled] / cluster_means(known, classes)[classes[labeled]]).sum(0)
    return scaled - softmax(log_likelihood) @ steps
