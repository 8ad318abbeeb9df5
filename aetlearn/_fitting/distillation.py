"""Bringing an encoder to initial pseudo-labels, before DisCoder trains on all rows."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import nn

from .._clustering.graph import cluster_means
from .._clustering.partition import Partition
from .._config import CategoricalConfig
from .._data.batches import Batches
from .._data.source import Source
from .._networks.encoder import Encoder
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.distillation import Distillation
from .._training.inference import outputs_of
from .._training.run import TrainingRun

# It takes this share of the fit's steps, within limits. Fewer steps lose small clusters.
_SHARE, _FEWEST_STEPS, _MOST_STEPS = 0.2, 60, 200


def distil(
    objective: CategoricalDisCoder, config: CategoricalConfig, batches: Batches, run: TrainingRun
) -> None:
    """Train on the rows that have an initial pseudo-label. The history does not count this."""
    labels = batches.initial_labels
    assert config.max_epochs is not None and labels is not None
    rows = np.flatnonzero(labels >= 0)
    # Small clusters come more often, or so few steps would not learn them.
    sizes = np.bincount(labels[rows])[labels[rows]]
    rows = rows.repeat(np.sqrt(np.median(sizes) / sizes).round().clip(min=1).astype(int))
    labeled = Batches(batches.source, batches.batch_size, run.device, labels, rows=rows)
    steps = np.clip(_SHARE * config.max_epochs * len(batches), _FEWEST_STEPS, _MOST_STEPS)
    stage = replace(config, max_epochs=math.ceil(steps / len(labeled)))
    distillation = Distillation(objective.encoder, objective.views.augmentation)
    # Checkpoints are stored under this name, and the stage's seed derives from it.
    run.aside().train(distillation, labeled, stage, "imitation", _SHARE)


def is_linear(encoder: Encoder) -> bool:
    return not encoder.layer_names() and encoder.built_in and isinstance(encoder.head, nn.Linear)


@torch.no_grad()
def fit_head_to_centres(encoder: Encoder, source: Source, partition: Partition) -> None:
    """Make a linear encoder a mixture of equal Gaussians at the clusters' centres."""
    assert isinstance(encoder.head, nn.Linear)
    points = outputs_of(encoder.rescale, source, encoder.device, partition.rows)
    centres = cluster_means(points, partition.labels, partition.n_clusters)
    # The rows may be many and wide: no copy of them is made.
    total = np.einsum("ij,ij->", points, points, dtype=np.float64) / points.size
    between = np.square(centres, dtype=np.float64).mean(1)[partition.labels].mean()
    variance = max(total - between, 0) + 1e-3 * centres.var() + 1e-12
    encoder.head.weight.copy_(torch.from_numpy(centres / variance))
    encoder.head.bias.copy_(torch.from_numpy(-0.5 * np.square(centres).sum(1) / variance))
