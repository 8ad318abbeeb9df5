import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from aetlearn import DisCoderClusterer, metrics


def test_matching_is_the_best_one_and_not_the_greedy_one():
    y_true, y_pred = [0] * 5 + [1] * 2, [0, 0, 0, 1, 1, 0, 0]
    assert metrics.clustering_accuracy(y_true, y_pred) == 4 / 7
    assert metrics.purity(y_true, y_pred) == 5 / 7


@pytest.mark.parametrize("y_true, y_pred", [([], []), ([0, 1], [0]), ([0, float("nan")], [0, 1])])
def test_bad_labels(y_true, y_pred):
    with pytest.raises(ValueError):
        metrics.clustering_accuracy(y_true, y_pred)


def test_scorers_find_the_number_of_topics(documents):
    steps = [
        ("tfidf", TfidfTransformer()),
        ("clu", DisCoderClusterer(max_epochs=60, random_state=0)),
    ]
    names = ["separation", "clustering_accuracy", "purity", "exemplar_accuracy"]
    scoring = {name: getattr(metrics, f"{name}_scorer") for name in names}
    grid = {"clu__n_clusters": [1, 2, 3, 4, 6]}
    search = GridSearchCV(Pipeline(steps), grid, scoring=scoring, refit="separation", cv=2)
    assert search.fit(*documents).best_params_ == {"clu__n_clusters": 3}
    assert search.cv_results_["mean_test_separation"][0] == -1
    for name in names[1:]:
        scores = search.cv_results_[f"mean_test_{name}"]
        assert scores[0] == pytest.approx(1 / 3) and scores[2] > 0.9
