"""Nearest neighbours, which stand in for a second view."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._data.source import Source, spread_rows
from .._networks.edges import edge_histograms
from .._sparse import Rows
from .inference import device_chunks, outputs_of

# Searching among a bounded sample keeps the time linear in the number of rows.
_MOST_CANDIDATES = 20_000
_MOST_CANDIDATE_VALUES = 2**26
_N_COMPONENTS = 64


@torch.no_grad()
def nearest_rows(
    rescale: Callable[[Rows], Tensor], source: Source, count: int, device: torch.device
) -> np.ndarray:
    """For each row, up to ``count`` others that are nearest: images by their outlines."""
    limit = min(_MOST_CANDIDATES, max(1000, _MOST_CANDIDATE_VALUES // source.values_per_row))
    rows = spread_rows(len(source), limit)
    embed = rescale
    if rescale(next(device_chunks(source, device, rows[:1]))).ndim == 4:
        embed = _outline_embedding(rescale, source, device)
    candidates = torch.cat([embed(chunk) for chunk in device_chunks(source, device, rows)])
    offsets = -candidates.square().sum(1) / 2
    wanted = min(count + 1, len(rows))
    found = outputs_of(
        lambda chunk: F.linear(embed(chunk), candidates, offsets).topk(wanted).indices,
        source,
        device,
    )
    return rows[found[:, min(1, wanted - 1) :]]


def _outline_embedding(
    rescale: Callable[[Rows], Tensor], source: Source, device: torch.device
) -> Callable[[Rows], Tensor]:
    """Edge histograms on their principal components, whitened halfway."""
    chunks = device_chunks(source, device, spread_rows(len(source), 4000))
    sample = torch.cat([edge_histograms(rescale(chunk)) for chunk in chunks])
    variances, axes = torch.linalg.eigh(sample.T.cov())
    axes = (axes / variances.clamp_min(1e-8) ** 0.25)[:, -_N_COMPONENTS:]
    mean = sample.mean(0)
    return lambda rows: F.normalize((edge_histograms(rescale(rows)) - mean) @ axes)
