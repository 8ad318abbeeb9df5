import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator

from aetlearn import recipes
from aetlearn._training.schedules import make_schedule

ONE_EPOCH = 1e-4
LABELS = np.arange(8) % 2


def assert_trained(model, X):
    assert model.n_iter_ == 1 and np.isfinite(model.history_[0]["train_loss"])
    assert np.isfinite(model.score(X, LABELS))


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
    for model in [
        *featurizers,
        recipes.cifar10_rotnet(ONE_EPOCH),
        recipes.cifar10_supervised(ONE_EPOCH),
    ]:
        assert_trained(model.fit(X, LABELS), X)
    frozen = FrozenEstimator(featurizers[0])
    for head in ("1fc", "2fc", "3fc", "conv"):
        assert_trained(recipes.cifar10_probe(frozen, head, ONE_EPOCH).fit(X, LABELS), X)
    assert (
        recipes.cifar10_knn(frozen).fit(photos[:, :12, :12], np.arange(24) % 2)[-1].n_features_in_
        == 192 * 4 * 4
    )
    assert frozen.estimator.pool_size == "auto"


def test_alexnet_recipes_run(photos):
    X = photos[:8]
    frozen = FrozenEstimator(recipes.imagenet_aet(ONE_EPOCH, image_size=64).fit(X))
    for recipe in (recipes.imagenet_nonlinear_probe, recipes.places_linear_probe):
        assert_trained(recipe(frozen, "conv5", ONE_EPOCH).fit(X, LABELS), X)
    with pytest.raises(TypeError, match="FrozenEstimator"):
        recipes.places_linear_probe(frozen.estimator)


def test_discoder_recipes_run(photos, digits, documents):
    X = photos[:8]
    for recipe in (recipes.cifar10_discoder, recipes.svhn_discoder):
        model = recipe(ONE_EPOCH).fit(X, [0, 1, 0, 1, -1, -1, -1, -1])
        assert_trained(model, X)
        assert model.sample(2)[0].shape == X[:2].shape
    assert_trained(
        recipes.stl10_classifier(recipes.stl10_discoder(ONE_EPOCH), ONE_EPOCH).fit(X, LABELS), X
    )
    assert_trained(recipes.mnist_discoder(ONE_EPOCH).fit(digits[0][:30]), digits[0][:30])
    assert_trained(recipes.newsgroups_discoder(ONE_EPOCH).fit(documents[0]), documents[0])
