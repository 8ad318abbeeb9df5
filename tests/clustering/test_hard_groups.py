"""Groups of odd shape, size and number, at the defaults."""

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_blobs, make_circles, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from aetlearn import DisCoderClusterer

NUMBER = pytest.mark.parametrize("given", [True, False], ids=["given", "auto"])


def labels_of(X, n_clusters, given=True, **params):
    return DisCoderClusterer(n_clusters if given else "auto", random_state=0, **params).fit_predict(
        X
    )


def apart(sizes, n_columns, gap):
    """Unit Gaussians, every two of which are ``gap`` apart."""
    centres = np.eye(n_columns)[: len(sizes)] * gap / 2**0.5
    return make_blobs(sizes, centers=centres, shuffle=False, random_state=0)


def is_a_cluster(rows, labels):
    return np.array_equal(labels == labels[rows][0], rows)


def stripes():
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    return np.column_stack([rng.uniform(0, 9, 900), rng.normal(y, 0.1)]), y


def round_groups_in_a_plane():
    centres = 7.0 * np.indices((7, 6)).reshape(2, -1).T
    return make_blobs(42 * 40, centers=centres, random_state=0)


SHAPES = {
    "circles": lambda: make_circles(800, noise=0.05, factor=0.5, random_state=0),
    "moons": lambda: make_moons(800, noise=0.06, random_state=0),
    "stripes": stripes,
    "round groups": round_groups_in_a_plane,
    "two dozen rows": lambda: apart([8] * 3, 4, 12),
}


@NUMBER
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(shape, given):
    X, y = SHAPES[shape]()
    assert adjusted_rand_score(y, labels_of(X, y.max() + 1, given)) > 0.97


def spirals():
    turn, y = np.tile(np.linspace(1.5, 8, 100), 3), np.repeat(np.arange(3), 100)
    angle = turn + 2 * np.pi * y / 3
    return turn[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]), y


def rings():
    angle, y = np.tile(np.linspace(0, 2 * np.pi, 101)[1:], 3), np.repeat(np.arange(3), 100)
    return (1 + 0.6 * y[:, None]) * np.column_stack([np.cos(angle), np.sin(angle)]), y


@pytest.mark.parametrize("shape", [spirals, rings, lambda: make_moons((150, 40), random_state=0)])
def test_thin_groups_that_the_graph_links(shape):
    X, y = shape()
    X += np.random.default_rng(0).normal(0, 0.02, X.shape)
    model = DisCoderClusterer(y.max() + 1, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.init_labels_) == 1
    assert np.mean(model.labels_ == model.init_labels_) > 0.97  # a prototype spans five rows


def test_the_number_has_no_ceiling_and_a_reached_bound_is_named():
    X, y = make_blobs(2300, n_features=16, centers=230, center_box=(-20, 20), random_state=0)
    assert adjusted_rand_score(y, labels_of(X, 230, given=False)) == 1
    with pytest.warns(ConvergenceWarning, match="end of n_clusters_range, 3"):
        labels_of(apart([60] * 6, 6, 12)[0], 6, given=False, n_clusters_range=(1, 3))


@NUMBER
def test_a_distant_group_that_a_sample_would_miss(given):
    X, y = apart([20_000, 20_000, 8], 6, 30)
    assert is_a_cluster(y == 2, labels_of(X, 3, given))


def test_a_rare_topic_with_its_own_words():
    rng, y = np.random.default_rng(0), np.r_[np.arange(20_000) % 2, [2] * 15]
    words = 100 * y[:, None] + rng.integers(np.where(y == 2, 30, 100)[:, None], size=(len(y), 8))
    X = sp.csr_array((np.ones(words.size), (np.arange(len(y)).repeat(8), words.ravel())))
    assert is_a_cluster(y == 2, labels_of(X, 3, max_epochs=5))


def test_far_groups_stay_apart_and_scores_keep_falling():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(4), [1000, 1000, 5, 5])
    X = rng.normal(size=(len(y), 2)) + np.array([[0, 0], [10, 0], [1000, 0], [5000, 0]])[y]
    model = DisCoderClusterer(4, random_state=0).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.99
    assert is_a_cluster(y == 2, model.labels_) and is_a_cluster(y == 3, model.labels_)
    assert (np.diff(model.score_samples([[0, 30], [0, 1e3], [0, 1e6]])) < 0).all()


def test_lone_strays_get_no_cluster():
    X, y = apart([200] * 3, 5, 7)
    strays = 60 * np.random.default_rng(0).normal(size=(4, 5))
    assert adjusted_rand_score(y, labels_of(np.vstack([X, strays]), 3)[:600]) > 0.97


@pytest.mark.parametrize("n_copies", [100, 30_000])
@pytest.mark.parametrize("n_clusters", [3, 4, "auto"])
def test_a_pile_of_copies_is_a_cluster_if_there_is_one_to_spare(n_copies, n_clusters):
    X, y = apart([200] * 3, 5, 12)
    labels = labels_of(np.vstack([X, np.full((n_copies, 5), 6.0)]), n_clusters)
    assert adjusted_rand_score(y, labels[:600]) == 1
    assert (labels[-1] in labels[:600]) == (n_clusters == 3)


@pytest.mark.parametrize(("n_piles", "n_clusters"), [(1, 2), (3, 4), (3, 3)])
def test_piles_beside_a_single_group_do_not_divide_it(n_piles, n_clusters):
    X, y = apart([150] * (n_piles + 1), 5, 12)
    X[y > 0] = X[150 * y[y > 0]]
    labels = labels_of(X, n_clusters)
    assert len(set(labels[y == 0])) == 1 and len(set(labels)) == n_clusters


def test_an_age_or_a_code_among_many_ratings_does_not_make_them_counts():
    rng, y = np.random.default_rng(0), np.arange(300) % 3
    X = (2 + y[:, None] + rng.normal(0, 0.6, (300, 60))).round().clip(1, 5)
    assert adjusted_rand_score(y, labels_of(np.c_[X, rng.integers(18, 90, 300)], 3)) > 0.8
    X[7, 3] = 999
    assert adjusted_rand_score(y, labels_of(X, 3)) > 0.8


def test_a_few_stock_answers_stay_out_of_the_groups():
    X, y = apart([40] * 4, 6, 12)
    labels = labels_of(np.vstack([X, X[:10], -3 * np.eye(6)[:3].repeat(25, 0)]), 4, given=False)
    assert adjusted_rand_score(y, labels[:160]) == 1 and not set(labels[-75:]) & set(labels[:160])


def test_log_normal_columns():
    X, y = apart([200] * 3, 4, 8)
    assert adjusted_rand_score(y, labels_of(np.exp(X), 3)) > 0.97


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_counts_in_rows_of_unequal_depth(container):
    rng, y = np.random.default_rng(0), np.arange(450) % 3
    effects = rng.normal(size=(3, 200)) * (rng.random((3, 200)) < 0.2)
    X = rng.poisson(np.exp(rng.normal(0, 2, 200) + effects[y] + rng.normal(0, 0.7, (450, 1))))
    assert adjusted_rand_score(y, labels_of(container(X), 3)) > 0.97


def test_correlated_columns_do_not_count_many_times():
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    loud = 8 * rng.normal(size=(600, 1)) + rng.normal(size=(600, 8))
    assert adjusted_rand_score(y, labels_of(loud + np.outer(y, [2.5, -2.5] * 4), 2)) > 0.97


def test_groups_with_covariances_of_their_own():
    rng, y = np.random.default_rng(0), np.arange(1000) % 2
    X = rng.normal(size=(1000, 6)) * np.where(y[:, None] == np.arange(6) % 2, 1, 0.15)
    assert adjusted_rand_score(y, labels_of(X, 2)) > 0.9
