"""Fake samples, on which a regularised DisCoder must be unsure."""

import torch
from torch import Tensor, nn

from .._sparse import Rows, SparseRows

N_NOISE = 100


def negative_samples(rows: Rows) -> Rows:
    """Keep what is common to the batch and destroy what goes together in a row.

    A fake document has a real one's length and weights, and words drawn by their frequency. A
    fake vector takes each of its values from another row.
    """
    if isinstance(rows, SparseRows):
        count = len(rows.columns)
        picks = torch.randint(max(count, 1), (count,), device=rows.columns.device)
        # A hashed word has a sign of its own.
        values = rows.values.copysign(rows.values[picks])
        return SparseRows(rows.offsets, rows.columns[picks], values)
    return rows.gather(0, torch.randint(len(rows), rows.shape, device=rows.device))


def feature_matching(real: Tensor, fake: Tensor, one_hot: Tensor) -> Tensor:
    """Squared distance between mean features, over the batch and again within each cluster."""
    difference = real - fake
    by_class = (one_hot.T @ difference).square().sum(1) / one_hot.sum(0).clamp_min(1)
    return difference.mean(0).square().sum() + by_class.sum() / len(real)


def energy_distance(real: Tensor, fake: Tensor, one_hot: Tensor) -> Tensor:
    """How far fakes lie from their cluster's real rows, less half of how far from each other."""
    real, fake = real.flatten(1), fake.flatten(1)
    pairs = (one_hot @ one_hot.T).fill_diagonal_(0)
    gaps = torch.cdist(fake, real) - torch.cdist(fake, fake) / 2
    return (gaps * pairs).sum() / pairs.sum().clamp_min(1)


class ConditionalGenerator(nn.Module):
    """Makes a sample of a given cluster from Gaussian noise joined to its one-hot code."""

    def __init__(self, network: nn.Module, code_gain: float = 1.0) -> None:
        super().__init__()
        self.network = network
        self.code_gain = code_gain  # above one, so that the noise does not drown the code

    def forward(self, one_hot: Tensor) -> Tensor:
        noise = torch.randn(len(one_hot), N_NOISE, device=one_hot.device)
        return self.network(torch.cat([noise, self.code_gain * one_hot], dim=1))
