"""Label spreading: what a few labels say about all points of a sample."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from .gaussians import reassigned, shared_logits
from .geometry import Geometry
from .graph import Graph
from .neighbors import nearest_neighbors

_LOGISTIC_C = 30.0  # for rows of length about one
# Added to the graph's probabilities. More favours the linear model, which is better in many
# dimensions, and less the graph, which follows curved classes.
_SMOOTHING = 0.02
_MIN_PROBABILITY = 1e-4  # of a linear model, so that it cannot overrule the graph alone
_FEW_LABELS_PER_CLASS = 20  # with more, logistic regression needs no second pass
_TEMPERATURE = 6.0  # of the second pass; lower favours Gaussian classes, and higher the graph


class Spread(NamedTuple):
    """Arrays with a row for each point."""

    log_proba: np.ndarray  # of the models' product, smoothed along the graph
    # (points, classes, 3), of the graph, logistic regression and linear discriminant analysis
    log_proba_by_model: np.ndarray
    # (points, 2), around the point: minus the distance to a label, and the log of the label mass
    closeness: np.ndarray


def has_few_labels(y: np.ndarray, n_classes: int) -> bool:
    return bool((y >= 0).sum() < _FEW_LABELS_PER_CLASS * n_classes)


def spread_labels(geometry: Geometry, features: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    """A pseudo-label for each point whose ``y`` is negative."""
    spread = spread_probabilities(geometry, features, y, n_classes, has_few_labels(y, n_classes))
    return np.where(y >= 0, y, spread.log_proba.argmax(1))


def spread_probabilities(
    geometry: Geometry, features: Any, y: np.ndarray, n_classes: int, few: bool
) -> Spread:
    """Multiply the probabilities of label spreading and of a linear model, and smooth them.

    ``y`` is negative for rows without a label.
    """
    known = y >= 0
    graph = geometry.whitened if few else geometry.plain
    seeds = np.zeros((len(y), n_classes), np.float32)
    seeds[known, y[known]] = 1
    mass = _diffuse(graph, seeds / np.sqrt(seeds.sum(0).clip(min=1)), 0.95, 40)
    along_graph = normalize(mass, "l1") + _SMOOTHING / n_classes

    def product_with(linear: np.ndarray, alpha: float) -> np.ndarray:
        proba = np.where(known[:, None], seeds, normalize((along_graph * linear) ** 2, "l1"))
        return normalize(_diffuse(graph, proba, alpha, 10), "l1")

    logistic = discriminant = _logistic_proba(features, y, n_classes)
    proba = product_with(logistic, 0.7)
    if few:
        # A second pass: the pseudo-labels estimate a class's mean better than its few labels do.
        present, labels = np.unique(np.where(known, y, proba.argmax(1)), return_inverse=True)
        logits = shared_logits(geometry.plain.points, reassigned(geometry.plain, labels))
        discriminant = np.zeros_like(logistic)
        discriminant[:, present] = softmax(logits / _TEMPERATURE, axis=1)
        proba = product_with(discriminant + _MIN_PROBABILITY, 0.4)
    models = along_graph, logistic + _MIN_PROBABILITY, discriminant + _MIN_PROBABILITY
    return Spread(
        np.log(proba + _SMOOTHING / n_classes),
        np.log(np.stack(models, 2)),
        _closeness(graph, mass, known),
    )


def neighborhood_means(graph: Graph, values: np.ndarray, alpha: float) -> np.ndarray:
    """Average each column over random walks, which take one more step with the chance ``alpha``."""
    means = values
    for _ in range(10):
        means = alpha * (graph.transitions @ means) + (1 - alpha) * values
    return means


def _diffuse(graph: Graph, seeds: np.ndarray, alpha: float, n_steps: int) -> np.ndarray:
    """The iteration of scikit-learn's ``LabelSpreading``, on a given graph and soft seeds."""
    step, mass = alpha * graph.normalized_weights, seeds
    for _ in range(n_steps):
        mass = step @ mass + seeds
    return mass


def _closeness(graph: Graph, mass: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Means over the unlabelled points nearby, since a labelled one is trivially close."""
    distances = nearest_neighbors(graph.points[known], 1, graph.points)[0][:, 0]
    log_mass = np.log(mass.max(1) / np.sqrt(graph.weights.sum(1)) + 1e-6)
    values = np.column_stack([-distances, log_mass, np.ones(len(known))])
    sums = neighborhood_means(graph, values * np.where(known, 1e-6, 1.0)[:, None], 0.8)
    return sums[:, :2] / sums[:, 2:]


def _logistic_proba(features: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    known, proba = y >= 0, np.zeros((len(y), n_classes), np.float32)
    if len(present := np.unique(y[known])) < 2:
        proba[:, present] = 1
        return proba
    squares = features.power(2) if sp.issparse(features) else features**2
    features = features / (np.sqrt(squares.sum() / len(y)) or 1)
    if sp.issparse(features) and len(words := np.unique(features[known].indices)):
        features = features[:, words]  # the others would get no weight
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is only a first guess
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=_LOGISTIC_C).fit(features[known], y[known])
    proba[:, present] = model.predict_proba(features)
    return proba
