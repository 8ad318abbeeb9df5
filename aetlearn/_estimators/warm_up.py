"""The stages that bring a DisCoder to a good partition before its main training."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from .._checks import is_one_of
from .._clustering import consensus
from .._clustering.graph import Graph, cluster_means, renumber
from .._clustering.kmeans import kmeans
from .._clustering.partition import EVEN_BALANCE, OPEN_BALANCE, best_partition
from .._clustering.prior import match_by_size, shrunken_shares, unevenness
from .._clustering.survey import Survey
from .._config import CategoricalConfig, ClustererConfig
from .._data.batches import Batches
from .._data.source import Source, spread_rows
from .._modalities.base import Modality, Preprocessing
from .._networks.layers import mix_outputs
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.imitation import Imitation
from .._training.inference import outputs_of
from .._training.randomness import derive_seed, seeded
from .._training.run import TrainingRun
from .discoder import build_categorical

_SHARE_FOR_RESTARTS = 0.35  # of the epochs; the rest repair what the start got wrong
# Imitation takes this share of the fit's steps, within limits. Fewer steps lose small clusters.
_SHARE_FOR_IMITATION, _FEWEST_IMITATION_STEPS, _MOST_IMITATION_STEPS = 0.2, 60, 200
# An uneven prior alone does not keep a small cluster from drifting into a large one.
_UNEVEN_ANCHOR = 0.5
# With less, the count follows single words, and finds groups in shuffled text.
_SHARE_OF_PILOT_VOTES = 0.8


def warm_up(
    objective: CategoricalDisCoder,
    config: ClustererConfig,
    asked_prior: Any,
    modality: Modality,
    batches: Batches,
    survey: Survey,
    run: TrainingRun,
) -> tuple[int, Graph]:
    """Find a first partition and the prior, and bring the encoder to them.

    Return the epochs that are left, and the survey's graph with what the restarts have learned.
    """
    assert config.n_init is not None and config.max_epochs is not None
    epochs, points, restarts, logits = config.max_epochs, survey.points, None, None
    if config.n_init > 1:
        restarts = Restarts(objective, config, modality, run.seed)
        if epochs > 1:
            logits = restarts.train(batches, survey.rows, run)
            epochs -= restarts.epochs
        else:  # one epoch cannot be shared out, so the restarts come on top, on a share of the rows
            n_rows = len(batches.source)
            rows = spread_rows(n_rows, max(2, round(_SHARE_FOR_RESTARTS * n_rows)))
            logits = restarts.train(replace(batches, rows=rows), survey.rows, run.aside())
        if config.share_of_votes:
            points = consensus.with_votes(points, logits, config.share_of_votes)
    graph = Graph.of(points, config.n_clusters, run.seed)
    if config.start == "random":
        if restarts is not None and logits is not None:
            restarts.hand_over(run.processes.broadcast(consensus.vote(logits, run.seed)))
        return epochs, graph

    balance = EVEN_BALANCE if is_one_of(asked_prior, ["uniform"]) else OPEN_BALANCE
    # At the lower bound of "auto" a small cluster cannot be merged away, and training may halve it.
    forced = config.n_clusters_range is not None and config.n_clusters_range[0] == config.n_clusters
    smallest = 2 * forced * (config.min_cluster_size or 0) / len(batches.source)

    def partition() -> np.ndarray:
        if config.start == "k-means" and len(points) > config.n_clusters:
            labels = renumber(kmeans(points, config.n_clusters, run.seed, survey.counts))
        else:
            trust = config.trust_in_restarts
            labels = best_partition(graph, config.n_clusters, balance, logits, trust, smallest)
        return anchors_of(len(batches.source), survey.rows, labels)

    labels = run.recall("partition", partition)[survey.rows].clip(min=0)
    sizes = np.bincount(labels, survey.counts, config.n_clusters)
    if not isinstance(asked_prior, str):
        labels = match_by_size(labels, np.array(config.cluster_prior))
    elif asked_prior != "uniform":
        shares = shrunken_shares(sizes) if asked_prior == "auto" else sizes + 0.5
        objective.log_prior[0] = torch.tensor(np.log(shares)).log_softmax(0).float()

    batches.anchors = anchors_of(len(batches.source), survey.rows, labels)
    if not is_one_of(asked_prior, ["uniform"]):
        objective.anchor_weight = max(config.anchor_weight, _UNEVEN_ANCHOR * unevenness(sizes))
    if restarts is not None:
        restarts.hand_over(labels)
    if restarts is not None or not _start_at_centres(
        objective, batches.source, survey.rows, labels
    ):
        imitate(objective, config, batches, run)
    return epochs, graph


def pilot_points(
    config: ClustererConfig,
    modality: Modality,
    preprocessing: Preprocessing,
    source: Source,
    survey: Survey,
    run: TrainingRun,
) -> np.ndarray:
    """The survey's points with the votes of restarts that are trained only to count clusters."""
    with seeded(derive_seed(run.seed, "pilot")):
        objective = build_categorical(CategoricalDisCoder, config, modality, 1, config.n_clusters)
    modality.initialize(objective.encoder, copy.deepcopy(preprocessing), source)
    aside = replace(run.aside(), checkpoints=None)
    restarts = Restarts(objective, config, modality, run.seed)
    logits = restarts.train(aside.batches(source, config), survey.rows, aside)
    return consensus.with_votes(survey.points, logits, _SHARE_OF_PILOT_VOTES)


class Restarts:
    """Several heads that start from different weights, on the encoder of the final objective."""

    def __init__(
        self, final: CategoricalDisCoder, config: ClustererConfig, modality: Modality, seed: int
    ) -> None:
        assert config.n_init is not None and config.max_epochs is not None
        self.encoder, self.shape = final.encoder, (config.n_init, config.n_clusters)
        self.epochs = max(1, round(_SHARE_FOR_RESTARTS * config.max_epochs))
        self.config = replace(config, max_epochs=self.epochs)
        with seeded(derive_seed(seed, "heads")):
            self.objective = build_categorical(CategoricalDisCoder, config, modality, *self.shape)
        self.objective.log_prior.copy_(final.log_prior)
        self.heads, self.own_head = self.objective.encoder.head, final.encoder.head
        self.objective.encoder, self.objective.projector = final.encoder, final.projector

    def train(self, batches: Batches, rows: np.ndarray, run: TrainingRun) -> np.ndarray:
        """Return the logits of the rows, as (row, head, cluster)."""
        self.encoder.head = self.heads
        run.train(self.objective, batches, self.config, "restarts", _SHARE_FOR_RESTARTS)
        self.logits = outputs_of(self.encoder, batches.source, run.device, rows)
        self.encoder.head = self.own_head
        return self.logits.reshape(-1, *self.shape)

    def hand_over(self, labels: np.ndarray) -> None:
        """Make the encoder's own head the mixture of these heads that gives the labels."""
        readout = consensus.linear_readout(self.logits, labels, self.shape[1])
        mix_outputs(self.own_head, self.heads, *map(torch.from_numpy, readout))


def anchors_of(n_rows: int, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    anchors = np.full(n_rows, -1, np.int64)
    anchors[rows] = labels
    return anchors


def imitate(
    objective: CategoricalDisCoder, config: CategoricalConfig, batches: Batches, run: TrainingRun
) -> None:
    """Teach the encoder the anchors of the rows that have one. The history does not count this."""
    assert config.max_epochs is not None and batches.anchors is not None
    rows = np.flatnonzero(batches.anchors >= 0)
    # Small clusters come more often, or so few steps would not learn them.
    sizes = np.bincount(batches.anchors[rows])[batches.anchors[rows]]
    rows = rows.repeat(np.sqrt(np.median(sizes) / sizes).round().clip(min=1).astype(int))
    labeled = Batches(batches.source, batches.batch_size, run.device, batches.anchors, rows=rows)
    steps = _SHARE_FOR_IMITATION * config.max_epochs * len(batches)
    steps = np.clip(steps, _FEWEST_IMITATION_STEPS, _MOST_IMITATION_STEPS)
    stage = replace(config, max_epochs=math.ceil(steps / len(labeled)))
    imitation = Imitation(objective.encoder, objective.views.augmentation)
    run.aside().train(imitation, labeled, stage, "imitation", _SHARE_FOR_IMITATION)


@torch.no_grad()
def _start_at_centres(
    objective: CategoricalDisCoder, source: Source, rows: np.ndarray, labels: np.ndarray
) -> bool:
    """Make a linear encoder a mixture of equal Gaussians, if the encoder is one that can be."""
    encoder = objective.encoder
    if encoder.layer_names() or not (encoder.built_in and isinstance(encoder.head, nn.Linear)):
        return False
    points = outputs_of(encoder.rescale, source, encoder.device, rows)
    centres = cluster_means(points, labels, encoder.head.out_features)
    # The rows may be many and wide: no copy of them is made.
    total = np.einsum("ij,ij->", points, points, dtype=np.float64) / points.size
    between = np.square(centres, dtype=np.float64).mean(1)[labels].mean()
    variance = max(total - between, 0) + 1e-3 * centres.var() + 1e-12
    encoder.head.weight.copy_(torch.from_numpy(centres / variance))
    encoder.head.bias.copy_(torch.from_numpy(-0.5 * np.square(centres).sum(1) / variance))
    return True
