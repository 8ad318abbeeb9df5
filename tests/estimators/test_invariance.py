"""What must not change a result, on drawn data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from helpers import outputs, quick_aet
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from aetlearn import DisCoderClassifier, DisCoderClusterer, DisCoderFeaturizer

N_ROWS = 60
GROUPS = np.arange(N_ROWS) % 3
seeds = st.integers(0, 1000)


def draws(count):
    # Shrinking would refit hundreds of times.
    options = {"derandomize": True, "database": None, "deadline": None, "phases": [Phase.generate]}
    return settings(max_examples=count, **options)


def table(seed, n_columns):
    """Three groups, in whole numbers that every numeric type holds."""
    rng = np.random.RandomState(seed)
    centres = np.column_stack([rng.permutation([20, 60, 100]) for _ in range(n_columns)])
    return centres[GROUPS] + rng.randint(-6, 7, (N_ROWS, n_columns))


def codes(X):
    """Outputs that depend on every value and on the fitted scaling, without any training."""
    model = DisCoderFeaturizer(4, max_epochs=0, random_state=0).fit(X)
    return model, model.transform(X)


def with_duplicates(X):
    """A CSR matrix with unsorted entries, each stored as two halves, and with stored zeros."""
    n_rows, n_columns = X.shape
    columns = np.tile(np.arange(n_columns)[::-1], 2 * n_rows)
    values = np.tile(X[:, ::-1] / 2, 2).ravel()
    return sp.csr_array((values, columns, 2 * n_columns * np.arange(n_rows + 1)), X.shape)


DENSE = {
    "array": np.asarray,
    "Fortran order": np.asfortranarray,
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "list of arrays": list,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X.tolist()).convert_dtypes(),
    "tensor": torch.tensor,
}
SPARSE = {
    form.__name__: form
    for form in (sp.csr_array, sp.csr_matrix, sp.csc_array, sp.coo_matrix, sp.lil_array)
} | {"duplicates": with_duplicates}
DTYPES = ["u1", "i1", "i4", "i8", "f2", "f4", "f8"]


@pytest.mark.parametrize("container", DENSE)
@draws(4)
@given(seeds, st.sampled_from([1, 2, 7, 60]), st.sampled_from(DTYPES))
def test_dtype_and_container(container, seed, n_columns, dtype):
    X = table(seed, 60 if "frame" in container else n_columns)  # a narrow frame is read as a table
    other = DENSE[container](X.astype(dtype))
    model, expected = codes(X)
    assert_array_equal(codes(other)[1], expected)
    assert_allclose(model.transform(other[:1]), expected[:1], atol=1e-5)


@pytest.mark.parametrize("form", SPARSE)
@draws(4)
@given(seeds, st.integers(1, 6), st.integers(3, 20), st.sampled_from(["f4", "f8"]))
def test_a_table_dense_or_sparse(form, seed, n_columns, n_categories, dtype):
    rng = np.random.RandomState(seed)
    numbers = table(seed, n_columns) + rng.rand(N_ROWS, n_columns)
    X = np.c_[numbers, np.eye(n_categories)[rng.randint(n_categories, size=N_ROWS)]].astype(dtype)
    model, expected = codes(X)
    assert_array_equal(codes(SPARSE[form](X))[1], expected)
    assert_allclose(model.transform(SPARSE[form](X[:1])), expected[:1], atol=1e-5)


@pytest.mark.parametrize("form", SPARSE)
@draws(4)
@given(seeds, st.sampled_from(["u1", "i8", "f4", "f8"]))
def test_documents_dense_or_sparse(form, seed, dtype):
    counts = np.random.RandomState(seed).poisson(0.15, (N_ROWS, 80))
    counts[0] = 0
    other = SPARSE[form](counts.astype(dtype))
    model, expected = codes(sp.csr_array(counts))
    assert_array_equal(codes(other)[1], expected)
    assert_array_equal(model.transform(counts.astype(dtype)), expected)


@draws(40)
@given(seeds, st.integers(2, 9), st.integers(0, 15), st.sampled_from([1, -1]), st.booleans())
def test_a_columns_offset(seed, n_columns, exponent, sign, all_columns):
    X = table(seed, n_columns)
    offsets = sign * 10**exponent * (all_columns | (np.arange(n_columns) == seed % n_columns))
    assert_allclose(codes(X + offsets)[1], codes(X)[1], atol=2e-3)
    assert_allclose(codes((X + offsets) / 8)[1], codes(X / 8)[1], atol=2e-3)


@draws(4)
@given(seeds, st.integers(2, 8), st.lists(st.integers(1, 20), min_size=5, max_size=5))
def test_repeated_rows(seed, n_columns, copies):
    X = table(seed, n_columns)
    rows = np.arange(N_ROWS).repeat(np.resize(copies, N_ROWS))
    model = DisCoderClusterer(3, max_epochs=3, n_init=1, random_state=0).fit(X[rows])
    assert adjusted_rand_score(GROUPS[rows], model.labels_) == 1
    assert_array_equal(model.predict(X[rows]), model.labels_)


@pytest.fixture(scope="module")
def fitted(digits, documents):
    images, words = digits[0][:300], sp.vstack([documents[0], 0 * documents[0][:60]]).tocsr()
    vectors, y = images.reshape(300, -1), np.arange(300) % 3
    quick = {"max_epochs": 0, "random_state": 0}
    # Its later words come after the first in the weights, out of the columns' order.
    stream = DisCoderClassifier(random_state=0).partial_fit(words[:3], y[:3]).partial_fit(words, y)
    return {
        "images": (quick_aet(max_epochs=0).fit(images), images),
        "vectors": (DisCoderClusterer(3, **quick).fit(vectors), vectors),
        "documents": (DisCoderClusterer(3, **quick).fit(words), words),
        "a grown vocabulary": (stream, words),
    }


@pytest.mark.parametrize("name", ["images", "vectors", "documents", "a grown vocabulary"])
@draws(10)
@given(seeds, st.sampled_from([1, 1, 2, 3, 33, 256, 257]))
def test_the_batch_that_a_row_comes_in(fitted, name, seed, count):
    model, X = fitted[name]
    rows = np.random.RandomState(seed).randint(300, size=count)
    assert_allclose(outputs(model, X[rows]), outputs(model, X)[rows], atol=1e-4)
    if isinstance(model, DisCoderClusterer):
        assert_array_equal(model.predict(X), model.labels_)
        assert_allclose(model.score_samples(X[rows]), model.score_samples(X)[rows], atol=1e-3)
