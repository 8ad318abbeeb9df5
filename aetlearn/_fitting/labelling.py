"""After a clusterer's training: the label of every row, and what describes the clusters."""

from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.metrics.pairwise import cosine_distances
from torch import nn

from .._clustering.partition import Partition, partition_of_all_rows
from .._clustering.prior import bias_shifts
from .._clustering.subsample import subsample_size
from .._clustering.tree import Tree
from .._clustering.typicality import Typicality, fit_typicality
from .._data.batches import Batches
from .._data.distinct import distinct_sample
from .._data.source import Source, spread_rows
from .._modalities.base import Modality
from .._networks.encoder import Encoder
from .._objectives.categorical import CategoricalDisCoder
from .._sampling import Sample
from .._sparse import concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from .networks import log_probabilities

_ROWS_TO_SAMPLE = 10_000
_MIN_ROWS, _MIN_ROWS_PER_CLUSTER = 500, 10


class Description(NamedTuple):
    """What ``score_samples`` and ``top_words`` need, which includes no training row."""

    typicality: Typicality | None
    top_columns: Any  # None unless the fit was on documents


def min_sample_size(n_clusters: int) -> int:
    """Under max_time, samples shrink down to this. Fewer end sooner, and miss small clusters."""
    return max(_MIN_ROWS, _MIN_ROWS_PER_CLUSTER * n_clusters)


def plan_labelling(
    encoder: Encoder, source: Source, n_clusters: int, run: TrainingRun
) -> int | None:
    """Reserve time for labelling the rows. Return the size of the samples, if they must shrink."""
    per_row, wanted = run.seconds_per_row(encoder, source), min(len(source), _ROWS_TO_SAMPLE)
    size = run.rows_in_time(wanted, 2 * per_row, 0.1, min_sample_size(n_clusters))
    run.kept_back = per_row * (len(source) + 2 * size)
    return size if size < wanted else None


@torch.no_grad()
def calibrate(objective: CategoricalDisCoder, batches: Batches, sample_size: int | None) -> None:
    """Fit the head's biases, which the loss hardly constrains."""
    rows = spread_rows(len(batches.source), sample_size or _ROWS_TO_SAMPLE)
    log_p = outputs_of(log_probabilities(objective.encoder), batches.source, batches.device, rows)
    initial = np.empty(0, int) if batches.initial_labels is None else batches.initial_labels[rows]
    first_sizes = np.bincount(initial[initial >= 0], minlength=log_p.shape[1])
    shifts = bias_shifts(log_p, objective.log_prior[0].cpu().numpy(), first_sizes)
    bias = objective.encoder.head.get_parameter("bias")
    bias.add_(torch.from_numpy(shifts).float().to(batches.device))


def label_rows(objective: CategoricalDisCoder, source: Source, device: torch.device) -> Partition:
    log_p = outputs_of(log_probabilities(objective.encoder), source, device)
    labels, prior = np.exp(log_p).argmax(1), objective.prior()
    labels[source.are_empty(np.arange(len(source)))] = prior.argmax()
    return partition_of_all_rows(labels, prior)


def label_sample(objective: CategoricalDisCoder, sample: Sample, device: torch.device) -> Partition:
    whole, prior = sample.whole, objective.prior()
    labels = outputs_of(objective.encoder, sample.source, device, whole.rows).argmax(1)
    return Partition(whole.rows, labels, whole.counts, prior, (None,) * len(prior))


def complete_labels(
    partition: Partition | None,
    objective: CategoricalDisCoder,
    source: Source,
    device: torch.device,
) -> np.ndarray:
    """The labels of a partition of some rows, and the encoder's for the others."""
    labels = with_labels_of(np.full(len(source), -1), partition)
    if len(others := np.flatnonzero(labels < 0)):
        labels[others] = outputs_of(objective.encoder, source, device, others).argmax(1)
    return labels


def with_labels_of(labels: np.ndarray, partition: Partition | None) -> np.ndarray:
    """A copy in which the rows that the partition covers have its labels."""
    result = labels.copy()
    if partition is not None:
        result[partition.rows] = partition.labels
    return result


@torch.no_grad()
def describe(
    encoder: Encoder,
    partition: Partition,
    modality: Modality,
    source: Source,
    sample_size: int | None,
) -> Description:
    labels, n_clusters = partition.labels, partition.n_clusters
    n_rows = modality.rows_for_typicality(source, sample_size or subsample_size(n_clusters))
    rows, features = distinct_sample(source, n_rows)[0], modality.typicality_features(encoder)
    chunks = (features(chunk) for chunk in device_chunks(source, encoder.device, rows))
    typicality = fit_typicality(modality.flat_points(concatenate(*chunks)), labels[rows])
    return Description(typicality, modality.top_columns(source, labels, n_clusters))


def grow_tree(partition: Partition, sample: Sample) -> Tree:
    """The tree over a partition of all rows, along the neighbour graph of the sample."""
    count, rows = partition.n_clusters, sample.regular.rows
    if min(count, len(rows)) < 2:
        return Tree.by_average_linkage(np.zeros((count, count)))
    return Tree.along_graph(sample.geometry(count).plain, partition.labels[rows], count)


def tree_of_weights(head: nn.Module) -> Tree:
    """Where there is no graph: clusters are near if the head weighs its inputs alike."""
    weights = head.get_parameter("weight").detach().cpu().numpy()
    weights = weights if isinstance(head, nn.Linear) else weights.T
    return Tree.by_average_linkage(cosine_distances(weights - weights.mean(0)))
