"""A pretrained model as the ``encoder`` of AET and of DisCoder."""

import shutil
import subprocess
import sys

import joblib
import numpy as np
import pytest
import torch
from helpers import class_name, outputs
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from tiny_models import assert_close, cosines, saved, write_dino, write_vit_classifier

import aetlearn
from aetlearn import (
    AETFeaturizer,
    DisCoderClassifier,
    DisCoderClusterer,
    DisCoderFeaturizer,
    PretrainedFeaturizer,
    ProbeClassifier,
    RotNetFeaturizer,
)
from aetlearn._modalities.images import pretrained
from aetlearn.inspection import describe_clusters
from aetlearn.metrics import clustering_accuracy
from aetlearn.transforms import ImageView

QUICK = {"max_epochs": 2, "random_state": 0}
ESTIMATORS = [
    AETFeaturizer(**QUICK),
    RotNetFeaturizer(**QUICK),
    DisCoderClusterer(2, **QUICK),
    DisCoderClassifier(**QUICK),
    DisCoderFeaturizer(4, **QUICK),
]
RESNET = "timm/resnet18.a1_in1k"
LABELS = np.arange(24) % 2


@pytest.fixture(scope="module")
def dino(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dino")
    write_dino(folder)
    return folder


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_it_fits_saves_exports_and_goes_on(estimator, dino, photos, tmp_path):
    model = clone(estimator).set_params(encoder=dino).fit(photos, LABELS)
    expected = outputs(model, photos)
    assert model.config_.encoder == str(dino) and model.config_.image_size == (16, 16)
    assert np.isfinite(model.score(photos, LABELS))
    if hasattr(model, "transform"):
        assert len(model.get_feature_names_out()) == expected.shape[1]
        assert_close(clone(model).fit_transform(photos), expected)

    assert_close(outputs(model, saved(tmp_path, photos)), expected)
    assert_close(outputs(model, photos[3:4]), expected[3:4])
    model.save(tmp_path / "model")
    assert_close(outputs(aetlearn.load(tmp_path / "model"), photos), expected)
    with torch.no_grad():
        exported = model.to_torch()(torch.tensor(photos).permute(0, 3, 1, 2).float())
    assert cosines(exported, expected).min() > 0.98
    assert model.partial_fit(photos, LABELS).n_iter_ == 3


def test_without_epochs_the_vectors_are_the_frozen_models(dino, photos):
    frozen = PretrainedFeaturizer(dino).fit_transform(photos)
    assert_close(AETFeaturizer(encoder=dino, max_epochs=0).fit_transform(photos), frozen)


def test_the_adapted_embedding_discounts_what_the_augmentation_changes(photos):
    def relight(images):
        return images * (0.3 + 0.7 * torch.rand(len(images), 1, 1, 1))

    def shift_by_dimming(featurizer):
        known, dim = (featurizer.transform(X)[:, :512] for X in (photos, photos * 0.6))
        return np.square(known - dim).mean() / known.var(0).mean()

    model = AETFeaturizer(encoder=RESNET, image_size=32, view=relight, random_state=0)
    frozen, adapted = (shift_by_dimming(model.set_params(max_epochs=n).fit(photos)) for n in (0, 1))
    assert adapted < 0.7 * frozen


def test_a_real_model_gives_clusters(photos):
    """The crops come from two photos in turn."""
    model = DisCoderClusterer(2, encoder=RESNET, image_size=64, random_state=0)
    trained = clustering_accuracy(LABELS, model.fit_predict(photos))
    untrained = model.set_params(init="random", max_epochs=0).fit_predict(photos)
    assert trained > 0.9 > clustering_accuracy(LABELS, untrained)


@pytest.mark.usefixtures("small_fits")
def test_a_transformer_reads_another_size(photos, tmp_path):
    write_vit_classifier(tmp_path)
    frozen = AETFeaturizer(encoder=tmp_path, max_epochs=0)
    own_size, larger = (frozen.set_params(image_size=s).fit_transform(photos) for s in (16, 24))
    assert larger.shape == own_size.shape and not np.allclose(larger, own_size, atol=1e-3)
    with pytest.raises(ValueError, match=r"fails at image_size=\(4, 4\)"):
        frozen.set_params(image_size=4).fit(photos)


def test_clusters_are_found_merged_and_described(dino, photos):
    model = DisCoderClusterer(3, encoder=dino, view=ImageView(color=0), **QUICK).fit(photos)
    merged = model.merge(2)
    assert np.array_equal(merged.predict(photos), merged.labels_)
    assert np.isfinite(merged.score_samples(photos)).all()
    assert describe_clusters(model, photos).table["size"].sum() == len(photos)


@pytest.mark.usefixtures("small_fits")
def test_a_pipeline_opens_in_a_new_process_and_refuses_a_changed_model(dino, photos, tmp_path):
    folder = shutil.copytree(dino, tmp_path / "dino")
    steps = AETFeaturizer(encoder=folder, **QUICK), DisCoderClusterer(2, **QUICK)
    pipeline = make_pipeline(*steps).fit(photos)
    expected, path = pipeline.transform(photos), tmp_path / "pipeline"
    joblib.dump((pipeline, photos, expected), path)
    code = (
        "import joblib, numpy, sys; model, X, expected = joblib.load(sys.argv[1]);"
        "numpy.testing.assert_allclose(model.transform(X), expected, atol=1e-4)"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True)

    moved = shutil.copytree(folder, tmp_path / "moved")
    write_dino(folder, seed=1)
    pretrained._load.cache_clear()
    with pytest.raises(ValueError, match="has changed since the fit"):
        pipeline.transform(photos)
    assert_close(pipeline.set_params(aetfeaturizer__encoder=moved).transform(photos), expected)


def test_what_cannot_work_names_its_cause(dino, photos):
    flat = photos.reshape(len(photos), -1)
    for estimator, X, message in [
        (DisCoderClusterer(2, encoder=dino), flat, "set image_shape"),
        (DisCoderClusterer(2, encoder=dino), photos[..., :2], "2 channels"),
        (DisCoderClusterer(2, encoder=dino, regularizer="generator"), photos, "cannot make images"),
        (AETFeaturizer(encoder=dino, normalize=(0.5, 0.2)), photos, "its own constants"),
        (AETFeaturizer(encoder=dino, layer="block2"), photos, "leave layer"),
        (ProbeClassifier(AETFeaturizer(encoder=dino)), photos, "in a Pipeline"),
        (AETFeaturizer(encoder="sentence-transformers/all-MiniLM-L6-v2"), photos, "for text"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.fit(X, LABELS)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        AETFeaturizer(encoder="./no-such-folder").fit(photos)
    with pytest.warns(UserWarning, match="same units"):
        DisCoderClusterer(2, encoder=dino, **QUICK).fit(photos).predict(photos / 255)
