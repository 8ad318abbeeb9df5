"""Self-training: rounds of training a classifier on its most confident pseudo-labels."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import log_softmax, logsumexp
from torch import nn

from .._config import ClassifierConfig
from .._data.batches import Batches
from .._data.labels import UNLABELED
from .._data.source import spread_rows
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.distillation import Distillation
from .._training.inference import outputs_of
from .._training.run import TrainingRun

# On the labelled rows alone, before the first round. More overfits them.
_SUPERVISED_EPOCHS, _MAX_SUPERVISED_STEPS = 13, 400
# The fraction of each class that is kept, in the first and the last round. More adds label noise.
_KEPT_FRACTIONS = 0.7, 0.85
_SELECTION_TIME_FRACTION = 0.25  # of a round's part of max_time
_MIN_CANDIDATES = 500  # rows to select from, however short the time


def train_in_rounds(
    objective: CategoricalDisCoder,
    logits: nn.Module,
    config: ClassifierConfig,
    batches: Batches,
    run: TrainingRun,
) -> None:
    """Each round trains on the most confident pseudo-labels of the one before.

    ``logits`` may average two views of a row, which gives better labels than the encoder alone.
    """
    assert config.max_epochs is not None
    n_rounds = min(config.n_rounds, config.max_epochs)
    if run.reset:
        _learn_labelled_rows(objective, config, batches, run)
    epochs_by_round = np.array_split(np.arange(config.max_epochs), n_rounds)
    for index, fraction in enumerate(np.linspace(*_KEPT_FRACTIONS, n_rounds)):
        n_left = n_rounds - index
        name = "training" if n_left == 1 else f"round{index + 1}"
        objective.eval()
        # All processes take part in the timing, so it cannot be inside run.recall.
        per_row, n_rows = run.seconds_per_row(logits, batches.source), len(batches.source)
        time_fraction = _SELECTION_TIME_FRACTION / n_left
        n_rows = run.rows_in_time(n_rows, per_row, time_fraction, _MIN_CANDIDATES)
        select = partial(_select, objective, logits, batches, n_rows, fraction, run)
        labels = run.recall(f"{name}-anchors", select)
        selected = replace(batches, initial_labels=labels, rows=np.flatnonzero(labels != UNLABELED))
        stage = replace(config, max_epochs=len(epochs_by_round[index]))
        run.train(objective, selected, stage, name, 1 / n_left, config.weight_averaging)


def most_confident_by_q(log_p: np.ndarray, log_prior: np.ndarray, fraction: float) -> np.ndarray:
    """Pseudo-labels for the most confident fraction of each class, and -1 for the other rows.

    q is DisCoder's target: p, normalised over the rows for each class, times the prior.
    """
    log_q = log_softmax(log_prior + log_p - logsumexp(log_p, 0), 1)
    labels, confidence = log_q.argmax(1), log_q.max(1)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        ranked = members[np.argsort(-confidence[members], kind="stable")]
        labels[ranked[math.ceil(fraction * len(members)) :]] = UNLABELED
    return labels


def _select(
    objective: CategoricalDisCoder,
    logits: nn.Module,
    batches: Batches,
    n_rows: int,
    fraction: float,
    run: TrainingRun,
) -> np.ndarray:
    assert batches.y is not None
    rows, labels = spread_rows(len(batches.source), n_rows), batches.y.copy()
    log_p = log_softmax(outputs_of(logits, batches.source, run.device, rows).astype(float), 1)
    labels[rows] = most_confident_by_q(log_p, objective.log_prior[0].cpu().numpy(), fraction)
    return np.where(batches.y == UNLABELED, labels, batches.y)


def _learn_labelled_rows(
    objective: CategoricalDisCoder, config: ClassifierConfig, batches: Batches, run: TrainingRun
) -> None:
    assert config.max_epochs is not None
    labeled = replace(batches, rows=batches.labeled_rows, labeled_rows=None, initial_labels=None)
    epochs = min(_SUPERVISED_EPOCHS, math.ceil(_MAX_SUPERVISED_STEPS / len(labeled)))
    supervised = Distillation(
        objective.encoder, objective.views.augmentation, config.label_smoothing
    )
    run.aside().train(supervised, labeled, replace(config, max_epochs=epochs), "labelled", 0.15)
