"""The default networks, which suit any size and number of channels."""

from torch import nn

from .layers import ConvUnit, DenseUnit, LocalContrast, PatchWhitening, SparseLinear, named


def compact(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """Whitened patches and four convolutions."""
    whitening = PatchWhitening(shape[0])
    return named(
        block1=nn.Sequential(whitening, ConvUnit(whitening.n_out, width)),
        block2=nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), ConvUnit(width, 2 * width)),
        block3=nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), ConvUnit(2 * width, 4 * width)),
        block4=ConvUnit(4 * width, 4 * width),
    )


def normalized(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """:func:`compact` with local contrast normalisation of its patches. Layers keep their names."""
    network = compact(shape, width)
    whitening, unit = network.get_submodule("block1").children()
    network.block1 = named(**{"0": whitening, "contrast": LocalContrast(), "1": unit})
    return network


def strided(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """Three convolutions and a dense layer, several times cheaper than :func:`compact`."""
    stride = max(1, round((shape[1] * shape[2]) ** 0.5 / 7.5))  # leaves about 7 x 7
    kernel = stride + 2
    padding = max(1, -(-(kernel - min(shape[1:])) // 2))
    first = [(side + 2 * padding - kernel) // stride + 1 for side in shape[1:]]
    cells = ((first[0] + 1) // 2) * ((first[1] + 1) // 2)
    return named(
        block1=ConvUnit(shape[0], width, kernel, stride, padding),
        block2=ConvUnit(width, width),
        block3=ConvUnit(width, 2 * width, stride=2),
        block4=nn.Sequential(nn.Flatten(), DenseUnit(2 * width * cells, 4 * width)),
    )


def linear(shape: tuple[int, ...], width: int) -> nn.Sequential:
    """The identity, so that the estimator's head gets the input itself."""
    return nn.Sequential()


def mlp(shape: tuple[int, ...], width: int) -> nn.Sequential:
    return named(block1=DenseUnit(shape[0], width), block2=DenseUnit(width, width))


def sparse_mlp(shape: tuple[int, ...], width: int) -> nn.Sequential:
    return named(block1=nn.Sequential(SparseLinear(shape[0], width), nn.ReLU()))
