"""DisCoderClassifier."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from torch import nn

from .._checks import check_number, is_one_of
from .._clustering.graph import Graph
from .._clustering.spreading import spread_labels
from .._clustering.survey import Survey, survey_size
from .._config import ClassifierConfig
from .._data.labels import UNLABELED, split_labels
from .._data.source import Source, affordable_rows, spread_rows
from .._data.subset import Subset
from .._modalities.base import Modality
from .._networks.encoder import TwoViewLogits
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.semi_supervised import SemiSupervisedDisCoder
from .._objectives.views import RandomMirror
from .._sparse import concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from . import mixins
from .discoder import (
    batches_with_neighbors,
    build_categorical,
    check_regularizer,
    check_selection,
    resolve_categorical,
    take_survey,
)
from .docstrings import with_shared_docs
from .parameters import EncoderParameters
from .pretraining import modality_after_pretraining, take_featurizer, weights_of
from .resolution import choose_defaults
from .self_training import train_in_rounds
from .streaming import gentle, remember_earlier_rows
from .warm_up import anchors_of, imitate

# Added to each class, since a few labels say little about its share.
_PRIOR_COUNT = 5
_PASSES_FOR_LABELED_ROWS = 0.5  # they are up to half a batch
_PASSES_TO_SPREAD = 8  # for a labelled and an unlabelled row, by the encoder's pass
_SHARE_FOR_SPREADING, _FEWEST_TO_SPREAD_OVER = 0.2, 500  # under max_time


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class DisCoderClassifier(mixins.NeuralClassifier, EncoderParameters):
    """Classify images, documents or vectors from a few labels and many unlabelled rows.

    ``-1``, None, NaN or ``pd.NA`` in ``y`` marks a row without a label. Read more in
    :doc:`/discoder`.

    Parameters
    ----------
    weight_averaging : float or None, default=None
        The rate, for each step, of a running average of the weights that replaces them at the end.
    {regularizer parameter}
    {selection parameter}
    {encoder parameters}
    {training parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, without -1.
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
    regularizer: str | None = "auto"
    selection: str = "two_views"

    _config_class = ClassifierConfig
    _private_results = ("_class_counts", "_had_whole_fit")

    sample = mixins.sample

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
        check_regularizer(self.regularizer)
        check_selection(self.selection)
        check_number("weight_averaging", self.weight_averaging, 0, 1, above=True, also=[None])

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        with self._training_run(one_pass) as run:
            featurizer, X = take_featurizer(self, X, run)
            source = self._validate_training_input(X, run)
            y = self._validate_labels(y, len(source), run.reset, unlabeled=True)
            self._identify(run, source, y, weights_of(featurizer))
            modality = modality_after_pretraining(self, featurizer, source, run)

            went_on_from_fit = not run.reset and self._was_fitted_whole()
            keeps = one_pass and went_on_from_fit
            config = self._resolve_config(modality, source, y, run)
            self._configure(gentle(config, self) if keeps else config, run)
            preprocessing = self._fit_preprocessing(modality, source, run) if run.reset else None
            self._start_networks(source, run, preprocessing)
            if keeps:
                remember_earlier_rows(self.objective_)
            self._train(modality, source, y, run)
            self._had_whole_fit = went_on_from_fit or (bool(config.max_epochs) and not one_pass)
        return source

    def _was_fitted_whole(self) -> bool:
        """An older file says only whether its last call was to ``partial_fit``."""
        return vars(self).get("_had_whole_fit", not self._optimizer_key)

    def _train(self, modality: Modality, source: Source, y: np.ndarray, run: TrainingRun) -> None:
        config, n_classes, one_pass = self.config_, len(self.classes_), run.one_pass
        shares_from = y
        unlabeled = y == UNLABELED
        if not (run.reset or one_pass) and (unlabeled.all() or config.start == "graph"):
            # The classes may be mixed otherwise than in the rows of the earlier fit.
            predicted = outputs_of(self.encoder_, source, run.device).argmax(1)
            shares_from = np.where(unlabeled, predicted, y)
            # DisCoder's loss leaves the biases free, so without labels a class would fade.
            y = shares_from if unlabeled.all() else y
        labeled_rows = np.flatnonzero(y != UNLABELED)
        partly_labeled = 0 < len(labeled_rows) < len(y)
        labels: dict[str, Any] = {"y": y, "labeled_rows": labeled_rows} if len(labeled_rows) else {}
        batches = batches_with_neighbors(
            config, modality, self.encoder_, source, run, n_classes, **labels
        )
        counts = np.bincount(shares_from[shares_from != UNLABELED], minlength=n_classes)
        if one_pass and not run.reset:
            counts = counts + self._class_counts
        elif run.reset and config.start == "graph" and config.max_epochs and partly_labeled:
            survey, pseudo_labels = self._spread_labels(modality, source, y, run)
            counts = np.bincount(pseudo_labels, survey.counts, n_classes).astype(np.int64)
            if not one_pass:
                batches.anchors = anchors_of(len(source), survey.rows, pseudo_labels)
                imitate(self.objective_, config, batches, run)
        self._class_counts: np.ndarray = counts
        log_counts = torch.tensor(np.log(counts + _PRIOR_COUNT))
        self.objective_.log_prior[0] = log_counts.log_softmax(0).float()
        if config.n_rounds and config.max_epochs and partly_labeled and not one_pass:
            train_in_rounds(self.objective_, self._logits(), config, batches, run)
        else:
            run.train(self.objective_, batches, config, averaging=config.weight_averaging)

    def _resolve_config(
        self, modality: Modality, source: Source, y: np.ndarray, run: TrainingRun
    ) -> ClassifierConfig:
        encoder = self._chosen_encoder()
        defaults = choose_defaults("classes", modality, source, encoder, run, len(self.classes_))
        shared = resolve_categorical(
            self, defaults, run, modality, source, _PASSES_FOR_LABELED_ROWS
        )
        config = ClassifierConfig(**vars(shared), weight_averaging=self.weight_averaging)
        if self.selection == "same_view":
            return replace(config, start="random")
        config = replace(
            config, n_rounds=defaults.n_rounds, label_smoothing=defaults.label_smoothing
        )
        if not is_one_of(self.view, ["auto"]) or not config.max_epochs or not run.reset:
            return config
        rows = np.flatnonzero(y != UNLABELED)
        # A class that has yet to come may be another's mirror image.
        has_all = len(np.unique(y[rows])) == len(self.classes_)
        mirror = has_all and modality.mirror_keeps_classes(Subset(source, rows), y[rows], run)
        return replace(config, mirror=run.processes.broadcast(mirror), zoom=defaults.zoom)

    def _spread_labels(
        self, modality: Modality, source: Source, y: np.ndarray, run: TrainingRun
    ) -> tuple[Survey, np.ndarray]:
        """Some rows, with and without labels, and a pseudo-label for each."""
        n_classes = len(self.classes_)
        parts = np.flatnonzero(y != UNLABELED), np.flatnonzero(y == UNLABELED)
        n_rows = affordable_rows(survey_size(n_classes), source.values_per_row, 2**24)
        per_row = _PASSES_TO_SPREAD * run.seconds_per_row(self.encoder_, source)
        n_rows = run.rows_in_time(n_rows, per_row, _SHARE_FOR_SPREADING, _FEWEST_TO_SPREAD_OVER)
        rows = np.concatenate([part[spread_rows(len(part), n_rows)] for part in parts])
        names, rescale = modality.descriptor_names[:1], self.encoder_.rescale
        survey = take_survey(modality, rescale, names, source, rows, n_classes, run)
        if len(survey.rows) < 2:
            return survey, y[survey.rows]
        graph = Graph.of(survey.points, n_classes, run.seed)
        describe = modality.linear_features(self.encoder_)
        with torch.no_grad():
            chunks = [describe(chunk) for chunk in device_chunks(source, run.device, survey.rows)]
        features = modality.flat_points(concatenate(*chunks))
        labels = spread_labels(graph, features, y[survey.rows], n_classes)
        return survey, run.processes.broadcast(labels)

    def _build_objective(self) -> CategoricalDisCoder:
        config, n_classes = self.config_, len(self.classes_)
        objective = build_categorical(SemiSupervisedDisCoder, config, self._modality, 1, n_classes)
        objective.label_smoothing = config.label_smoothing
        if config.mirror:
            objective.views.augmentation = RandomMirror(objective.views.augmentation)
        return objective

    def _logits(self) -> nn.Module:
        if self.config_.zoom == 1 and not self.config_.mirror:
            return self.encoder_
        return TwoViewLogits(self.encoder_, self.config_.zoom, self.config_.mirror)

    def _output_network(self) -> nn.Module:
        return nn.Sequential(self._logits(), nn.Softmax(1))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.image_shape is None and not hasattr(self.encoder, "fit")
        return tags
