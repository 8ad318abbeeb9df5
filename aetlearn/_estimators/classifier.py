"""DisCoderClassifier."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted
from torch import nn

from .._checks import check_number
from .._config import ClassifierConfig
from .._data.frames import check_same_order
from .._data.labels import split_labels
from .._data.source import Source
from .._docstrings import with_shared_docs
from .._fitting.classes import fit_classes, resolve_classifier
from .._fitting.given_labels import describe_given_labels
from .._fitting.networks import build_classifier, class_logits
from .._fitting.resolution import gentle
from .._networks.calibration import CalibratedClassifier, CalibrationState, with_columns
from .._objectives.categorical import CategoricalDisCoder
from .discoder import CategoricalEstimator
from .mixins import NeuralClassifier


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class DisCoderClassifier(NeuralClassifier, CategoricalEstimator):
    """Classify tables, texts, images or vectors from a few labels and many unlabelled rows.

    ``-1``, None, NaN or ``pd.NA`` in ``y`` marks a row without a label. Labels that the others
    contradict are left out, and ``predict_proba`` is calibrated. Read more in :doc:`/labeling` and
    :doc:`/discoder`.

    Parameters
    ----------
    {table parameter}
    weight_averaging : float or None, default=None
        The rate, for each step, of a running average of the weights that replaces them at the end.
    {regularizer parameter}
    {selection parameter}
    {network parameters}
    {training parameters}
    {image parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, without -1.
    label_confidence_ : ndarray of shape (n_samples,)
        For each row of the fit, the probability of its given label as judged without that label,
        and NaN where there is none. The lowest are the most likely to be wrong.
    given_labels_ : dict of ndarray
        For each labelled row of the fit its position, ``"row"``, and its ``"label"``. A few have
        their ``"score"`` by :meth:`score_samples`, by which a report recognises those rows.
    {table attributes}
    {shared attributes}

    References
    ----------
    {DisCoder}

    T. Salimans, I. Goodfellow, W. Zaremba, V. Cheung, A. Radford and X. Chen, "Improved techniques
    for training GANs", arXiv:1606.03498, 2016: feature matching.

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

    _config_class = ClassifierConfig
    _private_results = ("_class_counts", "_had_whole_fit", "_calibration", "_label_confidence")

    @property
    def label_confidence_(self) -> np.ndarray:
        """The probability of each row's given label, as judged without that label."""
        check_is_fitted(self)
        if self._label_confidence is None:
            raise NotFittedError("This classifier has not judged its labels. Fit it again.")
        return self._label_confidence

    def score_samples(self, X: Any) -> np.ndarray:
        """Measure how much each row is like some labelled class.

        It is low in the parts of the training data that no label is near, and far from all of it.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        scores : ndarray of shape (n_samples,), float32
            The log-odds that the row is of a labelled class. Below zero it is probably of none.
        """
        check_is_fitted(self)
        if self._calibration is None:
            raise NotFittedError(
                "This classifier lacks what score_samples needs. Fit it again, with fit and not "
                "partial_fit."
            )
        return self._outputs(X, self._kept_network(self._device()).known_log_odds)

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
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X)
        labeled, labels = split_labels(y, len(predicted), type(self).__name__, True)
        if not labeled.any():
            raise ValueError("y has no labelled row to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labeled]
        return float(accuracy_score(labels, predicted[labeled], sample_weight=weights))

    def _check_params(self) -> None:
        super()._check_params()
        check_number("weight_averaging", self.weight_averaging, 0, 1, above=True, also=[None])

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        with self._training_run(one_pass) as run:
            source, featurizer, featurizer_weights = self._take_in(X, run)
            y = self._validate_labels(y, len(source), run.reset, unlabeled=True)
            self._set_seed_and_checkpoints(run, source, y, featurizer_weights)
            params = self._params()
            modality = self._pretrain_if_needed(params, featurizer, source, run)

            went_on_from_fit = not run.reset and self._had_whole_fit
            keeps = one_pass and went_on_from_fit
            config = resolve_classifier(params, modality, source, y, len(self.classes_), run)
            self._configure(gentle(config, params) if keeps else config, run)
            self._start_networks(modality, source, run)
            if keeps:
                self.objective_.remember_earlier_rows()
            earlier = self._class_counts if one_pass and not run.reset else None
            fit = fit_classes(self.objective_, self.config_, modality, source, y, earlier, run)
            self._class_counts: np.ndarray = fit.counts
            self._label_confidence: np.ndarray | None = fit.label_confidence
            if run.reset or fit.calibration is not None:
                self._calibration: CalibrationState | None = fit.calibration
            score = None if self._calibration is None else self._calibrated().known_log_odds
            self.given_labels_ = describe_given_labels(y, self.classes_, score, source, run.device)
            whole = bool(config.max_epochs) and not one_pass
            self._had_whole_fit: bool = went_on_from_fit or whole
        return source

    def _build_objective(self) -> CategoricalDisCoder:
        return build_classifier(self.config_, self._modality, len(self.classes_))

    def _output_network(self) -> nn.Module:
        if self._calibration is None:
            return nn.Sequential(class_logits(self.encoder_, self.config_), nn.Softmax(1))
        return self._calibrated()

    def _calibrated(self) -> CalibratedClassifier:
        assert self._calibration is not None
        logits = class_logits(self.encoder_, self.config_)
        return CalibratedClassifier(logits, self._calibration).to(self.encoder_.device).eval()

    def _add_columns(self, source: Source, n_known: int) -> None:
        super()._add_columns(source, n_known)
        if self._calibration is not None:
            self._calibration = with_columns(self._calibration, self.input_spec_.shape[0])
