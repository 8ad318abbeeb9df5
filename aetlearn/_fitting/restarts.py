"""Several heads that start from different weights on one encoder, and then vote."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from .._clustering.consensus import linear_readout
from .._config import ClustererConfig
from .._data.batches import Batches
from .._data.source import Source, spread_rows
from .._modalities.base import Modality, Preprocessing
from .._networks.layers import mix_outputs
from .._objectives.categorical import CategoricalDisCoder
from .._training.inference import outputs_of
from .._training.randomness import derive_seed, seeded
from .._training.run import TrainingRun
from .networks import build_categorical

_SHARE_FOR_RESTARTS = 0.35  # of the epochs; the rest repair what the start got wrong
_PILOT_HEADS = 6


class Restarts(NamedTuple):
    heads: nn.Module  # as one layer
    logits: np.ndarray  # (row, head, cluster)
    epochs: int  # that they took from the fit's


def train_restarts(
    final: CategoricalDisCoder,
    config: ClustererConfig,
    modality: Modality,
    batches: Batches,
    rows: np.ndarray,
    run: TrainingRun,
) -> Restarts:
    """Train new heads on the backbone of ``final``, and give their logits for the rows."""
    if config.max_epochs != 1:
        return _train_heads(final, config, modality, batches, rows, run)
    # One epoch cannot be shared out, so the restarts come on top, on a share of the rows.
    n_rows = len(batches.source)
    some = replace(batches, rows=spread_rows(n_rows, max(2, round(_SHARE_FOR_RESTARTS * n_rows))))
    return _train_heads(final, config, modality, some, rows, run.aside())._replace(epochs=0)


def pilot_logits(
    config: ClustererConfig,
    modality: Modality,
    preprocessing: Preprocessing,
    source: Source,
    rows: np.ndarray,
    run: TrainingRun,
) -> np.ndarray:
    """The logits of restarts that are trained only to count clusters, on their own encoder."""
    config = replace(config, n_init=_PILOT_HEADS)
    with seeded(derive_seed(run.seed, "pilot")):
        objective = build_categorical(CategoricalDisCoder, config, modality, 1, config.n_clusters)
    modality.initialize(objective.encoder, copy.deepcopy(preprocessing), source)
    aside = replace(run.aside(), checkpoints=None)
    batches = aside.batches(source, config)
    return _train_heads(objective, config, modality, batches, rows, aside).logits


def fit_head_to_restarts(head: nn.Module, restarts: Restarts, labels: np.ndarray) -> None:
    """Make the head the mixture of the restarts' heads that gives the labels."""
    n_rows, _, n_clusters = restarts.logits.shape
    readout = linear_readout(restarts.logits.reshape(n_rows, -1), labels, n_clusters)
    mix_outputs(head, restarts.heads, *map(torch.from_numpy, readout))


def _train_heads(
    final: CategoricalDisCoder,
    config: ClustererConfig,
    modality: Modality,
    batches: Batches,
    rows: np.ndarray,
    run: TrainingRun,
) -> Restarts:
    assert config.n_init is not None and config.max_epochs is not None
    shape = config.n_init, config.n_clusters
    with seeded(derive_seed(run.seed, "heads")), run.within_limits():
        objective = build_categorical(CategoricalDisCoder, config, modality, *shape)
    objective.log_prior.copy_(final.log_prior)
    encoder, shared = objective.encoder, final.encoder
    encoder.rescale, encoder.standardize = shared.rescale, shared.standardize
    encoder.backbone, objective.projector = shared.backbone, final.projector

    epochs = max(1, round(_SHARE_FOR_RESTARTS * config.max_epochs))
    stage = replace(config, max_epochs=epochs)
    run.train(objective, batches, stage, "restarts", _SHARE_FOR_RESTARTS)
    logits = outputs_of(encoder, batches.source, run.device, rows)
    return Restarts(encoder.head, logits.reshape(-1, *shape), epochs)
