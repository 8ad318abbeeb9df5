"""Correcting a clustering and keeping it: hints, ``split`` and ``update``.

The true classes answer the questions here, and choose the seeds and the clusters to merge.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score, euclidean_distances, f1_score
from sklearn.metrics.cluster import contingency_matrix

from aetlearn import DisCoderClusterer
from aetlearn.metrics import clustering_accuracy

from . import data, peers
from .raw import TABLES
from .runner import Benchmark, Trial
from .suite import collections

ANSWERS_PER_CLUSTER, ROUNDS = 10, 4
_ROWS_OF_A_MONTH = 300
_MANY_CLASSES = ("tweet", "banking77", "clinc150", "massive_intent", "arxiv", "imagen")
_OF_MANY_KINDS = ("digits", "pendigits", "isolet", "stackoverflow", "banking77", "stl10")
_MONTHLY = ("stackoverflow", "banking77", "clinc150", "digits", "stl10")


def kept(trial: Trial, name: str, compute: Callable, last: dict = {}) -> object:  # noqa: B006
    """Cache a result for all methods of one set and seed."""
    if last.get("data") is not trial.data or last["seed"] != trial.seed:
        last.clear()
        last.update(data=trial.data, seed=trial.seed)
    if name not in last:
        last[name] = compute()
    return last[name]


def fit(trial: Trial, rows: object = slice(None), **hints: object) -> DisCoderClusterer:
    X, y = trial.data.X[rows], trial.data.y[rows]
    return DisCoderClusterer(len(set(y)), random_state=trial.seed).fit(X, **hints)


def first_fit(trial: Trial) -> DisCoderClusterer:
    return kept(trial, "first fit", partial(fit, trial))


def answered(trial: Trial, wrong: float = 0.0, suggested: bool = True) -> tuple:
    """The last model, the pairs and their answers."""
    (X, y, *_), rng = trial.data, np.random.RandomState(trial.seed)
    model, pairs, same = first_fit(trial), np.empty((0, 2), int), np.empty(0, bool)
    n_rounds, total = ROUNDS if suggested else 1, ANSWERS_PER_CLUSTER * trial.data.n_classes
    for step in range(1, n_rounds + 1):
        count = total * step // n_rounds - len(pairs)
        new = model.suggest_pairs(X, count) if suggested else _random_pairs(len(y), count, rng)
        answers = (y[new[:, 0]] == y[new[:, 1]]) ^ (rng.rand(len(new)) < wrong)
        pairs, same = np.r_[pairs, new], np.r_[same, answers]
        model = fit(trial, must_link=pairs[same], cannot_link=pairs[~same])
    return model, pairs, same


def _random_pairs(n_rows: int, count: int, rng: np.random.RandomState) -> np.ndarray:
    first = rng.randint(n_rows, size=count)
    return np.column_stack([first, (first + rng.randint(1, n_rows, count)) % n_rows])


def true_answers(trial: Trial) -> tuple:
    return kept(trial, "answers", partial(answered, trial))


def pairwise_constrained_kmeans(trial: Trial) -> np.ndarray:
    """PCKMeans (Basu, Banerjee and Mooney). A violated pair costs the mean inertia of a row."""
    _, pairs, same = true_answers(trial)
    pipeline = peers.dense(trial, peers.kmeans(trial)).fit(trial.data.X)
    X, start = pipeline[:-1].transform(trial.data.X), pipeline[-1]
    labels, centres, weight = start.labels_.copy(), start.cluster_centers_, start.inertia_ / len(X)
    ends, costs = np.r_[pairs, pairs[:, ::-1]], np.tile(np.where(same, -weight, weight), 2)
    for _ in range(30):
        before, squares = labels, euclidean_distances(X, centres, squared=True)
        labels = squares.argmin(1)
        labels[ends[:, 0]] = before[ends[:, 0]]
        for row in np.unique(ends):
            own = ends[:, 0] == row
            penalties = np.bincount(labels[ends[own, 1]], costs[own], len(centres))
            labels[row] = (squares[row] + penalties).argmin()
        if np.array_equal(labels, before):
            break
        for cluster in np.unique(labels):
            centres[cluster] = X[labels == cluster].mean(0)
    return labels


def rare_class(trial: Trial, n_seeds: int) -> dict:
    (X, y, *_), rng = trial.data, np.random.RandomState(trial.seed)
    chosen = rng.choice(np.flatnonzero(np.bincount(y) >= 25))
    rows = np.r_[rng.permutation(np.flatnonzero(y == chosen))[:25], np.flatnonzero(y != chosen)]
    seeds = np.where(np.arange(len(rows)) < n_seeds, 0, -1)
    labels = DisCoderClusterer("auto", random_state=trial.seed).fit_predict(X[rows], seeds=seeds)
    candidates = [0] if n_seeds else set(labels[:25])
    return {"F1": max(f1_score(y[rows] == chosen, labels == own) for own in candidates)}


def split_again(trial: Trial, by_kmeans: bool = False) -> dict:
    (X, y, *_), model, scores, moved = trial.data, first_fit(trial), [], 0
    homes = contingency_matrix(y, model.labels_).argmax(1)
    for pair in np.random.RandomState(trial.seed).permutation(len(homes))[:6].reshape(3, 2):
        merged, cluster = model.merge([homes[pair]]), homes[pair].min()
        inside, labels = merged.labels_ == cluster, merged.labels_.copy()
        if by_kmeans:
            parts = peers.dense(trial, peers.kmeans(trial).set_params(n_clusters=2))
            labels[inside] = parts.fit_predict(X[inside])
        else:
            labels = trial.timed(merged.split, cluster, X).labels_
        scored = inside & np.isin(y, pair)
        scores.append(adjusted_rand_score(y[scored], labels[scored]))
        moved += np.count_nonzero((labels != merged.labels_) & ~inside)
    return {"ARI": np.mean(scores), "other rows moved": moved}


def next_month(trial: Trial) -> dict:
    (X, y, *_), rng = trial.data, np.random.RandomState(trial.seed)
    is_new = np.isin(y, rng.permutation(y.max() + 1)[: round(trial.data.n_classes / 5)])
    later = rng.rand(len(y)) < 0.5
    old = ~later & ~is_new
    model = fit(trial, old)
    updated, same = trial.timed(model.update, X[later]), model.update(X[later & ~is_new])
    scores = {
        "old rows kept": np.mean(updated.predict(X[old]) == model.labels_),
        "F1 of new rows": f1_score(is_new[later], updated.labels_ >= model.n_clusters_),
        "false new rows": np.mean(same.labels_ >= model.n_clusters_),
    }
    updated, rows = model, np.flatnonzero(later & ~is_new)
    for month in np.array_split(rng.permutation(rows), 12):
        updated = updated.update(X[month])
    first, last = (clustering_accuracy(y[~is_new], m.predict(X[~is_new])) for m in (model, updated))
    return scores | {"first accuracy": first, "accuracy after twelve": last}


def two_years(trial: Trial) -> dict:
    (X, y, *_), rng = trial.data, np.random.RandomState(trial.seed)
    old, held_out = np.array_split(rng.permutation(len(y)), 2)

    def dated(rows: np.ndarray, month: int) -> Any:
        days = np.cumsum([30 * (month + rng.rand(len(rows))), rng.exponential(3, len(rows))], 0)
        opened, closed = np.datetime64("2024-01-01") + (86400 * days).astype("m8[s]")
        return X.iloc[rows].assign(opened=opened, closed=closed)

    first = dated(old, 0)
    updated = model = DisCoderClusterer(len(set(y[old])), random_state=trial.seed).fit(first)
    for month in range(1, 25):
        rows = rng.permutation(held_out)[: min(_ROWS_OF_A_MONTH, len(held_out) // 2)]
        updated = updated.update(dated(rows, month))
    return {
        "false new clusters": updated.n_clusters_ - model.n_clusters_,
        "old rows kept": np.mean(updated.predict(first) == model.labels_),
    }


def methods(**functions: Callable) -> dict[str, Callable]:
    return {name: lambda _, function=function: function for name, function in functions.items()}


def accuracy(labels_of: Callable, trial: Trial) -> dict:
    return {"accuracy": clustering_accuracy(trial.data.y, labels_of(trial))}


def as_scored(scores_of: Callable, trial: Trial) -> dict:
    return scores_of(trial)


OURS = "DisCoderClusterer"
BENCHMARKS = {
    "hints": Benchmark(
        "Ten answers for each cluster, on the vector sets of up to 30 classes. ``suggest_pairs`` "
        "asks in four rounds, and pairwise-constrained k-means gets those same true answers.",
        collections(*(name for name in data.VECTORS if name not in _MANY_CLASSES)),
        methods(
            **{
                f"{OURS}, no hints": lambda t: first_fit(t).labels_,
                f"{OURS}, suggested": lambda t: true_answers(t)[0].labels_,
                f"{OURS}, a tenth wrong": lambda t: answered(t, wrong=0.1)[0].labels_,
                f"{OURS}, random pairs": lambda t: answered(t, suggested=False)[0].labels_,
                "PCKMeans": pairwise_constrained_kmeans,
            }
        ),
        accuracy,
        compared=("accuracy",),
    ),
    "rare_seeds": Benchmark(
        'One class is cut to 25 rows, and ``n_clusters`` is "auto". The score is that of the '
        "seeded cluster, or without seeds of whichever matches the class best.",
        collections(*_OF_MANY_KINDS),
        methods(
            **{
                f"{OURS}, three seeds": partial(rare_class, n_seeds=3),
                f"{OURS}, no seeds": partial(rare_class, n_seeds=0),
            }
        ),
        as_scored,
    ),
    "split": Benchmark(
        "The clusters of two random classes are merged and split, three times over. The score is "
        "among those classes' rows in the merged cluster. Seconds are those of a split.",
        collections(*_OF_MANY_KINDS),
        methods(**{OURS: split_again, "KMeans": partial(split_again, by_kmeans=True)}),
        as_scored,
    ),
    "update": Benchmark(
        "A fit on half the rows, without a fifth of the classes, is updated with the other half. "
        "False new rows are those put in new clusters when that half also lacks these classes. "
        "The last score is after twelve updates, each with a twelfth of it.",
        collections(*_MONTHLY),
        methods(**{OURS: next_month}),
        as_scored,
    ),
    "monthly_tables": Benchmark(
        "A fit on half of a raw table, with two dates added, is updated 24 times. Each update "
        "draws up to 300 rows, and at most half, from the other half, dated a month later.",
        {name: lambda _, name=name: data.table(name) for name in TABLES},
        methods(**{OURS: two_years}),
        as_scored,
    ),
}
