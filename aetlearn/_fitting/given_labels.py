"""Before a classifier trains: its labels are judged by one another, and spread over a sample."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from .._clustering.geometry import Geometry
from .._clustering.label_validation import Validation, validate_labels
from .._clustering.neighbors import first_of_each, nearest_neighbors
from .._clustering.partition import Partition, partition_of_subsample
from .._clustering.subsample import subsample_size
from .._data.labels import UNLABELED
from .._data.source import Source, affordable_rows, spread_rows
from .._modalities.base import Descriptor, Modality
from .._networks.encoder import Encoder
from .._sparse import concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from .representation import fit_descriptor

# The time for a labelled and an unlabelled row: passes of the encoder, and seconds on one core.
_PASSES_PER_ROW, _SECONDS_PER_ROW = 8, 1e-3
_TIME_SHARE, _MIN_ROWS = 0.2, 500  # under max_time
_ROWS_TO_RECOGNISE_BY = 32


class JudgedSample(NamedTuple):
    pseudo_labels: Partition  # of distinct rows, with and without labels
    validation: Validation  # of those rows
    # For all rows:
    trusted_labels: np.ndarray
    label_confidence: np.ndarray


def judge_labels(
    encoder: Encoder,
    modality: Modality,
    source: Source,
    y: np.ndarray,
    n_classes: int,
    make_descriptor: Callable[[], Descriptor],
    run: TrainingRun,
) -> JudgedSample:
    labeled, unlabeled = np.flatnonzero(y != UNLABELED), np.flatnonzero(y == UNLABELED)
    size = affordable_rows(subsample_size(n_classes), source.values_per_row, 2**24)
    per_row = _PASSES_PER_ROW * run.seconds_per_row(encoder, source) + _SECONDS_PER_ROW
    size = run.rows_in_time(size, per_row, _TIME_SHARE, _MIN_ROWS)
    # Every class is in the sample, however rare.
    firsts = labeled[np.unique(y[labeled], return_index=True)[1]]
    drawn = np.union1d(labeled[spread_rows(len(labeled), size)], firsts)
    rows = np.concatenate([drawn, unlabeled[spread_rows(len(unlabeled), size)]])
    if run.max_time is None:
        descriptor = make_descriptor()
    else:
        descriptor = fit_descriptor(modality, encoder.rescale, source, n_classes, run, rows=rows)
    points = outputs_of(descriptor, source, run.device, rows)
    first, point_of = first_of_each(points)
    rows, points = rows[first], points[first]

    # Duplicates are one point, with the label that most of them have.
    votes, own = np.zeros((len(rows), n_classes)), point_of[: len(drawn)]
    np.add.at(votes, (own, y[drawn]), 1)
    labels = np.where(votes.any(1), votes.argmax(1), UNLABELED)
    geometry = Geometry.of(points, n_classes, run.seed)
    features = _linear_features(encoder, modality, source, rows)
    found = run.processes.broadcast(
        validate_labels(geometry, features, labels, n_classes, run.seed)
    )

    # Beside its duplicates' labels, the probabilities from the other points count as one label.
    confidence = np.full(len(y), np.nan)
    confidence[drawn] = (found.proba[own, y[drawn]] + votes[own, y[drawn]] - 1) / votes[own].sum(1)
    others = np.setdiff1d(labeled, drawn)
    others = others[: run.rows_in_time(len(others), per_row / _PASSES_PER_ROW, _TIME_SHARE, 0)]
    if len(others):
        nearest = nearest_neighbors(points, 1, outputs_of(descriptor, source, run.device, others))
        confidence[others] = found.proba[nearest[1][:, 0], y[others]]
    confidence[labeled[np.bincount(y[labeled])[y[labeled]] == 1]] = 1 / n_classes

    is_wrong, trusted = found.is_wrong & (votes.sum(1) == 1), y.copy()
    trusted[drawn[is_wrong[own]]] = UNLABELED
    labels = np.where(is_wrong | (labels == UNLABELED), found.predicted, labels)
    partition = partition_of_subsample(rows, labels, np.bincount(point_of), n_classes)
    return JudgedSample(partition, _with_duplicates(found, votes), trusted, confidence)


def _with_duplicates(found: Validation, votes: np.ndarray) -> Validation:
    """A point's further labels are evidence on it, as they are on a new duplicate."""
    counts = votes.sum(1, keepdims=True).clip(min=1)
    proba = (found.proba + votes * (counts - 1) / counts) / counts
    predicted = np.where(counts[:, 0] > 1, proba.argmax(1), found.predicted)
    return found._replace(proba=proba, predicted=predicted)


@torch.no_grad()
def _linear_features(encoder: Encoder, modality: Modality, source: Source, rows: np.ndarray) -> Any:
    describe = modality.linear_features(encoder)
    chunks = [describe(chunk) for chunk in device_chunks(source, encoder.device, rows)]
    return modality.flat_points(concatenate(*chunks))


def describe_given_labels(
    y: np.ndarray,
    classes: np.ndarray,
    score: Descriptor | None,
    source: Source,
    device: torch.device,
) -> dict[str, np.ndarray]:
    """What a classifier keeps as ``given_labels_``."""
    rows = np.flatnonzero(y != UNLABELED)
    scores, some = np.full(len(rows), np.nan), spread_rows(len(rows), _ROWS_TO_RECOGNISE_BY)
    if score is not None and len(rows):
        scores[some] = outputs_of(score, source, device, rows[some])
    return {"row": rows, "label": classes[y[rows]], "score": scores}


def are_rows_of_fit(given: dict[str, np.ndarray], n_rows: int, scores: np.ndarray) -> bool:
    """Whether rows with these scores are the ``n_rows`` of the fit, in their order."""
    some = np.isfinite(given["score"])
    if len(scores) != n_rows or not some.any():
        return False
    return np.allclose(scores[given["row"][some]], given["score"][some], rtol=0.01, atol=0.1)
