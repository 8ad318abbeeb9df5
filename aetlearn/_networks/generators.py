"""Networks that make images or vectors."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..transforms._warps import displacements, identity_grid, resample
from .layers import DenseUnit, GridPool


def image_generator(n_inputs: int, shape: tuple[int, ...], width: int) -> nn.Sequential:
    """Vectors to images in 0..1: a small map, doubled three times by transposed convolutions."""
    sizes = [[-(-side // factor) for side in shape[1:]] for factor in (8, 4, 2, 1)]
    widths = [width, width // 2, width // 4, shape[0]]
    layers = nn.Sequential(
        nn.Linear(n_inputs, width * math.prod(sizes[0]), bias=False),
        nn.Unflatten(1, (width, *sizes[0])),
    )
    for n_in, n_out, size in zip(widths, widths[1:], sizes[1:], strict=False):
        kernel = (4 - size[0] % 2, 4 - size[1] % 2)
        layers.extend(
            [nn.BatchNorm2d(n_in), nn.ReLU(), nn.ConvTranspose2d(n_in, n_out, kernel, 2, 1)]
        )
    return layers.append(nn.Sigmoid())


class UnitTanh(nn.Module):
    """A tanh, rescaled to pixel values in 0..1."""

    def forward(self, values: Tensor) -> Tensor:
        return (values.tanh() + 1) / 2


def vector_generator(n_inputs: int, shape: tuple[int, ...], width: int) -> nn.Sequential:
    return nn.Sequential(
        DenseUnit(n_inputs, width), DenseUnit(width, width), nn.Linear(width, shape[0])
    )


class LocalGenerator(nn.Module):
    """``G(x, z)`` with ``G(x, 0) = x``: each entry of z weights a warp and a gain field."""

    grid_size = 4

    def __init__(self, channels: int, n_latent: int) -> None:
        super().__init__()
        self.n_latent = n_latent
        n_values = n_latent * (2 + channels) * self.grid_size**2
        self.shared = nn.Parameter(torch.randn(n_values))
        self.own = nn.Sequential(
            *_strided_features(channels), nn.Linear(64 * 4, n_values, bias=False)
        )

    def tangents(self, images: Tensor) -> Tensor:
        """(n, n_latent, values) coarse fields, of unit norm so that G cannot ignore z."""
        return F.normalize(
            (self.shared + self.own(images)).unflatten(1, (self.n_latent, -1)), dim=2
        )

    def forward(self, images: Tensor, noise: Tensor) -> Tensor:
        tangents = self.tangents(images)
        field = (noise[:, None] @ tangents) * (tangents.shape[2] / self.n_latent) ** 0.5
        field = field.view(len(images), -1, self.grid_size, self.grid_size)
        grid = identity_grid(images).expand(len(images), -1, -1, -1)
        # Subtract the identity warp's rounding error, so that G(x, 0) is exactly x.
        moved = resample(images, grid + displacements(images, 0.15 * field[:, :2]), "edge")
        moved = images + (moved - resample(images, grid, "edge"))
        return moved * (1 + 0.15 * displacements(images, field[:, 2:]).permute(0, 3, 1, 2))


def small_discriminator(channels: int) -> nn.Sequential:
    return nn.Sequential(*_strided_features(channels), nn.Linear(64 * 4, 1))


def _strided_features(channels: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for n_in, n_out in ((channels, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(n_in, n_out, 3, 2, 1), nn.LeakyReLU(0.2)]
    return [*layers, GridPool(2), nn.Flatten()]
