"""Public methods that several estimators have in the same words."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from .._data.frames import check_same_order
from .._data.labels import UNLABELED, class_numbers, find_classes, split_labels
from .base import NeuralEstimator


class Float32TransformerMixin(ClassNamePrefixFeaturesOutMixin, TransformerMixin):
    # With metadata routing on, Pipeline.score always passes sample_weight, if only as None, and
    # fails unless a step knows that name. Real weights are still an error.
    __metadata_request__score: ClassVar = {"sample_weight": None}

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> np.ndarray:
        """Fit to X and transform it, reading image files only once.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            See :doc:`/data` for the forms that it may take.
        y : ignored
            Present for pipelines.
        **fit_params
            Whatever else ``fit`` takes.

        Returns
        -------
        X_new : ndarray, float32
            What ``transform`` gives.
        """
        return self._outputs_of(self._fit(X, y, one_pass=False, **fit_params))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class NeuralClassifier(ClassifierMixin, NeuralEstimator):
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
        check_same_order(X=X, y=y)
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
        check_same_order(X=X, y=y)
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

    def _validate_labels(self, y: Any, n_rows: int, reset: bool, unlabeled: bool) -> np.ndarray:
        """The number of each row's class. ``unlabeled`` says whether a row may have none."""
        y, declared = y
        labeled, labels = split_labels(y, n_rows, type(self).__name__, unlabeled)
        if declared is not None:
            declared = split_labels(declared, len(declared), "classes", unlabeled)[1]
        if reset:
            if not labeled.any():
                raise ValueError("y has no labelled row. Without labels, use DisCoderClusterer.")
            self.classes_ = find_classes(labels, declared)
        elif declared is not None and not np.array_equal(np.unique(declared), self.classes_):
            raise ValueError(f"classes={declared!r} differs from classes_={self.classes_!r}.")
        numbers = np.full(n_rows, UNLABELED)
        numbers[labeled] = class_numbers(labels, self.classes_)
        return numbers
