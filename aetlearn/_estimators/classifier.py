"""DisCoderClassifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.metrics import accuracy_score
from torch import nn

from .._checks import check_number
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.semi_supervised import SemiSupervisedDisCoder
from .classifying import NeuralClassifier
from .discoder import CategoricalEstimator
from .job import Job
from .labels import UNLABELED, split_labels
from .parameters import with_shared_docs

# Added to each class, since a few labels say little about its share.
_PRIOR_COUNT = 5


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class DisCoderClassifier(NeuralClassifier, CategoricalEstimator):
    """Classify images, documents or vectors from a few labels and many unlabelled rows.

    ``-1`` in ``y`` marks a row without a label. With string classes, ``y`` must have dtype
    object. The classes' shares of the labelled rows are the prior. Read more in :doc:`/discoder`.

    Parameters
    ----------
    weight_averaging : float or None, default=None
        The rate, for each step, of a running average of the weights that replaces them at the end.
    {shared parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, without -1.
    {shared attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from aetlearn import DisCoderClassifier
    >>> X, y = make_blobs(150, n_features=5, shuffle=False, random_state=0)
    >>> few = [label if row % 25 == 0 else -1 for row, label in enumerate(y)]
    >>> DisCoderClassifier(random_state=0).fit(X, few).score(X, y)
    1.0
    """

    weight_averaging: float | None = None

    _task = "classes"
    _allows_unlabeled = True

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the accuracy on the labelled rows.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.
        y : array-like of shape (n_samples,)
            The classes. Rows with -1 are left out.
        sample_weight : array-like of shape (n_samples,) or None, default=None
            The rows' weights.

        Returns
        -------
        score : float
            The share of labelled rows that are predicted rightly.
        """
        predicted = self.predict(X)
        labeled, labels = split_labels(y, len(predicted), type(self).__name__, True)
        if not labeled.any():
            raise ValueError("y has no labelled row to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(accuracy_score(labels, predicted[labeled], sample_weight=weights))

    def _check_params(self) -> None:
        super()._check_params()
        check_number("weight_averaging", self.weight_averaging, 0, 1, above=True, also=[None])

    def _output_network(self) -> nn.Module:
        return nn.Sequential(self.encoder_, nn.Softmax(1))

    def _passes_per_row(self) -> float:
        return super()._passes_per_row() + 0.5

    def _build(self) -> CategoricalDisCoder:
        return self._build_categorical(SemiSupervisedDisCoder, 1, len(self.classes_))

    def _train(self, job: Job, epochs: int) -> None:
        assert job.y is not None
        labeled_rows = np.flatnonzero(job.y != UNLABELED)
        counts = np.bincount(job.y[labeled_rows], minlength=len(self.classes_))
        if job.one_pass and not job.fresh:
            counts += self._blueprint["class_counts"]
        self._blueprint = {**self._blueprint, "class_counts": counts}
        self._objective.log_prior[0] = torch.tensor(np.log(counts + _PRIOR_COUNT)).log_softmax(0)
        labels = {"y": job.y, "labeled_rows": labeled_rows} if len(labeled_rows) else {}
        batches = self._batches(job, **labels)
        job.train(self._objective, batches, epochs, averaging=self.weight_averaging)
