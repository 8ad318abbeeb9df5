"""A classifier whose probabilities are calibrated by where a row lies among the training data."""

import numpy as np
import torch
from torch import Tensor, nn

from .._sparse import Rows, SparseRows
from .encoder import Encoder, TwoViewLogits

CalibrationState = dict[str, np.ndarray]  # the buffers of ``CalibratedClassifier``, as stored

# What is left of the network's probabilities for a row of no known class, to keep their order.
_MIN_KNOWN = 0.02


class CalibratedClassifier(nn.Module):
    r"""Temperature scaling, mixed with the uniform distribution for rows of no known class.

    .. math:: p = k\, \operatorname{softmax}(\beta z) + (1 - k) / K

    The chance :math:`k` of a known class and the inverse temperature :math:`\beta` come from the
    centroids nearby. Neither changes the order of a row's classes.
    """

    axes: Tensor  # (n_features, n_axes)
    origin: Tensor
    power: Tensor  # 1 L2-normalises the projected rows
    whitening: Tensor
    centroids: Tensor
    bandwidth: Tensor  # of the Gaussian kernel that weighs the centroids
    values: Tensor  # at each centroid, the log-odds of a known class and of a right prediction
    # The log-odds that a row is like the training data at all are zero at this distance from the
    # nearest centroid, and fall with it at this rate.
    max_distance: Tensor
    distance_slope: Tensor
    coefficients: Tensor  # see ``inverse_temperature``

    def __init__(self, logits: nn.Module, state: CalibrationState) -> None:
        super().__init__()
        self.logits = logits
        for name, array in state.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32, device="cpu"))

    def forward(self, raw: Rows) -> Tensor:
        logits, features = logits_and_features(self.logits, raw)
        known_log_odds, right_log_odds = self.log_odds(features)
        scale = inverse_temperature(logits, right_log_odds, self.coefficients)
        # torch's sigmoid and logaddexp would round a row differently at the end of a batch.
        known = (1 / (1 + (-known_log_odds).exp())).clamp_min(_MIN_KNOWN)[:, None]
        return known * (scale * logits).softmax(1) + (1 - known) / logits.shape[1]

    def known_log_odds(self, raw: Rows) -> Tensor:
        return self.log_odds(logits_and_features(self.logits, raw)[1])[0]

    def log_odds(self, features: Rows) -> tuple[Tensor, Tensor]:
        if isinstance(features, SparseRows):
            points = features.times(self.axes) - self.origin
        else:
            points = _product(features, self.axes) - self.origin
        points = points / points.norm(dim=1, keepdim=True).clamp_min(1e-12) ** self.power
        points = _product(points, self.whitening)
        # Each row's squared distances, less its own squared length.
        partial = self.centroids.square().sum(1) - 2 * _product(points, self.centroids.T)
        known, right = _product((partial / -self.bandwidth).softmax(1), self.values).unbind(1)
        distances = (points - self.centroids[partial.argmin(1)]).norm(dim=1)
        near = self.distance_slope * (self.max_distance - distances)
        return -torch.stack([-known, -near], 1).logsumexp(1), right  # a soft minimum


def _product(rows: Tensor, matrix: Tensor) -> Tensor:
    """In float32, a product with few columns would round a row by its place in the batch."""
    if rows.is_mps:  # it has no float64
        return rows @ matrix
    return (rows.double() @ matrix.double()).float()


def logits_and_features(network: nn.Module, raw: Rows) -> tuple[Tensor, Rows]:
    """In one pass. The features are the scaled rows, or for images the learned code."""
    encoder = network.encoder if isinstance(network, TwoViewLogits) else network
    assert isinstance(encoder, Encoder)
    rescaled = encoder.rescale(raw)
    code = encoder.code(rescaled)
    logits = encoder.head(code)
    if not isinstance(raw, Tensor) or raw.ndim == 2:
        return logits, rescaled
    if isinstance(network, TwoViewLogits):
        logits = (logits + network.of_second_view(raw)) / 2
    return logits, code


def inverse_temperature(logits: Tensor, right_log_odds: Tensor, coefficients: Tensor) -> Tensor:
    """A column. Its log is linear in the local log-odds and in the log of the row's margin."""
    first, second = logits.topk(2).values.unbind(1)
    bias, by_log_odds, by_margin = coefficients.unbind()
    log_scale = bias + by_log_odds * right_log_odds + by_margin * (first - second).log1p()
    return log_scale.exp()[:, None]


def with_columns(state: CalibrationState, n_features: int) -> CalibrationState:
    """For new words or categories, which get no say."""
    return state | {"axes": np.pad(state["axes"], [(0, n_features - len(state["axes"])), (0, 0)])}
