"""Which cluster each row is in, according to a clusterer, a classifier or plain labels."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._clustering.names import is_given
from .._estimators.clusterer import DisCoderClusterer
from ..plotting._base import steps_of
from ._frames import as_pandas

# Some matrices are quadratic in the number of clusters, and a longer page is unreadable.
_MAX_CLUSTERS = 2000
_NO_CLUSTER = -1
# Of the fit's own rows, ``predict`` may move so many to other clusters than ``labels_`` has.
_MAX_SHARE_MOVED = 0.02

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
    shares_at_fit: np.ndarray | None = None  # only if the rows are not those of the fit
    levels: tuple[int, ...] = ()  # other numbers of clusters that the data supports


def assign(model: Any, X: Any) -> tuple[Assignment, list[Any], list[Any]]:
    """Return the assignment, the model's steps, and the input of each. Labels have X as theirs."""
    if not hasattr(model, "fit") and not hasattr(model, "predict"):
        return _from_labels(model), [], [X]
    steps, inputs = steps_of(model), [X]
    if hasattr(steps[-1], "fit"):
        check_is_fitted(steps[-1])
    for step in steps[:-1]:
        inputs.append(step.transform(inputs[-1]))
    assignment = _from_estimator(steps[-1], inputs[-1], _edit_target(model, steps[-1]))
    return replace(assignment, shares_at_fit=_shares_at_fit(steps[-1], assignment)), steps, inputs


def _from_estimator(last: Any, features: Any, edit_target: EditTarget) -> Assignment:
    if isinstance(last, DisCoderClusterer):
        return _from_discoder(last, features, edit_target)
    if hasattr(last, "predict"):
        return _from_predictions(last, features)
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
    return _from_labels(last.labels_)


def _from_discoder(clusterer: Any, features: Any, edit_target: EditTarget) -> Assignment:
    log_p = np.asarray(clusterer.transform(features))  # many probabilities round to zero
    names = enumerate(clusterer.cluster_names_)
    levels = getattr(clusterer, "n_clusters_levels_", ())
    return replace(
        _from_labels(np.exp(log_p).argmax(1), pd.RangeIndex(log_p.shape[1])),
        # After a merge, a default name in the model may still have the cluster's earlier number.
        names=[name if is_given(name) else f"Cluster {number}" for number, name in names],
        log_p=log_p,
        scores=np.asarray(clusterer.score_samples(features)),
        tree=(clusterer.children_, clusterer.distances_),
        edit_target=edit_target,
        levels=tuple(int(level) for level in levels if level != clusterer.n_clusters_),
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
    labels = labels if (frame := as_pandas(labels)) is None else frame.astype(object)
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


def _shares_at_fit(estimator: Any, assignment: Assignment) -> np.ndarray | None:
    if (at_fit := getattr(estimator, "labels_", None)) is None or not hasattr(estimator, "predict"):
        return None
    positions, labels = assignment.ids.get_indexer(at_fit), assignment.labels
    sizes, sizes_now = (
        np.bincount(own + 1, minlength=len(assignment.ids) + 1)[1:] for own in (positions, labels)
    )
    if len(positions) == len(labels) and abs(sizes - sizes_now).sum() <= _MAX_SHARE_MOVED * len(
        labels
    ):
        return None
    return sizes / len(positions)


def _edit_target(model: Any, clusterer: Any) -> EditTarget:
    if isinstance(model, Pipeline) and model[-1] is clusterer:
        return "pipeline"
    return "model" if model is clusterer else "labels"
