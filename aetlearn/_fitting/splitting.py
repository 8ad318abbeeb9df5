"""Dividing one cluster of a fitted clusterer."""

from dataclasses import replace

import numpy as np

from .._clustering import memory
from .._clustering.choice import best_partition
from .._clustering.counting import count_clusters
from .._clustering.geometry import Geometry
from .._clustering.growing import with_parts
from .._clustering.tree import Tree
from .._data.source import Source
from .._data.subset import Subset
from .._modalities.base import Modality
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .gates import clusters_of, fit_gate, look_at, with_gate, with_partition
from .labelling import Description, label_rows

_EXPECTED_COUNT = 10  # while the number of parts is unknown, the descriptor is made for this


def split_cluster(
    fitted: FittedClusters,
    cluster: int,
    bounds: tuple[int, int],
    min_size: int,
    modality: Modality,
    source: Source,
    run: TrainingRun,
) -> FittedClusters:
    """Into a number of parts within the bounds, of which the largest keeps the number."""
    encoder, (low, high) = fitted.objective.encoder, bounds
    members = np.flatnonzero(label_rows(fitted.objective, source, run.device).labels == cluster)
    expected = int(np.clip(_EXPECTED_COUNT, low, high))
    seen = (
        look_at(encoder, modality, Subset(source, members), expected, run) if len(members) else None
    )
    if seen is None or len(seen.subsample) < low:
        raise ValueError(
            f"Cluster {cluster} has {len(seen.subsample) if seen else 0} distinct rows in X, too "
            f"few for {low} parts. Pass the rows of the fit, or others like them."
        )
    subsample = replace(seen.subsample, rows=members[seen.subsample.rows])
    count, high = low, max(low, min(high, len(members) // min_size))
    if low < high:
        smallest = min_size / len(members)
        count = count_clusters(subsample.points, subsample.counts, low, high, smallest, run.seed)[0]
    geometry = Geometry.of(subsample.points, count, run.seed)
    parts = best_partition(geometry, count)
    parts = modality.reconsider(source, subsample, parts, (count, count), run.seed)
    parts = np.argsort(-np.bincount(parts, subsample.counts), kind="stable").argsort()[parts]

    split = with_gate(fitted, fit_gate(seen, geometry.plain, parts, 1), cluster, modality)
    labels = label_rows(split.objective, source, run.device).labels
    tree = Tree.along_graph(geometry.plain, parts, parts.max() + 1)
    split = with_partition(split, with_parts(fitted.partition, cluster, labels, tree))

    typicality, top_columns = fitted.description
    if typicality:
        owners = clusters_of(memory.stored_centres(typicality), encoder, modality)
        typicality = memory.after_split(typicality, owners == cluster, seen.features, parts)
    if top_columns is not None:
        found = modality.top_columns(source, labels, split.config.n_clusters)
        top_columns = [*top_columns, *found[len(top_columns) :]]
        top_columns[cluster] = found[cluster]
    return replace(split, description=Description(typicality, top_columns))
