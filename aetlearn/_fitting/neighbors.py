"""Nearest neighbours, which stand in for a second view."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._clustering.neighbors import first_of_each
from .._config import DisCoderConfig
from .._data.batches import Batches
from .._data.source import Source, spread_rows
from .._data.subset import Subset
from .._modalities.base import Descriptor
from .._sparse import Rows
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun

# Searching among a bounded sample keeps the time linear in the number of rows.
_MAX_CANDIDATES = 20_000
_SECONDS_PER_SEARCH = 5e-5  # on one core, for a row's neighbours


@torch.no_grad()
def nearest_rows(
    features: Callable[[Rows], Tensor],
    source: Source,
    count: int,
    device: torch.device,
    n_groups: int = 1,
) -> np.ndarray:
    """For each row, up to ``count`` others whose features are nearest, and not the same."""
    rows = spread_rows(len(source), _MAX_CANDIDATES)
    candidates = torch.cat([features(chunk) for chunk in device_chunks(source, device, rows)])
    known = candidates if len(rows) == len(source) else None
    distinct = first_of_each(candidates.cpu().numpy())[0]
    rows, candidates = rows[distinct], candidates[distinct]
    offsets = -candidates.square().sum(1) / 2
    # More neighbours than a third of a group often lie in another. With none, a row is its own.
    wanted = 1 + min(count, len(rows) // (3 * n_groups))

    def search(points: Tensor) -> Tensor:
        return F.linear(points, candidates, offsets).topk(wanted).indices

    if known is None:
        found = outputs_of(lambda chunk: search(features(chunk)), source, device)
    else:
        found = torch.cat([search(part) for part in known.split(256)]).cpu().numpy()
    return rows[found[:, min(1, wanted - 1) :]]


def batches_with_neighbors(
    config: DisCoderConfig,
    source: Source,
    run: TrainingRun,
    n_groups: int,
    make_descriptor: Callable[[], Descriptor],
    **companions: Any,
) -> Batches:
    """The descriptor is made only if the config asks for neighbours."""
    if config.n_neighbors and config.max_epochs:
        descriptor = make_descriptor()
        # Rows that max_time leaves no time for are their own neighbours.
        per_row = 2 * run.seconds_per_row(descriptor, source) + _SECONDS_PER_SEARCH
        rows = spread_rows(len(source), run.rows_in_time(len(source), per_row, 0.2, 500))
        searched = source if len(rows) == len(source) else Subset(source, rows)
        found = nearest_rows(descriptor, searched, config.n_neighbors, run.device, max(3, n_groups))
        companions["neighbor_rows"] = np.arange(len(source))[:, None].repeat(found.shape[1], 1)
        companions["neighbor_rows"][rows] = rows[found]
    return run.batches(source, config, **companions)
