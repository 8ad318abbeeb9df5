"""Suggesting the pairs of rows whose answers would help a fitted clusterer most."""

import numpy as np
from torch import nn

from .._clustering.hints import Hints
from .._clustering.pair_selection import informative_pairs
from .._data.source import Source
from .._modalities.base import Modality, Preprocessing
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .hints import hints_among, with_hints
from .initial_partition import geometry_with_votes
from .pretraining import modality_to_go_on_with
from .sampling import take_sample


def suggest_pairs(
    fitted: FittedClusters,
    hints: Hints,
    n_pairs: int,
    modality: Modality,
    source: Source,
    run: TrainingRun,
) -> np.ndarray:
    """Choose among the rows that a fit samples, on the graph that a fit applies hints on."""
    config, encoder = fitted.config, fitted.objective.encoder
    modality = modality_to_go_on_with(modality, config, encoder, run.device)
    preprocessing = Preprocessing(encoder.rescale, nn.Identity())
    sample = take_sample(modality, preprocessing, source, config.n_clusters, True, run)
    sample = with_hints(sample, hints, source, run)
    subsample = sample.representation.subsample
    logits = outputs_of(encoder, source, run.device, subsample.rows)
    geometry = geometry_with_votes(subsample, logits[:, None], config, run.seed)
    hints = hints_among(subsample.points, sample)
    return subsample.rows[informative_pairs(geometry, logits.argmax(1), hints, n_pairs)]
