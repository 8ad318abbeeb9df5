"""Appending clusters to a partition: the parts of one that is split, or groups that are new."""

from dataclasses import replace

import numpy as np

from .partition import Partition, partition_of_all_rows
from .tree import Tree

_MAX_NEW_PRIOR = 0.5  # for all new clusters together, since a batch may hold no other rows


def with_parts(old: Partition, cluster: int, labels: np.ndarray, parts_tree: Tree) -> Partition:
    """Split a cluster. Its parts share its prior, and are the first that the tree merges."""
    parents = np.r_[np.arange(old.n_clusters), np.full(parts_tree.n_leaves - 1, cluster)]
    parts = np.flatnonzero(parents == cluster)
    prior, sizes = old.prior[parents], np.bincount(labels, minlength=len(parents))[parts] + 0.5
    prior[parts] *= sizes / sizes.sum()
    assert old.tree is not None
    distances, inner = (
        old.tree.leaf_distances()[np.ix_(parents, parents)],
        parts_tree.leaf_distances(),
    )
    max_inner = 0.9 * old.tree.distances.min(initial=np.inf)
    distances[np.ix_(parts, parts)] = inner * min(1, max_inner / inner.max())
    return _extended(old, labels, prior, distances)


def with_new_groups(old: Partition, labels: np.ndarray, new_tree: Tree) -> Partition:
    """Append clusters. The old ones keep their relative priors and their distances in the tree."""
    assert old.tree is not None
    n_old, distances = old.n_clusters, new_tree.leaf_distances()
    distances[:n_old, :n_old] = old.tree.leaf_distances()
    shares = (np.bincount(labels, minlength=len(distances))[n_old:] + 0.5) / len(labels)
    shares *= min(1, _MAX_NEW_PRIOR / shares.sum())
    return _extended(old, labels, np.r_[old.prior * (1 - shares.sum()), shares], distances)


def _extended(
    old: Partition, labels: np.ndarray, prior: np.ndarray, distances: np.ndarray
) -> Partition:
    extended = partition_of_all_rows(labels, prior, Tree.by_average_linkage(distances))
    return replace(extended, names=old.names + extended.names[old.n_clusters :])
