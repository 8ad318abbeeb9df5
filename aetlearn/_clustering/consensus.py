"""Consensus clustering from the votes of several heads.

Logits have the axes (row, head, cluster).
"""

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .kmeans import kmeans

_LOGIT_MARGIN = 6.0  # of the right cluster; more starts the head surer, and slower to change


def vote(logits: np.ndarray, seed: int) -> np.ndarray:
    """The labels that the heads agree on."""
    return agree(_votes(logits), min(logits.shape[2], len(logits)), seed)


def agree(votes: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """k-means on the votes' main components, partly whitened. It favours groups of like size."""
    centred = votes - votes.mean(0)
    count = min(n_clusters + n_clusters // 4, *centred.shape)
    rows, values, _ = randomized_svd(
        centred, count, n_iter=3, power_iteration_normalizer="QR", random_state=seed
    )
    n_init = int(np.clip(200 // n_clusters, 2, 10))
    return kmeans(normalize(rows * np.sqrt(values)), n_clusters, seed, n_init=n_init)


def with_votes(points: np.ndarray, logits: np.ndarray, share: float) -> np.ndarray:
    """Append the heads' probabilities to the points, as ``share`` of the variance.

    Each head splits a large group in its own way, so the group stays connected in the neighbour
    graph. Points on either side of a border that all heads draw move apart.
    """
    spread = np.sqrt(points.var(0).sum()) or 1
    parts = (1 - share) ** 0.5 * points / spread, share**0.5 * _votes(logits)
    return np.hstack(parts, dtype=np.float32)


def _votes(logits: np.ndarray) -> np.ndarray:
    # Softened, since the runner-up also says where a row belongs.
    votes = softmax(logits / 2, axis=2).reshape(len(logits), -1)
    return normalize(votes - votes.mean(0))


def linear_readout(
    inputs: np.ndarray, labels: np.ndarray, n_clusters: int
) -> tuple[np.ndarray, np.ndarray]:
    """Weights and offsets that turn the inputs into logits for the labels, by ridge regression."""
    inputs = inputs.astype(np.float64)
    targets = _LOGIT_MARGIN * np.eye(n_clusters)[labels]
    # Each cluster counts alike, or a small one would never win.
    weights = 1 / np.bincount(labels, minlength=n_clusters)[labels]
    weights /= weights.sum()
    variance = weights @ (inputs - weights @ inputs) ** 2
    ridge = Ridge(0.01 * variance.mean() + 1e-12).fit(inputs, targets, sample_weight=weights)
    return ridge.coef_.reshape(n_clusters, -1), ridge.intercept_ - weights @ targets
