"""The classifier after a featurizer: rounds of pseudo-labels, and mirror images."""

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, quick_aet, wedges
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback

import aetlearn
from aetlearn import DisCoderClassifier
from aetlearn._clustering.mirroring import mirror_keeps_classes, rows_of_each_class
from aetlearn._fitting import classes, self_training
from aetlearn._fitting.self_training import most_confident_by_q
from aetlearn._networks.calibration import logits_and_features
from aetlearn._objectives.views import RandomMirror

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fitted(turns, **params):
    X, y = wedges(turns)
    start = FrozenEstimator(quick_aet(encoder="compact", max_epochs=1, layer="block3").fit(X))
    model = DisCoderClassifier(encoder=start, max_epochs=3, batch_size=16, random_state=0, **params)
    few = np.where(np.arange(160) < 40, y, -1)
    return model.fit(X, few), X, y, few


@pytest.fixture(scope="module")
def up_and_down():
    return fitted((1, 3))


def test_classes_that_are_mirror_images_stay_apart():
    model, X, y, _ = fitted((0, 2))
    assert not model.config_.mirror
    assert model.score(X, y) > 0.95


def test_symmetric_classes_are_mirrored(up_and_down):
    model, X, y, _ = up_and_down
    assert model.config_.mirror and model.config_.zoom > 1
    assert model.objective_.label_smoothing == model.config_.label_smoothing > 0
    assert isinstance(model.objective_.views.augmentation, RandomMirror)
    assert model.score(X, y) > 0.95
    assert [row["epoch"] for row in model.history_] == [1, 2, 3]


def test_a_class_that_has_yet_to_come_forbids_mirroring(up_and_down):
    whole, X, y, _ = up_and_down
    assert clone(whole).partial_fit(X, y).config_.mirror
    assert not clone(whole).partial_fit(X, y, classes=[0, 1, 2]).config_.mirror


def test_the_mirror_rules_sample_has_the_rare_classes():
    y = np.r_[np.arange(600) % 2, [2] * 6]
    assert np.bincount(y[rows_of_each_class(y, 100)]).tolist() == [47, 47, 6]


def test_rounds_learn_from_the_unlabelled_rows(digits, monkeypatch):
    X, y = digits[0][:600], digits[1][:600]
    few = np.where(np.arange(600) < 20, y, -1)
    start = FrozenEstimator(quick_aet(max_epochs=0).fit(X))
    model = DisCoderClassifier(encoder=start, max_epochs=6, batch_size=32, random_state=0)
    monkeypatch.setattr(classes, "distil", lambda *_: None)  # it would leave nothing to learn
    with_pseudo_labels = model.fit(X, few).score(X, y)
    monkeypatch.setattr(
        self_training, "most_confident_by_q", lambda log_p, *_: np.full(len(log_p), -1)
    )
    assert with_pseudo_labels > model.fit(X, few).score(X, y) + 0.03


@pytest.mark.usefixtures("small_fits")
def test_a_view_that_is_given_is_all_that_is_used():
    config = fitted((1, 3), view=1.0)[0].config_
    assert not config.mirror and config.zoom == 1


def test_both_views_are_saved_and_exported(up_and_down, tmp_path):
    model, X, *_ = up_and_down
    model.save(tmp_path / "model")
    expected, batch = model.predict_proba(X), torch.tensor(X).movedim(3, 1)
    np.testing.assert_array_equal(aetlearn.load(tmp_path / "model").predict_proba(X), expected)
    with torch.no_grad():
        exported = torch.export.export(model.to_torch(), (batch,)).module()
        np.testing.assert_allclose(exported(batch), expected, atol=1e-5)
        second = torch.nn.functional.interpolate(batch.flip(3), 20, mode="bilinear")
        logits = (model.encoder_(batch) + model.encoder_(second)) / 2
        calibrated = logits_and_features(model.to_torch()[1].logits, batch)[0]
    np.testing.assert_allclose(calibrated, logits, atol=1e-5)
    np.testing.assert_array_equal(logits.argmax(1), expected.argmax(1))


def test_a_fit_resumes_between_rounds(up_and_down, tmp_path):
    whole, X, _, few = up_and_down
    epochs = []

    class Interrupt(Callback):
        def on_epoch_begin(self, net, **kwargs):
            epochs.append(len(net.history))
            if len(epochs) == 2:
                raise RuntimeError("interrupted")

    model = clone(whole).set_params(checkpoint_dir=tmp_path, callbacks=[Interrupt()])
    with pytest.raises(RuntimeError, match="interrupted"):
        model.fit(X, few)
    assert_same_weights(whole, model.fit(X, few))
    assert epochs == [1, 2, 2, 3]


def test_q_keeps_the_most_confident_of_each_class_and_follows_the_prior():
    first = np.array([0.99, 0.9, 0.8, 0.7, 0.6, 0.55])  # the encoder leans to the first class
    log_p = np.log(np.column_stack([first, 1 - first]))
    assert most_confident_by_q(log_p, np.log([0.5, 0.5]), 1).tolist() == [0, 0, 0, 1, 1, 1]
    assert most_confident_by_q(log_p, np.log([0.5, 0.5]), 0.6).tolist() == [0, 0, -1, -1, 1, 1]
    assert most_confident_by_q(log_p, np.log([0.9, 0.1]), 1).tolist() == [0] * 6


@pytest.mark.parametrize("seed", range(5))
def test_mirroring_takes_evidence_for_every_class(seed):
    rng, y = np.random.RandomState(seed), np.arange(400) % 4

    def features(classes):
        return 5 * np.eye(4)[classes] + rng.randn(400, 4)

    assert mirror_keeps_classes(features(y), features(y), y)
    assert not mirror_keeps_classes(features(y), features(np.array([0, 1, 3, 2])[y]), y)
    alike = y.clip(max=2)  # the features cannot tell the last two classes apart
    assert not mirror_keeps_classes(features(alike), features(alike), y)
    partly = np.where((y == 3) & (np.arange(400) < 120), 2, y)
    assert not mirror_keeps_classes(features(y), features(partly), y)
    assert not mirror_keeps_classes(features(y)[:12], features(y)[:12], y[:12])
