"""Seeds and links in a clusterer's fit: reading them, and applying them to its partition."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from .._checks import cluster_bounds
from .._clustering.constrained import apply_hints
from .._clustering.geometry import Geometry
from .._clustering.hints import Hints, check_consistency
from .._clustering.partition import Partition, partition_of_subsample
from .._clustering.subsample import MAX_SAMPLES, Subsample
from .._config import Params
from .._data.hints import read_links, read_seeds
from .._data.source import spread_rows
from .._sampling import Sample
from .._training.inference import outputs_of
from .._training.run import TrainingRun


def take_hints(
    params: Params,
    n_rows: int,
    seeds: object = None,
    must_link: object = None,
    cannot_link: object = None,
) -> Hints:
    hints = Hints(
        *read_seeds(seeds, n_rows),
        read_links(must_link, n_rows, "must_link"),
        read_links(cannot_link, n_rows, "cannot_link"),
    )
    if not hints:
        return hints
    check_consistency(hints, n_rows)
    if len(hints.names) > (max_clusters := cluster_bounds(params, n_rows)[1]):
        limit = "n_clusters_range and min_cluster_size allow"
        raise ValueError(
            f"seeds has {len(hints.names)} names, each of which becomes a cluster, but "
            f"{limit if params.n_clusters == 'auto' else 'n_clusters allows'} only {max_clusters}."
        )
    return hints


def with_hinted_rows(sample: Sample, hints: Hints, run: TrainingRun) -> Sample:
    """Add the hinted rows to the sample, up to a limit. See ``hints_among`` for the others."""
    if not hints:
        return sample
    added = hints.rows[spread_rows(len(hints.rows), MAX_SAMPLES)]
    for name in range(len(hints.names)):
        added = np.union1d(added, hints.seed_rows[hints.seed_labels == name][:10])
    if not len(added := np.setdiff1d(added, sample.regular.rows)):
        return sample
    points = outputs_of(sample.descriptor, sample.source, run.device, added)
    # The frequent rows come first, so that an added duplicate of one counts towards it.
    whole = sample.frequent.joined(sample.regular).joined(
        Subsample(added, points, np.ones(len(added)))
    )
    whole = Subsample.of(whole.rows, whole.points, whole.counts)
    return replace(sample, regular=whole[np.arange(len(sample.frequent), len(whole))])


def hints_among(n_points: int, sample: Sample, hints: Hints, run: TrainingRun) -> Hints:
    """Map each hinted row to the nearest of the sample's first points.

    A point keeps its most frequent seed name.
    """
    if not hints:
        return hints
    hinted = outputs_of(sample.descriptor, sample.source, run.device, hints.rows)
    mapped = hints.reindexed(pairwise_distances_argmin(hinted, sample.whole.points[:n_points]))
    seeds, counts = np.unique([mapped.seed_rows, mapped.seed_labels], axis=1, return_counts=True)
    seeds = seeds[:, np.argsort(-counts, kind="stable")]
    rows, labels = seeds[:, np.unique(seeds[0], return_index=True)[1]]
    for lost in np.setdiff1d(hints.seed_labels, labels):
        raise ValueError(
            f"The rows {hints.seed_rows[hints.seed_labels == lost][:10].tolist()}, which seeds "
            f"names {hints.names[lost]!r}, cannot be told from rows with another name."
        )
    return replace(mapped, seed_rows=rows, seed_labels=labels)


def follow_hints_in(
    first: Partition, sample: Sample, voted: Sample, hints: Hints, params: Params, run: TrainingRun
) -> Partition:
    """Apply the hints to a partition of the sample, on the graph of the ``voted`` points."""
    if not hints:
        return first
    geometry = voted.geometry(first.n_clusters)
    if len(first.rows) > len(geometry):  # the frequent rows have clusters too
        geometry = Geometry.of(voted.whole.points, first.n_clusters, run.seed)
    bounds = (max(first.n_clusters, len(hints.names)),) * 2
    if params.n_clusters == "auto":
        bounds = cluster_bounds(params, len(sample.source))
    among = hints_among(len(first.rows), sample, hints, run)
    labels = run.processes.broadcast(
        apply_hints(geometry, first.labels, first.weights, among, bounds)
    )
    count = max(int(labels.max()) + 1, bounds[0])
    return partition_of_subsample(first.rows, labels, first.weights, count)
