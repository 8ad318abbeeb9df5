"""Updating a fitted clusterer with new rows: drift, new words, and new groups."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from .._clustering.appending import with_new_groups
from .._clustering.centroids import Centroids
from .._clustering.choice import find_partition
from .._clustering.counting import count_clusters
from .._clustering.graph import Graph, renumber
from .._clustering.novelty import (
    MAX_DENSITY_RATIO,
    MIN_DENSITY_RATIO,
    Reference,
    are_new,
    are_strays,
    density_ratio,
    drift,
    mean_lengths,
    new_column_groups,
)
from .._clustering.tree import Tree
from .._data.source import Source
from .._modalities.base import Modality
from .._networks.encoder import Encoder
from .._networks.layers import SparseLinear
from .._networks.prototypes import Prototypes
from .._storage import migrations
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .editing import (
    EncodedSample,
    code_of,
    encode,
    encode_sample,
    fit_gate,
    logits_of,
    with_gate,
    with_partition,
)
from .labelling import Description, label_rows

_DRIFT_STEPS = 2  # the second uses rows that looked new before the first
_MIN_GROUP_SIZE = 5  # in distinct rows, since their centroid is stored
_MAX_NEW_GROUPS = 200
_N_SYNTHETIC_DOCUMENTS = 2000  # more keep more old documents out of new clusters, and take longer
_WORD_PSEUDO_COUNT = 2.0  # shrinks the weights of a new word that few documents use


def update_clusters(
    fitted: FittedClusters,
    n_known_columns: int,
    min_size: int,
    modality: Modality,
    source: Source,
    run: TrainingRun,
) -> FittedClusters:
    """Follow drift, and append new groups.

    The networks of ``fitted`` are changed in place, and must have inputs for any new columns.
    """
    encoder, n_old = fitted.objective.encoder, fitted.config.n_clusters
    sample = encode_sample(encoder, modality, source, n_old, run)
    graph, features = Graph.of(sample.subsample.points, n_old, run.seed), sample.features
    logits = logits_of(features, encoder, modality)
    labels, (typicality, top_columns) = logits.argmax(1), fitted.description
    if typicality:
        centroids = Centroids(**typicality).with_columns(features.shape[1])
    else:
        centroids = migrations.estimate_centroids(features, logits, sample.code)

    # New rows always differ in their dates, which are no evidence of drift or of a new group.
    dates = source.date_columns()
    undated = _with_zeros(features, dates)
    reference = _reference(centroids, features, fitted, modality)

    def undated_reference() -> Reference:
        return reference._replace(centroids=_with_zeros(reference.centroids, dates))

    def follow_drift(rows: np.ndarray) -> None:
        nonlocal centroids, reference
        if typicality:
            shifts = drift(undated[rows], labels[rows], undated_reference())
            centroids = centroids.moved_to(reference.centroids + shifts)
            before, reference = reference, _reference(centroids, features, fitted, modality)
            _move_prototypes(encoder, modality, before.centroids, reference.centroids)

    ratios = density_ratio(undated, graph, undated_reference())
    for _ in range(_DRIFT_STEPS if typicality else 0):
        follow_drift(ratios >= MAX_DENSITY_RATIO)
        ratios = density_ratio(undated, graph, undated_reference())

    min_size = max(min_size, _MIN_GROUP_SIZE)
    found = _new_groups(
        sample._replace(features=undated), ratios, undated_reference(), min_size, source, run.seed
    )
    # Otherwise each update would move the centroids further from a margin that looked new.
    follow_drift((found < 0) & (ratios >= MIN_DENSITY_RATIO))
    duplicated = sample.subsample.counts >= min_size
    by_column = new_column_groups(features, n_known_columns, duplicated, reference)
    groups = _renumber(np.where((found < 0) & (by_column >= 0), len(graph) + by_column, found))
    _fit_new_words(encoder, features[groups < 0], n_known_columns)
    if found.max() >= 0:
        centroids = centroids.with_groups(features[found >= 0], found[found >= 0])
    typicality = typicality and centroids._asdict()

    if groups.max() < 0:
        old, partition = fitted.partition, label_rows(fitted.objective, source, run.device)
        partition = replace(partition, prior=old.prior, names=old.names, tree=old.tree)
        return replace(
            fitted, partition=partition, description=Description(typicality, top_columns)
        )

    labels = np.where(groups < 0, labels, n_old + groups)
    old_rows: Any = reference.centroids
    if centroids.metric == "cosine":  # an MLP's code of a centroid is unlike that of a document
        old_rows = _synthetic_documents(reference, features, run.seed)
    gate = fit_gate(sample, graph, labels, n_old, code_of(old_rows, encoder, modality))
    updated = with_gate(fitted, gate, None, modality)
    n_clusters = updated.config.n_clusters
    tree = Tree.along_graph(graph, labels, n_clusters)
    labels = label_rows(updated.objective, source, run.device).labels
    updated = with_partition(updated, with_new_groups(fitted.partition, labels, tree))
    if top_columns is not None:
        top_columns = [*top_columns, *modality.top_columns(source, labels, n_clusters)[n_old:]]
    return replace(updated, description=Description(typicality, top_columns))


def _with_zeros(points: Any, columns: np.ndarray) -> Any:
    if not len(columns):
        return points
    result = points.copy()
    result[:, columns] = 0
    return result


def _reference(
    centroids: Centroids, features: Any, fitted: FittedClusters, modality: Modality
) -> Reference:
    """Each cluster's prior is divided among the centroids that the model assigns to it."""
    points, counts = centroids.points(), centroids.counts
    labels = logits_of(points, fitted.objective.encoder, modality).argmax(1)
    if centroids.metric == "cosine":  # Euclidean distances need the means, not unit vectors
        points = points * mean_lengths(features, points)[:, None]
    weights = fitted.partition.prior[labels] * counts / np.bincount(labels, counts)[labels]
    return Reference(points, labels, counts, weights / weights.sum())


def _new_groups(
    sample: EncodedSample,
    ratios: np.ndarray,
    reference: Reference,
    min_size: int,
    source: Source,
    seed: int,
) -> np.ndarray:
    """Cluster the points of low density ratio. Return each point's new group, or -1."""
    groups, is_candidate = np.full(len(ratios), -1), ratios < MAX_DENSITY_RATIO
    if len(candidates := sample.subsample[is_candidate]) < min_size:
        return groups
    points, high = candidates.points, min(_MAX_NEW_GROUPS, len(candidates) // min_size)
    count, clear, _ = count_clusters(points, candidates.counts, 1, high, min_size / len(points))
    found = renumber(find_partition(points, count if clear else 1, seed))
    is_stray = are_strays(sample.features[is_candidate], found, reference)
    groups[is_candidate] = _renumber(np.where(is_stray, -1, found))
    if groups.max() < 0:
        return groups
    is_new = are_new(sample.features, groups, ratios, reference, source.has_categories())
    is_new &= np.bincount(groups[groups >= 0]) >= min_size
    return _renumber(np.where(is_new[groups], groups, -1))


def _renumber(groups: np.ndarray) -> np.ndarray:
    """Number the groups consecutively from zero, and keep -1."""
    return renumber(np.r_[-1, groups])[1:] - 1


def _synthetic_documents(reference: Reference, real: sp.csr_array, seed: int) -> sp.csr_array:
    """Documents like the old ones: real lengths and weights, with words drawn from a centroid."""
    rng = np.random.default_rng(seed)
    documents = real[rng.integers(real.shape[0], size=_N_SYNTHETIC_DOCUMENTS)]
    topics = rng.choice(len(reference.weights), _N_SYNTHETIC_DOCUMENTS, p=reference.weights)
    topics = topics.repeat(np.diff(documents.indptr))
    for topic, centroid in enumerate(reference.centroids):
        entries, odds = topics == topic, abs(centroid).astype(np.float64) + 1e-30
        words = rng.choice(len(odds), np.count_nonzero(entries), p=odds / odds.sum())
        documents.indices[entries] = words
        # Hashed words have signs.
        documents.data[entries] = np.copysign(documents.data[entries], centroid[words])
    documents.has_canonical_format = documents.has_sorted_indices = False
    documents.sum_duplicates()
    return sp.csr_array(normalize(documents))


def _move_prototypes(
    encoder: Encoder, modality: Modality, before: np.ndarray, after: np.ndarray
) -> None:
    """Translate each of the head's prototypes as its nearest centroid has drifted."""
    for head in encoder.head.modules():
        if isinstance(head, Prototypes):
            start, end = (head.projection(encode(x, encoder, modality)) for x in (before, after))
            nearest = pairwise_distances_argmin(head.positions().cpu(), start.cpu())
            head.places.add_((end - start)[nearest])


def _fit_new_words(encoder: Encoder, documents: Any, n_known: int) -> None:
    """Set a new word's weights to the mean output of the known words in its documents."""
    for layer in encoder.modules():
        if isinstance(layer, SparseLinear):
            known, new = documents[:, :n_known], documents[:, n_known:]
            totals = abs(new).T @ abs(documents).sum(1) + _WORD_PSEUDO_COUNT
            outputs = known @ layer.weight[:n_known].cpu().numpy()
            layer.weight[n_known:].copy_(torch.from_numpy(new.T @ outputs / totals[:, None]))
