"""Distillation: supervised training on the initial labels, before DisCoder trains on all rows."""

import math
from dataclasses import replace

import numpy as np

from .._config import CategoricalConfig
from .._data.batches import Batches
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.distillation import Distillation
from .._training.run import TrainingRun

# It takes this share of the fit's steps, within limits. Fewer steps lose small clusters.
_SHARE, _MIN_STEPS, _MAX_STEPS = 0.2, 60, 200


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
    steps = np.clip(_SHARE * config.max_epochs * len(batches), _MIN_STEPS, _MAX_STEPS)
    stage = replace(config, max_epochs=math.ceil(steps / len(labeled)))
    distillation = Distillation(objective.encoder, objective.views.augmentation)
    # Checkpoints are stored under this name, and the stage's seed derives from it.
    run.aside().train(distillation, labeled, stage, "imitation", _SHARE)
