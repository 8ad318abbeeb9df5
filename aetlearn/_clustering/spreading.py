"""Pseudo-labels for all rows of a sample from a few labels."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from .geometry import Geometry
from .graph import Graph
from .mixtures import reassigned, shared_logits

_INVERSE_PENALTY = 30.0  # for rows of length about one
# The share of belief that a class keeps where the graph does not reach. More trusts the linear
# model, which is better among many dimensions, and less the graph, which follows curved groups.
_FLOOR = 0.02
_LABELS_OF_A_TRUSTED_CLASS = 20  # with more, logistic regression needs no help
_TEMPERATURE = 6.0  # lower trusts Gaussian classes, and higher the graph, which follows curved ones


def spread_labels(geometry: Geometry, features: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    """Multiply the beliefs of label spreading and of a linear model, and smooth them.

    ``y`` is negative for rows without a label.
    """
    known = y >= 0
    few = known.sum() < _LABELS_OF_A_TRUSTED_CLASS * n_classes
    graph = geometry.whitened if few else geometry.plain
    seeds = np.zeros((len(y), n_classes), np.float32)
    seeds[known, y[known]] = 1
    along_graph = _spread(graph, seeds / np.sqrt(seeds.sum(0).clip(min=1)), 0.95, 40)

    def labels_under(linear: np.ndarray, reach: float) -> np.ndarray:
        beliefs = (along_graph + _FLOOR / n_classes) * linear
        beliefs = np.where(known[:, None], seeds, normalize(beliefs**2, "l1"))
        return np.where(known, y, _spread(graph, beliefs, reach, 10).argmax(1))

    labels = labels_under(_linear_beliefs(features, y, n_classes), 0.7)
    if not few or len(np.unique(labels)) < n_classes:
        return labels
    # The pseudo-labelled rows place a class better than its few labelled ones do.
    logits = shared_logits(geometry.plain.points, reassigned(geometry.plain, labels))
    return labels_under(softmax(logits / _TEMPERATURE, axis=1) + 1e-4, 0.4)


def _spread(graph: Graph, seeds: np.ndarray, reach: float, n_steps: int) -> np.ndarray:
    scale = sp.dia_array((graph.weights.sum(1) ** -0.5, 0), shape=graph.weights.shape)
    step, beliefs = reach * scale @ graph.weights @ scale, seeds
    for _ in range(n_steps):
        beliefs = step @ beliefs + seeds
    return normalize(beliefs, "l1")


def _linear_beliefs(features: Any, y: np.ndarray, n_classes: int) -> np.ndarray:
    known, beliefs = y >= 0, np.zeros((len(y), n_classes))
    if len(np.unique(y[known])) < 2:
        return beliefs + 1
    squares = features.power(2) if sp.issparse(features) else features**2
    features = features / (np.sqrt(squares.sum() / len(y)) or 1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is only a first guess
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=_INVERSE_PENALTY).fit(features[known], y[known])
    beliefs[:, model.classes_] = model.predict_proba(features)
    return beliefs
