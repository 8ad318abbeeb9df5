"""Fits on a real GPU. They are skipped where there is none.

conftest.py hides CUDA from the other tests, so one test here runs this file again with it.
"""

import os
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import class_name, one_of_each, outputs, quick_aet
from saved_models.make import Epochs
from sklearn.base import clone
from sklearn.datasets import make_blobs

import aetlearn
from aetlearn import AETFeaturizer, DisCoderClassifier, DisCoderClusterer
from aetlearn.metrics import clustering_accuracy

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
needs_mps = pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs MPS")
on_each_gpu = pytest.mark.parametrize(
    "device", [pytest.param("cuda", marks=needs_cuda), pytest.param("mps", marks=needs_mps)]
)


@pytest.mark.skipif("AETLEARN_TEST_CUDA" in os.environ, reason="is that process")
@pytest.mark.skipif(not torch.backends.cuda.is_built(), reason="needs CUDA")
def test_in_a_process_that_sees_the_gpus():
    env = {**os.environ, "AETLEARN_TEST_CUDA": "1", "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    env["CUDA_VISIBLE_DEVICES"] = env["AETLEARN_HIDDEN_CUDA"]
    if env["CUDA_VISIBLE_DEVICES"] == "all":
        del env["CUDA_VISIBLE_DEVICES"]
    count = [sys.executable, "-c", "import torch; print(torch.cuda.device_count())"]
    if not int(subprocess.check_output(count, env=env)):
        pytest.skip("needs CUDA")
    subprocess.run([sys.executable, "-m", "pytest", __file__], env=env, check=True)


@on_each_gpu
@pytest.mark.parametrize("estimator", one_of_each(encoder="auto"), ids=class_name)
def test_a_fit_gives_the_same_outputs_on_the_cpu(estimator, device, photos, tmp_path):
    model = clone(estimator).set_params(device=device).fit(photos, np.arange(len(photos)) % 3)
    assert model.encoder_.device.type == device
    expected = outputs(model, photos)
    model.save(tmp_path / "model")
    joblib.dump(model, tmp_path / "pickle")
    for loaded in (aetlearn.load(tmp_path / "model"), joblib.load(tmp_path / "pickle")):
        result = outputs(loaded.set_params(device="cpu"), photos)
        np.testing.assert_allclose(result, expected, atol=0.02 * abs(expected).max())


@on_each_gpu
def test_documents_are_clustered(device, documents):
    labels = DisCoderClusterer(3, device=device, random_state=0).fit_predict(documents[0])
    assert clustering_accuracy(documents[1], labels) > 0.9


@needs_cuda
@pytest.mark.parametrize("precision", ["auto", "float32", "float16"])
def test_each_precision_learns(precision, digits):
    X, y = digits[0][:300], digits[1][:300]
    model = DisCoderClassifier(max_epochs=10, precision=precision, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.9


@needs_cuda
@pytest.mark.parametrize("estimator", one_of_each(encoder="auto"), ids=class_name)
def test_deterministic_algorithms_repeat_a_fit(estimator, photos):
    torch.use_deterministic_algorithms(True)
    try:
        fits = [clone(estimator).fit(photos, np.arange(len(photos)) % 3) for _ in range(2)]
        np.testing.assert_array_equal(*(outputs(fit, photos) for fit in fits))
    finally:
        torch.use_deterministic_algorithms(False)


@on_each_gpu
def test_a_checkpoint_moves_between_devices(device, photos, tmp_path):
    for folder, (first, second) in enumerate([("cpu", device), (device, "cpu")]):
        model = quick_aet(max_epochs=4, checkpoint_dir=tmp_path / str(folder))
        with pytest.raises(KeyboardInterrupt):
            model.set_params(device=first, callbacks=[Epochs(3)]).fit(photos)
        model.set_params(device=second, callbacks=[counter := Epochs()]).fit(photos)
        assert (counter.count, model.n_iter_) == (2, 4)


@needs_cuda
@pytest.mark.parametrize("encoder", ["auto", "resnet18", "nin"])
def test_the_default_batch_leaves_room_on_the_card(encoder):
    X = np.random.RandomState(0).randint(256, size=(6000, 64, 64, 3), dtype=np.uint8)
    torch.cuda.reset_peak_memory_stats()
    AETFeaturizer(encoder=encoder, max_epochs=1, precision="float32").fit(X)
    total = torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory
    assert 0 < torch.cuda.max_memory_allocated() < 0.8 * total


@needs_cuda
def test_a_callers_tf32_changes_no_probability(digits):
    X = digits[0].reshape(-1, 64)
    model = DisCoderClusterer(10, random_state=0).fit(X)
    expected = model.predict_proba(X)
    torch.set_float32_matmul_precision("high")
    try:
        np.testing.assert_array_equal(model.predict_proba(X), expected)
    finally:
        torch.set_float32_matmul_precision("highest")


@on_each_gpu
@pytest.mark.parametrize("kind", ["vectors", "table", "texts"])
def test_a_clustering_is_corrected_and_updated(kind, device):
    X, y = make_blobs(400, 6, centers=4, random_state=0)
    if kind == "table":
        X = pd.DataFrame(X, columns=list("abcdef")).assign(group=np.array(list("pqrs"))[y])
    if kind == "texts":
        words = np.random.RandomState(0).randint(12, size=(400, 8)) + 12 * y[:, None]
        X = np.array([" ".join(f"w{word}" for word in row) for row in words], dtype=object)
    seeds = np.where(np.arange(300) < 12, y[:300], -1)
    model = DisCoderClusterer("auto", device=device, random_state=0).fit(X[:300], seeds=seeds)
    assert model.encoder_.device.type == device and len(model.suggest_pairs(X[:300], 5)) == 5
    edited = model.merge(3)
    edited = edited.split(edited.cluster_sizes_.argmax(), X[:300]).update(X[300:])
    assert clustering_accuracy(y[300:], edited.labels_) > 0.9
    assert np.isfinite(edited.score_samples(X)).all()
