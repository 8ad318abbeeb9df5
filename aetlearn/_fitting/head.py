"""Making a clusterer's networks, and setting their head so that it gives the initial partition."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from .._clustering.consensus import linear_readout, vote
from .._clustering.graph import cluster_means
from .._clustering.partition import Partition, labels_of_all_rows
from .._clustering.prior import unevenness
from .._config import ClustererConfig
from .._data.batches import Batches
from .._data.source import Source
from .._modalities.base import Modality, Preprocessing
from .._networks.encoder import Encoder
from .._networks.layers import mix_outputs
from .._objectives.categorical import CategoricalDisCoder
from .._sampling import Sample
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .distillation import distil
from .networks import build_clusterer, new_objective
from .prototypes import start_prototypes
from .restarts import Restarts

# The initial labels' share in the targets, for clusters of very unequal size. With less, a small
# cluster drifts into a large one in spite of the prior, and with more, no mistake is mended.
_WEIGHT_WHEN_UNEVEN = 0.5


def new_networks(
    config: ClustererConfig,
    modality: Modality,
    preprocessing: Preprocessing,
    source: Source,
    restarts: Restarts | None,
    run: TrainingRun,
) -> CategoricalDisCoder:
    """The module that holds the encoder and its loss, on any backbone that restarts trained."""
    with run.within_limits():
        objective = new_objective(lambda: build_clusterer(config, modality), config.random_state)
    modality.initialize(objective.encoder, preprocessing, source)
    if restarts is not None:
        objective.encoder.backbone = restarts.objective.encoder.backbone
        objective.projector = restarts.objective.projector
    return objective.to(run.device)


def start_head(
    objective: CategoricalDisCoder,
    config: ClustererConfig,
    batches: Batches,
    sample: Sample,
    initial: Partition | None,
    restarts: Restarts | None,
    run: TrainingRun,
) -> Batches:
    """Return the batches with the labels of ``initial``, which is None under a random init."""
    encoder = objective.encoder
    if initial is None:
        if restarts is not None:
            labels = run.processes.broadcast(vote(restarts.logits, run.seed))
            _fit_to_restarts(encoder, restarts, labels, config.n_clusters)
        return batches

    batches = with_initial_labels(objective, batches, initial)
    if config.network == "prototypes":
        start_prototypes(encoder.head, sample, initial, run)
    elif restarts is not None:
        _fit_to_restarts(encoder, restarts, initial.labels, config.n_clusters)
        distil(objective, config, batches, run)
    elif encoder.built_in and not encoder.layer_names() and isinstance(encoder.head, nn.Linear):
        _fit_to_centroids(encoder, sample.source, initial)
    elif config.max_epochs:
        distil(objective, config, batches, run)
    return batches


def with_initial_labels(
    objective: CategoricalDisCoder, batches: Batches, initial: Partition
) -> Batches:
    """Mix the partition's labels into the pseudo-labels, and give the objective its prior."""
    if np.ptp(initial.prior) > 0:
        objective.start_from(initial.prior, _WEIGHT_WHEN_UNEVEN * unevenness(initial.sizes))
    labels = labels_of_all_rows(len(batches.source), initial.rows, initial.labels)
    return replace(batches, initial_labels=labels)


def _fit_to_restarts(
    encoder: Encoder, restarts: Restarts, labels: np.ndarray, n_clusters: int
) -> None:
    """Make the head the linear combination of the restarts' heads that gives the labels."""
    logits = restarts.logits[: len(labels)].reshape(len(labels), -1)
    readout = linear_readout(logits, labels, n_clusters)
    mix_outputs(encoder.head, restarts.objective.encoder.head, *map(torch.from_numpy, readout))


@torch.no_grad()
def _fit_to_centroids(encoder: Encoder, source: Source, partition: Partition) -> None:
    """Make a linear encoder a mixture of equal Gaussians at the clusters' centroids."""
    assert isinstance(encoder.head, nn.Linear)
    points = outputs_of(encoder.rescale, source, encoder.device, partition.rows)
    centroids = cluster_means(points, partition.labels, partition.n_clusters)
    # Without a copy of the rows, which may be many and wide.
    total = np.einsum("ij,ij->", points, points, dtype=np.float64) / points.size
    between = np.square(centroids, dtype=np.float64).mean(1)[partition.labels].mean()
    variance = max(total - between, 0) + 1e-3 * centroids.var() + 1e-12
    encoder.head.weight.copy_(torch.from_numpy(centroids / variance))
    encoder.head.bias.copy_(torch.from_numpy(-0.5 * np.square(centroids).sum(1) / variance))
