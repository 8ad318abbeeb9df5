"""Ways to fit a model and score it. Each times the fit, and only ``few_labels`` shows it labels."""

from typing import Any

from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.neighbors import KNeighborsClassifier

from aetlearn.metrics import clustering_accuracy

from . import data, peers
from .runner import Trial


def clusters(model: Any, trial: Trial) -> dict:
    X, y, X_test, y_test, *_ = trial.data
    labels = trial.timed(model.fit_predict, X)
    if X_test is not None:
        y, labels = y_test, model.predict(X_test)
    return {
        "accuracy": clustering_accuracy(y, labels),
        "ARI": adjusted_rand_score(y, labels),
        "NMI": normalized_mutual_info_score(y, labels),
        "clusters": getattr(model, "n_clusters_", len(set(labels))),
    }


def few_labels(model: Any, trial: Trial, per_class: int = 5) -> dict:
    """Score the test set, or without one the rows whose labels were hidden."""
    X, y, X_test, y_test, *_ = trial.data
    few = data.keep_labels(y, per_class, trial.seed)
    trial.timed(model.fit, X, few)
    test = (X[few < 0], y[few < 0]) if X_test is None else (X_test, y_test)
    return {"accuracy": (model.predict(test[0]) == test[1]).mean()}


def features(model: Any, trial: Trial, logistic: bool = False) -> dict:
    X, y, X_test, y_test, *_ = trial.data
    train, test = trial.timed(model.fit_transform, X), model.transform(X_test)
    scores = {"5-NN": KNeighborsClassifier().fit(train, y).score(test, y_test)}
    if logistic:
        # One scale for all columns: standardising each would amplify the near-constant ones.
        centre, scale = train.mean(0), train.var(0).mean() ** 0.5
        linear = peers.logistic().fit((train - centre) / scale, y)
        scores["logistic"] = linear.score((test - centre) / scale, y_test)
    return scores
