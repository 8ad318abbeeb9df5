import numpy as np
import pytest
import torch
from scipy.stats import kstest
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback
from torch import nn

from aetlearn import ProbeClassifier, load, recipes
from aetlearn._networks import published
from aetlearn._training.schedules import make_schedule
from benchmarks.first_steps import first_losses

ONE_EPOCH = 1e-4
LABELS = np.arange(8) % 2


class CountUnmoved(Callback):
    """Records how many weight matrices training has left as they were."""

    def on_train_begin(self, net, **_):
        weights = [w for w in net.module_.parameters() if w.requires_grad and w.ndim > 1]
        self.pairs = [(weight, weight.detach().clone()) for weight in weights]

    def on_epoch_end(self, net, **_):
        net.history.record("unmoved", sum(torch.equal(*pair) for pair in self.pairs))


def watched(model):
    return model.set_params(callbacks=[CountUnmoved()])


def assert_moved(model, n_unused=0):
    assert model.n_iter_ == 1 and np.isfinite(model.history_[0]["train_loss"])
    assert model.history_[0]["unmoved"] == n_unused


def assert_trains(model, X, y=LABELS, n_unused=0):
    assert_moved(watched(model).fit(X, y), n_unused)
    assert np.isfinite(model.score(X, LABELS))


def assert_fan_out_weights(network):
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    assert layers
    for layer in layers:
        weight = layer.weight.detach()
        fan_out = weight[:, 0].numel()  # the outputs, times the kernel's area
        draws = weight.flatten() / (2 / fan_out) ** 0.5
        assert kstest(draws.numpy(), "norm").pvalue > 1e-6
        assert layer.bias is None or not layer.bias.any()


@pytest.fixture(scope="module")
def untrained_nin(photos):
    return FrozenEstimator(recipes.cifar10_aet(share=0, random_state=0).fit(photos[:8, :12, :12]))


@pytest.mark.parametrize(
    "recipe, epochs, batch_size, rates",
    [
        (recipes.cifar10_aet(), 1500, 512, {239: 0.1, 241: 0.02, 641: 8e-4, 1250: 8.5e-5}),
        (recipes.cifar10_aet(follow="paper"), 1500, 512, {999: 1.6e-4, 1001: 3.2e-5}),
        (recipes.cifar10_rotnet(), 200, 128, {59: 0.1, 61: 0.02, 161: 8e-4}),
        (recipes.cifar10_supervised(), 200, 128, {99: 0.1, 101: 0.01, 151: 1e-3}),
        (recipes.imagenet_aet(), 200, 768, {99: 0.01, 101: 1e-3, 151: 1e-4}),
        (recipes.imagenet_linear_probe(recipes.imagenet_aet()), 65, 192, {4: 0.01, 46: 8e-5}),
        (recipes.imagenet_nonlinear_probe(recipes.imagenet_aet()), 50, 192, {19: 0.01, 31: 4e-4}),
        (recipes.mnist_discoder(), 100, 100, {0: 2e-4, 99: 2e-4}),
        (recipes.cifar10_discoder(), 1200, 100, {0: 2e-4}),
        (recipes.svhn_discoder(), 600, 100, {0: 2e-4}),
        (recipes.stl10_discoder(), 800, 500, {0: 3e-4}),
    ],
)
def test_published_schedules(recipe, epochs, batch_size, rates):
    assert (recipe.max_epochs, recipe.batch_size) == (epochs, batch_size)
    schedule = make_schedule(recipe.lr_schedule)
    for epoch, rate in rates.items():
        assert recipe.learning_rate * schedule(epoch / epochs) == pytest.approx(rate)


def test_cifar10_recipes_run(photos):
    X = photos[:8, :12, :12]
    featurizers = [recipes.cifar10_aet(name, ONE_EPOCH) for name in ("affine", "projective")]
    for model in [*featurizers, recipes.cifar10_rotnet(ONE_EPOCH)]:
        assert_trains(model, X)
    # The head stands in for the six convolutions of blocks 3 and 4.
    assert_trains(recipes.cifar10_supervised(ONE_EPOCH), X, n_unused=6)
    frozen = FrozenEstimator(featurizers[0])
    for head in ("1fc", "2fc", "3fc", "conv"):
        assert_trains(recipes.cifar10_probe(frozen, head, ONE_EPOCH), X)
    assert (
        recipes.cifar10_knn(frozen).fit(photos[:, :12, :12], np.arange(24) % 2)[-1].n_features_in_
        == 192 * 4 * 4
    )
    assert frozen.estimator.pool_size == "auto"


def test_alexnet_recipes_run(photos, monkeypatch):
    # With 64 units in fc6. Copying its published weights would take most of the time.
    dense, narrow = published.DenseUnit, {(9216, 4096): (9216, 64), (4096, 4096): (64, 4096)}
    monkeypatch.setattr(published, "DenseUnit", lambda *sizes: dense(*narrow[sizes]))
    X = photos[:8]
    frozen = FrozenEstimator(watched(recipes.imagenet_aet(ONE_EPOCH, image_size=64)).fit(X))
    assert_moved(frozen.estimator)
    for recipe in (recipes.imagenet_nonlinear_probe, recipes.places_linear_probe):
        assert_trains(recipe(frozen, "conv5", ONE_EPOCH), X)
    with pytest.raises(TypeError, match="FrozenEstimator"):
        recipes.places_linear_probe(frozen.estimator)


def test_discoder_recipes_run(photos, digits, documents):
    X = photos[:8]
    for recipe in (recipes.cifar10_discoder, recipes.svhn_discoder):
        model = recipe(ONE_EPOCH)
        assert_trains(model, X, [0, 1, 0, 1, -1, -1, -1, -1])
        assert model.sample(2)[0].shape == X[:2].shape
    classifier = recipes.stl10_classifier(watched(recipes.stl10_discoder(ONE_EPOCH)), ONE_EPOCH)
    assert_trains(classifier, X)
    assert_moved(classifier.featurizer_)
    assert_trains(recipes.mnist_discoder(ONE_EPOCH), digits[0][:30], None)
    assert_trains(recipes.newsgroups_discoder(ONE_EPOCH), documents[0], None)


def assert_stable(recipe, photos, n_steps):
    """In batches of 32. In those of 8, noise alone makes AlexNet's loss swing tenfold."""
    corners = [(y, x) for y in (0, 6, 12) for x in (0, 5, 10, 15)]
    X = np.concatenate([photos[:, y : y + 8, x : x + 8] for y, x in corners])
    losses = first_losses(recipe.set_params(batch_size=32, random_state=0), X, n_steps=n_steps)
    assert len(losses) == n_steps and np.isfinite(losses).all()
    # One step is excused: on such small images, a rare homography is tens of deviations out.
    assert np.sort(losses)[-2] < 2 * losses[0]


@pytest.mark.parametrize("follow", ["program", "paper"])
@pytest.mark.parametrize("family", ["projective", "affine"])
def test_cifar10_aet_does_not_diverge(photos, family, follow):
    assert_stable(recipes.cifar10_aet(family, follow=follow), photos, 12)


@pytest.mark.parametrize("follow", ["program", "paper"])
def test_imagenet_aet_does_not_diverge(photos, follow):
    assert_stable(recipes.imagenet_aet(follow=follow, image_size=64), photos, 8)


def test_nin_has_the_authors_first_weights(untrained_nin):
    assert_fan_out_weights(untrained_nin.estimator.encoder_.backbone)


@pytest.mark.parametrize("head", ["1fc", "2fc", "3fc", "conv"])
def test_probe_as_published_has_the_authors_first_weights(untrained_nin, photos, head):
    probe = ProbeClassifier(untrained_nin, head, as_published=True, max_epochs=0, random_state=0)
    assert_fan_out_weights(probe.fit(photos[:8, :12, :12], LABELS).objective_.head)


@pytest.mark.parametrize("head", ["1fc", "conv"])
def test_probe_as_published_saves_and_loads(untrained_nin, photos, tmp_path, head):
    X = photos[:8, :12, :12]
    probe = ProbeClassifier(untrained_nin, head, as_published=True, max_epochs=1, random_state=0)
    probe.fit(X, LABELS).save(tmp_path / "probe")
    loaded = load(tmp_path / "probe")
    assert loaded.as_published
    np.testing.assert_array_equal(loaded.predict_proba(X), probe.predict_proba(X))
