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
from sklearn.neighbors import NeighborhoodComponentsAnalysis

import aetlearn
from aetlearn._clustering.centroids import Centroids
from aetlearn._clustering.typicality import typicality_scorer
from aetlearn._fitting.labelling import tree_of_weights
from aetlearn._storage.migrations import format3_centroids
from aetlearn._storage.migrations.digests import (
    Format1Fingerprinter,
    Format2Fingerprinter,
    Format3Fingerprinter,
)
from aetlearn._training.checkpoints import Checkpoints
from aetlearn.transforms import Affine, Projective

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


# A parameter's value, and how its digest began in 0.1, 0.2 and 0.3.
@pytest.mark.parametrize(
    ("value", "digests"),
    [
        (
            FrozenEstimator(aetlearn.AETFeaturizer(max_epochs=3)),
            ["0080d494", "0080d494", "4da92e35"],
        ),
        (functools.partial(torch.optim.SGD, momentum=0.5), ["7f1fdb41"] * 3),
        (
            torch.nn.Sequential(torch.nn.BatchNorm2d(1).requires_grad_(False)).eval(),
            ["63a1684c", "7165939c", "7165939c"],
        ),
        pytest.param(script["view"], ["2164b874", "4c26fea6", "4c26fea6"], marks=bytecode),
        pytest.param(script["Scaled"](), ["9985d9d4", "a8ee9d13", "a8ee9d13"], marks=bytecode),
    ],
    ids=["a featurizer", "an optimizer", "frozen layers", "own function", "own module"],
)
def test_checkpoints_are_looked_for_under_the_names_that_each_release_gave(value, digests):
    releases = Format1Fingerprinter, Format2Fingerprinter, Format3Fingerprinter
    assert [cls().digest(value)[:8] for cls in releases] == digests


@pytest.mark.parametrize(
    ("value", "digest"),
    [
        (Affine(), "3bbec325"),
        (aetlearn.ProbeClassifier(aetlearn.AETFeaturizer()), "229d879b"),
        (aetlearn.DisCoderClusterer(3), "3d2c5740"),
    ],
    ids=["a transform", "a probe", "a clusterer"],
)
def test_later_parameters_at_their_defaults_stay_out_of_a_digest_of_format_3(value, digest):
    assert Format3Fingerprinter().digest(value)[:8] == digest


def test_another_librarys_parameter_of_the_same_name_stays_in():
    assert Format3Fingerprinter().params_of(NeighborhoodComponentsAnalysis())["init"] == "auto"


@pytest.mark.parametrize("whole_pixels", [False, True])
def test_a_fit_with_a_transform_finds_its_key_of_format_3(whole_pixels, tmp_path, monkeypatch):
    key = "479e1f08d4590ee1aa5066b37694c5f4"  # which release 0.3 gave this fit
    monkeypatch.setattr(Checkpoints, "exist", lambda checkpoints: checkpoints.key == key)
    (tmp_path / "another-fit.safetensors").touch()  # an empty folder is not searched
    options = {"encoder": "strided", "max_epochs": 1, "random_state": 0, "checkpoint_dir": tmp_path}
    model = aetlearn.AETFeaturizer(Projective(shift=0.1, whole_pixels=whole_pixels), **options)
    model.fit(np.arange(16 * 64, dtype=np.float32).reshape(16, 8, 8) % 17)
    assert (tmp_path / f"{key}-training.safetensors").exists() != whole_pixels


@pytest.mark.parametrize("folder", ["format1", "format2", "format3"])
def test_partial_fit_goes_on_from_a_stored_optimizer_state(folder):
    def n_steps(model):
        return max(int(state["step"]) for state in model._optimizer_state.values())

    model = aetlearn.load(FORMAT1.with_name(folder) / "stream-vectors.safetensors")
    before = n_steps(model)
    assert n_steps(model.partial_fit(*inputs("stream-vectors"))) > before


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


@pytest.mark.parametrize("suffix", ["joblib", "safetensors"])
def test_a_released_vocabulary_reads_texts_as_it_did(suffix):
    path = Path(__file__).parents[1] / f"saved_models/format3/composed/clusters-topics.{suffix}"
    model = joblib.load(path) if suffix == "joblib" else aetlearn.load(path)
    texts, as_read = (
        ["c\u00e4t red", "dog.zo\u00eb@post.example", "10:00:00 cow-1"],
        ["red", "dog", "cow"],
    )
    for opened in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(opened.predict_proba(texts), opened.predict_proba(as_read), atol=1e-6)
