"""The course of a classifier's fit: labels spread over a subsample, then training on all rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from .._checks import is_one_of
from .._clustering.geometry import Geometry
from .._clustering.partition import Partition, labels_of_all_rows, partition_of_subsample
from .._clustering.spreading import spread_labels
from .._clustering.subsample import Subsample, subsample_size
from .._config import ClassifierConfig, Params
from .._data.labels import UNLABELED
from .._data.source import Source, affordable_rows, spread_rows
from .._data.subset import Subset
from .._modalities.base import Modality
from .._networks.encoder import Encoder
from .._objectives.categorical import CategoricalDisCoder
from .._sparse import concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from .distillation import distil
from .neighbors import batches_with_neighbors
from .networks import class_logits
from .representation import fit_descriptor
from .resolution import choose_defaults, resolve_categorical
from .self_training import train_in_rounds

# Added to each class, since a few labels say little about its share.
_PRIOR_COUNT = 5
_PASSES_FOR_LABELED_ROWS = 0.5  # they are up to half a batch
# The time to spread labels over a labelled and an unlabelled row, in passes of the encoder.
_PASSES_TO_SPREAD = 8
_SHARE_FOR_SPREADING, _MIN_TO_SPREAD_OVER = 0.2, 500  # under max_time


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
    if not is_one_of(params.view, ["auto"]) or not config.max_epochs or not run.reset:
        return config
    rows = np.flatnonzero(y != UNLABELED)
    # A class that has yet to come may be another's mirror image.
    has_all = len(np.unique(y[rows])) == n_classes
    mirror = has_all and modality.mirror_keeps_classes(Subset(source, rows), y[rows], run)
    return replace(config, mirror=run.processes.broadcast(mirror), zoom=defaults.zoom)


def fit_classes(
    objective: CategoricalDisCoder,
    config: ClassifierConfig,
    modality: Modality,
    source: Source,
    y: np.ndarray,
    earlier_counts: np.ndarray | None,
    run: TrainingRun,
) -> np.ndarray:
    """Return the rows of each class that the prior rests on, with a stream's ``earlier_counts``."""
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
    descriptor = partial(fit_descriptor, modality, encoder.rescale, source, n_classes, run, config)
    batches = batches_with_neighbors(config, source, run, n_classes, descriptor, **labels)

    counts = np.bincount(shares_from[shares_from != UNLABELED], minlength=n_classes)
    if earlier_counts is not None:
        counts = counts + earlier_counts
    elif run.reset and config.init == "graph" and config.max_epochs and partly_labeled:
        partition = _spread_labels(encoder, modality, source, y, n_classes, run)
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


def _spread_labels(
    encoder: Encoder,
    modality: Modality,
    source: Source,
    y: np.ndarray,
    n_classes: int,
    run: TrainingRun,
) -> Partition:
    """Some rows, with and without labels, and a pseudo-label for each."""
    parts = np.flatnonzero(y != UNLABELED), np.flatnonzero(y == UNLABELED)
    n_rows = affordable_rows(subsample_size(n_classes), source.values_per_row, 2**24)
    per_row = _PASSES_TO_SPREAD * run.seconds_per_row(encoder, source)
    n_rows = run.rows_in_time(n_rows, per_row, _SHARE_FOR_SPREADING, _MIN_TO_SPREAD_OVER)
    rows = np.concatenate([part[spread_rows(len(part), n_rows)] for part in parts])
    descriptor = fit_descriptor(modality, encoder.rescale, source, n_classes, run, rows=rows)
    subsample = Subsample.of(rows, outputs_of(descriptor, source, run.device, rows))
    rows, labels = subsample.rows, y[subsample.rows]
    if len(rows) > 1:
        geometry = Geometry.of(subsample.points, n_classes, run.seed)
        describe = modality.linear_features(encoder)
        with torch.no_grad():
            chunks = [describe(chunk) for chunk in device_chunks(source, run.device, rows)]
        features = modality.flat_points(concatenate(*chunks))
        labels = run.processes.broadcast(spread_labels(geometry, features, labels, n_classes))
    return partition_of_subsample(rows, labels, subsample.counts, n_classes)
