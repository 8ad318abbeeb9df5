"""``max_time``, on a clock that moves only when a test says so."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import quick_aet
from sklearn.datasets import make_blobs
from sklearn.neighbors import KNeighborsClassifier
from skorch.callbacks import Callback

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn._data.dense import ArraySource
from aetlearn._estimators import base
from aetlearn._networks.encoder import Encoder
from aetlearn._networks.features import EnlargedLayers
from aetlearn._training import loop
from aetlearn._training.processes import Processes
from aetlearn._training.run import TrainingRun
from aetlearn.metrics import clustering_accuracy


class Clock(Callback):
    now, step = 0.0, 0.0

    def on_batch_end(self, net, **_):
        self.now += self.step

    def costing(self, seconds, function):
        def slow(*args, **kwargs):
            self.now += seconds
            return function(*args, **kwargs)

        return slow


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("time.monotonic", lambda: clock.now)
    return clock


def run_of(**fields):
    cpu = torch.device("cpu")
    return TrainingRun(device=cpu, processes=Processes(), reset=True, one_pass=False, **fields)


@pytest.mark.parametrize("set_up, step", [(0, 0.35), (1, 0.1)])
def test_setting_up_and_the_last_step_are_within_the_budget(
    digits, clock, monkeypatch, set_up, step
):
    monkeypatch.setattr(loop, "make_optimizer", clock.costing(set_up, loop.make_optimizer))
    clock.step = step
    quick_aet(max_epochs=1000, max_time=2.4, callbacks=[clock]).fit(digits[0][:16])
    assert 2 < clock.now <= 2.5


def test_first_use_imports_come_before_the_clock_starts(monkeypatch):
    calls = []
    monkeypatch.setattr(base, "load_optimizers", lambda: calls.append(1))
    quick_aet()
    assert not calls
    quick_aet(max_time=1)
    assert calls


def test_samples_shrink_to_the_time_that_is_left(clock):
    run, source = run_of(max_time=10), ArraySource(np.zeros((1000, 2)), (2,))
    cost = run.seconds_per_row(clock.costing(2, torch.clone), source)
    assert (cost, run.time_left()) == (2 / 256, 8)
    assert [run.rows_in_time(wanted, cost, 0.5, 100) for wanted in (50, 9000)] == [50, 512]
    clock.now = 11
    assert run.rows_in_time(9000, cost, 0.5, 100) == 100


def test_without_a_budget_nothing_is_timed_or_cut(clock):
    run = run_of()
    assert run.seconds_per_row(clock.costing(2, torch.clone), None) == clock.now == 0
    assert (run.time_left(), run.rows_in_time(9000, 1.0, 0.5, 100)) == (math.inf, 9000)


@pytest.mark.parametrize("kept_back, trained", [(0, 9), (4, 5), (100, 3)])
def test_training_leaves_time_for_what_follows(digits, clock, kept_back, trained):
    model = quick_aet(max_epochs=0).fit(digits[0][:16])
    run = run_of(max_time=10, kept_back=kept_back, callbacks=[clock])
    clock.step, config = 1, replace(model.config_, max_epochs=100)
    batches = run.batches(ArraySource(digits[0][:16, None], (1, 16, 16)), config)
    run.train(model.objective_, batches, config)
    assert trained <= clock.now <= trained + 1


def test_the_embedding_shrinks_to_a_short_budget(digits, clock, monkeypatch):
    code = EnlargedLayers.of_rescaled

    def slow(self, images):
        clock.now += 1e-3 * len(images)
        return code(self, images)

    monkeypatch.setattr(EnlargedLayers, "of_rescaled", slow)
    X, y = digits
    clock.step = 0.5
    model = AETFeaturizer(max_time=3, batch_size=16, callbacks=[clock], random_state=0).fit(X)
    assert 2 < clock.now <= 3
    knn = KNeighborsClassifier(1).fit(model.transform(X[:300]), y[:300])
    assert knn.score(model.transform(X[300:600]), y[300:600]) > 0.75


def test_the_clusterer_leaves_time_for_its_labels(clock, monkeypatch):
    forward = Encoder.forward

    def slow(self, rows):
        clock.now += 2e-4 * len(rows)
        return forward(self, rows)

    monkeypatch.setattr(Encoder, "forward", slow)
    X, y = make_blobs(5000, n_features=20, random_state=0)
    clock.step = 0.05
    model = DisCoderClusterer(3, max_epochs=30, max_time=3, callbacks=[clock], random_state=0)
    model.fit(X)
    assert 2 < clock.now <= 3
    assert clustering_accuracy(y, model.labels_) > 0.95
