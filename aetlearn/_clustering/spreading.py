"""Label spreading: pseudo-labels for all rows of a sample from a few labels."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from .gaussians import reassigned, shared_logits
from .geometry import Geometry
from .graph import Graph

_LOGISTIC_C = 30.0  # for rows of length about one
# Added to the graph's probabilities. More favours the linear model, which is better in many
# dimensions, and less the graph, which follows curved classes.
_SMOOTHING = 0.02
_FEW_LABELS_PER_CLASS = 20  # with more, logistic regression needs no second pass
_TEMPERATURE = 6.0  # of the second pass; lower favours Gaussian classes, and higher the graph


def spread_labels(geometry: Geometry, features: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Multiply the probabilities of label spreading and of a linear model, and smooth them.

    ``y`` is negative for rows without a label.
    """
    known = y >= 0
    few = known.sum() < _FEW_LABELS_PER_CLASS * n_classes
    graph = geometry.whitened if few else geometry.plain
    seeds = np.zeros((len(y), n_classes), np.float32)
    seeds[known, y[known]] = 1
    along_graph = _spread(graph, seeds / np.sqrt(seeds.sum(0).clip(min=1)), 0.95, 40)

    def labels_under(linear: np.ndarray, alpha: float) -> np.ndarray:
        proba = (along_graph + _SMOOTHING / n_classes) * linear
        proba = np.where(known[:, None], seeds, normalize(proba**2, "l1"))
        return np.where(known, y, _spread(graph, proba, alpha, 10).argmax(1))

    labels = labels_under(_logistic_proba(features, y, n_classes), 0.7)
    if not few or len(np.unique(labels)) < n_classes:
        return labels
    # A second pass: the pseudo-labels estimate a class's mean better than its few labels do.
    logits = shared_logits(geometry.plain.points, reassigned(geometry.plain, labels))
    return labels_under(softmax(logits / _TEMPERATURE, axis=1) + 1e-4, 0.4)


def _spread(graph: Graph, seeds: np.ndarray, alpha: float, n_steps: int) -> np.ndarray:
    """The iteration of scikit-learn's ``LabelSpreading``, on a given graph and soft seeds."""
    scale = sp.dia_array((graph.weights.sum(1) ** -0.5, 0), shape=graph.weights.shape)
    step, proba = alpha * scale @ graph.weights @ scale, seeds
    for _ in range(n_steps):
        proba = step @ proba + seeds
    return normalize(proba, "l1")


def _logistic_proba(features: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    known, proba = y >= 0, np.zeros((len(y), n_classes))
    if len(np.unique(y[known])) < 2:
        return proba + 1
    squares = features.power(2) if sp.issparse(features) else features**2
    features = features / (np.sqrt(squares.sum() / len(y)) or 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is only a first guess
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=_LOGISTIC_C).fit(features[known], y[known])
    proba[:, model.classes_] = model.predict_proba(features)
    return proba
