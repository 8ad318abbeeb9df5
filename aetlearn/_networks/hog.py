"""Histograms of oriented gradients (HOG), a descriptor of shape that needs no training."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_N_DIRECTIONS = 8
_N_CELLS = 7
_SOBEL = ((-1.0, 0.0, 1.0), (-2.0, 0.0, 2.0), (-1.0, 0.0, 1.0))


def hog_features(images: Tensor) -> Tensor:
    """A histogram of gradient orientations for each cell of a grid, L2-normalised."""
    across = images.new_tensor(_SOBEL)
    angles = torch.arange(_N_DIRECTIONS).to(images)[:, None, None] * 2 * math.pi / _N_DIRECTIONS
    filters = angles.cos() * across + angles.sin() * across.T
    grey = F.pad(images.mean(1, keepdim=True), (1, 1, 1, 1), mode="replicate")
    gradients = F.conv2d(grey, filters[:, None])
    magnitude = torch.hypot(gradients[:, :1], gradients[:, _N_DIRECTIONS // 4, None])
    # Each gradient votes for the two nearest orientation bins.
    votes = (gradients - math.cos(2 * math.pi / _N_DIRECTIONS) * magnitude).relu()
    cells = F.interpolate(votes, (_N_CELLS, _N_CELLS), mode="bilinear", antialias=True)
    return F.normalize((cells + 1e-4).sqrt().flatten(1))
