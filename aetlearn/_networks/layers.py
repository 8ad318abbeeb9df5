"""Small layers that several networks share."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._sparse import SparseRows


def named(**blocks: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(blocks))


class ConvUnit(nn.Sequential):
    """Convolution without bias, batch norm, ReLU. The weight's scale therefore has no effect."""

    def __init__(
        self, n_in: int, n_out: int, kernel: int = 3, stride: int = 1, padding: int | None = None
    ) -> None:
        padding = (kernel - 1) // 2 if padding is None else padding
        convolution = nn.Conv2d(n_in, n_out, kernel, stride, padding, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(n_out), nn.ReLU(inplace=True))


class DenseUnit(nn.Sequential):
    """:class:`ConvUnit` for vectors."""

    def __init__(self, n_in: int, n_out: int) -> None:
        super().__init__(nn.Linear(n_in, n_out, bias=False), nn.BatchNorm1d(n_out), nn.ReLU())


def average_to_grid(maps: Tensor, size: int) -> Tensor:
    """Adaptive average pooling.

    torch's own has no deterministic gradient on CUDA, and on MPS needs sides that divide evenly.
    """
    if maps.is_cpu:
        return F.adaptive_avg_pool2d(maps, size)
    return _average_along(_average_along(maps, 2, size), 3, size)


def _average_along(maps: Tensor, axis: int, size: int) -> Tensor:
    side = maps.shape[axis]
    if side == size:
        return maps
    if side % size == 0:
        return maps.unflatten(axis, (size, -1)).mean(axis + 1)
    spans = [(cell * side // size, -(-(cell + 1) * side // size)) for cell in range(size)]
    return torch.stack([maps.narrow(axis, a, b - a).mean(axis) for a, b in spans], axis)


class GridPool(nn.Module):
    """:func:`average_to_grid` as a layer."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, maps: Tensor) -> Tensor:
        return average_to_grid(maps, self.size)


def pool(output: Tensor, size: int | None) -> Tensor:
    """Flatten a layer's output. A map is averaged to ``size`` x ``size`` first, tokens to one."""
    if output.ndim == 4 and size is not None:
        output = average_to_grid(output, size)
    elif output.ndim == 3 and size is not None:
        output = output.mean(1)
    return output.reshape(output.shape[0], math.prod(output.shape[1:]))  # -1 fails without rows


def enlarge(images: Tensor, zoom: float) -> Tensor:
    if zoom == 1:
        return images
    return F.interpolate(images, [round(zoom * side) for side in images.shape[2:]], mode="bilinear")


class DataInitialized(nn.Module):
    """A layer whose initial weights come from a sample of its input."""

    def initialize_from(self, inputs: Tensor) -> None:
        raise NotImplementedError


@torch.no_grad()
def initialize_from_data(network: nn.Module, inputs: Tensor) -> None:
    """Pass a sample through a built-in network, setting up its layers and norms on the way."""
    layers = [layer for layer in network.modules() if isinstance(layer, DataInitialized)]
    hooks = [
        layer.register_forward_pre_hook(lambda layer, args: layer.initialize_from(args[0]))
        for layer in layers
    ]
    norms = [m for m in network.eval().modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    network(inputs)
    for norm in norms:
        norm.eval().momentum = 0.1
    for hook in hooks:
        hook.remove()


class PatchWhitening(DataInitialized):
    """A frozen 4 x 4 convolution of stride 2 onto the patches' whitened principal components."""

    weight: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.n_out = min(32, 16 * channels) if channels <= 4 else 64
        self.register_buffer("weight", torch.zeros(self.n_out, channels, 4, 4))

    def initialize_from(self, inputs: Tensor) -> None:
        patches = F.unfold(inputs, 4, padding=2, stride=3).mT.flatten(0, 1).double()
        variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
        axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()
        floor = 0.01 * variances.mean() + 1e-12  # keeps noise from being amplified
        filters = (axes / (variances + floor).sqrt()).T.flip(0)[: self.n_out]
        self.weight.copy_(filters.reshape(self.weight.shape))

    def forward(self, images: Tensor) -> Tensor:
        padding = [1 if side > 1 else 2 for side in images.shape[2:]]
        return F.conv2d(images, self.weight, stride=2, padding=padding)


class LocalContrast(nn.Module):
    """Local contrast normalisation across channels, against changes of lighting."""

    def forward(self, maps: Tensor) -> Tensor:
        # The offset keeps flat regions flat. An exponent of -0.5 would lose all of the contrast.
        return maps * (maps.square().mean(1, keepdim=True) + 0.02).pow(-0.4)


class FixedNormConv(DataInitialized):
    """Weight normalisation whose gains are set from the data and then held fixed."""

    gain: Tensor

    def __init__(self, n_in: int, n_out: int, kernel: int, stride: int = 1, padding: int = 0):
        super().__init__()
        self.stride, self.padding = stride, padding
        self.direction = nn.Parameter(0.05 * torch.randn(n_out, n_in, kernel, kernel))
        self.bias = nn.Parameter(torch.zeros(n_out))
        self.register_buffer("gain", torch.ones(n_out))

    def initialize_from(self, inputs: Tensor) -> None:
        std, mean = torch.std_mean(self.forward(inputs), dim=(0, 2, 3), correction=0)
        std = std.clamp_min(1e-3)
        self.gain /= std
        self.bias.copy_((self.bias - mean) / std)

    def forward(self, images: Tensor) -> Tensor:
        scale = self.gain / self.direction.flatten(1).norm(dim=1)
        weight = self.direction * scale[:, None, None, None]
        return F.conv2d(images, weight, self.bias, self.stride, self.padding)


class SparseLinear(nn.Module):
    """A linear layer on sparse rows."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(in_features, out_features))
        self.bias = nn.Parameter(torch.zeros(out_features))

    def forward(self, rows: SparseRows) -> Tensor:
        return rows.times(self.weight) + self.bias


class MergedHead(nn.Module):
    """Merges clusters by the maximum of their logits, which preserves every row's assignment."""

    members: Tensor

    def __init__(self, head: nn.Module, groups: Sequence[int]) -> None:
        super().__init__()
        self.head = head
        members = [np.flatnonzero(np.equal(groups, group)) for group in range(max(groups) + 1)]
        padded = [np.resize(outputs, max(map(len, members))) for outputs in members]
        self.register_buffer("members", torch.from_numpy(np.stack(padded)))
        self.bias = nn.Parameter(torch.zeros(len(members)))

    def forward(self, code: Any) -> Tensor:
        return self.head(code)[:, self.members].amax(2) + self.bias


@torch.no_grad()
def mix_outputs(target: nn.Module, layer: nn.Module, mixture: Tensor, offset: Tensor) -> None:
    """Make one linear layer give ``mixture @ outputs + offset`` of another of its kind."""
    assert isinstance(layer, nn.Linear | SparseLinear) and isinstance(target, type(layer))
    mixture = mixture.to(layer.weight)
    sparse = isinstance(layer, SparseLinear)
    target.weight.copy_(layer.weight @ mixture.T if sparse else mixture @ layer.weight)
    target.bias.copy_(mixture @ layer.bias + offset.to(mixture))
