"""The estimators in scikit-learn's searches and cross-validation."""

import re
import textwrap
from pathlib import Path

import numpy as np
import pytest
import sklearn
from helpers import class_name, one_of_each
from numpy.testing import assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import DisCoderClassifier, DisCoderClusterer, metrics


def search_scores(estimator, X, y, **options):
    """With routing on, then off."""
    scores = []
    for routing in (True, False):
        with sklearn.config_context(enable_metadata_routing=routing):
            folds = [(np.arange(18), np.arange(18, 30))]
            search = GridSearchCV(estimator, {}, cv=folds, refit=False, **options).fit(X, y)
        scores.append(search.cv_results_["mean_test_score"][0])
    return scores


@pytest.mark.parametrize("in_pipeline", [False, True])
@pytest.mark.parametrize("estimator", one_of_each(max_epochs=0), ids=class_name)
@pytest.mark.usefixtures("small_fits")
def test_metadata_routing_changes_no_score(estimator, in_pipeline, digits):
    if in_pipeline:
        estimator = make_pipeline(FunctionTransformer(), estimator)
    routed, plain = search_scores(estimator, digits[0][:30], np.arange(30) % 3)
    assert np.isfinite(routed) and routed == plain


@pytest.mark.parametrize("name", [name for name in metrics.__all__ if name.endswith("_scorer")])
def test_metadata_routing_with_our_scorers(name):
    model = make_pipeline(FunctionTransformer(), DisCoderClusterer(3, max_epochs=0, random_state=0))
    X, y = make_blobs(30, random_state=0)
    routed, plain = search_scores(model, X, y, scoring=getattr(metrics, name))
    assert np.isfinite(routed) and routed == plain


def test_weights_are_not_dropped_without_a_word():
    X = make_blobs(30, random_state=0)[0]
    model = make_pipeline(DisCoderClusterer(3, max_epochs=0, random_state=0)).fit(X)
    with (
        sklearn.config_context(enable_metadata_routing=True),
        pytest.raises(ValueError, match="sample_weight"),
    ):
        model.score(X, sample_weight=np.ones(30))


def test_routed_weights_reach_the_classifiers_score():
    X, y = make_blobs(30, random_state=0)
    with sklearn.config_context(enable_metadata_routing=True):
        classifier = DisCoderClassifier(max_epochs=0, random_state=0)
        model = make_pipeline(classifier.set_score_request(sample_weight=True)).fit(X, y)
        right = model.predict(X) == y
        assert model.score(X, y) < 1 == model.score(X, y, sample_weight=right)


def test_the_manuals_held_out_probabilities_have_a_column_for_each_class():
    X, y = make_blobs(90, n_features=4, cluster_std=0.3, random_state=0)
    few = np.where(np.arange(90) % 2, y + 5, -1)
    model = DisCoderClassifier(max_epochs=10, random_state=0)
    manual = Path(__file__).parents[2].joinpath("docs", "tuning.rst").read_text()
    section = manual.partition("With few labels")[2]
    code = re.search(r"code-block:: python\n((?:\n|   .*\n)+)", section)[1]
    exec(textwrap.dedent(code), names := {"model": model, "X": X, "y": few})
    assert names["proba"].shape == (90, 3)
    assert_array_equal(names["proba"].argmax(1), y)

    # What the manual says of cross_val_predict.
    assert_array_equal(cross_val_predict(model, X, few, cv=KFold(2)), y + 5)
    model.set_params(max_epochs=0)
    assert cross_val_predict(model, X, few, cv=2, method="predict_proba").shape == (90, 4)
