"""The course of a clusterer's fit, and the two ways to go on from one: training and merging."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._checks import cluster_bounds, is_one_of
from .._clustering.hints import Hints
from .._clustering.partition import Partition, merged
from .._clustering.subsample import MAX_SAMPLES, expected_clusters
from .._clustering.top_words import merge_columns
from .._config import ClustererConfig, Params
from .._data.batches import Batches
from .._data.source import Source
from .._modalities.base import Modality, Preprocessing
from .._objectives.categorical import CategoricalDisCoder
from .._sampling import Sample
from .._training.run import TrainingRun
from ..cluster._base import SampleClusterer
from . import labelling
from .head import new_networks, start_head, with_initial_labels
from .hints import follow_hints_in, with_hinted_rows
from .initial_partition import Init, initial_partition, with_prior
from .neighbors import batches_with_neighbors
from .networks import build_clusterer, new_objective
from .representation import fit_descriptor, represent_sample
from .resolution import gentle, resolve_clusterer, resolve_init, with_stored_settings
from .restarts import train_restarts, with_pilot_votes, with_votes_of
from .undoing import undone_if_worse


@dataclass(frozen=True, eq=False)
class FittedClusters:
    config: ClustererConfig
    objective: CategoricalDisCoder
    partition: Partition  # of all rows of the last fit, with its tree
    description: labelling.Description
    had_whole_fit: bool  # or only single passes, in which the clusters are still forming


class InitResult(NamedTuple):
    """What DisCoder started from."""

    init: Any  # the fitted initial clusterer, or None
    labels: np.ndarray  # of all rows


def fit_clusters(
    params: Params,
    modality: Modality,
    preprocessing: Preprocessing,
    source: Source,
    hints: Hints,
    run: TrainingRun,
) -> tuple[FittedClusters, InitResult]:
    """The steps of a fit that follow the reader, which has made ``source`` of X."""
    # Representation: a sample of the rows, as points.
    low, high = cluster_bounds(params, len(source))
    max_samples = (
        params.init.max_samples if isinstance(params.init, SampleClusterer) else MAX_SAMPLES
    )
    sample = represent_sample(
        modality, preprocessing.rescale, source, (low, high), max_samples, run
    )
    sample = with_hinted_rows(sample, hints, run)

    # Plan: every "auto" is resolved, and the number of clusters first.
    init = Init(resolve_init(params, modality, sample, bool(hints), run), params, run.seed)
    config_for = partial(resolve_clusterer, params, modality, source, run, init.name, bool(hints))
    n_clusters = low
    if low < high or init.decides_the_count:
        pilot = config_for(expected_clusters(low, high))
        n_clusters = init.count(with_pilot_votes(sample, pilot, modality, preprocessing, run), run)
    config = with_stored_settings(config_for(n_clusters), run)
    batches = batches_with_neighbors(config, source, run, n_clusters, lambda: sample.descriptor)

    # Init: a clusterer partitions the sample, which any restarts have voted on.
    restarts = train_restarts(config, modality, preprocessing, batches, sample, run)
    voted = with_votes_of(restarts, sample, config)
    refine_labels = partial(modality.refine_labels, preprocessing.rescale)
    initial = initial_partition(init, voted, restarts, refine_labels, config, run)
    if initial is not None:
        initial = follow_hints_in(initial, sample, voted, hints, params, run)
        initial = with_prior(initial, params.cluster_prior, len(hints.names), shrink=not hints)
        config = replace(config, n_clusters=initial.n_clusters)

    # Head: the encoder starts as that partition.
    objective = new_networks(config, modality, preprocessing, source, restarts, run)
    sample_size = labelling.plan_labelling(objective.encoder, source, config.n_clusters, run)
    batches = start_head(objective, config, batches, voted, initial, restarts, run)

    # DisCoder: it trains on all rows, if there are epochs. Then the encoder labels every row.
    before = None
    if epochs := (config.max_epochs or 0) - (restarts.epochs if restarts else 0):
        before = labelling.complete_labels(initial, objective, source, run.device)
        # A network is not judged here: it has only begun to learn the initial labels.
        judged = voted if config.network == "prototypes" else None
        _train(objective, batches, replace(config, max_epochs=epochs), sample_size, judged, run)
    partition = labelling.label_rows(objective, source, run.device)
    start = InitResult(
        init.estimator,
        labelling.with_labels_of(partition.labels, initial) if before is None else before,
    )

    tree = labelling.grow_tree(partition, voted)
    names = hints.names + partition.names[len(hints.names) :]
    fitted = FittedClusters(
        _with_found_prior(config, params, partition),
        objective,
        replace(partition, tree=tree, names=names),
        labelling.describe(objective.encoder, partition, modality, source, sample_size),
        had_whole_fit=config.network == "prototypes" or (epochs > 0 and not run.one_pass),
    )
    if params.n_clusters == "auto" and fitted.had_whole_fit:
        return _without_small_clusters(fitted, start, len(hints.names), params, modality)
    return fitted, start


def _train(
    objective: CategoricalDisCoder,
    batches: Batches,
    config: ClustererConfig,
    sample_size: int | None,
    judged: Sample | None,
    run: TrainingRun,
) -> None:
    """The training is undone if it makes the partition of the ``judged`` sample worse."""
    with nullcontext() if judged is None else undone_if_worse(objective, config, judged, run):
        run.train(objective, batches, config)
        if config.max_epochs and not run.one_pass and config.network != "prototypes":
            labelling.calibrate(objective, batches, sample_size)


def _without_small_clusters(
    fitted: FittedClusters, start: InitResult, n_named: int, params: Params, modality: Modality
) -> tuple[FittedClusters, InitResult]:
    """Merge those below ``min_cluster_size`` into their nearest, unless a seed has named them."""
    partition = fitted.partition
    assert partition.tree is not None
    sizes = np.where(np.arange(partition.n_clusters) < n_named, np.inf, partition.sizes)
    groups = partition.tree.absorb_small(sizes, params.min_cluster_size, params.n_clusters_range[0])
    if groups.max() + 1 == partition.n_clusters:
        return fitted, start
    return merge_clusters(fitted, groups, modality), start._replace(labels=groups[start.labels])


def train_further(
    fitted: FittedClusters,
    params: Params,
    modality: Modality,
    source: Source,
    run: TrainingRun,
) -> FittedClusters:
    """The number of clusters and the prior stay."""
    n_clusters, objective = fitted.config.n_clusters, fitted.objective.to(run.device)
    encoder = objective.encoder
    # A chunk of a stream may lack some groups, and must not undo what a whole fit has found.
    is_chunk = run.one_pass and fitted.had_whole_fit
    config = resolve_clusterer(params, modality, source, run, fitted.config.init, False, n_clusters)
    config = with_stored_settings(
        gentle(config, params) if is_chunk else config, run, fitted.config
    )
    sample_size = labelling.plan_labelling(encoder, source, n_clusters, run)
    if is_chunk:
        objective.remember_earlier_rows()
    descriptor = partial(fit_descriptor, modality, encoder.rescale, source, n_clusters, run, config)
    batches = batches_with_neighbors(config, source, run, n_clusters, descriptor)
    sample = None
    if fitted.had_whole_fit and config.max_epochs and not run.one_pass:
        bounds = n_clusters, n_clusters
        sample = represent_sample(modality, encoder.rescale, source, bounds, MAX_SAMPLES, run)
        if config.init != "random":
            # As the initial labels do in a first fit, the present ones keep it from drifting.
            present = labelling.label_sample(objective, sample, run.device)
            batches = with_initial_labels(objective, batches, present)
    _train(objective, batches, config, sample_size, sample, run)

    partition = labelling.label_rows(objective, source, run.device)
    description, tree = fitted.description, fitted.partition.tree
    if not is_chunk and (not run.one_pass or partition.sizes.min() > 0):
        description = labelling.describe(encoder, partition, modality, source, sample_size)
    had_whole_fit = fitted.had_whole_fit or (bool(config.max_epochs) and not run.one_pass)
    if not had_whole_fit and config.groups is None:  # the clusters are still forming
        tree = labelling.tree_of_weights(encoder.head)
    partition = replace(partition, tree=tree, names=fitted.partition.names)
    config = _with_found_prior(config, params, partition)
    return FittedClusters(config, objective, partition, description, had_whole_fit)


def merge_clusters(
    fitted: FittedClusters, groups: np.ndarray, modality: Modality
) -> FittedClusters:
    """Without training. ``groups`` has the new cluster of each present one."""
    partition, config = merged(fitted.partition, groups), fitted.config
    learns = config.cluster_prior == "learn"
    config = replace(
        config,
        n_clusters=partition.n_clusters,
        groups=tuple(groups[list(config.groups or range(config.n_clusters))].tolist()),
        cluster_prior="learn" if learns else tuple(partition.prior.tolist()),
    )
    objective = new_objective(partial(build_clusterer, config, modality), config.random_state)
    objective.to(fitted.objective.log_prior.device).take_over(fitted.objective, partition.prior)
    description = fitted.description
    if description.top_columns is not None:
        columns = merge_columns(description.top_columns, fitted.partition.prior, groups)
        description = description._replace(top_columns=columns)
    return FittedClusters(config, objective, partition, description, fitted.had_whole_fit)


def _with_found_prior(
    config: ClustererConfig, params: Params, partition: Partition
) -> ClustererConfig:
    if is_one_of(params.cluster_prior, ["auto"]) and np.ptp(partition.prior) > 0:
        return replace(config, cluster_prior=tuple(partition.prior.tolist()))
    return config
