"""AET and DisCoder together: a featurizer as the start of a clusterer or a classifier."""

import pickle

import numpy as np
import pytest
import torch
from helpers import assert_same_weights, class_name, outputs, quick_aet
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator

import aetlearn
from aetlearn import AETFeaturizer, DisCoderClassifier, DisCoderClusterer
from aetlearn._modalities.images import featurized
from aetlearn._modalities.images import modality as images
from aetlearn.metrics import clustering_accuracy

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

QUICK = {"max_epochs": 2, "random_state": 0}
ESTIMATORS = [DisCoderClusterer(2, **QUICK), DisCoderClassifier(**QUICK)]
LABELS = np.where(np.arange(24) < 8, np.arange(24) % 2, -1)
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=class_name)


@pytest.fixture
def featurizer(photos, small_fits):
    return quick_aet().fit(photos)


def started_from(encoder, estimator, **params):
    return clone(estimator).set_params(encoder=encoder, **params)


@pytest.fixture(autouse=True)
def few_images_suffice(monkeypatch):
    monkeypatch.setattr(images, "_MIN_TO_PRETRAIN_ON", 24)


@pytest.fixture
def aet_fits(monkeypatch):
    fits, fit = [], AETFeaturizer._fit

    def recorded(self, X, y, one_pass):
        fits.append(y)
        return fit(self, X, y, one_pass)

    monkeypatch.setattr(AETFeaturizer, "_fit", recorded)
    return fits


@each_estimator
@pytest.mark.usefixtures("small_fits")
def test_only_enough_colour_images_at_the_defaults_are_pretrained(estimator, photos, aet_fits):
    estimator = clone(estimator).set_params(image_size=8)
    assert clone(estimator).fit(photos, LABELS).config_.descriptor == "learned"
    assert aet_fits == [None]
    clone(estimator).fit(photos.mean(3), LABELS)
    clone(estimator).fit(photos[:23], LABELS[:23])
    started_from("compact", estimator).fit(photos, LABELS)
    assert aet_fits == [None]


@pytest.mark.usefixtures("small_fits")
def test_grey_images_are_pretrained_for_clusters_unless_tiny_or_many(photos, aet_fits, monkeypatch):
    grey = photos.mean(3)
    assert clone(ESTIMATORS[0]).set_params(image_size=20).fit(grey).config_.descriptor == "learned"
    clone(ESTIMATORS[0]).set_params(image_size=16).fit(grey)
    clone(ESTIMATORS[1]).set_params(image_size=20).fit(grey, LABELS)
    monkeypatch.setattr(images, "_MAX_GREY_TO_PRETRAIN_ON", 23)
    clone(ESTIMATORS[0]).set_params(image_size=20).fit(grey)
    assert aet_fits == [None]


@each_estimator
def test_the_start_is_the_featurizers_encoder(estimator, featurizer, photos, aet_fits):
    model = started_from(featurizer, estimator, max_epochs=0).fit(photos, LABELS)
    batch = torch.tensor(photos).movedim(3, 1).float()
    ours, theirs = (e.code(e.rescale(batch)) for e in (model.encoder_, featurizer.encoder_))
    torch.testing.assert_close(ours, theirs)
    assert not aet_fits


@each_estimator
@pytest.mark.usefixtures("small_fits")
def test_fitted_frozen_and_unfitted_featurizers_agree(estimator, featurizer, photos):
    before, unfitted = featurizer.transform(photos), quick_aet()
    starts = featurizer, FrozenEstimator(featurizer), unfitted
    first, *others = (started_from(start, estimator).fit(photos, LABELS) for start in starts)
    for other in others:
        assert_same_weights(first, other)
    np.testing.assert_array_equal(featurizer.transform(photos), before)
    assert not hasattr(unfitted, "encoder_")


def test_clones_share_a_frozen_featurizer(featurizer, photos, aet_fits):
    clone(started_from(FrozenEstimator(featurizer), ESTIMATORS[0])).fit(photos)
    assert not aet_fits


@each_estimator
@pytest.mark.parametrize("start", ["default", "fitted", "frozen"])
@pytest.mark.usefixtures("small_fits")
def test_it_is_saved_and_goes_on(estimator, start, featurizer, photos, tmp_path):
    encoder = {"default": "auto", "fitted": featurizer, "frozen": FrozenEstimator(featurizer)}
    model = started_from(encoder[start], estimator).fit(photos, LABELS)
    model.save(tmp_path / "model")
    expected = outputs(model, photos)
    for opened in aetlearn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(outputs(opened, photos), expected)
        assert not np.array_equal(outputs(opened.partial_fit(photos, LABELS), photos), expected)


@pytest.mark.usefixtures("small_fits")
def test_a_finished_checkpoint_serves_both_stages(photos, tmp_path):
    fits = [DisCoderClusterer(2, image_size=8, checkpoint_dir=tmp_path, **QUICK) for _ in range(2)]
    fits[0].fit(photos, LABELS)
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert_same_weights(fits[0], fits[1].fit(photos, LABELS))
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == written


def test_a_trained_featurizer_gives_better_clusters_than_an_untrained_one(digits):
    X, y = (part[:400] for part in digits)
    # Evenly lit, the digits are too easy for random filters to leave a clear margin.
    gain, haze = np.random.RandomState(0).rand(2, 400, 1, 1)
    X, scores = X * (0.6 + 0.8 * gain) + 8 * haze, []
    for epochs in (0, 20):
        start = quick_aet(layer="block4", max_epochs=epochs).fit(X)
        labels = DisCoderClusterer(10, encoder=start, **QUICK).fit_predict(X)
        scores.append(clustering_accuracy(y, labels))
    untrained, trained = 1 - np.array(scores)  # HOG serves both, so compare what is left wrong
    assert trained < min(0.25, 0.75 * untrained)


def test_fixed_features_make_up_for_what_a_featurizer_misses(digits, monkeypatch):
    X, y = (part[:400] for part in digits)
    blind_to_places = quick_aet(layer="block1", pool_size=1, max_epochs=0).fit(X)

    def accuracy():
        model = DisCoderClusterer(10, encoder=blind_to_places, **QUICK)
        return clustering_accuracy(y, model.fit_predict(X))

    together = accuracy()
    monkeypatch.setattr(featurized, "_WEIGHT_OF_FIXED_FEATURES", 0.0)
    assert together > accuracy() + 0.1


@each_estimator
@pytest.mark.usefixtures("small_fits")
def test_an_unfitted_featurizer_reads_images_as_its_owner_says(estimator, photos):
    flat = photos.reshape(24, -1)
    reading = {"image_shape": (20, 24, 3), "image_size": 8, "normalize": None}
    told_owner = started_from(quick_aet(), estimator, **reading).fit(flat, LABELS)
    told_itself = started_from(quick_aet(**reading), estimator).fit(flat, LABELS)
    assert told_owner.input_spec_.shape == (3, 8, 8)
    np.testing.assert_array_equal(outputs(told_owner, flat), outputs(told_itself, flat))


def test_a_reading_that_the_featurizer_cannot_follow_is_refused(featurizer, photos):
    for start in featurizer, quick_aet(image_size=16):
        with pytest.raises(ValueError, match="image_size=8, but the featurizer"):
            started_from(start, ESTIMATORS[0], image_size=8).fit(photos)
    with pytest.raises(ValueError, match="at least 2 samples"):
        DisCoderClusterer("auto", encoder=featurizer).fit(photos[:1])


def test_what_cannot_be_a_start(featurizer, photos):
    with pytest.raises(ValueError, match="learns from scratch"):
        DisCoderClusterer(2, encoder=PCA()).fit(photos)
    with pytest.raises(TypeError, match="takes no estimator as its encoder"):
        AETFeaturizer(encoder=featurizer).fit(photos)
