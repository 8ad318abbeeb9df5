"""A division of rows into clusters, as a value, and the functions that make and change one."""

from dataclasses import dataclass, replace

import numpy as np

from .names import is_given
from .prior import match_by_size, shrunken_shares
from .tree import Tree


@dataclass(frozen=True, eq=False)
class Partition:
    """It may cover only a subsample, and a cluster may be empty."""

    rows: np.ndarray  # positions in X
    labels: np.ndarray  # the cluster of each of those
    weights: np.ndarray  # how many rows each stands for
    prior: np.ndarray  # each cluster's expected share of the rows
    names: tuple[str | None, ...]  # None for a cluster that has only its number
    tree: Tree | None = None  # over the clusters, once it is grown

    @property
    def n_clusters(self) -> int:
        return len(self.prior)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights, self.n_clusters)


def partition_of_all_rows(
    labels: np.ndarray, prior: np.ndarray, tree: Tree | None = None
) -> Partition:
    n_rows = len(labels)
    return Partition(np.arange(n_rows), labels, np.ones(n_rows), prior, (None,) * len(prior), tree)


def partition_of_subsample(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_clusters: int
) -> Partition:
    """Under a uniform prior."""
    uniform = np.full(n_clusters, 1 / n_clusters)
    return Partition(rows, labels, weights, uniform, (None,) * n_clusters)


def with_given_prior(partition: Partition, shares: np.ndarray, n_named: int = 0) -> Partition:
    """Number the groups that have no name so that a larger one has a larger share."""
    labels, free = partition.labels.copy(), partition.labels >= n_named
    labels[free] = n_named + match_by_size(labels[free] - n_named, shares[n_named:])
    return replace(partition, labels=labels, prior=shares / shares.sum())


def with_prior_of_sizes(partition: Partition, shrink: bool) -> Partition:
    """With ``shrink``, sizes that chance could have made uneven count as even."""
    shares = shrunken_shares(partition.sizes) if shrink else partition.sizes + 0.5
    return replace(partition, prior=shares / shares.sum())


def merged(partition: Partition, groups: np.ndarray) -> Partition:
    """``groups`` has each cluster's new number.

    A group is named as the largest of its members that a person has named, or else as its first.
    """
    names = [partition.names[first] for first in np.unique(groups, return_index=True)[1]]
    for cluster in np.argsort(-partition.sizes, kind="stable")[::-1]:
        if is_given(partition.names[cluster]):
            names[groups[cluster]] = partition.names[cluster]
    return replace(
        partition,
        labels=groups[partition.labels],
        prior=np.bincount(groups, partition.prior),
        names=tuple(names),
        tree=None if partition.tree is None else partition.tree.over_groups(groups),
    )


def labels_of_all_rows(n_rows: int, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The given rows' labels in their places, and -1 for the other rows."""
    result = np.full(n_rows, -1, np.int64)
    result[rows] = labels
    return result
