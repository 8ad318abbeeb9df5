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
    counts, lows, highs, means, variances = [], [], [], [], []
    for chunk in source.chunks():
        assert isinstance(chunk, Tensor)
        values = chunk.transpose(0, 1).flatten(1).double()
        variance, mean = torch.var_mean(values, dim=1, correction=0)
        counts.append(values.shape[1])
        lows.append(values.amin(1))
        highs.append(values.amax(1))
        means.append(mean)
        variances.append(variance)
    shares = torch.tensor(counts, dtype=torch.float64) / sum(counts)
    mean = shares @ torch.stack(means)
    variance = shares @ (torch.stack(variances) + (torch.stack(means) - mean) ** 2)
    return Statistics(torch.stack(lows).amin(0), torch.stack(highs).amax(0), mean, variance.sqrt())


def warn_if_rescaled(source: Source, fitted: tuple[float, float]) -> None:
    """Warn when images seem to be on another scale than at fit, such as 0..1 for 0..255."""
    sample = source.read(spread_rows(len(source), 32))
    assert isinstance(sample, Tensor)
    found = float(sample.min()), float(sample.max())
    peak, fitted_peak = max(map(abs, found)), max(map(abs, fitted))
    shrunk = peak > 0 and (50 * peak < fitted_peak or peak <= 1 < fitted_peak / 8)
    if shrunk or peak > 8 * fitted_peak > 0:
        warnings.warn(
            f"The images range from {found[0]:g} to {found[1]:g}, but those at fit ranged from "
            f"{fitted[0]:g} to {fitted[1]:g}. They are scaled as at fit, so pass them in the "
            "same units.",
            stacklevel=2,
        )
