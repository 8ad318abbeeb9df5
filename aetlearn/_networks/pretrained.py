"""A pretrained image network, with its publisher's normalisation and pooling."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

Pooling = Literal["pooler", "class_token", "mean", "patch_mean", "inside"]


class PretrainedBackbone(nn.Module):
    """Maps images of shape (n, channels, height, width), with values in 0..1, to vectors.

    Grey images are repeated over the network's channels. ``network`` follows the calling
    convention of transformers, unless its pooling is "inside" and it returns the vectors itself,
    as timm's do. ``projection`` is a layer after the pooling, as in CLIP.
    """

    mean: Tensor
    std: Tensor
    options: Mapping[str, Any] = {}  # for the call of ``network``

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float],
        std: Sequence[float],
        pooling: Pooling,
        projection: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.network = network
        self.pooling = pooling
        self.projection = nn.Identity() if projection is None else projection
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32).reshape(-1, 1, 1))
        self.register_buffer("std", torch.tensor(std, dtype=torch.float32).reshape(-1, 1, 1))

    @property
    def in_channels(self) -> int:
        return len(self.mean)

    def normalize(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.std

    def forward(self, pixels: Tensor) -> Tensor:
        if self.pooling == "inside":
            return self.projection(self.network(self.normalize(pixels)))
        output = self.network(pixel_values=self.normalize(pixels), **self.options)
        if self.pooling == "pooler":
            return self.projection(output.pooler_output.flatten(1))
        hidden = output.last_hidden_state
        if self.pooling == "class_token":
            return self.projection(hidden[:, 0])
        if self.pooling == "patch_mean":
            hidden = hidden[:, 1:]
        return self.projection(hidden.mean((2, 3) if hidden.ndim == 4 else 1))
