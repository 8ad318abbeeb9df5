"""A featurizer's embedding: a projection of its last blocks in which views lie close."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._config import Augmentation
from .._data.source import Source, spread_rows
from .._networks.features import PooledLayers, StableProjection, view_moments
from .._training.inference import device_chunks
from .._training.randomness import derive_seed, seeded
from .._training.run import TrainingRun

_ROWS_TO_EMBED_BY = 8000  # more make the embedding steadier, and the end of a fit longer
_MIN_PAIRS = 256  # under max_time
_SHARE_FOR_EMBEDDING = 0.15  # of max_time, for the views and again for the solution
_SECONDS_TO_SOLVE = 4e-10  # solving for n activations takes this times n**3 on one core

# Of the calls to partial_fit so far: their moments, their rows, and the rows still to come before
# the embedding is fitted again.
Stream = tuple[dict[str, Tensor] | None, int, int]


class EmbeddingPlan(NamedTuple):
    n_pairs: int  # of views
    rough: bool  # whether there is time only for an approximate solution


def plan_embedding(
    embedding: StableProjection, layers: PooledLayers, source: Source, run: TrainingRun
) -> EmbeddingPlan:
    """What ``max_time`` allows. The time for it is kept back from the training."""
    per_pair = 2 * run.seconds_per_row(layers, source)
    wanted = min(_ROWS_TO_EMBED_BY, 4 * len(source))
    n_pairs = run.rows_in_time(wanted, per_pair, _SHARE_FOR_EMBEDDING, _MIN_PAIRS)
    solving = _SECONDS_TO_SOLVE * len(embedding.mean) ** 3
    rough = solving > _SHARE_FOR_EMBEDDING * run.time_left()
    run.kept_back = n_pairs * per_pair + solving / (5 if rough else 1)
    return EmbeddingPlan(n_pairs, rough)


@torch.no_grad()
def fit_embedding(
    embedding: StableProjection,
    layers: PooledLayers,
    augmentation: Augmentation,
    source: Source,
    plan: EmbeddingPlan,
    stream: Stream | None,
    run: TrainingRun,
) -> Stream:
    """``stream`` is the one that this pass goes on with, if any."""
    n_rows, (n_pairs, rough) = len(source), plan
    # A chunk of a stream, or a sample cut by max_time, seldom holds an image's true neighbours.
    n_searched = 0 if run.one_pass or rough else min(n_rows, n_pairs)
    with seeded(derive_seed(run.seed, "embedding", len(run.history)), run.device):
        pairs = _view_pairs(layers, augmentation, source, run.device, n_pairs)
        moments = view_moments(pairs, n_searched)
    due = 0
    if stream is not None:
        # A small batch must not replace what many rows taught, so a stream is averaged.
        earlier, n_earlier, due = stream
        share = n_rows / (n_rows + min(n_earlier, _ROWS_TO_EMBED_BY))
        if earlier is not None:
            moments = {k: share * v + (1 - share) * earlier[k] for k, v in moments.items()}
        due, n_rows = due - n_rows, n_rows + n_earlier
    if due <= 0:
        embedding.fit(moments, rough)
        due = min(n_rows, _ROWS_TO_EMBED_BY) // 4
    return (moments, n_rows, due) if run.one_pass else (None, 0, due)


def _view_pairs(
    layers: PooledLayers,
    augmentation: Augmentation,
    source: Source,
    device: torch.device,
    n_pairs: int,
) -> Iterator[tuple[Tensor, Tensor]]:
    rows = np.resize(spread_rows(len(source), n_pairs), n_pairs)
    for chunk in device_chunks(source, device, rows):
        images = layers.encoder.rescale(chunk)
        yield layers.of_rescaled(images), layers.of_rescaled(augmentation(images))
