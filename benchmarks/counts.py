"""Fits with "auto", under weights of the count that were fitted without the set at hand."""

from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

from aetlearn._clustering import counting

from . import measures, records
from .runner import Trial

# ``python -m benchmarks.bench fit count "count of classes" --store`` writes these.
LEFT_OUT_WEIGHTS = records.RESULTS / "left_out_weights.json"
_WEIGHTS = {"count": counting.WEIGHTS, "count of classes": counting.WEIGHTS_FOR_CLASSES}


def left_out(model: Any, trial: Trial) -> dict:
    with ExitStack() as stack:
        for record in records.read(LEFT_OUT_WEIGHTS):
            if record["set"] == trial.set_name:
                stack.enter_context(patch.dict(_WEIGHTS[record["method"]], record["scores"]))
        return measures.clusters(model, trial)


def levels_and_agreement(model: Any, trial: Trial) -> dict:
    scores, (X, y, *_) = left_out(model, trial), trial.data
    true = clone(model).set_params(n_clusters=trial.data.n_classes).fit_predict(X)
    others = [count for count in model.n_clusters_levels_ if count != model.n_clusters_]
    at_levels = [clone(model).set_params(n_clusters=count).fit_predict(X) for count in others]

    def agreement(rows: np.ndarray) -> float:
        again = Trial(trial.seed + 1, trial.options, trial.set_name)
        again.data, other = trial.data.rows(rows), clone(model).set_params(random_state=again.seed)
        left_out(other, again)
        return adjusted_rand_score(model.labels_[rows], other.labels_)

    return {
        "ARI": scores["ARI"],
        "best level": max(adjusted_rand_score(y, each) for each in (model.labels_, *at_levels)),
        "true number": adjusted_rand_score(y, true),
        "two seeds": agreement(np.arange(len(y))),
        "rows shuffled too": agreement(np.random.default_rng(trial.seed).permutation(len(y))),
    }
