"""Appending clusters to a partition: the parts of one that is split, or groups that are new."""

from dataclasses import replace

import numpy as np

from .partition import Partition, partition_of_all_rows
from .tree import Tree

_MOST_NEW_SHARE = 0.5  # of the prior; a batch may hold nothing but a new group


def with_parts(old: Partition, cluster: int, labels: np.ndarray, of_parts: Tree) -> Partition:
    """The parts share the cluster's prior, and are the first that the tree joins."""
    parents = np.r_[np.arange(old.n_clusters), np.full(of_parts.n_leaves - 1, cluster)]
    parts = np.flatnonzero(parents == cluster)
    prior, sizes = old.prior[parents], np.bincount(labels, minlength=len(parents))[parts] + 0.5
    prior[parts] *= sizes / sizes.sum()
    assert old.tree is not None
    distances, inner = (
        old.tree.leaf_distances()[np.ix_(parents, parents)],
        of_parts.leaf_distances(),
    )
    ceiling = 0.9 * old.tree.distances.min(initial=np.inf)
    distances[np.ix_(parts, parts)] = inner * min(1, ceiling / inner.max())
    return _grown(old, labels, prior, distances)


def with_new_groups(old: Partition, labels: np.ndarray, of_new_rows: Tree) -> Partition:
    """Old clusters keep their proportions, and new ones join the tree as the new rows suggest."""
    assert old.tree is not None
    n_old, distances = old.n_clusters, of_new_rows.leaf_distances()
    distances[:n_old, :n_old] = old.tree.leaf_distances()
    shares = (np.bincount(labels, minlength=len(distances))[n_old:] + 0.5) / len(labels)
    shares *= min(1, _MOST_NEW_SHARE / shares.sum())
    return _grown(old, labels, np.r_[old.prior * (1 - shares.sum()), shares], distances)


def _grown(
    old: Partition, labels: np.ndarray, prior: np.ndarray, distances: np.ndarray
) -> Partition:
    grown = partition_of_all_rows(labels, prior, Tree.by_average_linkage(distances))
    return replace(grown, names=old.names + grown.names[old.n_clusters :])
