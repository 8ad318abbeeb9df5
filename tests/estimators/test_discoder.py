import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_blobs
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from aetlearn import AETFeaturizer, DisCoderClassifier, DisCoderClusterer
from aetlearn.metrics import clustering_accuracy


def clusterer(n_clusters, **params):
    return DisCoderClusterer(n_clusters, **{"random_state": 0, **params})


def assert_restarts_learn(model):
    """On easy data even untrained heads can be mixed into the graph's partition."""
    losses = [epoch["discoder_loss"] for epoch in model.history_]
    assert losses[len(losses) // 3 - 1] < losses[0] - 0.05


@pytest.mark.parametrize("seed", range(3))
def test_the_discoder_loss_alone_finds_clusters(seed):
    X, y = load_wine(return_X_y=True)
    model = clusterer(3, selection="same_view", n_init=1, max_epochs=60, random_state=seed).fit(X)
    assert model.config_.init == "random"
    assert clustering_accuracy(y, model.labels_) > 0.8
    # From log(n) at uniform outputs to near log(n / 3) at confident and balanced ones.
    assert model.history_[-1]["discoder_loss"] < np.log(len(X) / 3) + 0.2


def test_digits_sorted_by_class(digits):
    order = np.argsort(digits[1][:900])
    X, y = digits[0][order], digits[1][order]
    model = clusterer(10, max_epochs=20).fit(X)
    untrained = clusterer(10, init="random", max_epochs=0).fit(X)
    assert (
        clustering_accuracy(y, model.labels_)
        > 0.75
        > 0.4
        > clustering_accuracy(y, untrained.labels_)
    )
    assert model.score(X) > untrained.score(X) + 0.5
    assert_restarts_learn(model)
    assert_array_equal(model.labels_, model.predict(X))
    assert_array_equal(model.cluster_sizes_, np.bincount(model.labels_))
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(1), 1, rtol=1e-5)
    assert_array_equal(np.exp(model.transform(X)), probabilities)
    for cluster, rows in enumerate(model.typical_rows(X, 5)):
        assert model.labels_[rows].tolist() == [cluster] * 5
        assert probabilities[rows, cluster].min() >= np.median(
            probabilities[model.labels_ == cluster, cluster]
        )


@pytest.mark.parametrize("offset", [0, 1e5])
def test_the_first_partition_of_columns_in_different_units(offset):
    X, y = load_wine(return_X_y=True)
    X[:, 3] += offset
    model = clusterer(3).fit(X)
    assert clustering_accuracy(y, model.labels_) > 0.9


@pytest.mark.parametrize("encoder", ["mlp", "linear"])
def test_a_networks_restarts_learn_on_vectors(encoder):
    X, y = load_wine(return_X_y=True)
    model = clusterer(3, encoder=encoder, max_epochs=60).fit(X)
    assert clustering_accuracy(y, model.labels_) > 0.9
    assert_restarts_learn(model)


@pytest.mark.parametrize("asked, encoder", [("auto", "prototypes"), ("linear", "linear")])
def test_an_embedding_with_many_directions(asked, encoder):
    X, y = make_blobs(600, n_features=200, centers=5, cluster_std=16, random_state=0)
    model = clusterer(5, encoder=asked).fit(X)
    assert model.config_.encoder == encoder
    assert clustering_accuracy(y, model.labels_) > 0.9


def test_the_init_finds_groups_in_fewer_rows_than_columns():
    X, y = make_blobs(200, n_features=500, centers=5, cluster_std=22, random_state=0)
    assert clustering_accuracy(y, clusterer(5).fit_predict(X)) > 0.9


def test_principal_components_keep_their_scales():
    X, y = make_blobs(300, n_features=100, centers=4, cluster_std=2, random_state=0)
    components = PCA().fit_transform(X)
    model = clusterer(4, max_epochs=60).fit(components)
    scaled = model.encoder_.rescale(torch.tensor(components).float()).numpy()
    assert_allclose(scaled.std(0), components.std(0) / components.std(), rtol=0.01)
    assert clustering_accuracy(y, model.labels_) > 0.95


def test_the_first_partition_of_aet_features(digits):
    X, y = digits[0][:150], digits[1][:150]
    features = AETFeaturizer(random_state=0).fit_transform(X)
    model = clusterer(10).fit(features)
    assert clustering_accuracy(y, model.labels_) > 0.75


@pytest.mark.parametrize("prior", ["learn", [0.08, 0.9, 0.02]])
def test_unequal_groups_are_kept_and_the_prior_has_their_shares(prior):
    X, y = make_blobs([900, 80, 20], n_features=10, random_state=0)
    model = clusterer(3, cluster_prior=prior, max_epochs=80).fit(X)
    assert clustering_accuracy(y, model.labels_) > 0.99
    assert_allclose(model.cluster_prior_, model.cluster_sizes_ / 1000, atol=0.02)


@pytest.mark.parametrize("prior", ["uniform", "learn"])
def test_constant_features_warn_with_the_count_and_score_worst(prior):
    with pytest.warns(ConvergenceWarning, match="Only 1 of n_clusters=3"):
        model = clusterer(3, max_epochs=5, cluster_prior=prior).fit(np.ones((30, 4)))
    assert model.score(np.ones((30, 4))) == 0


def test_one_cluster_and_too_many():
    model = clusterer(1, max_epochs=3).fit(np.eye(5))
    assert_array_equal(model.predict_proba(np.eye(5)), np.ones((5, 1)))
    assert model.score(np.eye(5)) == 0
    with pytest.raises(ValueError, match="n_samples=5 should be >= n_clusters=6"):
        clusterer(6).fit(np.eye(5))


@pytest.mark.parametrize("prior", ["even", [0.5, 0.5], [1, 0, 1]])
def test_bad_prior(prior):
    with pytest.raises(ValueError, match="cluster_prior"):
        clusterer(3, cluster_prior=prior).fit(np.eye(5))


def test_search_without_labels_prefers_the_trained_model(documents):
    search = GridSearchCV(clusterer(3), {"max_epochs": [0, 40]}, cv=2).fit(documents[0])
    assert search.best_params_ == {"max_epochs": 40}
    assert search.best_score_ > 0.9 * np.log(3)


@pytest.mark.usefixtures("small_fits")
def test_augmentation_can_be_weakened_switched_off_or_replaced(digits):
    X, seen = digits[0][:40], []

    def identity(images):
        seen.append((images.min(), images.max()))
        return images

    full, weak, off, own = (
        clusterer(3, max_epochs=1, view=view, selection="same_view").fit_transform(X)
        for view in ("auto", 0.5, None, identity)
    )
    assert_array_equal(off, own)
    assert not np.allclose(weak, off) and not np.allclose(weak, full)
    assert np.min(seen) == 0 and np.max(seen) == 1


@pytest.mark.parametrize("layout", ["flat", "grey", "channels last", "channels first"])
@pytest.mark.usefixtures("small_fits")
def test_samples_have_the_inputs_layout_and_range(photos, layout):
    X = {"flat": photos.reshape(24, -1), "grey": photos[:, :8, :8, 0], "channels last": photos}.get(
        layout, photos.transpose(0, 3, 1, 2)
    )
    shape = (20, 24, 3) if layout == "flat" else None
    model = clusterer(3, regularizer="generator", max_epochs=2, image_shape=shape).fit(X)
    samples, labels = model.sample(7)
    assert samples.shape == (7, *X.shape[1:]) and labels.shape == (7,)
    assert X.min() <= samples.min() < samples.max() <= X.max() and samples.max() > 10
    assert_array_equal(model.sample(7)[0], samples)


def test_sample_needs_a_generator(documents):
    assert not hasattr(clusterer(3), "sample")
    with pytest.raises(ValueError, match="negative_sampling"):
        clusterer(3, regularizer="generator").fit(documents[0])


def test_generated_digits_look_like_their_cluster(digits):
    X = digits[0][np.isin(digits[1], [0, 1, 4])][:240]
    quick = {"max_epochs": 20, "n_init": 1, "image_size": 8}
    model = clusterer(3, regularizer="generator", **quick).fit(X)
    samples, labels = model.sample(150)
    real, samples = X.reshape(240, 64), samples.reshape(150, 64)
    assert KNeighborsClassifier().fit(real, model.labels_).score(samples, labels) > 0.85
    # Noise, too, has a nearest cluster. A digit is as near to its centre as real ones are.
    centres = np.stack([real[model.labels_ == cluster].mean(0) for cluster in range(3)])
    spread = np.linalg.norm(real - centres[model.labels_], axis=1).mean()
    assert np.linalg.norm(samples - centres[labels], axis=1).mean() < 1.1 * spread
    assert np.mean([samples[labels == cluster].std(0).mean() for cluster in range(3)]) > 0.3


def test_samples_belong_to_their_class():
    X, y = make_blobs(300, n_features=4, random_state=0)
    names = np.array(["a", "b", "c"], dtype=object)[y]
    names[30:] = -1
    model = DisCoderClassifier(regularizer="generator", max_epochs=100, random_state=0)
    samples, labels = model.fit(X, names).sample(150)
    assert model.classes_.tolist() == ["a", "b", "c"]
    for number, name in enumerate("abc"):
        assert np.linalg.norm(samples[labels == name].mean(0) - X[y == number].mean(0)) < 2.5


@pytest.mark.parametrize("kind", ["images", "vectors", "documents"])
def test_unlabelled_rows_help(digits, documents, kind):
    X, y = documents if kind == "documents" else (digits[0][:700], digits[1][:700])
    X = X.reshape(700, 64) if kind == "vectors" else X
    count = len(np.unique(y))  # the first rows are one of each class
    few = np.where(np.arange(len(y)) < count, y, -1)
    model = DisCoderClassifier(max_epochs=15 if kind == "images" else 60, random_state=0)
    alone = model.fit(X[:count], y[:count]).score(X, y)
    assert model.fit(X, few).score(X, y) > alone + 0.1
    assert model.score(X, few) == np.mean(model.predict(X[:count]) == y[:count])


def test_bad_labels():
    model = DisCoderClassifier(max_epochs=1)
    assert model.fit(np.eye(4), ["a", -1, "b", -1]).classes_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match='string "-1"'):
        model.fit(np.eye(4), np.array(["a", -1, "b", -1]))
    with pytest.raises(ValueError, match="no labelled row"):
        model.fit(np.eye(4), [-1] * 4)
    with pytest.raises(ValueError, match=r"\['c'\]"):
        model.partial_fit(np.eye(4), ["a", "c", "b", -1])
    for wrapped in (np.array(["0", "-", "1", "-"]), np.array([0, 255, 1, 255], np.uint8)):
        with pytest.raises(ValueError, match="-1"):
            model.fit(np.eye(4), wrapped)


def test_minus_one_among_the_declared_classes_is_no_class():
    y = [0, -1, 1, -1]
    model = DisCoderClassifier().partial_fit(np.eye(4), y, classes=np.unique(y))
    assert model.partial_fit(np.eye(4), [-1] * 4, classes=np.unique(y)).classes_.tolist() == [0, 1]
