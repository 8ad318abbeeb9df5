"""Features of images that need no training: HOG for shapes, and filter statistics for surfaces."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..._config import Augmentation
from ..._data.source import Source, spread_rows
from ..._networks.features import StableProjection, view_moments
from ..._networks.hog import hog_features
from ..._networks.texture import texture_features, texture_filters
from ..._training.inference import device_chunks
from ..._training.randomness import seeded

Features = Callable[[Any], Tensor]

_IMAGES_FOR_FILTERS, _IMAGES_FOR_AXES, _MAX_VIEWS_OF_AN_IMAGE = 200, 4000, 4
# More components add detail and noise. So does a higher power of whitening for the texture's
# components, while with a lower one the contrast dominates.
_SHAPE_COMPONENTS, _TEXTURE_COMPONENTS, _TEXTURE_WHITENING = 128, 24, 0.4


@torch.no_grad()
def shape_and_texture(
    rescale: nn.Module, augmentation: Augmentation, source: Source, device: torch.device
) -> Features:
    """A function of raw images that gives rows of length one."""

    def images(n_rows: int) -> Iterator[Tensor]:
        rows = np.resize(spread_rows(len(source), n_rows), n_rows)
        return map(rescale, device_chunks(source, device, rows))

    n_pairs = min(_IMAGES_FOR_AXES, _MAX_VIEWS_OF_AN_IMAGE * len(source))
    n_distinct = min(n_pairs, len(source))
    with seeded(0, device):
        parts = [(1.0, _shape(images(n_pairs), n_distinct, augmentation, device))]
    if banks := texture_filters(torch.cat(list(images(min(n_distinct, _IMAGES_FOR_FILTERS))))):
        # Less weight would help signs and letters a little, and can lose surfaces altogether.
        parts.append((1.0, _texture(images(n_distinct), banks, device)))
    joined = side_by_side(*parts)
    return lambda raw: joined(rescale(raw))


def side_by_side(*parts: tuple[float, Features]) -> Features:
    """Each kind of features at the length of its weight, and all together at length one."""
    return lambda images: F.normalize(
        torch.cat([weight * F.normalize(features(images)) for weight, features in parts], 1)
    )


def _shape(
    chunks: Iterator[Tensor], n_distinct: int, augmentation: Augmentation, device: torch.device
) -> Features:
    """HOG, projected onto the directions that vary least among an image's views and neighbours."""
    pairs = ((hog_features(chunk), hog_features(augmentation(chunk))) for chunk in chunks)
    moments = view_moments(pairs, n_distinct)
    projection = StableProjection(len(moments["mean"]), _SHAPE_COMPONENTS).to(device)
    projection.fit(moments)
    return lambda images: projection(hog_features(images))


def _texture(chunks: Iterator[Tensor], banks: list[Tensor], device: torch.device) -> Features:
    """The filters' statistics, standardised and partly whitened."""
    statistics = partial(texture_features, banks=banks)
    sample = torch.cat([statistics(chunk) for chunk in chunks])
    std, mean = torch.std_mean(sample, 0, correction=0)
    scale = std.clamp_min(1e-6)
    covariance = (sample / scale).T.cov(correction=0).cpu().double()
    variances, axes = (part.float().to(device) for part in torch.linalg.eigh(covariance))
    axes = (axes / variances.clamp_min(1e-8) ** _TEXTURE_WHITENING)[:, -_TEXTURE_COMPONENTS:]
    return lambda images: (statistics(images) - mean) / scale @ axes
