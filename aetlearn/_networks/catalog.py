"""The architectures that ``encoder`` can name, with their default settings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from torch import nn

from . import compact, published


@dataclass(frozen=True)
class Architecture:
    """Saved models are rebuilt from this table: a changed network needs a new name."""

    build: Callable[[tuple[int, ...], int], nn.Sequential]
    layer: str | None = None  # where the best features are; None is the output
    pool_sizes: Mapping[str, int] = field(default_factory=dict)
    code_grid: int = 1  # the grid that the output is pooled to for a head
    width: int = 0
    smallest_side: int = 1
    largest_side: int = 64  # of image_size="auto"
    generator_width: int = 128
    has_embedding: bool = False  # whether a featurizer projects its last blocks to an embedding


_COMPACT = Architecture(
    compact.compact,
    "block3",
    {"block1": 4, "block2": 4, "block3": 2, "block4": 2},
    code_grid=2,
    has_embedding=True,
)
IMAGE_ARCHITECTURES = {
    "normalized": replace(_COMPACT, build=compact.normalized),
    "compact": _COMPACT,
    "strided": Architecture(compact.strided, pool_sizes={"block1": 4, "block2": 4, "block3": 2}),
    "nin": Architecture(published.nin, "block2", {"block1": 4, "block2": 4}),
    "alexnet": Architecture(
        published.alexnet,
        "conv4",
        {"conv1": 12, "conv2": 7, "conv3": 5, "conv4": 6, "conv5": 6},
        smallest_side=63,
        largest_side=224,
    ),
    "resnet18": Architecture(
        published.resnet18, "layer3", {"stem": 4, "layer1": 4, "layer2": 4, "layer3": 2}
    ),
    "discoder-mnist": Architecture(
        published.discoder_mnist, code_grid=4, smallest_side=4, generator_width=256
    ),
    "discoder-cifar10": Architecture(
        published.improved_gan, width=96, smallest_side=9, generator_width=512
    ),
    "discoder-svhn": Architecture(
        published.improved_gan, width=64, smallest_side=9, generator_width=512
    ),
    "discoder-stl10": Architecture(published.discoder_stl10),
}
VECTOR_ARCHITECTURES = {
    "linear": Architecture(compact.linear),
    "mlp": Architecture(compact.mlp, width=256),
    "prototypes": Architecture(compact.linear),  # all of it is in the head
}
DOCUMENT_ARCHITECTURES = {
    "linear": Architecture(compact.linear),
    "mlp": Architecture(compact.sparse_mlp, width=100),
}
USER_MODULE = Architecture(compact.linear, largest_side=224)
