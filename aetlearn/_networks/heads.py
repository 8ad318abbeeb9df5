"""Decoders, projection heads and the AET paper's probes."""

import math

from torch import nn

from . import published
from .layers import DenseUnit

PROBE_HEADS = ("1fc", "2fc", "3fc", "conv", "alexnet")


def mlp_head(n_in: int, n_out: int) -> nn.Sequential:
    return nn.Sequential(DenseUnit(n_in, 512), nn.Linear(512, n_out))


def linear_probe_by_channel(n_in: int, n_channels: int, n_classes: int) -> nn.Sequential:
    """The "1fc" head for a flattened map, with one mean and variance for each channel."""
    norm = nn.BatchNorm1d(n_channels, affine=False)
    by_channel = nn.Sequential(nn.Unflatten(1, (n_channels, -1)), norm, nn.Flatten())
    return nn.Sequential(by_channel, nn.Linear(n_in, n_classes))


def probe_head(name: str, shape: tuple[int, ...], n_classes: int, layer: str) -> nn.Sequential:
    """A classifier for features of ``shape``, which come from ``layer``."""
    n_in = math.prod(shape)
    if name == "1fc":
        return nn.Sequential(nn.BatchNorm1d(n_in, affine=False), nn.Linear(n_in, n_classes))
    if name == "2fc":
        return nn.Sequential(DenseUnit(n_in, 200), nn.Linear(200, n_classes))
    if name == "3fc":
        return nn.Sequential(DenseUnit(n_in, 200), DenseUnit(200, 200), nn.Linear(200, n_classes))
    if name == "conv":
        to_vector = nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return nn.Sequential(published.nin_block(shape[0]), *to_vector, nn.Linear(192, n_classes))
    blocks = dict(published.alexnet((3,), 0).named_children())
    rest = list(blocks.values())[list(blocks).index(layer) + 1 :]
    return nn.Sequential(*rest, nn.Linear(4096, n_classes))
