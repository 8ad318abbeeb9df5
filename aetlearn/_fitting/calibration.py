"""After a classifier's training: what cross-validation found, as centroids and a temperature."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import minimize
from scipy.special import logit, softmax
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from .._clustering.components import whitening_axes
from .._clustering.duplicates import near_duplicates
from .._clustering.neighbors import first_of_each
from .._clustering.prototypes import micro_clusters_of, private_centroids
from .._config import ClassifierConfig
from .._data.source import Source, spread_rows
from .._modalities.base import Modality
from .._modalities.vectors.representation import fit_projection
from .._networks.calibration import (
    CalibratedClassifier,
    CalibrationState,
    inverse_temperature,
    logits_and_features,
)
from .._networks.encoder import Encoder
from .._sparse import concatenate
from .._training.inference import device_chunks
from .._training.run import TrainingRun
from .given_labels import JudgedSample
from .networks import class_logits

_MAX_ROWS = 5000
_SECONDS_PER_ROW = 2e-4  # on one core, beside the encoder's pass
_ROWS_PER_CENTROID, _MAX_CENTROIDS = 8, 500  # more centroids are more exact, and slow a prediction
_MAX_AXES_OF_DOCUMENTS = 100  # each has a weight for every word
# The log-odds of a known class at the median distance to a centroid, and at the 99th percentile.
# Lower ones find new kinds of rows sooner, and doubt the fringes of known classes.
_USUAL_LOG_ODDS, _FAR_LOG_ODDS = 25.0, 1.5
# How much a network's choice of a class raises the odds that cross-validation gives to it: if it
# started from the pseudo-labels, went on from them in rounds, or did without them. More suits the
# largest collections, and overrates the others.
_BAYES_FACTOR, _BAYES_FACTOR_AFTER_ROUNDS, _BAYES_FACTOR_ALONE = 1.15, 2.0, 5.0


def seconds_to_calibrate(
    encoder: Encoder, source: Source, sample: JudgedSample, run: TrainingRun
) -> float:
    n_rows = min(len(sample.pseudo_labels.rows), _MAX_ROWS)
    return n_rows * (2 * run.seconds_per_row(encoder, source) + _SECONDS_PER_ROW)


@torch.no_grad()
def fit_calibration(
    encoder: Encoder,
    config: ClassifierConfig,
    modality: Modality,
    source: Source,
    sample: JudgedSample,
    run: TrainingRun,
) -> CalibrationState:
    """The network has learned its labels, so only cross-validation knows how often it is right."""
    some = spread_rows(len(sample.pseudo_labels.rows), _MAX_ROWS)
    rows, network = sample.pseudo_labels.rows[some], class_logits(encoder, config)
    chunks = device_chunks(source, run.device, rows)
    outputs = zip(*(logits_and_features(network, chunk) for chunk in chunks), strict=True)
    logits, features = (concatenate(*parts) for parts in outputs)
    assert isinstance(logits, torch.Tensor)

    predicted, proba = logits.argmax(1).cpu().numpy(), sample.validation.proba[some]
    factor = _BAYES_FACTOR_AFTER_ROUNDS if config.n_rounds else _BAYES_FACTOR
    factor = factor if config.init == "graph" else _BAYES_FACTOR_ALONE
    right = _chance_of_right(predicted, proba, sample.trusted_labels[rows], factor)
    known = sample.validation.known_log_odds[some]
    state = _fit_centroids(modality.flat_points(features), known, right, logits.shape[1], run.seed)
    local = CalibratedClassifier(network, state).to(run.device).log_odds(features)[1]
    weights = sample.pseudo_labels.weights[some]
    state["coefficients"] = _fit_temperature(logits.cpu(), local.cpu(), right, weights)
    return run.processes.broadcast({name: np.array(state[name], np.float32) for name in state})


def _chance_of_right(
    predicted: np.ndarray, proba: np.ndarray, y: np.ndarray, bayes_factor: float
) -> np.ndarray:
    """For each row, that the network's prediction is right, by cross-validated ``proba``."""
    # A label that it repeats says nothing, so there it counts as good as label spreading.
    chance = np.where(predicted == y, proba.max(1), proba[np.arange(len(y)), predicted])
    chance = bayes_factor * chance / (bayes_factor * chance + 1 - chance)
    return chance.clip(1e-4, 1 - 1e-4)


def _fit_centroids(
    features: Any, known: np.ndarray, right: np.ndarray, n_classes: int, seed: int
) -> CalibrationState:
    """Centroids of several distinct rows each, with the means of those values around them."""
    state = _fit_axes(features, n_classes)
    points = features @ state["axes"] - state["origin"]
    points /= np.linalg.norm(points, axis=1, keepdims=True).clip(1e-12) ** state["power"]
    distinct = points[first_of_each(points)[0]]
    distinct = distinct[np.unique(near_duplicates(distinct, n_classes))]
    count = min(len(distinct) // _ROWS_PER_CENTROID, _MAX_CENTROIDS)
    groups = micro_clusters_of(distinct, count, seed)
    whitening = whitening_axes(distinct, groups)
    centroids = private_centroids(distinct @ whitening, groups, np.ones(len(groups)))

    squares = euclidean_distances(points @ whitening, centroids, squared=True).astype(np.float64)
    nearest, sizes = np.sort(squares, axis=1)[:, :2], np.bincount(groups)[squares.argmin(1)]
    bandwidth = np.median(nearest[:, -1] - nearest[:, 0]) / 2 + 1e-6 * squares.mean() + 1e-12
    shares = softmax(-squares / bandwidth, axis=1) + 1e-12
    shares /= shares.sum(0)
    # As for a new row, which has no part in its centroid.
    distances = np.sqrt(nearest[:, 0]) * sizes / (sizes - 1).clip(min=1)
    usual, far = np.quantile(distances, (0.5, 0.99))
    slope = (_USUAL_LOG_ODDS - _FAR_LOG_ODDS) / max(far - usual, usual / 4, 1e-6)
    return state | {
        "whitening": whitening,
        "centroids": centroids,
        "bandwidth": bandwidth,
        "values": np.column_stack([known @ shares, logit(right @ shares)]),
        "max_distance": usual + _USUAL_LOG_ODDS / slope,
        "distance_slope": slope,
    }


def _fit_axes(features: Any, n_classes: int) -> CalibrationState:
    """Far fewer axes than rows, or they would span the rows and so reveal them."""
    limit = max(1, features.shape[0] // 4)
    if sp.issparse(features):
        count = min(limit, features.shape[1], 2 * n_classes + 10, _MAX_AXES_OF_DOCUMENTS)
        axes = randomized_svd(features, count, n_iter=3, random_state=0)[2].T
        return {"axes": axes, "origin": np.zeros(count, np.float32), "power": np.float32(1)}
    projection = fit_projection(features, max(n_classes, 30))
    axes, mean = projection.axes.numpy(), projection.centre.numpy()
    if axes.shape[1] < len(mean):
        axes = axes[:, :limit]
    return {"axes": axes, "origin": mean @ axes, "power": projection.power.numpy()}


def _fit_temperature(
    logits: torch.Tensor, local: torch.Tensor, right: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Make the top probability of each row its chance to be ``right``."""
    logits, local = logits.double(), local.double()

    def cross_entropy(coefficients: np.ndarray) -> float:
        scale = inverse_temperature(logits, local, torch.from_numpy(coefficients))
        top = (scale * logits).softmax(1).amax(1).numpy().clip(max=1 - 1e-12)
        losses = -right * np.log(top) - (1 - right) * np.log1p(-top)
        return float(np.average(losses, weights=weights))

    # Within these bounds the probability rises with the margin and with the local log-odds.
    return minimize(cross_entropy, np.array([0, 0.1, -0.5]), bounds=[(-3, 6), (0, 1), (-1, 0)]).x
