"""Scores for clusterings, with labels and without."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import make_scorer, silhouette_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from ._data.source import send_rows, spread_rows
from ._estimators.clusterer import DisCoderClusterer
from ._modalities.registry import modality_of
from ._validation import validate_input

_ROWS_FOR_SILHOUETTE = 3000

__all__ = [
    "clustering_accuracy",
    "clustering_accuracy_scorer",
    "exemplar_accuracy",
    "exemplar_accuracy_scorer",
    "purity",
    "purity_scorer",
    "separation_scorer",
]


def clustering_accuracy(y_true: Any, y_pred: Any) -> float:
    """Compute the accuracy under the best one-to-one matching of clusters to classes.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The classes and the clusters. Their numbers may differ.

    Returns
    -------
    accuracy : float
        From 0 to 1.

    Examples
    --------
    >>> from aetlearn.metrics import clustering_accuracy
    >>> clustering_accuracy(["a", "a", "b", "b"], [1, 1, 0, 2])
    0.75
    """
    counts = _counts(y_true, y_pred)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def purity(y_true: Any, y_pred: Any) -> float:
    """Compute the accuracy when each cluster predicts its most frequent class.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The classes and the clusters.

    Returns
    -------
    purity : float
        From 0 to 1. More clusters make it easier.

    Examples
    --------
    >>> from aetlearn.metrics import purity
    >>> purity(["a", "a", "b", "b"], [1, 1, 0, 2])
    1.0
    """
    counts = _counts(y_true, y_pred)
    return float(counts.max(0).sum() / counts.sum())


def exemplar_accuracy(y_true: Any, y_proba: Any) -> float:
    """Compute the DisCoder paper's accuracy: a cluster predicts its most probable row's class.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The classes.
    y_proba : array-like of shape (n_samples, n_clusters)
        The clusters' probabilities, or better their logarithms, which tie less often.

    Returns
    -------
    accuracy : float
        From 0 to 1.

    Examples
    --------
    >>> from aetlearn.metrics import exemplar_accuracy
    >>> exemplar_accuracy(["a", "b", "b", "b"], [[0.9, 0.1], [0.6, 0.4], [0.7, 0.3], [0.2, 0.8]])
    0.5
    """
    y_true, y_proba = column_or_1d(y_true), check_array(y_proba, input_name="y_proba")
    check_consistent_length(y_true, y_proba)
    return float(np.mean(y_true[y_proba.argmax(0)][y_proba.argmax(1)] == y_true))


def exemplar_accuracy_scorer(estimator: Any, X: Any, y: Any) -> float:
    """Score a clusterer by :func:`exemplar_accuracy`, as ``scoring`` in a search.

    Parameters
    ----------
    estimator : object
        Fitted, with ``predict_proba``.
    X, y : array-like
        The rows and their classes.

    Returns
    -------
    accuracy : float
        From 0 to 1.
    """
    return exemplar_accuracy(y, estimator.predict_proba(X))


def separation_scorer(estimator: Any, X: Any, y: Any = None) -> float:
    """Score without labels how well the clusters are separated, to choose ``n_clusters``.

    This is the mean silhouette in the scaled input, not in anything that the model learned, so
    more clusters do not score higher by themselves: the cosine between documents, and the
    distance between vectors or between pixels. Use it on held-out rows, as a search does.

    Parameters
    ----------
    estimator : DisCoderClusterer or Pipeline that ends in one
        Fitted.
    X : array-like, sparse matrix or list
        Rows, of which at most 3,000 are used.
    y : ignored
        Present for searches.

    Returns
    -------
    score : float
        From -1, which a single cluster gets, to 1. Documents score near 0 even in good clusters.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn.model_selection import GridSearchCV
    >>> from aetlearn import DisCoderClusterer
    >>> from aetlearn.metrics import separation_scorer
    >>> X, _ = make_blobs(200, n_features=5, centers=4, random_state=0)
    >>> clusterer = DisCoderClusterer(max_epochs=50, random_state=0)
    >>> search = GridSearchCV(clusterer, {"n_clusters": [2, 4, 7]}, scoring=separation_scorer, cv=2)
    >>> search.fit(X).best_params_
    {'n_clusters': 4}
    """
    while isinstance(estimator, Pipeline):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    if not isinstance(estimator, DisCoderClusterer):
        raise TypeError(f"separation_scorer needs a DisCoderClusterer; got {estimator!r}.")
    source, encoder = validate_input(estimator, X), estimator.encoder_
    rows = spread_rows(len(source), _ROWS_FOR_SILHOUETTE)
    labels = estimator.predict(X)[rows]
    rescaled = encoder.rescale(send_rows(source.read(rows), encoder.device))
    points = modality_of(estimator.input_spec_).flat_points(rescaled)
    if not 1 < len(np.unique(labels)) < len(labels):
        return -1.0
    metric = "cosine" if sp.issparse(points) else "euclidean"
    return float(silhouette_score(points, labels, metric=metric))


#: :func:`clustering_accuracy` as ``scoring`` in a search.
clustering_accuracy_scorer = make_scorer(clustering_accuracy)
#: :func:`purity` as ``scoring`` in a search.
purity_scorer = make_scorer(purity)


def _counts(y_true: Any, y_pred: Any) -> np.ndarray:
    y_true, y_pred = (
        column_or_1d(check_array(y, ensure_2d=False, dtype=None)) for y in (y_true, y_pred)
    )
    check_consistent_length(y_true, y_pred)
    return contingency_matrix(y_true, y_pred)
