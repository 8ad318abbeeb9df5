"""The course of a classifier's fit: judging the labels, training on all rows, and calibration."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from .._checks import is_one_of
from .._clustering.partition import labels_of_all_rows
from .._clustering.subsample import MAX_SAMPLES
from .._config import ClassifierConfig, Params
from .._data.labels import UNLABELED
from .._data.source import Source
from .._data.subset import Subset
from .._modalities.base import Descriptor, Modality
from .._networks.calibration import CalibrationState
from .._objectives.categorical import CategoricalDisCoder
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .calibration import fit_calibration, seconds_to_calibrate
from .distillation import distil
from .given_labels import JudgedSample, judge_labels
from .neighbors import batches_with_neighbors
from .networks import class_logits
from .representation import fit_descriptor
from .resolution import choose_defaults, resolve_categorical
from .self_training import train_in_rounds

# Added to each class, since a few labels say little about its share.
_PRIOR_COUNT = 5
_PASSES_FOR_LABELED_ROWS = 0.5  # they are up to half a batch


def resolve_classifier(
    params: Params,
    modality: Modality,
    source: Source,
    y: np.ndarray,
    n_classes: int,
    run: TrainingRun,
) -> ClassifierConfig:
    defaults = choose_defaults("classes", modality, source, params.network, run, n_classes)
    shared = resolve_categorical(params, defaults, run, modality, source, _PASSES_FOR_LABELED_ROWS)
    config = ClassifierConfig(**vars(shared), weight_averaging=params.weight_averaging)
    if params.selection == "same_view":
        return replace(config, init="random", class_conditional=False)
    config = replace(config, n_rounds=defaults.n_rounds, label_smoothing=defaults.label_smoothing)
    if len(source) <= MAX_SAMPLES:  # too few rows for DisCoder to beat label spreading on its own
        config = replace(config, init="graph")
    if not is_one_of(params.view, ["auto"]) or not config.max_epochs or not run.reset:
        return config
    rows = np.flatnonzero(y != UNLABELED)
    # A class that has yet to come may be another's mirror image.
    has_all = len(np.unique(y[rows])) == n_classes
    mirror = has_all and modality.mirror_keeps_classes(Subset(source, rows), y[rows], run)
    return replace(config, mirror=run.processes.broadcast(mirror), zoom=defaults.zoom)


class ClassifierFit(NamedTuple):
    counts: np.ndarray  # the rows of each class that the prior rests on
    label_confidence: np.ndarray
    calibration: CalibrationState | None  # None if this fit leaves it as it was


def fit_classes(
    objective: CategoricalDisCoder,
    config: ClassifierConfig,
    modality: Modality,
    source: Source,
    y: np.ndarray,
    earlier_counts: np.ndarray | None,
    run: TrainingRun,
) -> ClassifierFit:
    """Judge the labels, train and calibrate. ``earlier_counts`` come from a stream's past calls."""
    encoder, n_classes = objective.encoder, objective.head_shape[1]
    fit = partial(fit_descriptor, modality, encoder.rescale, source, n_classes, run, config)
    descriptor = cache(fit)
    has_all_classes = len(np.unique(y[y != UNLABELED])) == n_classes
    if not run.reset and (run.one_pass or not has_all_classes):
        # Too few labels to judge one another, but the network has yet to see them.
        proba = softmax(outputs_of(encoder, source, run.device), axis=1)
        confidence = np.where(y != UNLABELED, proba[np.arange(len(y)), y], np.nan)
        counts = _train(objective, config, source, y, descriptor, None, earlier_counts, run)
        return ClassifierFit(counts, confidence, None)

    sample = judge_labels(encoder, modality, source, y, n_classes, descriptor, run)
    if config.selection == "two_views":  # the paper's method takes every label as it is
        y = sample.trusted_labels
    calibrates = not run.one_pass and (run.reset or config.max_epochs)
    if calibrates:
        run.kept_back = seconds_to_calibrate(encoder, source, sample, run)
    counts = _train(objective, config, source, y, descriptor, sample, None, run)
    calibration = None
    if calibrates:
        calibration = fit_calibration(encoder.eval(), config, modality, source, sample, run)
    return ClassifierFit(counts, sample.label_confidence, calibration)


def _train(
    objective: CategoricalDisCoder,
    config: ClassifierConfig,
    source: Source,
    y: np.ndarray,
    descriptor: Callable[[], Descriptor],
    sample: JudgedSample | None,
    earlier_counts: np.ndarray | None,
    run: TrainingRun,
) -> np.ndarray:
    """Return the rows of each class that the prior rests on."""
    encoder, n_classes, one_pass = objective.encoder, objective.head_shape[1], run.one_pass
    shares_from, unlabeled = y, y == UNLABELED
    if not (run.reset or one_pass) and (unlabeled.all() or config.init == "graph"):
        # The classes may be mixed otherwise than in the rows of the earlier fit.
        predicted = outputs_of(encoder, source, run.device).argmax(1)
        shares_from = np.where(unlabeled, predicted, y)
        # DisCoder's loss leaves the biases free, so without labels a class would fade.
        y = shares_from if unlabeled.all() else y
    labeled_rows = np.flatnonzero(y != UNLABELED)
    partly_labeled = 0 < len(labeled_rows) < len(y)
    labels: dict[str, Any] = {"y": y, "labeled_rows": labeled_rows} if len(labeled_rows) else {}
    batches = batches_with_neighbors(config, source, run, n_classes, descriptor, **labels)

    counts = np.bincount(shares_from[shares_from != UNLABELED], minlength=n_classes)
    if earlier_counts is not None:
        counts = counts + earlier_counts
    elif sample and run.reset and config.init == "graph" and config.max_epochs and partly_labeled:
        partition = sample.pseudo_labels
        counts = partition.sizes.astype(np.int64)
        if not one_pass:
            initial_labels = labels_of_all_rows(len(source), partition.rows, partition.labels)
            batches = replace(batches, initial_labels=initial_labels)
            distil(objective, config, batches, run)
    objective.start_from(counts + _PRIOR_COUNT)

    if config.n_rounds and config.max_epochs and partly_labeled and not one_pass:
        train_in_rounds(objective, class_logits(encoder, config), config, batches, run)
    else:
        run.train(objective, batches, config, averaging=config.weight_averaging)
    return counts
