"""The encoders of the two papers, and ResNet-18."""

from typing import TypeVar

import torch.nn.functional as F
from torch import Tensor, nn

from .layers import ConvUnit, DenseUnit, FixedNormConv, GridPool, named

M = TypeVar("M", bound=nn.Module)


def with_fan_out_weights(network: M) -> M:
    """Draw the initial weights from N(0, 2 / fan-out), as the AET authors' program does.

    Before batch norm, the norm of a weight sets its effective learning rate.
    """
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return network


def nin_block(n_in: int, kernel: int = 3, widths: tuple[int, ...] = (192,) * 3) -> nn.Sequential:
    first, second, third = widths
    return nn.Sequential(
        ConvUnit(n_in, first, kernel), ConvUnit(first, second, 1), ConvUnit(second, third, 1)
    )


def nin(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """Network in Network with four blocks, at the published width."""
    return _with_last_gain(nin_of_width(shape[0], 192), 0.7)


def nin_of_width(channels: int, width: int) -> nn.Sequential:
    first, rest = (width, width * 5 // 6, width // 2), (width,) * 3
    network = named(
        block1=nin_block(channels, 5, first).append(nn.MaxPool2d(3, 2, 1)),
        block2=nin_block(width // 2, 5, rest).append(nn.AvgPool2d(3, 2, 1)),
        block3=nin_block(width, 3, rest),
        block4=nin_block(width, 3, rest),
    )
    return with_fan_out_weights(network)


def alexnet(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """AlexNet with batch norm throughout and no dropout. Its authors use torch's default init."""
    # The adaptive pool changes nothing at 224 x 224, and admits other sizes.
    to_vector = nn.MaxPool2d(3, 2), GridPool(6), nn.Flatten()
    network = named(
        conv1=ConvUnit(shape[0], 64, 11, stride=4, padding=2),
        conv2=nn.Sequential(nn.MaxPool2d(3, 2), ConvUnit(64, 192, 5)),
        conv3=nn.Sequential(nn.MaxPool2d(3, 2), ConvUnit(192, 384)),
        conv4=ConvUnit(384, 256),
        conv5=ConvUnit(256, 256),
        fc6=nn.Sequential(*to_vector, DenseUnit(256 * 6 * 6, 4096)),
        fc7=DenseUnit(4096, 4096),
    )
    return _with_last_gain(network, 0.5)


def _with_last_gain(network: M, gain: float) -> M:
    """Start the last batch norm at a gain below the authors' 1.

    The curvature of a linear decoder's squared error grows with the square of that gain. At 1 it
    is beyond what SGD can take at the published rates, and the loss oscillates until it has
    driven the gain down or overflowed. A lower gain is safer, and starts to learn more slowly.
    """
    norms = [m for m in network.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
    nn.init.constant_(norms[-1].weight, gain)
    return network


class _Residual(nn.Module):
    def __init__(self, n_in: int, n_out: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            ConvUnit(n_in, n_out, stride=stride), _linear_unit(n_out, n_out)
        )
        self.shortcut = nn.Identity() if stride == 1 else _linear_unit(n_in, n_out, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return F.relu(self.branch(maps) + self.shortcut(maps))


def _linear_unit(n_in: int, n_out: int, kernel: int = 3, stride: int = 1) -> ConvUnit:
    unit = ConvUnit(n_in, n_out, kernel, stride)
    del unit[-1]
    return unit


def resnet18(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """ResNet-18. Images of 64 pixels a side or fewer get the usual 3 x 3 stem without pooling."""
    stem: nn.Module = ConvUnit(shape[0], 64)
    if min(shape[1:]) > 64:
        stem = nn.Sequential(ConvUnit(shape[0], 64, 7, stride=2), nn.MaxPool2d(3, 2, 1))
    plan = [(64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2)]
    layers = {
        f"layer{i}": nn.Sequential(_Residual(n_in, n_out, stride), _Residual(n_out, n_out, 1))
        for i, (n_in, n_out, stride) in enumerate(plan, start=1)
    }
    return named(stem=stem, **layers)


def with_dcgan_weights(network: M) -> M:
    """Draw the initial weights as DCGAN does, which the DisCoder authors' program follows."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
            nn.init.normal_(layer.weight, std=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return network


def discoder_mnist(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """The estimator's linear head on the 4 x 4 map is the published last convolution."""

    def unit(n_in: int, n_out: int, kernel: int, stride: int) -> nn.Sequential:
        return _linear_unit(n_in, n_out, kernel, stride).append(nn.LeakyReLU(0.2))

    network = named(
        conv1=nn.Sequential(nn.Conv2d(shape[0], 64, 4, 2, 1), nn.LeakyReLU(0.2)),
        conv2=unit(64, 128, 4, 2),
        conv3=unit(128, 128, 3, 1),
        conv4=unit(128, 256, 3, 2),
        conv5=unit(256, 256, 3, 1),
    )
    return with_dcgan_weights(network)


def _leaky(n_in: int, n_out: int, kernel: int, stride: int = 1, padding: int = 0) -> nn.Module:
    return nn.Sequential(FixedNormConv(n_in, n_out, kernel, stride, padding), nn.LeakyReLU(0.2))


def improved_gan(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """The Improved GAN discriminator: width 96 for CIFAR-10 and 64 for SVHN."""

    def block(dropout: float, n_in: int, n_out: int) -> nn.Sequential:
        return nn.Sequential(
            nn.Dropout(dropout),
            _leaky(n_in, n_out, 3, padding=1),
            _leaky(n_out, n_out, 3, padding=1),
            _leaky(n_out, n_out, 3, stride=2, padding=1),
        )

    wide = 2 * width
    last = nn.Dropout(0.5), _leaky(wide, wide, 3), _leaky(wide, wide, 1), _leaky(wide, wide, 1)
    return named(
        block1=block(0.2, shape[0], width),
        block2=block(0.5, width, wide),
        block3=nn.Sequential(*last),
    )


def discoder_stl10(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """Three 5 x 5 convolutions and a dense layer, which is an 8 x 8 convolution at 64 x 64."""
    return named(
        conv1=_leaky(shape[0], 64, 5, stride=2, padding=2),
        conv2=_leaky(64, 128, 5, stride=2, padding=2),
        conv3=_leaky(128, 256, 5, stride=2, padding=2),
        fc4=nn.Sequential(GridPool(8), _leaky(256, 512, 8), nn.Flatten()),
    )
