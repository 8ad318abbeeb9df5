"""The one ranking of terms behind ``top_words`` and the report."""

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose

from aetlearn._clustering.top_words import TermRanker, top_columns

LABELS = np.repeat([0, 1, 2], 100)
ROWS = np.arange(300)
# A term of all rows, one of two clusters, one of the first alone, and a rare one of the first.
MATRIX = sp.csr_array(np.column_stack([ROWS >= 0, ROWS < 200, ROWS < 90, ROWS < 2]))


def test_top_words_are_the_ranking_without_its_test_of_significance():
    first, _, third, empty = top_columns(MATRIX, LABELS, 4)
    assert first.tolist() == [2, 1, 3, 0] and third.tolist() == [0] and not len(empty)
    assert TermRanker(MATRIX, LABELS).rank(0, only_significant=True).terms.tolist() == [2]


def test_a_term_can_be_significant_against_one_cluster_only():
    ranker = TermRanker(MATRIX, LABELS)
    assert ranker.rank(1, 2, only_significant=True).terms.tolist() == [1]
    assert ranker.rank(1, 0, only_significant=True).terms.tolist() == []


def test_a_weighted_sample_gives_the_shares_of_all_rows():
    rows = np.r_[0:200, 200:300:4]
    sampled = TermRanker(MATRIX[rows], LABELS[rows], np.where(rows < 200, 1.0, 4.0))
    found, expected = (
        ranker.rank(0, only_significant=False) for ranker in (sampled, TermRanker(MATRIX, LABELS))
    )
    assert_allclose(found.outside, expected.outside)
