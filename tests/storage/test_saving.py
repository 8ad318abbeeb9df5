import faulthandler
import json
import multiprocessing
import os
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import safetensors
import torch
from helpers import assert_same_weights, class_name, one_of_each, outputs, own_module, quick_aet
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import aetlearn
from aetlearn import DisCoderClassifier, DisCoderClusterer, ProbeClassifier, recipes
from aetlearn._storage import models
from aetlearn.transforms import Affine, NonParametric


@pytest.fixture(scope="module")
def data(digits):
    return digits[0][:40], digits[1][:40] % 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


OTHERS = [
    quick_aet(encoder="auto", transformation=["gan", Affine(scale=(1, 2)), "elastic"]),
    DisCoderClusterer(2, max_epochs=2, cluster_prior=np.array([0.3, 0.7]), regularizer="generator"),
    recipes.mnist_discoder(0.01, n_clusters=2, random_state=np.random.RandomState(0)),
]


@pytest.mark.parametrize("estimator", one_of_each() + OTHERS, ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_round_trips(estimator, data, path):
    model = clone(estimator).fit(*data).partial_fit(*data)
    model.save(path)
    copies = [aetlearn.load(path), pickle.loads(pickle.dumps(model))]
    for other in copies:
        assert_array_equal(outputs(other, data[0]), outputs(model, data[0]))
        assert other.history_ == model.history_ and vars(other).keys() == vars(model).keys()
        assert repr(other).split(" at ")[0] == repr(model).split(" at ")[0]
    model.partial_fit(*data)
    for other in copies:
        assert_same_weights(other.partial_fit(*data), model)


def test_names_classes_and_output_setting_survive(documents, path):
    frame = pd.DataFrame(np.eye(6), columns=list("uvwxyz"))
    DisCoderClusterer(2, max_epochs=1).set_output(transform="pandas").fit(frame).save(path)
    assert isinstance(aetlearn.load(path).transform(frame), pd.DataFrame)
    assert aetlearn.load(path).feature_names_in_.tolist() == list("uvwxyz")
    model = DisCoderClassifier(max_epochs=5).fit(documents[0], np.array(list("äbc"))[documents[1]])
    model.save(path)
    assert_array_equal(aetlearn.load(path).predict(documents[0]), model.predict(documents[0]))


def test_parameters_changed_after_the_fit_do_not_spoil_the_file(data, path):
    model = quick_aet(transformation=Affine()).fit(data[0])
    expected = model.score(data[0])
    model.set_params(encoder="nin", decoder="mlp", transformation__target="matrix").save(path)
    assert aetlearn.load(path).score(data[0]) == expected


def test_size_does_not_grow_with_the_data_and_pickles_hold_no_tensors(digits, path):
    sizes = []
    for count in (600, 1700):
        model = quick_aet(max_epochs=1).fit(digits[0][:count])
        model.save(path)
        sizes.append([path.stat().st_size, len(pickle.dumps(model))])
    assert_allclose(*sizes, atol=200)
    assert b"torch" not in pickle.dumps(model)
    with safetensors.safe_open(path, "pt") as file:
        assert json.loads(file.metadata()["aetlearn"])["format_version"] == models.FORMAT_VERSION


def test_whole_pipeline_through_joblib(data, tmp_path):
    pipeline = make_pipeline(quick_aet(encoder=own_module()), KNeighborsClassifier()).fit(*data)
    joblib.dump(pipeline, tmp_path / "pipeline.joblib")
    loaded = joblib.load(tmp_path / "pipeline.joblib", mmap_mode="r")
    assert_array_equal(loaded.predict_proba(data[0]), pipeline.predict_proba(data[0]))


def test_own_objects_are_handed_in_again(data, path):
    def flip(images):
        return images.flip(3)

    featurizer = quick_aet(encoder=own_module(), transformation=NonParametric(flip)).fit(data[0])
    for model in (
        ProbeClassifier(FrozenEstimator(featurizer), max_epochs=1).fit(*data),
        featurizer,
    ):
        model.save(path)
        with pytest.raises(ValueError, match="encoder=<Sequential>") as caught:
            aetlearn.load(path)
        assert "function=<flip>" in str(caught.value)
        loaded = aetlearn.load(path, encoder=own_module(), function=flip)
        assert_array_equal(outputs(loaded, data[0]), outputs(model, data[0]))
    with pytest.raises(ValueError, match="do not fit"):
        aetlearn.load(path, encoder=own_module()[:1], function=flip)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-10],
        lambda data: data[:-10] + bytes([data[-10] ^ 1]) + data[-9:],
        lambda data: data.replace(b"strided", b"compact"),
        lambda data: pickle.dumps(data),
    ],
)
def test_damaged_file_is_named(data, path, damage):
    quick_aet(max_epochs=0).fit(data[0]).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
        aetlearn.load(path)


def test_no_flipped_bit_in_a_joblib_file_changes_the_model(data, tmp_path):
    X, path = data[0].reshape(40, 64)[:, 18:22], tmp_path / "model.joblib"
    model = DisCoderClusterer(3, encoder="linear", max_epochs=2, random_state=0).fit(X)
    joblib.dump(model, path)
    whole, expected = path.read_bytes(), joblib.hash(joblib.load(path))

    def open_and_exit():
        faulthandler.disable()
        try:
            opened = joblib.load(path)
        except Exception:  # pickle has many ways to fail
            os._exit(1)
        # The bit may be in padding, or in a note of pickle's own that nothing reads.
        os._exit(0 if joblib.hash(opened) == expected else changed)

    codes, changed, rng = [], 2, np.random.default_rng(0)
    for place in rng.integers(len(whole), size=300):
        damaged = bytearray(whole)
        damaged[place] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        # In a process of its own, since NumPy crashes on some damaged descriptions of a dtype.
        child = multiprocessing.get_context("fork").Process(target=open_and_exit)
        child.start()
        child.join()
        codes.append(child.exitcode)
    assert changed not in codes and codes.count(1) > 200


def test_a_changed_weight_in_a_pickle_is_named_as_damage(data):
    model = quick_aet(max_epochs=0).fit(data[0])
    weight = model.objective_.state_dict().popitem()[1].numpy().tobytes()
    damaged = pickle.dumps(model).replace(weight, bytes([weight[0] ^ 1]) + weight[1:])
    with pytest.raises(ValueError, match="AETFeaturizer was stored in a file that is damaged"):
        pickle.loads(damaged)


def test_what_others_attach_to_a_model_is_not_taken_for_damage(data):
    bundle = {"name": "first", "model": quick_aet(max_epochs=0).fit(data[0])}
    bundle["model"].bundle = bundle
    assert pickle.loads(pickle.dumps(bundle))["model"].bundle["name"] == "first"


def test_later_format_is_refused(data, path, monkeypatch):
    with pytest.raises(NotFittedError):
        quick_aet().save(path)
    model = quick_aet(max_epochs=0).fit(data[0])
    with monkeypatch.context() as patch:
        patch.setattr(models, "FORMAT_VERSION", 99)
        model.save(path)
        pickled = pickle.dumps(model)
    with pytest.raises(ValueError, match=r"model\.safetensors was saved in format 99"):
        aetlearn.load(path)
    with pytest.raises(ValueError, match="format 99"):
        pickle.loads(pickled)


@pytest.mark.parametrize(
    "estimator",
    [*one_of_each(), OTHERS[0], quick_aet(encoder=own_module(), layer="0")],
    ids=class_name,
)
@pytest.mark.usefixtures("small_fits")
def test_export(estimator, data):
    model = clone(estimator).fit(*data)
    images = torch.tensor(data[0]).float()[:, None]
    any_batch = ({0: torch.export.Dim("batch", max=1000)},)
    program = torch.export.export(
        model.to_torch(), (images[:4],), dynamic_shapes=any_batch, strict=False
    )
    assert_allclose(program.module()(images).detach(), outputs(model, data[0]), atol=2e-3)


def test_export_for_documents(documents):
    model = DisCoderClusterer(3, max_epochs=10).fit(documents[0])
    rows = torch.tensor(documents[0].toarray()).float()
    program = torch.export.export(model.to_torch(), (rows,), strict=False)
    assert_allclose(program.module()(rows).detach(), model.transform(documents[0]), atol=1e-4)


def test_own_module_may_be_changed_after_the_fit(data):
    module = own_module()
    model = quick_aet(encoder=module).fit(data[0])
    module[-1] = torch.nn.Identity()
    assert_array_equal(
        pickle.loads(pickle.dumps(model)).transform(data[0]), model.transform(data[0])
    )
