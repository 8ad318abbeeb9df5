"""Splitting one cluster of a fitted clusterer."""

from dataclasses import replace

import numpy as np
from torch import nn

from .._clustering.appending import with_parts
from .._clustering.centroids import MIN_ROWS, Centroids
from .._clustering.counting import count_clusters
from .._clustering.graph import renumber
from .._clustering.tree import Tree
from .._data.source import Source
from .._data.subset import Subset
from .._modalities.base import Modality
from .._sampling import Sample
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .editing import encode_sample, fit_gate, logits_of, with_gate, with_partition
from .initial_partition import NAMED_INITS
from .labelling import Description, label_rows

_EXPECTED_COUNT = 10  # sizes the representation while the number of parts is unknown


def split_cluster(
    fitted: FittedClusters,
    cluster: int,
    bounds: tuple[int, int],
    min_size: int,
    modality: Modality,
    source: Source,
    run: TrainingRun,
) -> FittedClusters:
    """Split into a number of parts within ``bounds``. The largest part keeps the label."""
    encoder, (low, high) = fitted.objective.encoder, bounds
    members = np.flatnonzero(label_rows(fitted.objective, source, run.device).labels == cluster)
    expected = int(np.clip(_EXPECTED_COUNT, low, high))
    sample = None
    if len(members):
        sample = encode_sample(encoder, modality, Subset(source, members), expected, run)
    if sample is None or len(sample.subsample) < low:
        raise ValueError(
            f"Cluster {cluster} has {len(sample.subsample) if sample else 0} distinct rows in X, "
            f"too few for {low} parts. Pass the rows of the fit, or others like them."
        )
    subsample = replace(sample.subsample, rows=members[sample.subsample.rows])
    count, high = low, max(low, min(high, len(members) // min_size))
    if low < high:
        smallest = min_size / len(members)
        count = count_clusters(subsample.points, subsample.counts, low, high, smallest)[0]
    part = Sample(source, nn.Identity(), subsample, subsample[:0], run.seed, modality.table_encoder)
    parts = NAMED_INITS[modality.default_init(part, (count, count))](count).fit(part).labels_
    geometry = part.geometry(count)
    parts = np.argsort(-np.bincount(parts, subsample.counts), kind="stable").argsort()[parts]

    split = with_gate(fitted, fit_gate(sample, geometry.plain, parts, 1), cluster, modality)
    labels = label_rows(split.objective, source, run.device).labels
    tree = Tree.along_graph(geometry.plain, parts, parts.max() + 1)
    split = with_partition(split, with_parts(fitted.partition, cluster, labels, tree))

    typicality, top_columns = fitted.description
    large = np.bincount(parts)[parts] >= MIN_ROWS
    # Centroids of micro-clusters describe the parts already.
    if typicality and (centroids := Centroids(**typicality)).per_cluster and large.any():
        old_labels = logits_of(centroids.points(), encoder, modality).argmax(1)
        others = centroids.select(old_labels != cluster)
        typicality = others.with_groups(sample.features[large], renumber(parts[large]))._asdict()
    if top_columns is not None:
        found = modality.top_columns(source, labels, split.config.n_clusters)
        top_columns = [*top_columns, *found[len(top_columns) :]]
        top_columns[cluster] = found[cluster]
    return replace(split, description=Description(typicality, top_columns))
