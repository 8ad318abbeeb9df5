"""From few labels to a classifier: which rows to label, wrong labels, and unlabelled classes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from aetlearn import DisCoderClassifier
from aetlearn.labeling import suggest_rows

from . import data, peers
from .data import Data
from .runner import Benchmark, Trial, seeded

VECTORS = ("digits", "pendigits", "letter", "isolet")
EMBEDDINGS = ("stackoverflow", "searchsnippets", "banking77", "stl10")
N_ROWS, N_ROUNDS = 3000, 3


def raw_texts(name: str) -> Data:
    found = data.texts(name)
    return Data(np.array(found.text[:N_ROWS], object), found.y[:N_ROWS])


SETS = {
    **{n: lambda _, n=n: data.collection(n).rows(slice(N_ROWS)) for n in VECTORS + EMBEDDINGS},
    "table: segment": lambda _: data.table("segment"),
    "texts: stackoverflow": lambda _: raw_texts("stackoverflow"),
    "images: coil20": lambda _: data.collection("coil20"),
}


def peer_features(trial: Trial) -> Any:
    """Encoded tables, tf-idf or flat pixels, at a root mean square length of one."""
    X = trial.data.X
    if hasattr(X, "columns"):
        X = data.encoded_by_hand(trial.data).X
    elif X.dtype == object:
        return TfidfVectorizer().fit_transform(X)
    else:
        X = peers.dense(trial).fit_transform(X)
    return (X - X.mean(0)) / np.sqrt(X.var(0).sum())


def logistic() -> LogisticRegression:
    return LogisticRegression(C=30, max_iter=10_000)


def with_labels(trial: Trial, rows: Any) -> np.ndarray:
    y = np.full(len(trial.data.y), -1)
    y[rows] = trial.data.y[rows]
    return y


# Which rows to label. A method gives the labels that it asked for, and a class for every row.


def by_discoder(trial: Trial, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return y, DisCoderClassifier(random_state=trial.seed).fit(trial.data.X, y).predict(trial.data.X)


def by_logistic(trial: Trial, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    X = peer_features(trial)
    return y, peers.LabelledOnly(logistic()).fit(X, y).predict(X)


def random_rows(trial: Trial) -> np.ndarray:
    order = np.random.RandomState(trial.seed).permutation(len(trial.data.y))
    return with_labels(trial, order[: N_ROUNDS * trial.data.n_classes])


def suggested_rows(trial: Trial, refit: bool = False) -> np.ndarray:
    X, rows, model = trial.data.X, [], None
    for _ in range(N_ROUNDS):
        y = with_labels(trial, rows)
        if refit and len(set(y[rows])) > 1:
            model = DisCoderClassifier(random_state=trial.seed).fit(X, y)
        rows += list(
            suggest_rows(X, trial.data.n_classes, y=y, classifier=model, random_state=trial.seed)
        )
    return with_labels(trial, rows)


def kmeans_rows(trial: Trial) -> np.ndarray:
    X = peer_features(trial)
    model = KMeans(N_ROUNDS * trial.data.n_classes, random_state=trial.seed).fit(X)
    return with_labels(trial, pairwise_distances_argmin(model.cluster_centers_, X))


def chosen(choose: Callable, classify: Callable, **options: Any) -> Callable[[Trial], Callable]:
    return lambda trial: lambda: classify(trial, choose(trial, **options))


def accuracy_of_chosen(method: Callable, trial: Trial) -> dict:
    y, predicted = trial.timed(method)
    return {"accuracy": (predicted == trial.data.y)[y < 0].mean()}


# Wrong labels and unlabelled classes.


class Peer:
    """Logistic regression with temperature scaling, and the distance to the nearest label."""

    def __init__(self, trial: Trial) -> None:
        self.X, self.folds = peer_features(trial), KFold(10, shuffle=True, random_state=trial.seed)

    def fit(self, _: Any, y: np.ndarray) -> "Peer":
        self.labelled, labels = self.X[y >= 0], y[y >= 0]
        folds = list(self.folds.split(labels))
        self.model = CalibratedClassifierCV(
            logistic(), method="temperature", cv=folds, ensemble=False
        ).fit(self.labelled, labels)
        self.classes_ = self.model.classes_
        held_out = cross_val_predict(
            logistic(), self.labelled, labels, cv=folds, method="predict_proba"
        )
        self.label_confidence_ = np.full(len(y), np.nan)
        own = np.arange(len(labels)), self.classes_.searchsorted(labels)
        self.label_confidence_[y >= 0] = held_out[own]
        return self

    def predict_proba(self, _: Any) -> np.ndarray:
        return self.model.predict_proba(self.X)

    def score_samples(self, _: Any) -> np.ndarray:
        return -pairwise_distances(self.X, self.labelled).min(1)


def calibration_error(confidence: np.ndarray, is_right: np.ndarray, n_bins: int = 10) -> float:
    bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
    return abs(np.bincount(bins, confidence - is_right)).sum() / len(confidence)


def calibration(model: Any, trial: Trial, y: np.ndarray | None = None) -> dict:
    y = data.keep_labels(trial.data.y, 10, trial.seed) if y is None else y
    proba = trial.timed(model.fit, trial.data.X, y).predict_proba(trial.data.X)[y < 0]
    is_right = model.classes_[proba.argmax(1)] == trial.data.y[y < 0]
    error = calibration_error(proba.max(1), is_right)
    return {"calibration error": error, "accuracy": is_right.mean()}


def wrong_labels(model: Any, trial: Trial) -> dict:
    y, rng = data.keep_labels(trial.data.y, 10, trial.seed), np.random.RandomState(trial.seed)
    wrong = rng.choice(np.flatnonzero(y >= 0), round(np.sum(y >= 0) / 10), replace=False)
    y[wrong] = (y[wrong] + rng.randint(1, trial.data.n_classes, len(wrong))) % trial.data.n_classes
    scores = calibration(model, trial, y)
    doubted = np.argsort(model.label_confidence_)[: len(wrong)]
    return {"share wrong": np.isin(doubted, wrong).mean()} | scores


def unlabelled_classes(model: Any, trial: Trial) -> dict:
    X, classes, count = trial.data.X, trial.data.y, trial.data.n_classes
    hidden = np.random.RandomState(trial.seed).permutation(count)[: max(1, round(count / 4))]
    is_known = ~np.isin(classes, hidden)
    y = np.where(is_known, data.keep_labels(classes, 5, trial.seed), -1)
    scores = trial.timed(model.fit, X, y).score_samples(X)
    return {
        "ROC AUC": roc_auc_score(is_known[y < 0], scores[y < 0]),
        "their median confidence": np.median(model.predict_proba(X)[~is_known].max(1)),
    }


CALIBRATION = Benchmark(
    "Ten labels a class. The expected calibration error has ten bins, on the unlabelled rows.",
    SETS,
    {"DisCoderClassifier": seeded(DisCoderClassifier), "logistic": Peer},
    calibration,
    compared=("accuracy", "calibration error"),
)
BENCHMARKS = {
    "chosen_labels": replace(
        CALIBRATION,
        about="Three labels a class on average, scored on the other rows. Suggestions come in "
        "three rounds, from ``y`` alone or also from a classifier that is refitted after each.",
        methods={
            "DisCoder, suggested": chosen(suggested_rows, by_discoder),
            "DisCoder, suggested and refitted": chosen(suggested_rows, by_discoder, refit=True),
            "DisCoder, random": chosen(random_rows, by_discoder),
            "logistic, nearest to KMeans": chosen(kmeans_rows, by_logistic),
            "logistic, random": chosen(random_rows, by_logistic),
        },
        measure=accuracy_of_chosen,
        compared=("accuracy",),
    ),
    "wrong_labels": replace(
        CALIBRATION,
        about="Ten labels a class, a tenth of them changed to another class at random. The share "
        "wrong is among as many most doubted labels. Logistic regression doubts by ten folds.",
        measure=wrong_labels,
        compared=("share wrong", "calibration error", "accuracy"),
    ),
    "unlabelled_classes": replace(
        CALIBRATION,
        about="A quarter of the classes have no label, and the others five. The rows of the former "
        "are to be found. The peer ranks by the distance to the nearest labelled row.",
        measure=unlabelled_classes,
        compared=("ROC AUC", "their median confidence"),
    ),
    "calibration": CALIBRATION,
}
