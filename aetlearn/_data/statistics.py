"""Per-channel statistics of dense data, taken in chunks."""

from typing import NamedTuple

import torch
from torch import Tensor

from .source import Source


class Statistics(NamedTuple):
    """One float64 value for each channel of images, or each column of vectors."""

    low: Tensor
    high: Tensor
    mean: Tensor
    std: Tensor


def channel_statistics(source: Source) -> Statistics:
    """Read all rows once, which also refuses those that are not finite."""
    # Running totals: small results kept between large chunks would stop memory from being reused.
    totals, count = torch.empty(0), 0
    for chunk in source.chunks():
        assert isinstance(chunk, Tensor)
        values = chunk.transpose(0, 1).flatten(1)
        if not count:
            totals = torch.stack([values[:, 0]] * 3 + [torch.zeros(len(values))]).double()
        low, high, mean, variance = totals
        low.clamp_max_(values.amin(1))
        high.clamp_min_(values.amax(1))
        own_variance, own_mean = torch.var_mean(values.double(), dim=1, correction=0)
        count += values.shape[1]
        share = values.shape[1] / count
        variance.lerp_(own_variance, share).add_(share * (1 - share) * (own_mean - mean) ** 2)
        mean.lerp_(own_mean, share)
    return Statistics(low, high, mean, variance.sqrt())
