"""Counting, merging, scoring and describing take what ``predict`` takes, and refuse alike."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.datasets import make_blobs
from sklearn.exceptions import NotFittedError
from torch.utils.data import TensorDataset

from aetlearn import DisCoderClusterer
from aetlearn.inspection import describe_clusters

VECTORS = make_blobs(60, n_features=4, random_state=0)[0]
QUICK = {"max_epochs": 0, "random_state": 0}


@pytest.fixture(scope="module")
def fitted(photos, documents):
    inputs = {"vectors": VECTORS, "images": photos, "documents": documents[0][:60]}
    return {kind: (DisCoderClusterer(3, **QUICK).fit(X), X) for kind, X in inputs.items()}


def stored(X, folder):
    with h5py.File(folder / "X.h5", "w") as file:
        file["X"] = X
    return h5py.File(folder / "X.h5")["X"]


def paths(X, folder):
    for row, image in enumerate(X):
        Image.fromarray(image).save(folder / f"{row:02}.png")
    return sorted(folder.glob("*.png"))


FORMS = {
    "vectors as lists": lambda X, _: X.tolist(),
    "vectors as a tensor": lambda X, _: torch.tensor(X, requires_grad=True),
    "vectors as a frame": lambda X, _: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
    "vectors as objects": lambda X, _: X.astype(object),
    "vectors as a sparse table": lambda X, _: sp.coo_array(X),
    "vectors as a Dataset": lambda X, _: TensorDataset(torch.tensor(X), torch.zeros(len(X))),
    "vectors in HDF5": stored,
    "images as a list": lambda X, _: list(X),
    "images as flat rows": lambda X, _: X.reshape(len(X), -1),
    "images with channels first": lambda X, _: torch.tensor(X).permute(0, 3, 1, 2),
    "images as a Dataset": lambda X, _: TensorDataset(torch.tensor(X), torch.zeros(len(X))),
    "images in HDF5": stored,
    "images as paths": paths,
    "documents by column": lambda X, _: sp.csc_array(X),
    "documents as an array": lambda X, _: X.toarray(),
    "documents as a sparse tensor": lambda X, _: torch.tensor(X.toarray()).to_sparse(),
}


def test_a_report_never_reads_all_stored_images_at_once(digits):
    X, largest = np.tile(digits[0], (2, 1, 1)), []

    class Stored:
        shape, dtype = X.shape, X.dtype

        def __getitem__(self, rows):
            largest.append(len(X[rows]))
            return X[rows]

    report = describe_clusters(DisCoderClusterer(3, **QUICK).fit(X[:60]), Stored())
    assert report.table["size"].sum() == len(X) > 2 * max(largest)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_input(fitted, name, tmp_path):
    model, X = fitted[name.split()[0]]
    other, merged = FORMS[name](X, tmp_path), model.merge(2)
    assert_allclose(model.score_samples(other), model.score_samples(X), atol=1e-4)
    assert_array_equal(merged.predict(other), merged.labels_)
    sizes = describe_clusters(model, other).table["size"]
    assert sorted(sizes) == sorted(model.cluster_sizes_)


@pytest.mark.parametrize("name", [name for name in FORMS if name.startswith("vectors")])
def test_the_count_does_not_depend_on_the_form(name, tmp_path):
    model = DisCoderClusterer("auto", **QUICK).fit(FORMS[name](VECTORS, tmp_path))
    assert model.n_clusters_ == 3


BAD = {
    "no rows": VECTORS[:0],
    "one axis": VECTORS[0],
    "complex": VECTORS + 1j,
    "a folder": ".",
    "None": None,
    "a dict": {"a": [1.0]},
}
UNLIKE_THE_FIT = {
    "NaN": np.r_[VECTORS, np.full((1, 4), np.nan)],
    "narrow": VECTORS[:, :3],
    "images": np.zeros((5, 8, 8)),
    "a text column": pd.DataFrame(VECTORS).assign(**{"3": "text"}).to_numpy()[:, 1:],
    "texts": ["a text", "another"],
}


def error_of(function, X):
    with pytest.raises((TypeError, ValueError)) as caught:
        function(X)
    return caught.type, str(caught.value)


@pytest.mark.parametrize("name", BAD | UNLIKE_THE_FIT)
def test_bad_input_gets_the_same_error(fitted, name):
    model, X = fitted["vectors"][0], (BAD | UNLIKE_THE_FIT)[name]
    expected = error_of(model.predict, X)
    assert error_of(model.score_samples, X) == expected
    assert error_of(model.merge(2).predict, X) == expected
    assert error_of(lambda X: describe_clusters(model, X), X) == expected
    if name in BAD:
        counted, given = (DisCoderClusterer(count, **QUICK).fit for count in ("auto", 2))
        assert error_of(counted, X) == error_of(given, X)


def test_other_units_and_column_names_are_noticed(fitted):
    frame = pd.DataFrame(VECTORS, columns=list("abcd"))
    model = DisCoderClusterer(3, **QUICK).fit(frame)
    for use in model.score_samples, model.merge(2).predict, lambda X: describe_clusters(model, X):
        with pytest.warns(UserWarning, match="same units"):
            use(1000 * frame)
        with pytest.raises(ValueError, match="missing:\n- d"):
            use(frame.rename(columns={"d": "e"}))


def test_nothing_works_before_a_fit():
    model = DisCoderClusterer("auto")
    for use in model.score_samples, lambda _: model.merge(1), lambda X: describe_clusters(model, X):
        with pytest.raises(NotFittedError):
            use(VECTORS)


def test_nan_weights_get_no_scores(photos):
    model = DisCoderClusterer(2, **QUICK).fit(photos)
    for weight in model.objective_.parameters():
        weight.data.fill_(np.nan)
    with pytest.raises(ValueError, match="gives NaN"):
        model.score_samples(photos)
