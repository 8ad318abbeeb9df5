"""Per-channel statistics of dense data, taken in chunks."""

import warnings
from typing import NamedTuple

import torch
from torch import Tensor

from .source import Source, spread_rows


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


def warn_if_rescaled(source: Source, fitted: tuple[float, float]) -> None:
    """Warn when images seem to be on another scale than at fit, such as 0..1 for 0..255."""
    sample = source.read(spread_rows(len(source), 32))
    assert isinstance(sample, Tensor)
    found = float(sample.min()), float(sample.max())
    peak, fitted_peak = max(map(abs, found)), max(map(abs, fitted))
    fewer_bits = any(peak <= white < fitted_peak / 8 for white in (1, 255))
    shrunk = peak > 0 and (50 * peak < fitted_peak or fewer_bits)
    if shrunk or (peak > 8 * fitted_peak > 0 and _more_than_strays(sample.abs() > 8 * fitted_peak)):
        warnings.warn(
            f"The images range from {found[0]:g} to {found[1]:g}, but those at fit ranged from "
            f"{fitted[0]:g} to {fitted[1]:g}. They are scaled as at fit, so pass them in the "
            "same units.",
            stacklevel=2,
        )


def _more_than_strays(marked: Tensor) -> bool:
    """Whether the marked pixels are in many images, or are many in one."""
    shares = marked.flatten(1).float().mean(1)
    return bool(shares.max() > 0.02 or shares.count_nonzero() > len(shares) / 4)
