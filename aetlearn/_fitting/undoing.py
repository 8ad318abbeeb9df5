"""Undoing training that has made a partition worse."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._clustering.graph import renumber
from .._clustering.score import scores
from .._config import ClustererConfig
from .._objectives.categorical import CategoricalDisCoder
from .._sampling import Sample
from .._training.run import TrainingRun
from .labelling import label_sample

# A network sees more than the sample's points hold, so it can gain while their score falls a
# little. Less undoes such training, and more keeps some that has mixed clusters.
_TOLERATED_LOSS_OF_SCORE = 10.0


@contextmanager
def undone_if_worse(
    objective: CategoricalDisCoder, config: ClustererConfig, sample: Sample, run: TrainingRun
) -> Iterator[None]:
    """Restore the encoder and the prior if the sample loses a cluster, or its score falls."""
    weights, log_prior = copy.deepcopy((objective.encoder.state_dict(), objective.log_prior))
    before = label_sample(objective, sample, run.device).labels
    yield
    after = label_sample(objective, sample, run.device).labels
    loss = run.processes.broadcast(_loss_of_score(sample, before, after, config.n_clusters))
    if loss > (0 if config.network == "prototypes" else _TOLERATED_LOSS_OF_SCORE):
        objective.encoder.load_state_dict(weights)
        objective.log_prior.copy_(log_prior)
    if loss > _TOLERATED_LOSS_OF_SCORE and not run.reset:
        warnings.warn(
            "Training further made the clusters of X worse, so it was undone. Lower "
            "learning_rate, or if X has other groups than before, call update or fit anew.",
            ConvergenceWarning,
            stacklevel=2,
        )


def _loss_of_score(sample: Sample, before: np.ndarray, after: np.ndarray, n_clusters: int) -> float:
    """Infinite if fewer clusters are in use. The labels are those of the whole sample."""
    if len(np.unique(after)) < len(np.unique(before)):
        return np.inf
    before, after = before[: len(sample.regular)], after[: len(sample.regular)]
    if len(before) <= n_clusters or np.array_equal(before, after):
        return 0.0
    first, last = scores(sample.geometry(n_clusters), [renumber(before), renumber(after)])
    return float(first - last)
