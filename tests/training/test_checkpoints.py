import dataclasses
import errno
import multiprocessing
import os
import signal
import threading
import types

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_same_weights, class_name, one_of_each, own_module, quick_aet
from saved_models.make import Epochs
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler
from skorch.callbacks import EarlyStopping

import aetlearn
from aetlearn import DisCoderClassifier, DisCoderClusterer, DisCoderFeaturizer
from aetlearn._modalities.images.modality import Images
from aetlearn._storage import files
from aetlearn._storage.fingerprint import fingerprint
from aetlearn.transforms import ImageView, VectorNoise


@pytest.fixture(scope="module")
def data(digits):
    return digits[0][:64], digits[1][:64] % 3


def epochs_run(estimator, *data):
    counter = Epochs()
    estimator.set_params(callbacks=[counter]).fit(*data)
    return counter.count


ESTIMATORS = [
    *one_of_each(max_epochs=4),
    quick_aet(max_epochs=4, encoder=own_module(), transformation="gan"),
    DisCoderClusterer(
        3, max_epochs=4, regularizer="generator", selection="same_view", random_state=0
    ),
    DisCoderClassifier(max_epochs=4, weight_averaging=0.3, optimizer="sgd", random_state=0),
]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_resumed_fit_ends_where_an_unbroken_one_does(estimator, data, tmp_path):
    model = clone(estimator).set_params(checkpoint_dir=tmp_path)
    for epoch in (2, 4):
        with pytest.raises(KeyboardInterrupt):
            clone(model).set_params(callbacks=[Epochs(epoch)]).fit(*data)
    assert epochs_run(model, *data) == 1 and model.n_iter_ == 4
    assert_same_weights(model, clone(estimator).fit(*data))


def test_only_the_same_fit_finds_a_checkpoint(data, tmp_path):
    X = data[0]

    def scaling(factor):
        return lambda images: images * factor

    def run(X=X, **params):
        options = {"encoder": own_module(), "view": scaling(1), "checkpoint_dir": tmp_path}
        return epochs_run(quick_aet(**{**options, **params}), X)

    assert [run(), run(), run(verbose=1)] == [2, 0, 0]
    changed, other_weights = X.copy(), own_module()
    changed[-1, -1, -1] += 1
    other_weights[0].bias.data += 1
    assert [run(changed), run(X[::-1]), run(learning_rate=0.01), run(random_state=1)] == [2] * 4
    assert [run(view=scaling(2)), run(encoder=other_weights)] == [2, 2]
    assert [run(random_state=None), run(random_state=None)] == [2, 0]


def test_other_labels_do_not_find_a_checkpoint(documents, tmp_path):
    X, y = documents
    model = DisCoderClassifier(max_epochs=2, checkpoint_dir=tmp_path)
    assert [epochs_run(model, X, labels) for labels in (y, y, y[::-1])] == [2, 0, 2]


def test_full_disk_leaves_the_last_checkpoint_whole(data, tmp_path, monkeypatch):
    calls = []

    def fsync(_):
        calls.append(1)
        if len(calls) == 3:
            raise OSError(errno.ENOSPC, "No space left on device")

    model = quick_aet(max_epochs=4, checkpoint_dir=tmp_path)
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"No space left.*safetensors"):
        model.fit(data[0])
    assert len(list(tmp_path.iterdir())) == 1
    assert epochs_run(model, data[0]) == 2
    assert_same_weights(model, quick_aet(max_epochs=4).fit(data[0]))


def fit_and_die(X, folder, result, kill_at):
    """In a child: SIGKILL before the n-th optimiser step, or inside the n-th checkpoint's write."""
    torch.set_num_threads(1)
    place, count = kill_at

    def killing(function):
        calls = iter(range(10**6))

        def wrapper(*args):
            if next(calls) == count:
                if place == "write":
                    os.ftruncate(args[0], 1000)
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*args)

        return wrapper

    if place == "write":
        os.fsync = killing(os.fsync)
    elif place == "step":
        torch.Tensor.backward = killing(torch.Tensor.backward)
    options = {"regularizer": "generator", "selection": "same_view", "batch_size": 16}
    DisCoderClusterer(3, max_epochs=6, checkpoint_dir=folder, random_state=0, **options).fit(
        X
    ).save(result)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX")
def test_sigkill_at_ten_random_moments(data, tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["aetlearn", "torch._dynamo", "pytest"])
    X, result = data[0].reshape(64, 64), tmp_path / "result.safetensors"

    def run(folder, kill_at=(None, 0)):
        child = context.Process(target=fit_and_die, args=(X, folder, result, kill_at))
        child.start()
        child.join(120)
        return child.exitcode

    assert run(None) == 0
    unbroken, rng = aetlearn.load(result), np.random.RandomState(0)
    moments = [("step", n) for n in rng.choice(40, 6, replace=False)]
    moments += [("write", n) for n in rng.choice(6, 4, replace=False)]
    for number, moment in enumerate(moments):
        folder = tmp_path / str(number)
        assert run(folder, moment) == -signal.SIGKILL
        assert run(folder) == 0
        assert_same_weights(aetlearn.load(result), unbroken)
        assert not list(folder.glob(".*"))


def test_early_stopping_is_repeated_but_not_stored(data, tmp_path):
    stopper = EarlyStopping("train_loss", patience=2, threshold=10, sink=lambda _: None)
    model = quick_aet(max_epochs=6, checkpoint_dir=tmp_path, callbacks=[stopper])
    assert model.fit(data[0]).n_iter_ == model.fit(data[0]).n_iter_ < 6
    assert model.set_params(callbacks=None).fit(data[0]).n_iter_ == 6


def test_key_follows_what_a_function_uses_and_survives_cycles():
    def view_with(helper):
        return eval("lambda images: helper(images)", {"helper": helper})

    keys = [fingerprint(view_with(helper)) for helper in (lambda x: x, lambda x: -x, lambda x: x)]
    assert keys[0] == keys[2] != keys[1]
    module = own_module()
    module.step = module.forward
    assert fingerprint(module) != fingerprint(own_module())


def test_a_fit_resumes_under_its_stored_settings_on_another_machine(data, tmp_path, monkeypatch):
    def model(**params):
        return quick_aet(max_epochs="auto", image_size=8, **params)

    unbroken = model().fit(data[0])
    with pytest.raises(KeyboardInterrupt):
        model(checkpoint_dir=tmp_path, callbacks=[Epochs(4)]).fit(data[0])

    def others(*args, defaults=Images.defaults):
        changes = {"width": 8, "max_epochs": 2, "batch_size": 16, "view": ImageView(crop=0.5)}
        return dataclasses.replace(defaults(*args), learning_rate=0.1, **changes)

    monkeypatch.setattr(Images, "defaults", others)
    resumed = model(checkpoint_dir=tmp_path, device="cpu")
    assert epochs_run(resumed, data[0]) == unbroken.n_iter_ - 3
    assert repr(resumed.config_) == repr(unbroken.config_)
    assert_same_weights(resumed, unbroken)
    assert model().fit(data[0]).n_iter_ == 2


SETTINGS = {"noise": 0.5}


def noisy(images):
    return images + SETTINGS["noise"] * torch.randn_like(images)


def test_a_view_whose_settings_have_changed_finds_no_checkpoint(data, tmp_path, monkeypatch):
    model = quick_aet(view=noisy, checkpoint_dir=tmp_path)
    assert [epochs_run(model, data[0]), epochs_run(model, data[0])] == [2, 0]
    monkeypatch.setitem(SETTINGS, "noise", 0.1)
    assert epochs_run(model, data[0]) == 2


USERS_CODE = {
    "a class of settings": "class C: noise = {}\nview = lambda x: x * C.noise",
    "an object of settings": "class C: pass\nc = C(); c.noise = {}\nview = lambda x: x * c.noise",
    "a module of settings": "config.noise = {}\nview = lambda x: x * config.noise",
    "an inner function": "noise = {}\nview = lambda x: (lambda: x * noise)()",
    "a closure": "view = (lambda noise: lambda x: x * noise)({})",
    "a comprehension": "noise = {}\nview = lambda x: [row * noise for row in x]",
    "a callable object": "class View:\n def __call__(self, x): return x * {}\nview = View()",
    "a static method": "class C:\n @staticmethod\n def f(): return {}\nview = lambda x: x * C.f()",
    "a module's class": "class View(torch.nn.Module): noise = {}\nview = View()",
    "a lock": "class C: pass\nview = C(); view.lock = threading.Lock(); view.noise = {}",
    "slots": "class C: __slots__ = ('noise',)\nc = C(); c.noise = {}\nview = lambda x: x * c.noise",
    "an augmentation": "noise = VectorNoise({})\nview = lambda x: noise(x)",
    "a NumPy number": "noise = np.float32({})\nview = lambda x: x * noise",
    "a Series": "noise = pd.Series([{}])\nview = lambda x: x * noise[0]",
    "a set": "noises = set([{}])\nview = lambda x: x * max(noises)",
    "a distribution": "law = torch.distributions.Normal(0, {})\nview = lambda x: law.sample()",
    "beside a random state": "rng = np.random.default_rng()\nview = lambda x: rng.normal(x, {})",
    "beside a bound draw": "draw = np.random.default_rng().normal\nview = lambda x: draw(x, {})",
    "beside an attribute's name": "data = np.random.rand(1)\nview = lambda x: x.data * {}",
    "a fitted scaler": "s = StandardScaler().fit([[{}]])\nview = lambda x: x - s.mean_[0]",
    "beside a lock": "lock = threading.Lock()\nview = lambda x: lock and x * {}",
}


@pytest.mark.parametrize("code", USERS_CODE.values(), ids=USERS_CODE)
def test_the_key_follows_the_users_code_wherever_it_keeps_a_setting(code):
    def key(noise):
        scope = {"__name__": "script", "torch": torch, "threading": threading}
        scope |= {"np": np, "pd": pd, "VectorNoise": VectorNoise, "StandardScaler": StandardScaler}
        scope["config"] = types.ModuleType("config")
        exec(code.format(noise), scope)
        return fingerprint(scope["view"])

    assert key(0.1) == key(0.1) != key(3.0)


def test_freezing_a_layer_finds_no_checkpoint(data, tmp_path):
    module = own_module()
    model = quick_aet(encoder=module, checkpoint_dir=tmp_path)
    assert epochs_run(model, data[0]) == 2
    for change in (lambda: module[0].requires_grad_(False), module[2].eval):
        change()
        assert [epochs_run(model, data[0]), epochs_run(model, data[0])] == [2, 0]


def test_the_folder_is_expanded_and_tried_before_training(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    quick_aet(checkpoint_dir="~/runs").fit(data[0])
    (written,) = (tmp_path / "runs").iterdir()
    counter = Epochs()
    with pytest.raises(OSError, match=written.name):
        quick_aet(checkpoint_dir=written / "below", callbacks=[counter]).fit(data[0])
    assert counter.count == 0


CLAIMS = [
    (quick_aet(), {"width": 10**5}),
    (quick_aet(), {"zoom": 1000}),
    (DisCoderClassifier(max_epochs=2), {"width": 10**5}),
    (DisCoderClusterer(3, max_epochs=2), {"n_clusters": 10**8}),
    (DisCoderClusterer(3, max_epochs=2), {"n_init": 10**8}),
    (DisCoderFeaturizer(max_epochs=2), {"n_components": 10**8}),
]


@pytest.mark.parametrize(("estimator", "claims"), CLAIMS, ids=[str(c) for _, c in CLAIMS])
@pytest.mark.usefixtures("small_fits")
def test_a_checkpoint_that_claims_huge_layers_is_refused(estimator, claims, data, tmp_path):
    model = clone(estimator).set_params(checkpoint_dir=tmp_path).fit(*data)
    for path in tmp_path.iterdir():
        content, tensors = files.read(path)
        config = dict(content["state"]["dict"])["config"]
        config["dict"] = list((dict(config["dict"]) | claims).items())
        files.write(path, content, tensors)
    with pytest.raises(ValueError, match=r"\.safetensors is refused: its header claims"):
        model.fit(*data)
