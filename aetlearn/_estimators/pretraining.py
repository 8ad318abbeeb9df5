"""A featurizer as the start of a clusterer or a classifier: the user's, or AET by default."""

import copy
import warnings
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from .._checks import is_one_of
from .._data.source import Source
from .._modalities import modality_of
from .._modalities.base import Modality
from .._modalities.featurized import FeaturizedImages
from .._modalities.pretrained import names_a_model
from .._storage.fingerprint import fingerprint
from .._training.run import TrainingRun
from .aet import AETFeaturizer
from .self_supervised import SelfSupervisedFeaturizer
from .training_input import Taken, require_two_rows
from .validation import check_column_names, validate_input

_TIME_SHARE = 0.45  # of max_time; more leaves too little for the clusters or classes
_SHARED_PARAMS = "view", "normalize", "max_epochs", "batch_size", "precision", "compile", "verbose"
# How images are read, with the value that leaves each open.
_READING = {"image_shape": None, "channel_axis": "auto", "image_size": "auto", "normalize": "auto"}


def take_featurizer(params: Any, X: Any, run: TrainingRun) -> tuple[Any, Any]:
    """If ``encoder`` is a featurizer, fit it unless it is fitted, and read X as it does."""
    given = params.encoder
    featurizer = given.estimator if isinstance(given, FrozenEstimator) else given
    if not run.reset or not hasattr(featurizer, "fit"):
        return None, X
    if not isinstance(featurizer, SelfSupervisedFeaturizer) or names_a_model(featurizer.encoder):
        raise ValueError(
            "As the encoder, a featurizer must be one that learns from scratch, such as "
            f"AETFeaturizer(); got {featurizer!r}. Put it before this estimator in a Pipeline, or "
            "pass a pretrained model's name as the encoder."
        )
    check_column_names(params, X, reset=True)
    unfitted = featurizer is given and not featurizer.__sklearn_is_fitted__()
    reading = _reading_to_pass_on(params, featurizer, unfitted)
    if unfitted:
        featurizer = inheriting(featurizer, params, _TIME_SHARE).set_params(**reading)
        source = featurizer._fit(X, None, one_pass=False)
    else:
        check_is_fitted(featurizer)
        source = validate_input(featurizer, X)
        require_two_rows(params, source)
    return featurizer, Taken(source, featurizer.input_spec_)


def weights_of(featurizer: Any) -> dict[str, Any] | None:
    return None if featurizer is None else dict(featurizer.encoder_.state_dict())


def modality_after_pretraining(
    params: Any, featurizer: Any, source: Source, run: TrainingRun
) -> Modality:
    """Pretrain by AET where the modality asks for it and no featurizer is given."""
    spec = params.input_spec_
    modality = modality_of(spec)
    if not run.reset:
        if params.config_.descriptor not in FeaturizedImages.descriptor_names:
            return modality
        encoder = copy.deepcopy(params.encoder_).to(run.device)
        return FeaturizedImages(
            spec, params.config_, encoder, modality.typicality_features(encoder)
        )
    if modality.wants_pretraining(len(source)) and _leaves_the_start_open(params, run):
        shared = {name: getattr(params, name) for name in _SHARED_PARAMS}
        featurizer = inheriting(AETFeaturizer(random_state=run.seed, **shared), params, _TIME_SHARE)
        with warnings.catch_warnings():
            # Pictures with no "up" cause it, and its advice names parameters that AET alone has.
            warnings.filterwarnings("ignore", "Training ended no better", ConvergenceWarning)
            featurizer._fit(Taken(source, spec), None, one_pass=False)
    if featurizer is None:
        return modality
    features = copy.deepcopy(featurizer._output_network()).to(run.device)
    return FeaturizedImages(
        featurizer.input_spec_, featurizer.config_, featurizer.encoder_, features
    )


def inheriting(featurizer: Any, owner: Any, time_share: float) -> Any:
    """A clone that takes from its owner what it leaves open itself."""
    featurizer = clone(featurizer)
    inherited = {
        "random_state": owner.random_state,
        "checkpoint_dir": owner.checkpoint_dir,
        "device": owner.device,
        "max_time": owner.max_time and time_share * owner.max_time,
    }
    for name, value in inherited.items():
        if is_one_of(getattr(featurizer, name), [None, "auto"]):
            setattr(featurizer, name, value)
    return featurizer


def _reading_to_pass_on(params: Any, featurizer: Any, unfitted: bool) -> dict[str, Any]:
    """What the owner says about its images and the featurizer, which reads them, does not."""
    passed_on = {}
    for name, left_open in _READING.items():
        own, its = getattr(params, name), getattr(featurizer, name)
        if is_one_of(own, [left_open]) or fingerprint(own) == fingerprint(its):
            continue
        if not (unfitted and is_one_of(its, [left_open])):
            raise ValueError(
                f"{name}={own!r}, but the featurizer that is the encoder has {name}={its!r}, and "
                f"it reads the images. Set {name} on the featurizer alone, before it is fitted."
            )
        passed_on[name] = own
    return passed_on


def _leaves_the_start_open(params: Any, run: TrainingRun) -> bool:
    as_default = is_one_of(params.encoder, ["auto"]) and params.selection == "two_views"
    return as_default and params.max_epochs != 0 and not (run.one_pass or run.resumes_format1)
