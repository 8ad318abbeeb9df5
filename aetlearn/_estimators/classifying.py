"""What the classifiers share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .base import NeuralEstimator
from .labels import UNLABELED, class_numbers, find_classes, split_labels


class NeuralClassifier(ClassifierMixin, NeuralEstimator):
    _allows_unlabeled: ClassVar[bool] = False

    def fit(self, X: Any, y: Any) -> Self:  # type: ignore[override]
        """Train on X and y.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            See :doc:`/data` for the forms that it may take.
        y : array-like of shape (n_samples,)
            The classes.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails, the estimator is left as it was.
        """
        self._fit(X, (y, None), one_pass=False)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:  # type: ignore[override]
        """Train for one pass over X and y, going on from the fitted network if there is one.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In the same form on each call.
        y : array-like of shape (n_samples,)
            The classes.
        classes : array-like or None, default=None
            All classes, if the first call's ``y`` lacks some.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, (y, classes), one_pass=True)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute each class's probability for each row.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes), float32
            In the order of ``classes_``.
        """
        return self._outputs(X)

    def predict(self, X: Any) -> np.ndarray:
        """Find the most probable class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        y : ndarray of shape (n_samples,)
            Values of ``classes_``.
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _take_labels(self, y: Any, n_rows: int, fresh: bool) -> np.ndarray:
        y, declared = y
        labeled, labels = split_labels(y, n_rows, type(self).__name__, self._allows_unlabeled)
        if declared is not None:
            declared = split_labels(declared, len(declared), "classes", self._allows_unlabeled)[1]
        if fresh:
            if not labeled.any():
                raise ValueError("y has no labelled row. Without labels, use DisCoderClusterer.")
            self.classes_ = find_classes(labels, declared)
        elif declared is not None and not np.array_equal(np.unique(declared), self.classes_):
            raise ValueError(f"classes={declared!r} differs from classes_={self.classes_!r}.")
        numbers = np.full(n_rows, UNLABELED)
        numbers[labeled] = class_numbers(labels, self.classes_)
        return numbers
