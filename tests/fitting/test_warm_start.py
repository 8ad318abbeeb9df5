"""Training further does not leave a clusterer worse than it was."""

import numpy as np
import pytest
from generated import groups_of_each_kind
from numpy.testing import assert_array_equal
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from aetlearn import DisCoderClusterer
from aetlearn.metrics import clustering_accuracy

FAR_TOO_FAST = {"learning_rate": 100.0, "max_epochs": 5}


@pytest.mark.parametrize("kind", ["vectors", "table", "images"])
def test_a_warm_start_that_ruins_the_clusters_is_undone(kind):
    X, _, params = groups_of_each_kind(kind, 4)
    model = DisCoderClusterer(4, cluster_prior="learn", random_state=0, **params).fit(X)
    labels, probabilities, prior = model.labels_, model.predict_proba(X), model.cluster_prior_
    with pytest.warns(ConvergenceWarning, match="worse, so it was undone"):
        model.set_params(warm_start=True, **FAR_TOO_FAST).fit(X)
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict_proba(X), probabilities)
    assert np.allclose(model.cluster_prior_, prior)


def test_so_is_such_training_of_prototypes_in_a_first_fit():
    X = load_digits(n_class=5).data[:400]
    untrained, trained = (
        DisCoderClusterer(5, random_state=0, **each) for each in ({}, FAR_TOO_FAST)
    )
    assert_array_equal(trained.fit_predict(X), untrained.fit_predict(X))


def test_a_warm_start_that_helps_is_kept():
    X, y = load_digits(n_class=5, return_X_y=True)
    model = DisCoderClusterer(5, init="random", max_epochs=1, warm_start=True, random_state=0)
    first = clustering_accuracy(y, model.fit_predict(X))
    assert clustering_accuracy(y, model.set_params(max_epochs=20).fit_predict(X)) > first + 0.1


@pytest.mark.filterwarnings("error")
def test_short_texts_keep_their_topics_without_any_undoing():
    # One keyword tells the topic, so half of a text's words often lack it.
    rng, y = np.random.default_rng(0), np.arange(400) % 8
    texts = [" ".join([f"topic{k}", *(f"w{w}" for w in rng.integers(400, size=5))]) for k in y]
    model = DisCoderClusterer(8, max_epochs=100, warm_start=True, random_state=0)
    first = model.fit_predict(texts, seeds=y)
    assert np.mean(first == y) > 0.95
    assert np.mean(model.fit_predict(texts) == y) > 0.95
