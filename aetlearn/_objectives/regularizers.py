"""The generator, on whose samples a regularised DisCoder must have a high entropy."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

N_NOISE = 100
# The weight of the real-to-generated distance. More gives diverse but less realistic samples.
_COVERAGE = 0.75


@contextmanager
def generated_batch_statistics(module: nn.Module, images: bool) -> Iterator[None]:
    """Keep generated samples out of batch norm's running statistics.

    Images are normalised by their own batch, or their contrast alone would identify them.
    Vectors are normalised as real ones, since nothing else bounds their scale.
    """
    kinds = nn.BatchNorm1d, nn.BatchNorm2d
    switch = "track_running_stats" if images else "training"
    norms = [m for m in module.modules() if isinstance(m, kinds) and getattr(m, switch)]
    for norm in norms:
        setattr(norm, switch, False)
    try:
        yield
    finally:
        for norm in norms:
            setattr(norm, switch, True)


def feature_matching(real: Tensor, generated: Tensor, one_hot: Tensor | None = None) -> Tensor:
    """Squared distance between mean features, and with ``one_hot`` again within each class."""
    difference = real - generated
    loss = difference.mean(0).square().sum()
    if one_hot is None:
        return loss
    by_class = (one_hot.T @ difference).square().sum(1) / one_hot.sum(0).clamp_min(1)
    return loss + by_class.sum() / len(real)


def chamfer_distance(real: Tensor, generated: Tensor, one_hot: Tensor) -> Tensor:
    """How far each sample is from the nearest real row of its cluster, and the reverse."""
    distances = torch.cdist(generated.flatten(1), real.flatten(1))
    distances = distances.masked_fill(one_hot @ one_hot.T == 0, torch.inf)
    return distances.amin(1).mean().lerp(distances.amin(0).mean(), _COVERAGE)


class ConditionalGenerator(nn.Module):
    """Makes a sample of a given cluster from Gaussian noise joined to its one-hot code."""

    def __init__(self, network: nn.Module, code_gain: float = 1.0) -> None:
        super().__init__()
        self.network = network
        self.code_gain = code_gain  # above one, so that the noise does not dominate the code
        # Of a merged clusterer: for each cluster, the shares of the codes that it was made of.
        self.register_buffer("code_shares", None)

    def forward(self, one_hot: Tensor) -> Tensor:
        if isinstance(self.code_shares, Tensor):
            drawn = torch.multinomial(one_hot @ self.code_shares, 1)
            one_hot = torch.zeros_like(one_hot @ self.code_shares).scatter_(1, drawn, 1.0)
        noise = torch.randn(len(one_hot), N_NOISE, device=one_hot.device)
        return self.network(torch.cat([noise, self.code_gain * one_hot], dim=1))
