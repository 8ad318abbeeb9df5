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


class ConditionalGenerator(nn.Module):
    """Makes a sample of a given cluster from Gaussian noise joined to its one-hot code."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, one_hot: Tensor) -> Tensor:
        noise = torch.randn(len(one_hot), N_NOISE, device=one_hot.device)
        return self.network(torch.cat([noise, one_hot], dim=1))
