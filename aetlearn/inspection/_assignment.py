"""Which cluster each row is in, according to a clusterer, a classifier or plain labels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._estimators.clusterer import DisCoderClusterer
from ..plotting._base import steps_of, transformed

# Some matrices are quadratic in the number of clusters, and a longer page is unreadable.
_MAX_CLUSTERS = 2000
_NO_CLUSTER = -1

EditTarget = Literal["model", "pipeline", "labels"]


@dataclass(frozen=True)
class Assignment:
    labels: np.ndarray  # each row's position in ``ids``
    ids: pd.Index  # the clusters, as the model labels them
    names: list[str]
    noise: int | None = None  # the position of the label -1, which is no cluster
    # Only some models provide these:
    log_p: np.ndarray | None = None
    scores: np.ndarray | None = None
    tree: tuple[np.ndarray, np.ndarray] | None = None
    edit_target: EditTarget = "labels"  # what the page's lines of Python change


def assign(model: Any, X: Any) -> tuple[Assignment, list[Any], Any]:
    """Return the assignment, the model's steps, and the input of the last step."""
    if not hasattr(model, "fit") and not hasattr(model, "predict"):
        return _from_labels(model), [], X
    steps = steps_of(model)
    last = steps[-1]
    if hasattr(last, "fit"):
        check_is_fitted(last)
    features = transformed(steps[:-1], X)
    if isinstance(last, DisCoderClusterer):
        return _from_discoder(last, features, _edit_target(model, last)), steps, features
    if hasattr(last, "predict"):
        return _from_predictions(last, features), steps, features
    if not hasattr(last, "labels_"):
        raise TypeError(
            "model must be a clusterer, a classifier, a Pipeline that ends in one, or an array "
            f"of labels; got {type(last).__name__}."
        )
    n_rows = features.shape[0] if hasattr(features, "shape") else len(features)
    if len(last.labels_) != n_rows:
        raise ValueError(
            f"{type(last).__name__} cannot predict, so X must be the {len(last.labels_)} rows of "
            f"its fit; got {n_rows}."
        )
    return _from_labels(last.labels_), steps, features


def _from_discoder(clusterer: Any, features: Any, edit_target: EditTarget) -> Assignment:
    log_p = np.asarray(clusterer.transform(features))  # many probabilities round to zero
    return replace(
        _from_labels(np.exp(log_p).argmax(1), pd.RangeIndex(log_p.shape[1])),
        names=clusterer.cluster_names_.tolist(),
        log_p=log_p,
        scores=np.asarray(clusterer.score_samples(features)),
        tree=(clusterer.children_, clusterer.distances_),
        edit_target=edit_target,
    )


def _from_predictions(estimator: Any, features: Any) -> Assignment:
    labels, ids, log_p = estimator.predict(features), None, None
    if hasattr(estimator, "predict_proba") and np.ndim(labels) == 1:
        log_p = np.log(np.asarray(estimator.predict_proba(features), float).clip(1e-300))
        ids = pd.RangeIndex(log_p.shape[1])
    elif hasattr(estimator, "cluster_centers_"):
        ids = pd.RangeIndex(len(estimator.cluster_centers_))
    if is_classifier(estimator) and np.ndim(labels) == 1:
        ids = pd.Index(estimator.classes_)
    if ids is not None and not pd.Index(labels).isin(ids).all():  # such as noise
        ids = log_p = None
    try:
        scores = estimator.score_samples(features) if hasattr(estimator, "score_samples") else None
    except NotFittedError:  # a classifier that is not calibrated
        scores = None
    return replace(_from_labels(labels, ids), log_p=log_p, scores=scores)


def _from_labels(labels: Any, ids: pd.Index | None = None) -> Assignment:
    """Without ``ids``, the clusters are the labels in use, and -1 or a missing one is noise."""
    values = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)) or not len(values):
        raise TypeError(
            "model must be a clusterer, a classifier, a Pipeline that ends in one, or an array "
            f"with one label for each row; got {type(labels).__name__} of shape {values.shape}."
        )
    column = values.ravel().astype(object)
    is_missing = pd.isna(column) | (ids is None and pd.Series(column).isin(["", "-1"]).to_numpy())
    values = pd.Index(np.where(is_missing, _NO_CLUSTER, column).tolist(), tupleize_cols=False)
    noise = None
    if ids is None:
        if values.dtype.kind == "f":
            if (values % 1 != 0).any():
                raise ValueError("The labels are fractions, but must be integers or strings.")
            values = values.astype(int)
        ids = values.factorize(sort=True)[1]
        noise = ids.get_loc(_NO_CLUSTER) if _NO_CLUSTER in ids else None
    if len(ids) > _MAX_CLUSTERS:
        raise ValueError(f"A report takes {_MAX_CLUSTERS:,} clusters at most; got {len(ids):,}.")
    names = ["no cluster" if i == noise else str(label) for i, label in enumerate(ids)]
    return Assignment(ids.get_indexer(values), ids.rename("cluster"), names, noise)


def _edit_target(model: Any, clusterer: Any) -> EditTarget:
    if isinstance(model, Pipeline) and model[-1] is clusterer:
        return "pipeline"
    return "model" if model is clusterer else "labels"
