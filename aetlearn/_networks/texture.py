"""Statistics of filter responses, a descriptor of texture that needs no training."""

import torch
import torch.nn.functional as F
from torch import Tensor

_SCALES = (1, 2, 4)
_SIDE = 5
_N_FILTERS = 48  # for each scale; more tell finer textures apart, at a cost in time
_MAX_PATCHES = 20_000  # more estimate the covariance better, at a cost in time


def texture_filters(images: Tensor) -> list[Tensor]:
    """A filter bank of random whitened patches, for each scale that fits the images."""
    banks = []
    for scale in (scale for scale in _SCALES if min(images.shape[2:]) // scale >= _SIDE + 2):
        patches = F.unfold(F.avg_pool2d(images, scale), _SIDE, stride=3).mT.flatten(0, 1)
        order = torch.randperm(len(patches), generator=torch.Generator().manual_seed(0))
        patches = patches[order[:_MAX_PATCHES].to(images.device)]
        patches = patches - patches.mean(1, keepdim=True)
        covariance = (patches.T @ patches / len(patches)).cpu().double()
        variances, axes = (p.float().to(images.device) for p in torch.linalg.eigh(covariance))
        whiten = axes / (variances.clamp_min(0) + 0.1 * variances.mean() + 1e-12).sqrt()
        filters = F.normalize(patches[:_N_FILTERS] @ whiten) @ whiten.T
        filters = filters - filters.mean(1, keepdim=True)
        banks.append(filters.view(len(filters), -1, _SIDE, _SIDE))
    return banks


def texture_features(images: Tensor, banks: list[Tensor]) -> Tensor:
    """The logarithms of each filter's mean response, and of its peaks in either direction."""
    parts = []
    for scale, filters in zip(_SCALES, banks, strict=False):
        stride = 2 if scale == 1 else 1
        responses = F.conv2d(F.avg_pool2d(images, scale), filters, stride=stride).flatten(2)
        parts.append((responses.abs().mean(2) + 1e-3).log())
        for signed in (responses, -responses):
            parts.append((signed.relu().square().square().mean(2) + 1e-6).log() / 4)
    return torch.cat(parts, 1)
