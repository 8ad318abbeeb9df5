"""Reading X for an estimator, through its public parameters and attributes alone."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import unless_auto
from .._data.intake import Intake
from .._data.source import Source
from .._modalities import modality_of
from .._modalities.pretrained import AdaptedModel, EmbeddedSource
from .._training.devices import prediction_device


def intake_of(estimator: Any) -> Intake:
    layout = getattr(estimator, "featurizer_", estimator)  # a probe reads as its featurizer does
    image_shape, channel_axis = layout.image_shape, layout.channel_axis
    start: Any = getattr(layout, "encoder", None)
    if hasattr(start, "channel_axis"):  # a featurizer to start from
        image_shape = start.image_shape if image_shape is None else image_shape
        channel_axis = unless_auto(channel_axis, start.channel_axis)
    images_only = not get_tags(estimator).input_tags.sparse
    name, labeled = type(estimator).__name__, is_classifier(estimator)
    return Intake(name, images_only, image_shape, channel_axis, labeled)


def validate_input(estimator: Any, X: Any) -> Source:
    """Read X in the form that a fitted estimator knows."""
    if not estimator.__sklearn_is_fitted__():  # asked first, since check_is_fitted builds the tags
        check_is_fitted(estimator)
    check_column_names(estimator, X, reset=False)
    return read_input(estimator, X)


def read_input(estimator: Any, X: Any) -> Source:
    spec = estimator.input_spec_
    if len(spec.shape) == 1:  # flat rows have no layout to ask for
        intake = Intake(type(estimator).__name__, images_only=False)
    else:
        intake = intake_of(estimator)
    return for_network(estimator, intake.for_predict(X, spec))


def for_network(estimator: Any, source: Source) -> Source:
    """Check the units of rows that were taken in, and embed them if the network wants that."""
    if not estimator.input_spec_.embedded:
        modality_of(estimator.input_spec_).check_units(source)
        return source
    model = adapted_model_of(estimator)
    model.check_units(source)
    return EmbeddedSource(source, model)


def adapted_model_of(estimator: Any) -> AdaptedModel:
    device = prediction_device(estimator.device)
    return AdaptedModel(estimator.input_spec_.pretrained, device, estimator.encoder)


def check_column_names(estimator: Any, X: Any, reset: bool) -> None:
    # A single column of objects holds paths or images, and its name means nothing.
    if hasattr(X, "columns") and X.shape[1] == 1 and np.asarray(X[:1]).dtype.kind in "OU":
        return
    if hasattr(X, "columns") or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
