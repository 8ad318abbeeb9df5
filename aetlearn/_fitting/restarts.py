"""Restarts: several DisCoder heads that train on one encoder from different weights, and vote."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._clustering.components import leading_components
from .._clustering.consensus import with_votes
from .._config import ClustererConfig
from .._data.batches import Batches
from .._data.source import spread_rows
from .._modalities.base import Modality, Preprocessing
from .._objectives.categorical import CategoricalDisCoder
from .._sampling import Sample
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .networks import build_clusterer, new_objective

_SHARE_FOR_RESTARTS = 0.35  # of the epochs; the rest mend what the initial labels got wrong
_PILOT_HEADS = 6  # more steady the count, and take longer
# Of the variance. With less, the count follows single words, and finds groups in shuffled text.
_SHARE_OF_PILOT_VOTES = 0.8
_COMPONENTS_WITH_VOTES = 100  # more add only time


class Restarts(NamedTuple):
    objective: CategoricalDisCoder
    logits: np.ndarray  # for the whole sample, by row, head and cluster
    epochs: int  # that they took from the fit's


def train_restarts(
    config: ClustererConfig,
    modality: Modality,
    preprocessing: Preprocessing,
    batches: Batches,
    sample: Sample,
    run: TrainingRun,
) -> Restarts | None:
    """Return None if the fit has none."""
    n_heads = config.n_init or 1
    if n_heads == 1 or not config.max_epochs or run.one_pass:
        return None
    with run.within_limits():
        objective = new_objective(
            lambda: build_clusterer(config, modality, n_heads), config.random_state
        )
    modality.initialize(objective.encoder, copy.deepcopy(preprocessing), sample.source)
    epochs = taken = max(1, round(_SHARE_FOR_RESTARTS * config.max_epochs))
    if config.max_epochs == 1:
        # One epoch cannot be shared out, so the restarts come on top, on a share of the rows.
        n_rows = len(sample.source)
        rows = spread_rows(n_rows, max(2, round(_SHARE_FOR_RESTARTS * n_rows)))
        batches, run, taken = replace(batches, rows=rows), run.aside(), 0
    run.train(
        objective, batches, replace(config, max_epochs=epochs), "restarts", _SHARE_FOR_RESTARTS
    )
    logits = outputs_of(objective.encoder, batches.source, run.device, sample.whole.rows)
    return Restarts(objective, logits.reshape(-1, n_heads, config.n_clusters), taken)


def with_votes_of(restarts: Restarts | None, sample: Sample, config: ClustererConfig) -> Sample:
    """Join the restarts' votes to the sample's points, if the config gives them a share."""
    return with_logits(sample, restarts.logits, config.share_of_votes) if restarts else sample


def with_logits(sample: Sample, logits: np.ndarray, share: float) -> Sample:
    if not share:
        return sample
    points = with_votes(sample.whole.points, logits, share)
    return sample.with_points(leading_components(points, _COMPONENTS_WITH_VOTES).astype(np.float32))


def with_pilot_votes(
    sample: Sample,
    pilot: ClustererConfig,
    modality: Modality,
    preprocessing: Preprocessing,
    run: TrainingRun,
) -> Sample:
    """The same before the clusters are counted, from restarts that train for this alone.

    ``pilot`` is the config for a typical number of clusters.
    """
    if not pilot.share_of_votes:
        return sample
    pilot, aside = replace(pilot, n_init=_PILOT_HEADS), replace(run.aside(), checkpoints=None)
    batches = aside.batches(sample.source, pilot)
    restarts = train_restarts(pilot, modality, preprocessing, batches, sample, aside)
    if restarts is None:
        return sample
    return sample.with_points(
        with_votes(sample.whole.points, restarts.logits, _SHARE_OF_PILOT_VOTES)
    )
