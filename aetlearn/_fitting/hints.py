"""Seeds and links in a clusterer's fit: reading them, and applying them to its partition."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from .._clustering.constrained import apply_hints
from .._clustering.geometry import Geometry
from .._clustering.hints import Hints, check_consistency
from .._clustering.partition import Partition, partition_of_subsample
from .._clustering.subsample import Subsample, subsample_size
from .._data.hints import read_links, read_seeds
from .._data.source import Source, spread_rows
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .requests import ClustererRequest
from .sampling import Sample


def take_hints(
    request: ClustererRequest,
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
    if len(hints.names) > (max_clusters := request.bounds(n_rows)[1]):
        limit = "n_clusters_range and min_cluster_size allow"
        raise ValueError(
            f"seeds has {len(hints.names)} names, each of which becomes a cluster, but "
            f"{limit if request.n_clusters == 'auto' else 'n_clusters allows'} only {max_clusters}."
        )
    if request.max_epochs == 0:
        raise ValueError("With max_epochs=0 nothing is learned, so hints cannot be followed.")
    return hints


def with_hints(sample: Sample, hints: Hints, source: Source, run: TrainingRun) -> Sample:
    """Add the hinted rows to the subsample, up to a limit. See ``hints_among`` for the others."""
    if not hints:
        return sample
    _, descriptor, subsample = sample.representation
    rows, piles = hints.rows, sample.piles
    points = outputs_of(descriptor, source, run.device, rows)
    added = rows[spread_rows(len(rows), subsample_size(1))]
    for name in range(len(hints.names)):
        added = np.union1d(added, hints.seed_rows[hints.seed_labels == name][:10])
    added = np.setdiff1d(added, subsample.rows)
    whole = Subsample.of(
        np.r_[piles.rows, subsample.rows, added],
        np.r_[piles.points, subsample.points, points[rows.searchsorted(added)]],
        np.r_[piles.counts, subsample.counts, np.ones(len(added))],
    )
    subsample = whole[np.arange(len(piles), len(whole))]
    representation = sample.representation._replace(subsample=subsample)
    return sample._replace(representation=representation, hints=hints, hinted_points=points)


def hints_among(points: np.ndarray, sample: Sample) -> Hints:
    """Map each hinted row to its nearest point. A point keeps its most frequent seed name."""
    if not sample.hints:
        return sample.hints
    hints = sample.hints.reindexed(pairwise_distances_argmin(sample.hinted_points, points))
    seeds, counts = np.unique([hints.seed_rows, hints.seed_labels], axis=1, return_counts=True)
    seeds = seeds[:, np.argsort(-counts, kind="stable")]
    rows, labels = seeds[:, np.unique(seeds[0], return_index=True)[1]]
    for lost in np.setdiff1d(hints.seed_labels, labels):
        raise ValueError(
            f"The rows {sample.hints.seed_rows[hints.seed_labels == lost][:10].tolist()}, which "
            f"seeds names {hints.names[lost]!r}, cannot be told from rows with another name."
        )
    return replace(hints, seed_rows=rows, seed_labels=labels)


def hinted_partition(
    first: Partition, sample: Sample, geometry: Geometry, bounds: tuple[int, int], run: TrainingRun
) -> Partition:
    """Apply the hints to ``first``, which covers the geometry's points and then any duplicates."""
    points = np.r_[sample.representation.subsample.points, sample.piles.points][: len(first.rows)]
    if len(points) > len(geometry):
        geometry = Geometry.of(points, first.n_clusters, run.seed)
    hints = hints_among(points, sample)
    labels = apply_hints(geometry, first.labels, first.weights, hints, bounds)
    labels = run.processes.broadcast(labels)
    count = max(int(labels.max()) + 1, bounds[0])
    return partition_of_subsample(first.rows, labels, first.weights, count)
