"""Layer shapes and parameter counts against the published ones."""

import pytest
import torch

from aetlearn._networks.catalog import IMAGE_ARCHITECTURES
from aetlearn._networks.generators import image_generator
from aetlearn._networks.heads import probe_head


def units(*layers):
    """Weights of (inputs, outputs, kernel) layers without bias, each followed by batch norm."""
    return sum(n_in * n_out * kernel**2 + 2 * n_out for n_in, n_out, kernel in layers)


def biased(*layers):
    return sum(n_in * n_out * kernel**2 + n_out for n_in, n_out, kernel in layers)


def count(network):
    return sum(weight.numel() for weight in network.parameters())


def shapes_after_each_block(network, shape):
    maps, shapes = torch.empty(2, *shape), []
    for block in network:
        maps = block(maps)
        shapes.append(tuple(maps.shape[1:]))
    return shapes


NIN_BLOCK = [(192, 192, 3), (192, 192, 1), (192, 192, 1)]
ALEXNET = [(3, 64, 11), (64, 192, 5), (192, 384, 3), (384, 256, 3), (256, 256, 3)]
ALEXNET += [(9216, 4096, 1), (4096, 4096, 1)]


def improved_gan(a, b):
    return biased((3, a, 3), *[(a, a, 3)] * 2, (a, b, 3), *[(b, b, 3)] * 3, *[(b, b, 1)] * 2)


PUBLISHED = {
    "nin": (
        (3, 32, 32),
        [(96, 16, 16), (192, 8, 8), (192, 8, 8), (192, 8, 8)],
        units(
            (3, 192, 5), (192, 160, 1), (160, 96, 1), (96, 192, 5), *NIN_BLOCK[1:], *NIN_BLOCK * 2
        ),
    ),
    "alexnet": (
        (3, 224, 224),
        [
            (64, 55, 55),
            (192, 27, 27),
            (384, 13, 13),
            (256, 13, 13),
            (256, 13, 13),
            (4096,),
            (4096,),
        ],
        units(*ALEXNET),
    ),
    "resnet18": (
        (3, 224, 224),
        [(64, 56, 56), (64, 56, 56), (128, 28, 28), (256, 14, 14), (512, 7, 7)],
        11_689_512 - 513_000,  # less its 1,000-way classifier
    ),
    "discoder-mnist": (
        (1, 28, 28),
        [(64, 14, 14), (128, 7, 7), (128, 7, 7), (256, 4, 4), (256, 4, 4)],
        biased((1, 64, 4)) + units((64, 128, 4), (128, 128, 3), (128, 256, 3), (256, 256, 3)),
    ),
    "discoder-cifar10": (
        (3, 32, 32),
        [(96, 16, 16), (192, 8, 8), (192, 6, 6)],
        improved_gan(96, 192),
    ),
    "discoder-svhn": ((3, 32, 32), [(64, 16, 16), (128, 8, 8), (128, 6, 6)], improved_gan(64, 128)),
    "discoder-stl10": (
        (3, 64, 64),
        [(64, 32, 32), (128, 16, 16), (256, 8, 8), (512,)],
        biased((3, 64, 5), (64, 128, 5), (128, 256, 5), (256 * 64, 512, 1)),
    ),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_encoder(name):
    shape, shapes, n_weights = PUBLISHED[name]
    architecture = IMAGE_ARCHITECTURES[name]
    with torch.device("meta"):
        network = architecture.build(shape, architecture.width)
        assert shapes_after_each_block(network, shape) == shapes
        smallest = (shape[0], *[architecture.smallest_side] * 2)
        assert shapes_after_each_block(network, smallest)[-1][0] == shapes[-1][0]
    assert count(network) == n_weights


def test_alexnet_maps_pool_to_about_9000_values():
    sizes = IMAGE_ARCHITECTURES["alexnet"].pool_sizes.values()
    values = [layer[1] * size**2 for layer, size in zip(ALEXNET, sizes, strict=False)]
    assert values == [9216, 9408, 9600, 9216, 9216]


@pytest.mark.parametrize(
    "head, layer, n_weights",
    [
        ("1fc", "", biased((12288, 10, 1))),
        ("2fc", "", units((12288, 200, 1)) + 2010),
        ("3fc", "", units((12288, 200, 1), (200, 200, 1)) + 2010),
        ("conv", "", units(*NIN_BLOCK) + 1930),
        ("alexnet", "conv4", units(*ALEXNET[4:]) + 40970),
        ("alexnet", "conv5", units(*ALEXNET[5:]) + 40970),
    ],
)
def test_probe_head(head, layer, n_weights):
    with torch.device("meta"):
        assert count(probe_head(head, (192, 8, 8), 10, layer)) == n_weights


@pytest.mark.parametrize(
    "shape, width, layers",
    [
        ((1, 28, 28), 256, [(128, 3), (64, 4), (1, 4)]),
        ((3, 32, 32), 512, [(256, 4), (128, 4), (3, 4)]),
    ],
)
def test_generator(shape, width, layers):
    with torch.device("meta"):
        generator = image_generator(110, shape, width)
        shapes = shapes_after_each_block(generator, (110,))
    assert shapes[1] == (width, 4, 4) and shapes[-1] == shape
    transposed = [layer for layer in generator if isinstance(layer, torch.nn.ConvTranspose2d)]
    assert [(layer.out_channels, layer.kernel_size[0]) for layer in transposed] == layers
