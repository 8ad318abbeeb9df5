"""A method of the user's own, as the gallery's example writes it."""

import ast
import dataclasses
import pickle
from pathlib import Path

import pytest
from helpers import assert_same_weights, class_name, one_of_each
from numpy.testing import assert_array_equal
from saved_models.make import Epochs
from sklearn.base import clone

import aetlearn
from aetlearn import ProbeClassifier
from aetlearn.base import Objective, SelfSupervisedFeaturizer

EXAMPLE = Path(__file__).parents[2].joinpath("examples/plot_13_pretext_task.py").read_text()
exec(EXAMPLE.partition("# %%")[0])


def bands(**params):
    defaults = {"encoder": "strided", "max_epochs": 3, "random_state": 0}
    return globals()["HiddenBandFeaturizer"](**defaults | params)


class WithOwnInit(SelfSupervisedFeaturizer):
    def __init__(self, n_bands=4, max_epochs=1):
        self.n_bands, self.max_epochs = n_bands, max_epochs

    def build_objective(self, *parts):
        return globals()["HiddenBand"](*parts, self.n_bands)


def test_the_example_needs_no_underscore_name():
    names = [node.attr for node in ast.walk(ast.parse(EXAMPLE)) if isinstance(node, ast.Attribute)]
    assert [name for name in names if name.startswith("_")] == ["__init__"]


def test_it_learns_its_task(digits):
    before, after = (bands(max_epochs=n).fit(digits[0][:400]) for n in (0, 3))
    assert after.score(digits[0][400:600]) > -0.5 > -1.2 > before.score(digits[0][400:600])


@pytest.mark.parametrize("model", [bands(n_bands=3), WithOwnInit(3)], ids=class_name)
def test_it_is_stored_as_it_was_fitted(digits, tmp_path, model):
    X = digits[0][:40]
    model = clone(model).fit(X).set_params(n_bands=7)
    model.save(tmp_path / "model")
    for other in aetlearn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert type(other) is type(model) and other.objective_.head.out_features == 3
        assert_array_equal(other.transform(X), model.transform(X))


def test_a_class_that_is_not_imported_is_asked_for(digits, tmp_path, monkeypatch):
    probe = ProbeClassifier(bands(), max_epochs=1).fit(digits[0][:40], digits[1][:40])
    probe.save(tmp_path / "model")
    cls = type(probe.featurizer)
    monkeypatch.delitem(aetlearn._storage.models._CLASSES, f"{cls.__module__}.{cls.__name__}")
    with pytest.raises(ValueError, match=r"HiddenBandFeaturizer=<the class test_extending\."):
        aetlearn.load(tmp_path / "model")
    assert type(aetlearn.load(tmp_path / "model", HiddenBandFeaturizer=cls).featurizer_) is cls


def test_it_resumes(digits, tmp_path):
    X, counter = digits[0][:40], Epochs()
    with pytest.raises(KeyboardInterrupt):
        bands(checkpoint_dir=tmp_path, callbacks=[Epochs(3)]).fit(X)
    assert_same_weights(bands(checkpoint_dir=tmp_path, callbacks=[counter]).fit(X), bands().fit(X))
    assert counter.count == 1


def test_an_objective_without_the_encoder_is_named(digits):
    class Forgetful(SelfSupervisedFeaturizer):
        def build_objective(self, encoder, code_size, augmentation):
            return Objective()

    with pytest.raises(TypeError, match=r"Forgetful\.build_objective.*encoder"):
        Forgetful().fit(digits[0][:10])


@pytest.mark.parametrize("estimator", one_of_each(max_epochs="auto"), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_config_is_frozen_and_resolved(estimator, digits):
    config = estimator.fit(digits[0][:12], digits[1][:12] % 3).config_
    assert not [v for v in vars(config).values() if isinstance(v, str) and v == "auto"]
    assert config.max_epochs == estimator.n_iter_ and config.batch_size == 32
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.batch_size = 2
