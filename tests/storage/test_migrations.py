"""What the stored files of test_released.py do not show."""

import functools
import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from saved_models.make import inputs
from scipy.spatial.distance import cdist
from sklearn.frozen import FrozenEstimator

import aetlearn
from aetlearn._clustering.centroids import Centroids
from aetlearn._clustering.typicality import typicality_scorer
from aetlearn._fitting.labelling import tree_of_weights
from aetlearn._storage.migrations import format3_centroids
from aetlearn._storage.migrations.keys import Format1Fingerprinter, Format2Fingerprinter

FORMAT1 = Path(__file__).parents[1] / "saved_models/format1"
SCRIPT = """
SETTINGS, FACTOR = {"noise": 0.5}, 2
def view(images):
    return FACTOR * images + SETTINGS["noise"]
class Scaled(torch.nn.Identity):
    factor = 2
    def forward(self, images):
        return self.factor * images
"""
exec(SCRIPT, script := {"__name__": "script", "torch": torch})
bytecode = pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="digests of 3.11's bytecode")


# A parameter's value, and how its digest began in 0.1 and in 0.2.
@pytest.mark.parametrize(
    ("value", "digests"),
    [
        (FrozenEstimator(aetlearn.AETFeaturizer(max_epochs=3)), ["0080d494", "0080d494"]),
        (functools.partial(torch.optim.SGD, momentum=0.5), ["7f1fdb41", "7f1fdb41"]),
        (
            torch.nn.Sequential(torch.nn.BatchNorm2d(1).requires_grad_(False)).eval(),
            ["63a1684c", "7165939c"],
        ),
        pytest.param(script["view"], ["2164b874", "4c26fea6"], marks=bytecode),
        pytest.param(script["Scaled"](), ["9985d9d4", "a8ee9d13"], marks=bytecode),
    ],
    ids=["a featurizer", "an optimizer", "frozen layers", "own function", "own module"],
)
def test_checkpoints_are_looked_for_under_the_names_that_each_release_gave(value, digests):
    found = [cls().digest(value)[:8] for cls in (Format1Fingerprinter, Format2Fingerprinter)]
    assert found == digests


@pytest.mark.parametrize("name", ["clusterer", "clusterer-documents", "clusterer-vectors"])
def test_a_clusterer_of_format_1_gets_a_tree_and_scores(name):
    model, X = joblib.load(FORMAT1 / f"{name}.joblib"), inputs(name)[0]
    children, distances = tree_of_weights(model.encoder_.head)
    assert np.array_equal(model.children_, children)
    assert_allclose(model.distances_, distances, atol=1e-5)
    second, first = np.sort(model.transform(X))[:, -2:].T
    for opened in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(opened.score_samples(X), first - second, atol=1e-5)


def test_centroids_of_format_2_keep_their_mahalanobis_distance():
    rng = np.random.RandomState(0)
    axes, gains, scale = np.linalg.qr(rng.randn(30, 5))[0], rng.rand(5), np.array(0.3)
    whitening = scale * np.eye(30) + axes * gains @ axes.T
    centroids, rows = 10 + rng.randn(4, 30), 10 + rng.randn(50, 30)
    old = {"axes": axes, "gains": gains, "scale": scale, "centres": centroids @ whitening}
    state = {"attributes": {"_typicality": old, "cluster_sizes_": np.full(4, 20)}}
    new = format3_centroids.upgrade_model(state)["attributes"]["_typicality"]
    scores = typicality_scorer(new, torch.device("cpu"))(torch.tensor(rows).float())
    assert_allclose(-scores, cdist(rows @ whitening, old["centres"]).min(1), rtol=1e-4)
    assert_allclose(Centroids(**new).points(), centroids, rtol=1e-4)


@pytest.mark.parametrize("folder", ["format1", "format2"])
@pytest.mark.parametrize(
    ("name", "weight"), [("generator-vectors", 0.01), ("clusterer-documents", 1)]
)
def test_a_regulariser_keeps_the_weight_that_its_release_gave_it(folder, name, weight):
    model = aetlearn.load(FORMAT1.with_name(folder) / f"{name}.safetensors")
    assert model.config_.regularizer_weight == weight


@pytest.mark.parametrize("suffix", ["joblib", "safetensors"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_sentence_featurizer_of_format_2_keeps_cutting(suffix, monkeypatch):
    monkeypatch.chdir(FORMAT1.with_name("format2") / "composed")
    stored = (joblib.load if suffix == "joblib" else aetlearn.load)(f"pretrained-texts.{suffix}")
    texts = ["cat " * 10, "cat " * 10 + "dog " * 10]
    for model in pickle.loads(pickle.dumps(stored)), stored:
        with pytest.warns(UserWarning, match="1 of 2 texts .* were cut"):
            assert_allclose(*model.transform(texts), atol=1e-5)
    assert not np.allclose(*stored.fit_transform(texts), atol=0.01)
