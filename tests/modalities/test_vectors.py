"""Vectors in very large and very small units."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from aetlearn import DisCoderClusterer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fitted(X, **params):
    return DisCoderClusterer(3, max_epochs=1, random_state=0, **params).fit(X)


@pytest.mark.parametrize("n_columns", [5, 60])
@pytest.mark.parametrize("skewed", [False, True])
def test_the_unit_does_not_matter(n_columns, skewed):
    X = make_blobs(120, n_columns, cluster_std=2, random_state=0)[0]
    X = np.exp(X / 2) if skewed else X
    expected = fitted(X)
    for unit in 2.0**-110, 2.0**40, 2.0**97:  # from 1e-33 to 1e29, without rounding
        model = fitted(X * unit)
        assert_array_equal(model.labels_, expected.labels_)
        assert_allclose(model.score_samples(X * unit), expected.score_samples(X), atol=1e-3)


@pytest.mark.parametrize("unit", [1e-300, 1e-40, 1e36])
def test_a_unit_that_float32_cannot_compute_with_is_refused(unit):
    with pytest.raises(ValueError, match=r"between 1e-33 and 1e\+33"):
        fitted(unit * make_blobs(60, random_state=0)[0])


@pytest.mark.parametrize("unit", [1.2e29, 1e30, 1e32])
def test_huge_measurements_in_a_table_are_not_missing(unit):
    X, y = make_blobs(120, 5, cluster_std=2, random_state=0)
    model = fitted(pd.DataFrame(X * unit), column_kinds={0: "number"})
    assert adjusted_rand_score(y, model.labels_) == 1
    assert not model.missing_codes_
