"""Vectors of many columns as directions in their principal components."""

import numpy as np
import torch

from ..._clustering.components import principal_axes
from ..._networks.prototypes import Projection

# Among many columns a row's distance from the mean is mostly noise, which makes hubs of the
# nearest rows. Among few, it is part of what tells groups apart.
MIN_COLUMNS_FOR_DIRECTIONS = 50
# Lengths that spread by more than these shares of their median are kept, since they may tell
# groups along a line apart. Between the two, they are kept in part.
_SPREAD_OF_LENGTHS = 0.8, 1.2


def fit_projection(sample: np.ndarray, n_groups: int) -> Projection:
    """Of many columns, the direction in their principal components."""
    mean, power = sample.mean(0), 0.0
    if len(mean) < MIN_COLUMNS_FOR_DIRECTIONS:
        axes = np.eye(len(mean), dtype=np.float32)
    else:
        axes = principal_axes(sample - mean, max(n_groups, 10))
        power = _noise_in_lengths((sample - mean) @ axes)
    return Projection(torch.from_numpy(mean), torch.from_numpy(axes), power)


def _noise_in_lengths(points: np.ndarray) -> float:
    """1 where the rows' lengths vary as little as noise makes them, and 0 where far more."""
    low, median, high = np.quantile(np.linalg.norm(points, axis=1), (0.1, 0.5, 0.9))
    return float(np.interp((high - low) / (median + 1e-12), _SPREAD_OF_LENGTHS, (1, 0)))
