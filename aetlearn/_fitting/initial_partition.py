"""Choosing the number of clusters, and the partition that the encoder starts as."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._checks import is_one_of
from .._clustering.consensus import with_votes
from .._clustering.counting import Count, count_clusters
from .._clustering.graph import Graph, renumber
from .._clustering.kmeans import kmeans
from .._clustering.partition import (
    Partition,
    labels_of_all_rows,
    partition_of_subsample,
    with_given_prior,
    with_prior_of_sizes,
)
from .._clustering.proposals import EVEN_BALANCE, OPEN_BALANCE, best_proposal
from .._clustering.subsample import Subsample
from .._config import ClustererConfig
from .._data.source import Source
from .._modalities.base import Modality, Preprocessing
from .._training.run import TrainingRun
from .requests import ClustererRequest
from .restarts import pilot_logits

# With less, the count follows single words, and finds groups in shuffled text.
_SHARE_OF_PILOT_VOTES = 0.8


def find_n_clusters(
    request: ClustererRequest,
    pilot: ClustererConfig,
    modality: Modality,
    preprocessing: Preprocessing,
    source: Source,
    subsample: Subsample,
    run: TrainingRun,
) -> int:
    """``pilot`` is the config for a typical number. Its restarts vote, if it gives them a share."""
    points = subsample.points
    if pilot.share_of_votes and pilot.max_epochs and not run.one_pass:
        logits = pilot_logits(pilot, modality, preprocessing, source, subsample.rows, run)
        points = with_votes(points, logits, _SHARE_OF_PILOT_VOTES)
    low, high = request.bounds(len(source))
    smallest = request.min_cluster_size / len(source)
    found = count_clusters(points, subsample.counts, low, high, smallest, run.seed)
    cells = kmeans(points, min(found[0], len(points)), run.seed)
    labels = modality.reconsider(source, subsample, cells, (low, high), run.seed)
    if labels is not cells:
        found = Count(max(low, int(labels.max()) + 1), bool(labels.any()))
    count, clear = run.processes.broadcast(found)
    if not clear:
        warnings.warn(
            "X falls into groups hardly more clearly than a shapeless cloud does, so the "
            f"number of clusters, {count}, says little. To divide it all the same, give "
            "n_clusters a number.",
            ConvergenceWarning,
            stacklevel=5,
        )
    return count


def graph_with_votes(
    subsample: Subsample, logits: np.ndarray | None, config: ClustererConfig, seed: int
) -> Graph:
    """The subsample's neighbour graph. ``logits`` are the restarts', if there were any."""
    points = subsample.points
    if logits is not None and config.share_of_votes:
        points = with_votes(points, logits, config.share_of_votes)
    return Graph.of(points, config.n_clusters, seed)


def choose_partition(
    request: ClustererRequest,
    config: ClustererConfig,
    subsample: Subsample,
    graph: Graph,
    logits: np.ndarray | None,
    modality: Modality,
    source: Source,
    run: TrainingRun,
) -> Partition:
    """The best proposal for the subsample, with the prior that was asked for."""
    n_clusters, asked_prior = config.n_clusters, request.cluster_prior
    n_rows = len(source)
    balance = EVEN_BALANCE if is_one_of(asked_prior, ["uniform"]) else OPEN_BALANCE
    # At the lower bound of "auto" a small cluster cannot be merged away, and training may halve it.
    forced = config.n_clusters_range is not None and config.n_clusters_range[0] == n_clusters
    smallest = 2 * forced * (config.min_cluster_size or 0) / n_rows

    def propose() -> np.ndarray:
        if config.start == "k-means" and len(graph) > n_clusters:
            labels = renumber(kmeans(graph.points, n_clusters, run.seed, subsample.counts))
        else:
            trust = config.trust_in_restarts
            labels = best_proposal(graph, n_clusters, balance, logits, trust, smallest)
        labels = modality.reconsider(source, subsample, labels, (n_clusters,) * 2, run.seed)
        return labels_of_all_rows(n_rows, subsample.rows, labels)

    labels = run.recall("partition", propose)[subsample.rows].clip(min=0)
    partition = partition_of_subsample(subsample.rows, labels, subsample.counts, n_clusters)
    if not isinstance(asked_prior, str):
        return with_given_prior(partition, np.array(config.cluster_prior))
    if asked_prior == "uniform":
        return partition
    return with_prior_of_sizes(partition, shrink=asked_prior == "auto")
