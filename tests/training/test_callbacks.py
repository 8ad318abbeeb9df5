import numpy as np
import pytest
import torch
from helpers import assert_same_weights, quick_aet
from saved_models.make import Epochs
from sklearn.base import clone
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.pipeline import make_pipeline
from skorch.callbacks import (
    BatchScoring,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    EpochTimer,
    GradientNormClipping,
    PrintLog,
    ProgressBar,
)

from aetlearn._training import loop

SCORES = [5.0, 1.0, 3.0, 4.0, 2.0, 6.0]


@pytest.fixture
def X(digits):
    return digits[0][:16]


def scripted(net, X, y):
    return SCORES[len(net.history) - 1]


@pytest.mark.parametrize(
    "callback, cure",
    [
        (EarlyStopping(), r'EarlyStopping\("train_loss"\)'),
        (EarlyStopping, "train_loss"),
        (("stop", EarlyStopping("valid_acc")), "train_loss"),
        (Checkpoint(), "checkpoint_dir"),
        (EpochScoring("accuracy", on_train=True), r"EpochScoring\(function"),
        (EpochScoring(None, on_train=True), r"EpochScoring\(function"),
        (EpochScoring(accuracy_score, on_train=True), r"EpochScoring\(function"),
        (EpochScoring(get_scorer("accuracy"), on_train=True), r"EpochScoring\(function"),
        (EpochScoring(scripted), "on_train=True"),
        (BatchScoring(scripted), r"EpochScoring\(function"),
        (print, "skorch callbacks"),
    ],
)
def test_what_cannot_work_is_refused_before_x_is_read(callback, cure):
    with pytest.raises((ValueError, TypeError), match=cure):
        quick_aet(callbacks=[callback]).fit(None)


def test_a_misspelt_monitor_is_told_the_names(X):
    with pytest.raises(ValueError, match=r"'loss'.*train_loss.*aet_loss"):
        quick_aet(callbacks=[EarlyStopping("loss")]).fit(X)


def test_skorchs_other_callbacks_work(X, tmp_path):
    saver = Checkpoint(monitor=None, dirname=str(tmp_path))
    callbacks = [EpochTimer(), GradientNormClipping(1e9), PrintLog(), ProgressBar(), saver]
    assert_same_weights(quick_aet(callbacks=callbacks).fit(X), quick_aet().fit(X))
    assert (tmp_path / "params.pt").exists()


def test_a_score_of_ones_own_can_stop_the_fit_and_changes_nothing(X):
    def valid_loss(net, X, y):
        net.module_.encoder(torch.ones(2, 1, 16, 16))
        return scripted(net, X, y)

    scoring = EpochScoring(valid_loss, on_train=True)
    model = quick_aet(max_epochs=6, callbacks=[scoring, EarlyStopping(patience=2)]).fit(X)
    assert [row["valid_loss"] for row in model.history_] == SCORES[:4]
    assert_same_weights(quick_aet(callbacks=[scoring]).fit(X), quick_aet().fit(X))


def test_scikit_learns_callbacks(X):
    theirs = pytest.importorskip("sklearn.callback")
    monitor = theirs.ScoringMonitor(scoring="accuracy")
    with pytest.raises(TypeError, match="verbose=1"):
        quick_aet(callbacks=[monitor]).fit(None)
    with pytest.raises(AttributeError, match=r"callbacks=\["):
        quick_aet().set_callbacks(monitor)
    heard = []

    class Listener:
        def setup(self, estimator, context):
            heard.append(type(estimator).__name__)

        teardown = on_fit_task_begin = on_fit_task_end = setup

    pipeline = make_pipeline(quick_aet()).set_callbacks(Listener()).fit(X)
    assert set(heard) == {"Pipeline"}
    np.testing.assert_array_equal(pipeline.transform(X), quick_aet().fit(X).transform(X))


def keeping_the_best(*more, **params):
    stopper = EarlyStopping("scripted", patience=4, load_best=True)
    callbacks = [EpochScoring(scripted, on_train=True), stopper, *more]
    return quick_aet(max_epochs=6, callbacks=callbacks, **params)


@pytest.mark.parametrize("interrupted_in", [3, 5])
def test_load_best_survives_a_resume(X, tmp_path, interrupted_in):
    with pytest.raises(KeyboardInterrupt):
        keeping_the_best(Epochs(interrupted_in), checkpoint_dir=tmp_path).fit(X)
    unbroken = keeping_the_best().fit(X)
    for _ in range(2):  # the second finds the fit finished
        resumed = keeping_the_best(checkpoint_dir=tmp_path).fit(X)
        assert_same_weights(resumed, unbroken)
        assert [row["scripted_best"] for row in resumed.history_] == [True, True, *[False] * 4]
    last = clone(unbroken).set_params(callbacks=None).fit(X)
    assert not np.array_equal(last.transform(X), unbroken.transform(X))


def test_a_checkpoint_without_the_best_weights_says_so(X, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "best_weights", lambda *_: {})
    with pytest.raises(KeyboardInterrupt):
        keeping_the_best(Epochs(5), checkpoint_dir=tmp_path).fit(X)
    with pytest.warns(UserWarning, match="best epoch, 2.*only to epoch 4"):
        assert keeping_the_best(checkpoint_dir=tmp_path).fit(X).n_iter_ == 6
