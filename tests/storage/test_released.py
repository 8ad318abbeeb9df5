"""What users wrote against a release, and stored with it, keeps working."""

import importlib
import inspect
import json
import pickle
import shutil
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from helpers import class_name, one_of_each
from numpy.testing import assert_allclose
from saved_models import composed, orders
from saved_models.make import Epochs, inputs, interrupted_fits, outputs, tiny_estimators
from sklearn.base import clone

import aetlearn
from aetlearn._storage import models
from aetlearn.metrics import clustering_accuracy

FORMATS = sorted(Path(__file__).parents[1].glob("saved_models/format*"))


def stored(*patterns):
    paths = [path for folder in FORMATS for pattern in patterns for path in folder.glob(pattern)]
    return pytest.mark.parametrize("path", sorted(paths), ids=lambda p: "/".join(p.parts[-3:]))


def expected_of(path):
    return np.load(path.with_name("outputs.npz"))


@stored("*.joblib", "*.safetensors")
def test_a_stored_model_opens_whole_and_goes_on(path, tmp_path):
    model = joblib.load(path) if path.suffix == ".joblib" else aetlearn.load(path)
    expected, (X, y) = expected_of(path), inputs(path.stem)
    assert_allclose(outputs(model, X), expected[path.stem], atol=2e-3)
    for key in expected:
        name, _, attribute = key.partition(".")
        if name == path.stem and attribute.endswith("_"):
            assert_allclose(getattr(model, attribute), expected[key], atol=1e-6)
    assert model.score(X, y) == pytest.approx(expected[f"{path.stem}.score"], abs=0.02)
    assert len(model.history_) == model.n_iter_ and isinstance(model.encoder_, torch.nn.Module)
    model.save(tmp_path / "again")
    for model in (aetlearn.load(tmp_path / "again"), model):  # noqa: B020
        assert_allclose(outputs(model, X), expected[path.stem], atol=2e-3)
        assert model.partial_fit(X, y).n_iter_ == expected[f"{path.stem}.n_iter_"] + 1
        assert not np.array_equal(outputs(model, X), expected[path.stem])


@stored("composed/*.joblib", "composed/*.safetensors")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stored_model_of_several_parts(path, tmp_path, monkeypatch):
    monkeypatch.chdir(path.parent)  # where its pretrained model lies
    model = joblib.load(path) if path.suffix == ".joblib" else aetlearn.load(path)
    model.save(tmp_path / "again")
    expected, (X, y) = expected_of(path), composed.inputs(path.stem)
    for opened in (aetlearn.load(tmp_path / "again"), model):
        for name, result in composed.results(opened, X).items():
            assert_allclose(result, expected[f"{path.stem}.{name}"], atol=2e-3, rtol=1e-3)
    if hasattr(model, "partial_fit"):
        assert model.n_iter_ + 1 == model.partial_fit(X, y).n_iter_


@stored("parts/*.joblib")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stored_part_of_the_clusterer(path):
    result = composed.part_results(joblib.load(path), composed.inputs(path.stem)[0])
    assert_allclose(result, expected_of(path)[path.stem], atol=1e-4)


@stored("orders/*")
@pytest.mark.filterwarnings("ignore:Column 'price'")
def test_a_stored_table_model_takes_later_dates_and_loses_its_private_cells(path, tmp_path):
    model = joblib.load(path) if path.suffix == ".joblib" else aetlearn.load(path)
    assert (model.predict(orders.orders(0)) == model.labels_).all()
    usual = np.quantile(model.score_samples(orders.orders(0)), 0.25)
    for month in (1, 2, 12):
        assert np.median(model.score_samples(orders.orders(month))) > usual
        assert np.mean(model.update(orders.orders(month)).labels_ == model.labels_) > 0.97
    model.save(tmp_path / "again")
    for again in ((tmp_path / "again").read_bytes(), pickle.dumps(model)):
        assert not any(marker in again for marker in orders.MARKERS)


@stored("composed/*.pickle")
def test_a_stored_torch_module_of_two_views(path):
    images = torch.tensor(composed.inputs(path.stem)[0][:8]).movedim(3, 1)
    result = pickle.loads(path.read_bytes())(images).detach()
    assert_allclose(result, expected_of(path)[f"{path.stem}.outputs"], atol=2e-3)


@stored("pipeline.pkl")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_stored_pipeline(path):
    result = joblib.load(path).transform(inputs("")[0])
    assert_allclose(result, expected_of(path)["pipeline"], atol=2e-3)


@stored("*.pickle")
def test_stored_torch_modules(path):
    modules, X = pickle.loads(path.read_bytes()), inputs(path.stem)[0]
    rows = torch.tensor(X.toarray() if path.stem.endswith("documents") else X[:, None]).float()
    assert_allclose(modules["to_torch"](rows).detach(), expected_of(path)[path.stem], atol=2e-3)
    encoder, taken = joblib.load(path.with_suffix(".joblib")).encoder_, modules["to_torch"][0](rows)
    torch.testing.assert_close(modules["encoder_"](taken), encoder(taken))


@stored("checkpoints/*/")
def test_a_stored_checkpoint_resumes_with_the_epochs_that_remain(path, tmp_path):
    model, stopped_in = interrupted_fits()[path.name]
    expected, X, counter = expected_of(path), inputs(path.name)[0], Epochs()
    model.set_params(checkpoint_dir=shutil.copytree(path, tmp_path / "checkpoints"))
    with pytest.raises(KeyboardInterrupt):  # once more, so that today's files lie among the old
        clone(model).set_params(callbacks=[first := Epochs(stopped_in + 2)]).fit(X)
    assert first.count == 2
    result = model.set_params(callbacks=[counter]).fit_transform(X)
    assert model.n_iter_ == expected[f"{path.name}.n_iter_"]
    assert counter.count == model.n_iter_ - stopped_in - 1
    # Rounding differs between CPUs, and training magnifies it.
    if path.name == "aet":
        assert np.corrcoef(result.ravel(), expected["aet"].ravel())[0, 1] > 0.9
    elif path.name.startswith("late"):  # an early one has yet to find its partition
        assert clustering_accuracy(expected[path.name].argmax(1), model.labels_) > 0.8


@stored("signatures.json")
def test_public_names_keep_their_parameters_and_positions(path):
    for dotted, released in json.loads(path.read_text()).items():
        if dotted.endswith(".ClusterReport"):  # users get one, and never construct it
            continue
        value = importlib.import_module("aetlearn")
        for name in dotted.split(".")[1:]:
            value = getattr(value, name)
        now = inspect.signature(value).parameters if callable(value) else {}
        for position, (name, kind, optional) in enumerate(map(str.split, released)):
            assert name in now, f"{dotted} has lost {name}"
            assert kind in ("KEYWORD_ONLY", "VAR_KEYWORD") or list(now).index(name) == position, (
                dotted,
                name,
            )
            assert kind == now[name].kind.name or now[name].kind.name == "POSITIONAL_OR_KEYWORD"
            assert optional == "False" or now[name].default is not now[name].empty, (dotted, name)
        added = [now[name] for name in now.keys() - {entry.split()[0] for entry in released}]
        assert all(p.default is not p.empty or "VAR" in p.kind.name for p in added), dotted


@pytest.mark.skipif("dev" in aetlearn.__version__, reason="the format may change until its release")
def test_the_current_format_has_a_stored_model_of_each_estimator():
    assert FORMATS[-1].name == f"format{models.FORMAT_VERSION}"
    estimators, current = tiny_estimators(), {path.name for path in FORMATS[-1].iterdir()}
    assert current >= {
        f"{name}.{form}" for name in estimators for form in ("joblib", "safetensors")
    }
    assert {*map(class_name, estimators.values())} == {*map(class_name, one_of_each())}
