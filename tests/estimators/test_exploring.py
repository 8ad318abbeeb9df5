"""Finding the number of clusters, merging them, and telling typical rows."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from numpy.testing import assert_allclose, assert_array_equal
from saved_models.make import inputs
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import aetlearn
from aetlearn import DisCoderClusterer
from aetlearn._clustering.tree import Tree
from aetlearn.metrics import clustering_accuracy

SEEDS = pytest.mark.parametrize("seed", range(2))


def auto(**params):
    return DisCoderClusterer("auto", **{"max_epochs": 20, "random_state": 0, **params})


@SEEDS
@pytest.mark.parametrize("centers", [None, 8 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0]])])
def test_the_number_of_unequal_blobs(seed, centers):
    X, y = make_blobs([900, 300, 300, 80, 40], n_features=10, centers=centers, random_state=seed)
    model = auto(random_state=seed).fit(X)
    assert model.n_clusters_ == model.config_.n_clusters == 5 and model.n_clusters == "auto"
    assert adjusted_rand_score(y, model.labels_) > 0.98


def test_the_number_of_topics_and_of_kinds_of_image(documents, digits):
    model = auto(max_epochs=60).fit(documents[0])
    assert model.n_clusters_ == 3 and clustering_accuracy(documents[1], model.labels_) > 0.95
    rows = np.flatnonzero(np.isin(digits[1], [0, 3, 6]))[:300]
    model = auto(max_epochs=3).fit(digits[0][rows])
    assert model.n_clusters_ == 3 and clustering_accuracy(digits[1][rows], model.labels_) > 0.95


@SEEDS
@pytest.mark.parametrize("draw", ["standard_normal", "random"])
@pytest.mark.parametrize("shape", [(500, 2), (500, 10), (200, 100)])
def test_rows_without_clusters_get_a_warning(seed, draw, shape):
    X = getattr(np.random.default_rng(seed), draw)(shape)
    with pytest.warns(ConvergenceWarning, match="uniform noise"):
        model = auto(max_epochs=1, random_state=seed).fit(X)
    assert len(model.children_) == model.n_clusters_ - 1
    assert np.isfinite(model.score_samples(X)).all()


def test_few_distinct_rows_are_the_groups():
    assert auto().fit(np.eye(3).repeat(20, 0)).cluster_sizes_.tolist() == [20, 20, 20]
    assert auto().fit(10 * np.eye(14).repeat(20, 0)).n_clusters_ == 14


@pytest.mark.parametrize("X", [np.ones((30, 2)), np.random.RandomState(0).randn(1000, 5)])
def test_one_blob_is_one_cluster(X):
    with pytest.warns(ConvergenceWarning, match="uniform noise"):
        model = auto().fit(X)
    assert model.n_clusters_ == 1 and not model.predict(X).any()


@pytest.mark.parametrize(
    "params, counts",
    [
        ({"n_clusters_range": (2, 3)}, (2, 3)),
        ({"n_clusters_range": (7, 9)}, (7, 8, 9)),
        ({"min_cluster_size": 60}, (2, 3)),
    ],
)
def test_bounds(params, counts):
    X, _ = make_blobs([200, 100, 100, 30, 20], n_features=10, random_state=0)
    model = auto(**params).fit(X)
    assert model.n_clusters_ in counts and model.predict_proba(X).shape[1] == model.n_clusters_
    assert model.cluster_sizes_.min() >= model.min_cluster_size
    assert_array_equal(model.labels_, model.predict(X))


@pytest.mark.parametrize(
    "params",
    [
        {"n_clusters_range": (5, 2)},
        {"n_clusters_range": (2.5, 9)},
        {"n_clusters_range": (30, 40)},
        {"min_cluster_size": 0},
        {"cluster_prior": [0.5, 0.5]},
    ],
)
def test_bad_bounds_are_named(params):
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        auto(**params).fit(np.eye(20))


@pytest.fixture(scope="module")
def fine(digits):
    X = digits[0].reshape(-1, 64)
    return X, digits[1], DisCoderClusterer(30, max_epochs=30, random_state=0).fit(X)


def test_the_tree_is_one_that_scipy_accepts(fine):
    model = fine[2]
    merges = np.column_stack([model.children_, model.distances_, np.ones(29)])
    assert is_valid_linkage(merges) and is_monotonic(merges)


def test_thirty_clusters_of_digits_merge_to_the_ten(fine):
    X, y, model = fine
    before = pickle.dumps(model)
    merged = model.merge(10)
    assert pickle.dumps(model) == before
    assert (
        clustering_accuracy(y, merged.labels_) > 0.8 > 0.7 > clustering_accuracy(y, model.labels_)
    )
    assert_array_equal(merged.labels_, merged.predict(X))
    assert len(set(zip(model.labels_, merged.labels_, strict=True))) == len(set(model.labels_))
    assert merged.n_clusters == merged.n_clusters_ == len(merged.get_feature_names_out()) == 10
    assert_array_equal(merged.cluster_sizes_, np.bincount(merged.labels_))
    assert_allclose(merged.distances_, model.distances_[-9:])
    assert_array_equal(merged.merge(4).predict(X), model.merge(4).predict(X))
    assert_array_equal(model.merge(30).predict(X), model.labels_)
    assert not model.merge(1).predict(X).any()


def test_named_clusters_are_joined_and_the_others_stay(fine):
    X, _, model = fine
    groups = np.array([0, 1, 2, 1, 0, 0, *range(3, 27)])
    merged = model.merge([[4, 0, 5], [1, 3]])
    assert_array_equal(merged.predict(X), groups[model.labels_])
    assert_allclose(merged.cluster_prior_, np.bincount(groups, model.cluster_prior_))
    assert (np.diff(merged.distances_) >= 0).all() and len(merged.children_) == 26


@pytest.mark.parametrize(
    "wanted, words",
    [
        (0, "at least 1"),
        (31, "at most 30"),
        ([[0, 30]], "at most 29"),
        ([0, 1], "lists of"),
        ("all", "an integer"),
    ],
)
def test_bad_merges_are_named(fine, wanted, words):
    with pytest.raises((ValueError, TypeError), match=words):
        fine[2].merge(wanted)


def test_a_merged_model_is_like_any_other(fine, tmp_path):
    X, y, model = fine
    merged = model.merge(10)
    merged.save(tmp_path / "merged")
    for other in aetlearn.load(tmp_path / "merged"), pickle.loads(pickle.dumps(merged)):
        assert_array_equal(other.predict_proba(X), merged.predict_proba(X))
        assert_array_equal(other.score_samples(X), model.score_samples(X))
    exported = merged.to_torch()(torch.tensor(X).float()).detach()
    assert_allclose(exported, merged.transform(X), atol=1e-3)
    merged.set_params(warm_start=True, max_epochs=2).fit(X).partial_fit(X)
    assert clustering_accuracy(y, merged.labels_) > 0.8
    assert_array_equal(merged.merge(10).predict(X), merged.labels_)
    assert clone(merged).fit(X[:100]).n_clusters_ == 10


def test_merged_topics_keep_their_words(documents):
    model = DisCoderClusterer(3, max_epochs=60, random_state=0).fit(documents[0])
    model.partial_fit(documents[0][:1])  # which must not replace what the fit found
    words, merged = np.arange(380).astype(str), model.merge([[0, 2]])
    fine, coarse = model.top_words(words, 3), merged.top_words(words, 6)
    assert set(coarse[0]) == {*fine[0], *fine[2]} and coarse[1][:3] == fine[1]


def test_a_merged_generator_samples_from_all_parts():
    X, _ = make_blobs(150, centers=[[0, 0], [10, 0], [0, 10]], random_state=0)
    model = DisCoderClusterer(3, regularizer="generator", max_epochs=100, random_state=0).fit(X)
    samples, labels = model.merge([[0, 2]]).sample(200)
    assert set(labels) == {0, 1}
    assert np.bincount(model.predict(samples[labels == 0]), minlength=3)[[0, 2]].min() > 20


def test_small_clusters_join_their_nearest_down_to_the_bound():
    places = np.array([0.0, 1, 5, 20])
    tree = Tree.by_average_linkage(abs(places - places[:, None]))
    assert tree.absorb_small(np.array([50, 0, 50, 2]), 5, 1).tolist() == [0, 0, 1, 0]
    assert tree.absorb_small(np.array([50, 0, 50, 2]), 5, 3).tolist() == [0, 0, 1, 2]


def test_rows_of_a_class_that_is_rare_or_new_are_untypical(digits):
    X, y = digits[0].reshape(-1, 64), digits[1]
    rows = np.concatenate([np.flatnonzero(y[:1000] < 8), np.flatnonzero(y == 8)[:10]])
    model = DisCoderClusterer(8, max_epochs=20, random_state=0).fit(X[rows])
    assert roc_auc_score(y[rows] < 8, model.score_samples(X[rows])) > 0.85
    scores = model.score_samples(X[1000:])
    assert roc_auc_score(y[1000:] < 8, scores) > 0.8
    assert_allclose(model.score_samples(X[1000:1001]), scores[:1], rtol=1e-5)
    # Far out along a cluster's own direction, where its probability is one.
    with pytest.warns(UserWarning, match="same units"):
        assert model.score_samples(4 * X[:50]).max() < scores.min()


def test_scrambled_documents_and_images_are_untypical(documents, digits):
    rng, X = np.random.default_rng(0), documents[0]
    model = DisCoderClusterer(3, max_epochs=30, random_state=0).fit(X)
    scrambled = sp.csr_array(rng.permuted(X.toarray(), axis=1))
    assert np.quantile(model.score_samples(scrambled), 0.9) < model.score_samples(X).min()
    X = digits[0][:300]
    model = DisCoderClusterer(10, max_epochs=5, random_state=0).fit(X)
    scrambled = rng.permuted(X.reshape(300, 64), axis=1).reshape(X.shape)
    assert np.median(model.score_samples(scrambled)) < np.quantile(model.score_samples(X), 0.05)


def test_a_repeated_row_is_not_stored_as_a_centre():
    X = np.vstack([make_blobs(100, n_features=4, centers=2, random_state=0)[0], [[40] * 4] * 8])
    scores = DisCoderClusterer(3, max_epochs=20, random_state=0).fit(X).score_samples(X)
    assert scores.argmin() == 100


@pytest.mark.parametrize("name", ["clusterer", "clusterer-documents", "generator-vectors"])
def test_a_model_of_the_first_release_can_be_explored(name):
    model = aetlearn.load(Path(__file__).parents[1] / f"saved_models/format1/{name}.safetensors")
    X = inputs(name)[0]
    assert model.n_clusters_ == 3 and model.children_.shape == (2, 2)
    assert_array_equal(model.merge(2).predict(X), model.merge(2).labels_)
    assert np.ptp(model.score_samples(X)) > 0
