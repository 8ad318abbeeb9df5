"""Training and the scikit-learn contract."""

import copy
import gc
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from helpers import (
    assert_same_weights,
    class_name,
    one_of_each,
    outputs,
    own_module,
    quick_aet,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from skorch.callbacks import Callback, EarlyStopping, LRScheduler

from aetlearn import AETFeaturizer, DisCoderClassifier, DisCoderClusterer


@pytest.fixture(scope="module")
def data(digits):
    return digits[0][:60], digits[1][:60] % 3


class Recorder(Callback):
    def initialize(self):
        self.batches, self.rates = [], []

    def on_batch_begin(self, net, batch, training):
        self.batches.append(batch.X)
        self.rates.append(net.optimizer_.param_groups[0]["lr"])


class CtrlC(Callback):
    def on_epoch_end(self, net, **_):
        raise KeyboardInterrupt


@pytest.mark.parametrize("n_rows", [33, 10, 3, 2])
@pytest.mark.parametrize("batch_size", [32, 2])
def test_every_row_is_trained_on_in_each_epoch(n_rows, batch_size):
    X, recorder = np.arange(n_rows)[:, None], Recorder()
    options = {"max_epochs": 2, "n_init": 1, "batch_size": batch_size, "callbacks": [recorder]}
    DisCoderClusterer(2, random_state=0, **options).fit(X)
    first, second = torch.cat(recorder.batches).view(2, n_rows).tolist()
    assert sorted(first) == sorted(second) == list(range(n_rows))
    assert n_rows < 10 or sorted(first) != first != second


@pytest.mark.parametrize("n_init, n_heads", [(5, 5), ("auto", 1)])
def test_n_init_holds_in_a_fit_of_one_epoch(n_init, n_heads):
    X, widths = np.random.RandomState(0).rand(90, 4), set()

    def record(module, _, output):
        if isinstance(module, torch.nn.Linear) and module.bias is not None and module.training:
            widths.add(output.shape[1])

    with torch.nn.modules.module.register_module_forward_hook(record):
        model = DisCoderClusterer(3, encoder="mlp", n_init=n_init, max_epochs=1).fit(X)
    assert widths == {3, 3 * n_heads} and model.config_.n_init == n_heads and model.n_iter_ == 1


def global_states():
    return torch.get_rng_state().numpy(), np.random.get_state(), random.getstate()  # noqa: NPY002


@pytest.mark.parametrize("estimator", one_of_each(), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_a_seed_repeats_whatever_came_before(estimator, data):
    X, y = data
    before = global_states()
    first = clone(estimator).fit(X, y)
    assert first.score(X, y) == first.score(X, y)
    np.testing.assert_equal(global_states(), before)
    torch.rand(1)
    other_labels = y if is_classifier(estimator) else y[::-1]
    second = clone(estimator).fit(X[:9, :5], y[:9]).fit(X, other_labels)
    assert_array_equal(outputs(second, X), outputs(first, X))
    assert_allclose(outputs(first, X[7:8]), outputs(first, X)[7:8], atol=1e-4)
    assert not np.array_equal(
        outputs(second.set_params(random_state=1).fit(X, y), X), outputs(first, X)
    )


def test_no_seed_leaves_global_state_alone(data):
    before = global_states()
    DisCoderClusterer(2, max_epochs=1, regularizer="generator").fit(data[0]).sample(2)
    np.testing.assert_equal(global_states(), before)


def test_fits_in_threads_repeat(data):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: quick_aet().fit(data[0]), range(2))
    assert_same_weights(first, second)


def test_own_module_is_copied(data):
    module = own_module()
    before = copy.deepcopy(module.state_dict())
    refitted = quick_aet(encoder=module).fit(data[0][:20]).fit(data[0])
    assert_same_weights(refitted, quick_aet(encoder=own_module()).fit(data[0]))
    torch.testing.assert_close(module.state_dict(), before)
    assert not torch.equal(refitted.encoder_.backbone[0].weight, module[0].weight)


def test_nan_loss_names_the_epoch_and_keeps_the_earlier_fit(data):
    model = DisCoderClusterer(3, max_epochs=3, random_state=0).fit(data[0])
    expected = model.transform(data[0])
    for warm_start, epoch in [(False, 1), (True, 4)]:
        model.set_params(warm_start=warm_start, learning_rate=1e38, optimizer="sgd", batch_size=10)
        with pytest.raises(ValueError, match=f"NaN or infinite in epoch {epoch}.*learning_rate"):
            model.fit(data[0])
        assert_array_equal(model.transform(data[0]), expected)
        assert model.n_iter_ == 3


def test_ctrl_c_stops_a_search(data):
    model = quick_aet(callbacks=[CtrlC()])
    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(model, {"decoder": ["linear"]}, cv=2).fit(data[0])
    with pytest.raises(KeyboardInterrupt):
        model.fit(data[0])
    with pytest.raises(NotFittedError):
        model.transform(data[0])


def test_early_stopping_is_not_ctrl_c(data):
    stopper = EarlyStopping("train_loss", patience=2, threshold=10, sink=lambda _: None)
    assert quick_aet(max_epochs=20, callbacks=[stopper]).fit(data[0]).n_iter_ < 5


def test_cached_pipeline_fits_one_featurizer_a_fold(data, tmp_path, monkeypatch):
    fits, fit = [], AETFeaturizer._fit
    monkeypatch.setattr(AETFeaturizer, "_fit", lambda *a, **k: fits.append(1) or fit(*a, **k))
    steps = [("aet", quick_aet()), ("clf", KNeighborsClassifier())]
    grid = {"clf__n_neighbors": [1, 3, 5]}
    GridSearchCV(Pipeline(steps, memory=str(tmp_path)), grid, cv=2, refit=False).fit(*data)
    assert len(fits) == 2


def test_memory_stays_flat_over_many_fits(data):
    def live_tensors():
        gc.collect()
        return sum(type(item) in (torch.Tensor, torch.nn.Parameter) for item in gc.get_objects())

    model = quick_aet(max_epochs=1).fit(data[0]).fit(data[0])
    before = live_tensors()
    for _ in range(20):
        model.fit(data[0][:8]).transform(data[0][:8])
    assert live_tensors() <= before


@pytest.mark.parametrize("estimator", one_of_each(), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_warm_start_and_partial_fit_go_on(estimator, data):
    model = clone(estimator).set_params(warm_start=True).fit(*data)
    before, history = outputs(model, data[0]), copy.deepcopy(model.history_)
    assert model.fit(*data).n_iter_ == 4 and model.history_[:2] == history
    assert model.partial_fit(*data).n_iter_ == 5
    assert not np.array_equal(outputs(model, data[0]), before)
    model.set_params(max_epochs=0)
    assert_array_equal(outputs(model, data[0]), outputs(model.fit(*data), data[0]))


def test_partial_fit_learns_from_a_stream(digits):
    X, y = digits[0].reshape(-1, 64), digits[1]
    model = DisCoderClassifier(random_state=0)
    for rows in np.array_split(np.arange(1500), 30) * 2:
        model.partial_fit(X[rows], y[rows], classes=np.arange(10))
    assert model.score(X[1500:], y[1500:]) > 0.8


def test_warm_start_refuses_another_network(data):
    model = DisCoderClusterer(3, max_epochs=1, warm_start=True).fit(data[0])
    with pytest.raises(ValueError, match="n_clusters has changed"):
        model.set_params(n_clusters=4).fit(data[0])


def test_max_time_compresses_the_whole_schedule(data, monkeypatch):
    recorder = Recorder()
    recorder.batches = []
    monkeypatch.setattr("time.monotonic", lambda: float(len(recorder.batches)))  # a second a step
    quick_aet(max_epochs=1000, max_time=20, lr_schedule="linear", callbacks=[recorder]).fit(data[0])
    assert 15 < len(recorder.rates) <= 20
    assert recorder.rates[0] > 0.9 * 3e-3 and recorder.rates[-1] == 0


def test_explicit_optimizer_and_schedule(data):
    recorder, steps = Recorder(), [(0, 1), (0.5, 1), (0.5, 0.1)]
    options = {"optimizer": partial(torch.optim.Adam, betas=(0.5, 0.9)), "learning_rate": 0.01}
    quick_aet(batch_size=30, lr_schedule=steps, callbacks=[recorder], **options).fit(data[0])
    assert_allclose(recorder.rates, [0.01, 0.01, 0.001, 0.001])


def test_verbose_shows_a_bar(data, capsys):
    quick_aet().fit(data[0])
    assert capsys.readouterr() == ("", "")
    quick_aet(verbose=1).fit(data[0])
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name, value, error",
    [
        ("max_epochs", -1, ValueError),
        ("max_epochs", 1.5, TypeError),
        ("batch_size", "large", ValueError),
        ("learning_rate", np.nan, ValueError),
        ("optimizer", "lion", ValueError),
        ("lr_schedule", [(1, 1), (0, 1)], ValueError),
        ("device", "gpu", ValueError),
        ("precision", 16, TypeError),
        ("encoder", "vgg", ValueError),
        ("encoder", torch.nn.Linear, TypeError),
        ("image_shape", (-1, -1), ValueError),
        ("image_size", 0, ValueError),
        ("channel_axis", 2, ValueError),
        ("normalize", (0, 0), ValueError),
        ("view", "none", ValueError),
        ("transformation", [], TypeError),
        ("callbacks", [LRScheduler()], ValueError),
        ("decoder", "deep", ValueError),
        ("pool_size", 0, ValueError),
    ],
)
def test_bad_parameters_are_named(data, name, value, error):
    with pytest.raises(error, match=name):
        quick_aet(**{name: value}).fit(data[0])


def test_max_time_that_is_already_spent_warns(data):
    with pytest.warns(ConvergenceWarning, match="used up"):
        DisCoderClusterer(2, max_time=1e-9).fit(data[0])


def test_the_optimizer_may_change_between_partial_fits(data):
    model = quick_aet()
    for optimizer in ("sgd", "adam", "muon", "adamw"):
        model.set_params(optimizer=optimizer).partial_fit(data[0])
    assert model.n_iter_ == 4


def test_a_stream_of_small_batches_keeps_a_good_embedding(digits):
    X, y = digits
    model = AETFeaturizer(max_epochs=0, random_state=0)
    for label in range(10):  # the last batch alone could not tell the classes apart
        model.partial_fit(X[:300][y[:300] == label])
    knn = KNeighborsClassifier(1).fit(model.transform(X[:300]), y[:300])
    assert knn.score(model.transform(X[300:600]), y[300:600]) > 0.75
