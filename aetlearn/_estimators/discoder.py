"""What the clusterer and the classifier share: a featurizer as their start, and a generator."""

import copy
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_number, is_one_of
from .._config import Params
from .._data.source import Source
from .._fitting.pretraining import modality_to_go_on_with, wants_pretraining
from .._modalities.base import Modality
from .._modalities.images.featurized import FeaturizedImages
from .._modalities.images.pretrained import names_a_model
from .._storage.fingerprint import fingerprint
from .._training.global_state import plain_torch
from .._training.randomness import seeded
from .._training.run import TrainingRun
from .._validation import Taken, check_column_names, require_two_rows, validate_input
from .aet import AETFeaturizer
from .columns import TableEstimator
from .self_supervised import SelfSupervisedFeaturizer

SELECTIONS = "two_views", "same_view"

_TIME_SHARE = 0.45  # of max_time, for a featurizer; more leaves too little for what follows
_SHARED_PARAMS = "view", "normalize", "max_epochs", "batch_size", "precision", "compile", "verbose"
# How images are read, with the value that leaves each open.
_READING = {"image_shape": None, "channel_axis": "auto", "image_size": "auto", "normalize": "auto"}


@dataclass(kw_only=True, repr=False, eq=False)
class CategoricalEstimator(TableEstimator):
    regularizer: str | None = "auto"
    regularizer_weight: float | str = "auto"
    selection: str = "two_views"

    def _has_generator(self) -> bool:
        settings: Any = vars(self).get("config_", self)
        if settings.regularizer != "generator":
            raise AttributeError('sample needs regularizer="generator".')
        return True

    @available_if(_has_generator)
    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Generate samples with the generator that was trained beside the encoder.

        Parameters
        ----------
        n_samples : int, default=1
            How many.

        Returns
        -------
        X : ndarray, float32
            In the layout and the range of the input. After a fit on paths or on mixed sizes,
            at the training size.
        labels : ndarray of shape (n_samples,)
            The cluster or class that each was generated for, drawn by the prior, in order. A
            classifier with ``selection="same_view"`` cannot choose the class of a sample, and
            gives the one that it predicts.
        """
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, integer=True)
        rng = np.random.RandomState() if self.random_state is None else self.random_state
        rng, device = check_random_state(rng), self._device()
        prior = self.objective_.prior()
        labels = np.repeat(np.arange(len(prior)), rng.multinomial(n_samples, prior))
        with plain_torch(device), torch.no_grad(), seeded(rng.randint(2**31), device):
            generated = self.objective_.generate(torch.tensor(labels, device=device))
            if not getattr(self.config_, "class_conditional", True):
                logits = torch.cat([self.encoder_(part) for part in generated.split(256)])
                predicted, order = logits.argmax(1).sort(stable=True)
                generated, labels = generated[order], predicted.cpu().numpy()
        X = self._modality.as_input(generated.cpu()).contiguous().numpy()
        return X, getattr(self, "classes_", np.arange(len(prior)))[labels]

    def _output_of_empty_row(self) -> torch.Tensor:
        return torch.tensor(self.objective_.prior(), dtype=torch.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.image_shape is None and not hasattr(self.encoder, "fit")
        tags.input_tags.allow_nan = tags.input_tags.sparse
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        regularizers = "auto", "negative_sampling", "generator", None
        check_choice("regularizer", self.regularizer, regularizers)
        check_number("regularizer_weight", self.regularizer_weight, 0, also=["auto"])
        check_choice("selection", self.selection, SELECTIONS)

    def _take_in(self, X: Any, run: TrainingRun) -> tuple[Source, Any, dict[str, Any] | None]:
        """Read X. Return its rows, the fitted featurizer and that one's weights.

        The last two are None unless ``encoder`` is a featurizer.
        """
        given: Any = self.encoder
        featurizer = given.estimator if isinstance(given, FrozenEstimator) else given
        if not run.reset or not hasattr(featurizer, "fit"):
            return self._validate_training_input(X, run), None, None
        from_scratch = isinstance(featurizer, SelfSupervisedFeaturizer)
        if not from_scratch or names_a_model(featurizer.encoder):
            raise ValueError(
                "As the encoder, a featurizer must be one that learns from scratch, such as "
                f"AETFeaturizer(); got {featurizer!r}. Put it before this estimator in a Pipeline, "
                "or pass a pretrained model's name as the encoder."
            )
        check_column_names(self, X, reset=True)
        unfitted = featurizer is given and not featurizer.__sklearn_is_fitted__()
        reading = self._reading_to_pass_on(featurizer, unfitted)
        if unfitted:
            featurizer, source = self._fit_featurizer_clone(featurizer, X, _TIME_SHARE, **reading)
        else:
            check_is_fitted(featurizer)
            source = validate_input(featurizer, X)
            require_two_rows(self, source)
        source = self._validate_training_input(Taken(source, featurizer.input_spec_), run)
        return source, featurizer, dict(featurizer.encoder_.state_dict())

    def _reading_to_pass_on(self, featurizer: Any, unfitted: bool) -> dict[str, Any]:
        """What this estimator says about its images and the featurizer, which reads them, lacks."""
        passed_on = {}
        for name, left_open in _READING.items():
            own, its = getattr(self, name), getattr(featurizer, name)
            if is_one_of(own, [left_open]) or fingerprint(own) == fingerprint(its):
                continue
            if not (unfitted and is_one_of(its, [left_open])):
                raise ValueError(
                    f"{name}={own!r}, but the featurizer that is the encoder has {name}={its!r}, "
                    f"and it reads the images. Set {name} on the featurizer alone, before it is "
                    "fitted."
                )
            passed_on[name] = own
        return passed_on

    def _pretrain_if_needed(
        self, params: Params, featurizer: Any, source: Source, run: TrainingRun
    ) -> Modality:
        """Pretrain by AET where the modality asks for it and no featurizer is given."""
        modality = self._modality
        if not run.reset:
            return modality_to_go_on_with(modality, self.config_, self.encoder_, run.device)
        if is_one_of(self.encoder, ["auto"]) and wants_pretraining(params, modality, source, run):
            shared = {name: getattr(self, name) for name in _SHARED_PARAMS}
            aet = AETFeaturizer(random_state=run.seed, **shared)
            taken = Taken(source, self.input_spec_)
            with warnings.catch_warnings():
                # Pictures with no "up" cause it, and its advice names parameters of AET alone.
                warnings.filterwarnings("ignore", "Training ended no better", ConvergenceWarning)
                featurizer, _ = self._fit_featurizer_clone(aet, taken, _TIME_SHARE)
        if featurizer is None:
            return modality
        features = copy.deepcopy(featurizer._output_network()).to(run.device)
        return FeaturizedImages(
            featurizer.input_spec_, featurizer.config_, featurizer.encoder_, features
        )
