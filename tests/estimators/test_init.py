"""``init`` says what a clusterer starts from, and no other parameter changes that."""

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import aetlearn
from aetlearn import DisCoderClusterer
from aetlearn._clustering.mixture import Coefficients
from aetlearn.cluster import GraphClustering, LatentClassClustering

X, Y = make_blobs(240, n_features=5, centers=3, random_state=0)
TABLE = pd.DataFrame(X, columns=list("abcde")).assign(kind=np.array(list("pqr"))[Y])
RINGS, RING = make_circles(600, noise=0.04, factor=0.5, random_state=0)


def fitted(rows, n_clusters=3, **params):
    return DisCoderClusterer(n_clusters, random_state=0, **params).fit(rows)


@pytest.fixture
def each_kind(digits, documents):
    texts = [" ".join(f"w{word}" for word in row.indices) for row in documents[0]]
    return {
        "vectors": X,
        "table": TABLE,
        "documents": documents[0],
        "texts": texts,
        "images": digits[0][:100],
    }


KINDS = pytest.mark.parametrize("kind", ["vectors", "table", "documents", "texts", "images"])


@pytest.mark.parametrize(("rows", "cls"), [(X, GraphClustering), (TABLE, LatentClassClustering)])
@pytest.mark.parametrize("n_clusters", [3, "auto"])
def test_on_vectors_and_tables_the_init_does_the_work(rows, cls, n_clusters, tmp_path):
    model = fitted(rows, n_clusters)
    assert type(model.init_) is cls and model.init_.n_clusters_ == 3 and model.n_iter_ == 0
    assert adjusted_rand_score(Y, model.init_labels_) == 1
    assert_array_equal(model.labels_, model.init_labels_)
    model.save(tmp_path / "model")
    loaded = aetlearn.load(tmp_path / "model")
    assert_array_equal(loaded.init_labels_, model.init_labels_)
    assert_array_equal(loaded.init_.labels_, model.init_.labels_)
    if cls is LatentClassClustering:
        assert_array_equal(loaded.init_.predict(rows), model.init_labels_)


@pytest.mark.parametrize(
    "params",
    [{"cluster_prior": "uniform"}, {"n_init": 2}, {"max_epochs": 0}, {"max_epochs": 5}],
    ids=str,
)
def test_no_other_parameter_swaps_the_init_or_the_head(params):
    model = fitted(RINGS, 2, **params)
    assert (model.config_.init, model.config_.encoder) == ("graph", "prototypes")
    assert adjusted_rand_score(RING, model.labels_) > 0.97


def test_the_clusters_are_those_of_the_given_init():
    model = fitted(RINGS, 2, init=(given := KMeans(7)))
    assert model.init_.n_clusters == 2 and given.n_clusters == 7 and not hasattr(given, "labels_")
    assert np.bincount(model.init_labels_) == pytest.approx(np.bincount(model.init_.labels_), abs=5)
    assert adjusted_rand_score(model.init_labels_, model.labels_) > 0.9
    assert adjusted_rand_score(RING, model.labels_) < 0.1  # k-means cannot find rings
    assert_array_equal(fitted(RINGS, 2, init=KMeans()).labels_, model.labels_)


@KINDS
@pytest.mark.parametrize("init", ["graph", "latent_classes", KMeans()], ids=str)
def test_each_init_starts_each_kind_of_input(each_kind, kind, init):
    model = fitted(each_kind[kind], init=init, max_epochs=2, n_init=1)
    assert len(set(model.init_labels_)) == 3
    assert adjusted_rand_score(model.init_labels_, model.labels_) > 0.6


@pytest.mark.parametrize("init", [HDBSCAN(20, copy=True), DBSCAN(0.5)], ids=repr)
@pytest.mark.parametrize("n_clusters", [8, "auto"])
def test_an_init_without_n_clusters_decides_the_number(init, n_clusters):
    model = fitted(X, n_clusters, init=init)
    assert model.n_clusters_ == 3 and adjusted_rand_score(Y, model.labels_) == 1


def test_the_graph_counts_for_an_init_that_cannot():
    assert fitted(X, "auto", init=KMeans()).init_.n_clusters == 3


def test_another_librarys_init_is_pickled_but_not_saved(tmp_path):
    model = fitted(X, init=KMeans())
    joblib.dump(model, tmp_path / "pickle")
    assert isinstance(joblib.load(tmp_path / "pickle").init_, KMeans)
    model.save(tmp_path / "model")
    loaded = aetlearn.load(tmp_path / "model", init=KMeans())
    assert loaded.init_ is None
    assert_array_equal(loaded.predict(X), model.labels_)


@pytest.mark.parametrize("init", ["graph", GraphClustering()], ids=str)
def test_its_parameters_in_a_search(init):
    model, grid = DisCoderClusterer(2, init=init, random_state=0), {"init__n_neighbors": [1, 15]}
    search = GridSearchCV(model, grid, scoring="adjusted_rand_score", cv=2).fit(RINGS, RING)
    assert search.best_estimator_.init_.n_neighbors == 15 and search.best_score_ > 0.97


@KINDS
def test_a_random_init_without_a_view_is_the_papers_method(each_kind, kind):
    model = fitted(each_kind[kind], init="random", view=None, max_epochs=3)
    config, objective = model.config_, model.objective_
    assert model.init_ is None and model.n_iter_ == 3 and config.encoder != "prototypes"
    assert (config.selection, config.view, config.n_init) == ("same_view", None, 1)
    assert (config.n_neighbors, config.symmetric, config.cluster_prior) == (0, False, "uniform")
    assert len(objective.queue.rows) == 3000
    untrained = fitted(each_kind[kind], init="random", view=None, max_epochs=0)
    assert_array_equal(model.init_labels_, untrained.labels_)
    assert model.history_[-1]["discoder_loss"] < model.history_[0]["discoder_loss"] - 0.01


class Noise(ClusterMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.labels_ = np.full(len(X), -1)
        return self


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"init": "k-means++"}, "init must be one of"),
        ({"init": KMeans}, "init must be one of"),
        ({"init": Noise()}, "found no cluster"),
        ({"init": "random", "encoder": "prototypes"}, "starts from a partition"),
        ({"init": DBSCAN(100), "cluster_prior": [1, 1, 1]}, "3 shares, but init found 1"),
    ],
)
def test_what_cannot_work_is_named(params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fitted(X, **params)


def test_hints_need_a_partition():
    with pytest.raises(ValueError, match='init="random" has none'):
        DisCoderClusterer(3, init="random").fit(X, must_link=[[0, 1]])


@pytest.mark.parametrize("init", [GaussianMixture(), make_pipeline(PCA(2), KMeans())])
def test_a_mixture_and_a_pipeline_are_given_the_number(init):
    assert adjusted_rand_score(Y, fitted(X, init=init).labels_) == 1


def test_columns_that_the_init_would_never_read_are_refused():
    with pytest.raises(ValueError, match="on the DisCoderClusterer"):
        fitted(TABLE, init=LatentClassClustering(column_weights={"a": 2}))


def test_a_latent_class_of_duplicates_does_not_give_their_row_away():
    table = pd.DataFrame(np.r_[X[Y < 2], np.full((100, 5), 14.0)], columns=list("abcde"))
    model = LatentClassClustering(3, random_state=0).fit(table)
    own = model.labels_[-1]
    assert np.count_nonzero(model.labels_ == own) == 100
    stored = Coefficients(*model._coefficients)
    mean = np.linalg.solve(-2 * stored.products[own].reshape(5, 5), stored.numbers[own])
    row = model.table_encoder_._read(table, "").evidence(np.array([len(table) - 1])).numbers[0]
    assert 0.01 < np.linalg.norm(mean - row) / np.linalg.norm(row) < 0.3
