"""Suggesting the pairs of rows whose answers would help a fitted clusterer most."""

import numpy as np

from .._clustering.hints import Hints
from .._clustering.pair_selection import informative_pairs
from .._clustering.subsample import MAX_SAMPLES
from .._data.source import Source
from .._modalities.base import Modality
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .hints import hints_among, with_hinted_rows
from .pretraining import modality_to_go_on_with
from .representation import represent_sample
from .restarts import with_logits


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
    bounds = config.n_clusters, config.n_clusters
    sample = represent_sample(modality, encoder.rescale, source, bounds, MAX_SAMPLES, run)
    sample = with_hinted_rows(sample, hints, run)
    logits = outputs_of(encoder, source, run.device, sample.whole.rows)
    voted = with_logits(sample, logits[:, None], config.share_of_votes)
    geometry, rows = voted.geometry(config.n_clusters), sample.regular.rows
    among, labels = hints_among(len(rows), sample, hints, run), logits[: len(rows)].argmax(1)
    return rows[informative_pairs(geometry, labels, among, n_pairs)]
