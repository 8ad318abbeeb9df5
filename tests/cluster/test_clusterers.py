"""GraphClustering and LatentClassClustering on their own."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from aetlearn.cluster import GraphClustering, LatentClassClustering
from aetlearn.preprocessing import TableEncoder

BOTH = pytest.mark.parametrize("cls", [GraphClustering, LatentClassClustering])
X, Y = make_blobs([300, 100, 40], n_features=5, random_state=0)


def survey(n_rows=600):
    """Three classes that only categories tell apart, with a tenth of the answers missing."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 3
    codes = np.where(rng.random((n_rows, 8)) < 0.8, y[:, None], rng.integers(3, size=(n_rows, 8)))
    frame = pd.DataFrame(np.array(["red", "green", "blue"])[codes], columns=list("abcdefgh"))
    return frame.mask(rng.random(frame.shape) < 0.1), y


@parametrize_with_checks(
    [cls(count) for cls in (GraphClustering, LatentClassClustering) for count in (3, "auto")]
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@BOTH
@pytest.mark.parametrize("n_clusters", [3, "auto"])
def test_unequal_groups_and_new_rows(cls, n_clusters):
    model = cls(n_clusters, random_state=0).fit(X[:300])
    assert model.n_clusters_ == 3 and adjusted_rand_score(Y, model.predict(X)) == 1
    assert_array_equal(model.labels_, model.predict(X[:300]))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@BOTH
def test_rows_beyond_the_sample_and_a_rare_group_among_them(cls):
    rows, y = make_blobs([2000, 2000, 8], centers=30 * np.eye(4)[:3], random_state=0)
    labels = cls(3, max_samples=200, random_state=0).fit_predict(rows)
    assert adjusted_rand_score(y, labels) == 1


@BOTH
def test_the_bounds_of_the_count(cls):
    assert cls("auto", min_cluster_size=60, random_state=0).fit(X).n_clusters_ == 2
    with pytest.warns(ConvergenceWarning, match="end of n_clusters_range, 2"):
        assert cls("auto", n_clusters_range=(1, 2), random_state=0).fit(X).n_clusters_ == 2


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-25, 0), (1e25, 0), (1, 1.7e9)])
def test_the_graph_follows_curved_groups_in_any_unit(scale, shift):
    rows, y = make_circles(800, noise=0.05, factor=0.5, random_state=0)
    labels = GraphClustering(2, random_state=0).fit_predict(rows * scale + shift)
    assert adjusted_rand_score(y, labels) > 0.97


def test_the_graph_prefers_given_shares():
    rows, y = make_blobs([200, 100, 100], centers=[[0, 0], [9, 0], [40, 0]], random_state=0)
    sizes = [
        np.bincount(GraphClustering(2, cluster_prior=prior, random_state=0).fit_predict(rows))
        for prior in ("auto", [0.25, 0.75], [0.75, 0.25])
    ]
    assert [sorted(sizes[0]), *map(list, sizes[1:])] == [[100, 300], [100, 300], [300, 100]]
    even = GraphClustering(4, cluster_prior="uniform", random_state=0).fit_predict(rows)
    assert np.bincount(even).min() > 70 and len(set(even[y == 0])) == 2


def test_latent_classes_of_categories_with_missing_values():
    frame, y = survey()
    model = LatentClassClustering(3, random_state=0).fit(frame[:400])
    assert model.table_encoder_.column_kinds_["a"] == "category"
    later = frame[400:].assign(h="a new answer")[list("hgfedcba")]
    with pytest.warns(UserWarning, match=r"\['h'\] of X are empty, or hold only values"):
        assert adjusted_rand_score(y[400:], model.predict(later)) > 0.9


def test_in_a_pipeline_and_a_search():
    frame, y = survey(300)
    for model in (
        make_pipeline(TableEncoder(), GraphClustering(random_state=0)),
        make_pipeline(LatentClassClustering(random_state=0)),
    ):
        name = f"{model.steps[-1][0]}__n_clusters"
        search = GridSearchCV(model, {name: [2, 3, 6]}, scoring="adjusted_rand_score", cv=2)
        assert search.fit(frame, y).best_params_ == {name: 3} and search.best_score_ > 0.85
