import numpy as np
import pytest
import torch
from helpers import own_module, quick_aet, untrained
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from aetlearn import (
    AETFeaturizer,
    AutoEncoderFeaturizer,
    DisCoderFeaturizer,
    ProbeClassifier,
    RotNetFeaturizer,
)
from aetlearn._data.batches import Batch
from aetlearn.transforms import Affine, GANInduced, Transformation


class Shift(Transformation):
    n_parameters = 1

    def __init__(self, reach=0.3):
        self.reach = reach

    def sample(self, images):
        return self.reach * (2 * torch.rand(len(images), 1, device=images.device) - 1)

    def apply(self, images, parameters):
        return images + parameters[:, :, None, None]


def brighten(images, noise):
    return images + 0.2 * noise[:, :, None, None]


def test_default_featurizer_learns(digits):
    X, y = digits
    scores = []
    for max_epochs in (0, 8):
        aet = AETFeaturizer(max_epochs=max_epochs, random_state=0).fit(X[:800])
        pipeline = make_pipeline(FrozenEstimator(aet), KNeighborsClassifier(1))
        scores.append(pipeline.fit(X[:50], y[:50]).score(X[800:], y[800:]))
    assert scores[1] > max(0.8, scores[0] + 0.03)
    turns = np.arange(200) % 4
    turned = [np.rot90(image, -k) for image, k in zip(X[800:], turns, strict=False)]
    predicted = aet.predict_transformation(X[800:1000], turned)
    assert predicted.shape == (200, 10) and np.mean(predicted[:, 0] == turns) > 0.8


@pytest.mark.parametrize(
    "transformation",
    ["affine", "color", "gan", "elastic", Shift(), GANInduced(brighten, 1), ["color", Affine(30)]],
    ids=lambda family: repr(family)[:32],
)
def test_each_family_is_decoded_better_than_by_the_mean(digits, transformation):
    train, held_out = digits[0][:400], digits[0][400:600]
    options = {"transformation": transformation, "contrastive_weight": 0, "view": None}
    assert quick_aet(max_epochs=0, **options).fit(train).score(held_out) < 0.02
    assert quick_aet(max_epochs=6, **options).fit(train).score(held_out) > 0.1


@pytest.mark.parametrize("cls", [RotNetFeaturizer, AutoEncoderFeaturizer, DisCoderFeaturizer])
def test_other_featurizers_learn_their_task(digits, cls):
    before, after = (
        cls(encoder="strided", max_epochs=n, random_state=0)
        .fit(digits[0][:400])
        .score(digits[0][400:600])
        for n in (0, 6)
    )
    assert after > before + 0.15


def test_local_generator_is_the_identity_at_zero(digits):
    generator = quick_aet(transformation="gan").fit(digits[0][:40]).transformation_.generator
    images = torch.rand(3, 1, 16, 16)
    assert torch.equal(generator(images, torch.zeros(3, 8)), images)
    assert not torch.allclose(generator(images, torch.ones(3, 8)), images, atol=0.05)


def test_warns_when_no_better_than_the_mean():
    with pytest.warns(ConvergenceWarning, match="no better than guessing"):
        assert quick_aet().fit(np.ones((64, 8, 8))).score(np.ones((64, 8, 8))) == 0


def test_layers_change_without_a_refit(photos):
    model = AETFeaturizer(max_epochs=0, device="cpu").fit(photos)
    assert model.transform(photos).shape == (24, 512)
    second = model.set_params(layer="block2", pool_size=3).transform(photos)
    third = model.set_params(layer="block3").transform(photos)
    assert second.shape == (24, 96 * 9)
    joined = model.set_params(layer=["block2", "block3"]).transform(photos)
    assert_array_equal(joined, np.hstack([second, third]))
    assert len(model.get_feature_names_out()) == joined.shape[1]
    with pytest.raises(ValueError, match="over the limit of 1,000,000"):
        model.set_params(pool_size=100).transform(photos)


@pytest.mark.parametrize(("view", "side"), [("auto", 40), (None, 32), (0.5, 32)])
@pytest.mark.usefixtures("small_fits")
def test_the_embedding_enlarges_images_after_training_on_crops(view, side):
    X = np.random.RandomState(0).rand(12, 32, 32, 3)
    model, sizes = (
        AETFeaturizer(view=view, max_epochs=0, device="cpu").fit(X),
        set(),
    )
    first_layer = next(model.encoder_.backbone.children())
    first_layer.register_forward_pre_hook(lambda _, inputs: sizes.add(inputs[0].shape[2:]))
    model.transform(X)
    assert sizes == {(side, side)}


def test_layers_of_an_own_module(digits):
    X, module = digits[0][:10], own_module().eval()
    model = untrained(encoder=module, normalize=None, layer="auto").fit(X)
    images = torch.tensor(X).float()[:, None]
    assert_allclose(model.transform(X), module(images).mean((2, 3)).detach(), atol=1e-5)
    # Taken before the ReLU that works in place.
    first = model.set_params(layer="0", pool_size=None).transform(X)
    assert_allclose(first, module[0](images).flatten(1).detach(), atol=1e-5)


def test_errors_list_what_would_work(digits):
    X = digits[0][:10]
    with pytest.raises(ValueError, match=r"no layer 'conv9'.*block1.*block4"):
        untrained(encoder="nin", layer="conv9").fit(X)
    with pytest.raises(ValueError, match=r"too small.*image_size=63.*'nin'"):
        untrained(encoder="alexnet").fit(X)
    with pytest.raises(ValueError, match="image_size"):
        untrained(encoder=own_module()).fit(X[:, :3, :3])


@pytest.fixture(scope="module")
def frozen(digits):
    return FrozenEstimator(untrained(layer="block2").fit(digits[0][:300]))


@pytest.mark.parametrize("head", ["1fc", "2fc", "3fc", "conv"])
def test_probes_learn_and_leave_the_encoder_alone(digits, frozen, head):
    X, y = digits[0], np.array(list("abcdefghij"))[digits[1]]
    probe = ProbeClassifier(frozen, head, max_epochs=4, random_state=0).fit(X[:300], y[:300])
    assert probe.score(X[300:600], y[300:600]) > 0.7
    torch.testing.assert_close(probe.encoder_.state_dict(), frozen.encoder_.state_dict())


def test_fine_tuning_changes_a_copy(digits, frozen):
    X, y = digits[0][:60], digits[1][:60]
    before = frozen.transform(X)
    probe = ProbeClassifier(frozen, fine_tune=True, max_epochs=2).fit(X, y)
    assert_array_equal(frozen.transform(X), before)
    weights = [model.encoder_.backbone.block1[0].weight for model in (probe, frozen)]
    assert not torch.equal(*weights)


def test_probe_fits_a_clone_of_its_featurizer(digits):
    X, y, featurizer = digits[0][:40], digits[1][:40], quick_aet()
    probe = ProbeClassifier(featurizer, max_epochs=1).fit(X, y)
    assert not hasattr(featurizer, "encoder_")
    assert_array_equal(probe.featurizer_.transform(X), featurizer.fit_transform(X))
    with pytest.raises(ValueError, match='encoder="alexnet"'):
        ProbeClassifier(featurizer, "alexnet").fit(X, y)


def test_ten_crops_make_a_mirror_image_the_same(digits, frozen):
    X = digits[0][:60]
    probe = ProbeClassifier(frozen, max_epochs=3, random_state=0).fit(X, digits[1][:60])
    assert not np.allclose(probe.predict_proba(X), probe.predict_proba(X[..., ::-1]), atol=0.01)
    probe.set_params(n_crops=10)
    assert_allclose(probe.predict_proba(X), probe.predict_proba(X[..., ::-1]), atol=1e-5)
    assert_allclose(probe.predict_proba(X).sum(1), 1, atol=1e-5)


def test_sphere_codes_of_documents_separate_topics(documents):
    X, topics = documents
    scores = []
    for max_epochs in (0, 40):
        codes = DisCoderFeaturizer(3, max_epochs=max_epochs, random_state=0).fit_transform(X)
        assert_allclose(np.linalg.norm(codes, axis=1), 1, rtol=1e-5)
        scores.append(
            KNeighborsClassifier().fit(codes[:60], topics[:60]).score(codes[60:], topics[60:])
        )
    assert scores[1] > max(0.85, scores[0] + 0.2)


@pytest.mark.parametrize("n_classes", [2, 10])
def test_a_linear_probe_converges_in_a_short_fit(digits, n_classes):
    X, y = digits[0], digits[1] % n_classes
    frozen = FrozenEstimator(AETFeaturizer(max_epochs=0, random_state=0).fit(X[:400]))
    probe = ProbeClassifier(frozen, max_epochs=5, random_state=0).fit(X[:400], y[:400])
    converged = make_pipeline(frozen, LogisticRegression(max_iter=1000)).fit(X[:400], y[:400])
    assert probe.score(X[400:900], y[400:900]) > converged.score(X[400:900], y[400:900]) - 0.04


def test_normalised_contrast_keeps_dim_pictures_near_their_bright_kin(digits):
    X, y = digits[0][:400], digits[1][:400]
    dim = np.arange(400) >= 200
    X = X * np.where(dim, 0.1, 1)[:, None, None]

    def accuracy_on_the_dim(encoder):
        model = AETFeaturizer(encoder=encoder, layer="block2", max_epochs=0, random_state=0)
        features = model.fit_transform(X)
        return KNeighborsClassifier(1).fit(features[~dim], y[~dim]).score(features[dim], y[dim])

    assert accuracy_on_the_dim("auto") > accuracy_on_the_dim("compact") + 0.2


@pytest.mark.parametrize("cls", [AETFeaturizer, RotNetFeaturizer])
@pytest.mark.parametrize(
    ("params", "side"),
    [({}, 24), ({"view": None}, 32), ({"image_size": 20}, 20), ({"encoder": "compact"}, 32)],
)
@pytest.mark.usefixtures("small_fits")
def test_crops_train_at_about_their_own_size(cls, params, side, photos):
    model = cls(**{"image_size": 32, "max_epochs": 0, "layer": "block1"} | params).fit(photos)
    sides = []
    model.encoder_.backbone.register_forward_pre_hook(lambda _, x: sides.append(x[0].shape[2:]))
    model.objective_(Batch(torch.rand(4, *model.input_spec_.shape)))
    assert sides == [(side, side)]
