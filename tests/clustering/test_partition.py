"""A partition as a value."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from aetlearn._clustering.partition import (
    labels_of_all_rows,
    merged,
    partition_of_subsample,
    with_given_prior,
    with_prior_of_sizes,
)
from aetlearn._clustering.tree import Tree


@pytest.fixture
def partition():
    """Three clusters of 10, 60 and 30 rows, by their weights."""
    rows, labels, weights = np.array([[1, 2, 4, 6], [0, 1, 1, 2], [10, 20, 40, 30]])
    return partition_of_subsample(rows, labels, weights, 3)


def test_sizes_count_the_weights_and_other_rows_have_no_label(partition):
    assert partition.sizes.tolist() == [10, 60, 30]
    labels = labels_of_all_rows(7, partition.rows, partition.labels)
    assert labels.tolist() == [-1, 0, 1, -1, 1, -1, 2]


def test_a_prior_follows_the_sizes_or_numbers_the_clusters(partition):
    assert_allclose(with_prior_of_sizes(partition, shrink=False).prior, [0.1, 0.6, 0.3], atol=0.01)
    given = with_given_prior(partition, np.array([1, 3, 6]))
    assert_allclose(given.prior, [0.1, 0.3, 0.6])
    assert given.labels.tolist() == [0, 2, 2, 1]
    assert partition.labels.tolist() == [0, 1, 1, 2] and np.ptp(partition.prior) == 0


@pytest.mark.parametrize(
    ("names", "expected"), [(("a", "b", "c"), ("c", "b")), (("a", None, None), ("a", None))]
)
def test_merging_joins_the_labels_the_prior_the_names_and_the_tree(partition, names, expected):
    tree = Tree(np.array([[0, 2], [1, 3]]), np.array([1.0, 4.0]))
    result = merged(replace(partition, names=names, tree=tree), np.array([0, 1, 0]))
    assert result.labels.tolist() == [0, 1, 1, 0] and result.sizes.tolist() == [40, 60]
    assert_allclose(result.prior, [2 / 3, 1 / 3])
    assert result.names == expected
    assert result.tree.children.tolist() == [[0, 1]] and result.tree.distances.tolist() == [4]
    assert partition.labels.tolist() == [0, 1, 1, 2]
