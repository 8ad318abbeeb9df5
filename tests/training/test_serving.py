"""Predictions of single rows, from several threads, and through torch.export."""

import gc
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import outputs, own_module, quick_aet
from numpy.testing import assert_allclose, assert_array_equal

from aetlearn import DisCoderClassifier, DisCoderClusterer, DisCoderFeaturizer

QUICK = {"max_epochs": 2, "random_state": 0}


@pytest.fixture(scope="module")
def fitted(digits, documents):
    images, words = digits[0][:40], documents[0][:40]
    vectors, y = images.reshape(40, -1), np.arange(40) % 3
    clusterers = {"vectors": vectors, "documents": words, "timestamps": vectors + 1.7e9}
    models = {
        "images": (quick_aet().fit(images), images),
        "own module": (quick_aet(encoder=own_module(), layer=["0", "3"]).fit(images), images),
        "classified documents": (DisCoderClassifier(encoder="mlp", **QUICK).fit(words, y), words),
        "codes of documents": (DisCoderFeaturizer(4, **QUICK).fit(words), words),
    }
    for name, X in clusterers.items():
        model = DisCoderClusterer(4, max_epochs=0, random_state=0).fit(X)
        models |= {name: (model, X), f"merged {name}": (model.merge(2), X)}
    return models


@pytest.mark.parametrize("name", ["images", "vectors", "documents"])
def test_one_row_takes_one_small_pass_and_no_thread(fitted, name, monkeypatch):
    (model, X), sizes = fitted[name], []
    expected = outputs(model, X)[:1]
    monkeypatch.setattr("threading.Thread.start", lambda _: pytest.fail("A thread was started."))
    monkeypatch.setattr(torch.nn.Module, "__init__", lambda _: pytest.fail("A module was made."))

    def record(module, rows, rescaled):
        sizes.append(len(rescaled) if torch.is_tensor(rescaled) else rescaled.n_rows)

    with model.encoder_.rescale.register_forward_hook(record):
        assert_allclose(outputs(model, X[:1]), expected, atol=1e-4)
    assert sizes == [4 if name == "vectors" else 1]


def test_the_kept_network_follows_the_parameters_and_goes_with_the_model(digits):
    X, layers = digits[0][:8], ["block1"]
    model = quick_aet(max_epochs=0, layer=layers, pool_size=1).fit(X)
    widths = [model.transform(X).shape[1]]
    layers.append("block1")
    widths += [model.transform(X).shape[1], model.set_params(pool_size=2).transform(X).shape[1]]
    assert widths == [widths[0], 2 * widths[0], 8 * widths[0]]
    encoder = weakref.ref(model.encoder_)
    del model
    gc.collect()
    assert encoder() is None


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_threads(model, X):
    """Each row alone and with the next two, by itself and then among four threads."""
    parts = [X[row : row + count] for row in range(30) for count in (1, 3)]
    expected = [outputs(model, part) for part in parts]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda part: outputs(model, part), parts)
        assert_array_equal(np.concatenate(list(found)), np.concatenate(expected))


@pytest.mark.parametrize("name", ["images", "own module", "vectors", "documents"])
def test_threads_get_their_own_results(fitted, name, frequent_switches):
    in_threads(*fitted[name])


@pytest.mark.parametrize("name", ["images", "vectors", "documents"])
def test_other_threads_keep_their_default_dtype(fitted, name, frequent_switches):
    (model, X), seen = fitted[name], set()
    hook = model.encoder_.rescale.register_forward_hook(
        lambda *_: seen.add(torch.get_default_dtype())
    )
    torch.set_default_dtype(torch.float64)
    try:
        with hook:
            in_threads(model, X)
        assert outputs(model, X).dtype == np.float32
        assert seen == {torch.float64} == {torch.get_default_dtype()}
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "name",
    [
        "documents",
        "merged documents",
        "classified documents",
        "codes of documents",
        "merged vectors",
        "timestamps",
    ],
)
def test_export_with_a_dynamic_batch(fitted, name):
    model, X = fitted[name]
    rows = torch.tensor(X.toarray()).float() if "documents" in name else torch.tensor(X)
    rows = rows if name == "timestamps" else rows.float()
    any_batch = ({0: torch.export.Dim("batch", max=1000)},)
    program = torch.export.export(
        model.to_torch(), (rows[:4],), dynamic_shapes=any_batch, strict=False
    )
    for count in (1, 7, 40):
        found = program.module()(rows[:count]).detach()
        assert_allclose(found, outputs(model, X[:count]), atol=1e-4)


def test_own_module_in_threads_restores_the_default_dtype(fitted, frequent_switches):
    torch.set_default_dtype(torch.float64)
    try:
        in_threads(*fitted["own module"])
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
