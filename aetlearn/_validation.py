"""Reading X for an estimator, through its public parameters and attributes alone."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._checks import unless_auto
from ._data.frames import as_frame, refuse_loose_rows
from ._data.source import InputSpec, Source
from ._fitting.resolution import resolve_view
from ._modalities.images.modality import Images, auto_sides, default_augmentation
from ._modalities.images.pretrained import (
    AdaptedModel,
    EmbeddedSource,
    find_image_model,
    names_a_model,
)
from ._modalities.images.sizing import given_size
from ._modalities.intake import Intake
from ._modalities.registry import modality_of
from ._training.devices import prediction_device
from ._training.progress import Progress
from .preprocessing import TableEncoder


class Taken(NamedTuple):
    """Input that another estimator has already read."""

    source: Source
    spec: InputSpec


def intake_of(estimator: BaseEstimator) -> Intake:
    layout = getattr(estimator, "featurizer_", estimator)  # a probe reads as its featurizer does
    image_shape, channel_axis = layout.image_shape, layout.channel_axis
    start: Any = getattr(layout, "encoder", None)
    if hasattr(start, "channel_axis"):  # a featurizer to start from
        image_shape = start.image_shape if image_shape is None else image_shape
        channel_axis = unless_auto(channel_axis, start.channel_axis)
    images_only = not get_tags(estimator).input_tags.sparse
    name, labeled = type(estimator).__name__, is_classifier(estimator)
    if images_only:
        return Intake(name, images_only, image_shape, channel_axis, labeled)
    table_encoder = TableEncoder(estimator.column_kinds, estimator.column_weights)
    keeps_numbers = _is_set_for_numbers(estimator)
    return Intake(name, False, None, channel_axis, labeled, table_encoder, keeps_numbers)


def _is_set_for_numbers(estimator: BaseEstimator) -> bool:
    """Whether a parameter relies on the network getting each column of X, in its place."""
    return (
        not isinstance(estimator.encoder, str)
        or not isinstance(estimator.normalize, str)
        or callable(estimator.view)
        or getattr(estimator, "regularizer", None) == "generator"
    )


def validate_input(estimator: BaseEstimator, X: Any) -> Source:
    """Read X in the form that a fitted estimator knows."""
    if not estimator.__sklearn_is_fitted__():  # asked first, since check_is_fitted builds the tags
        check_is_fitted(estimator)
    X = check_column_names(estimator, X, reset=False)
    return read_input(estimator, X)


def read_input(estimator: BaseEstimator, X: Any) -> Source:
    spec = estimator.input_spec_
    if len(spec.shape) == 1:  # flat rows have no layout to ask for
        intake = Intake(type(estimator).__name__, images_only=False)
    else:
        intake = intake_of(estimator)
    return for_network(estimator, intake.for_predict(X, spec))


def for_network(estimator: BaseEstimator, source: Source) -> Source:
    """Check the units of the rows, and embed them if the network takes embeddings."""
    if not estimator.input_spec_.embedded:
        modality_of(estimator.input_spec_).check_units(source)
        return source
    model = adapted_model_of(estimator)
    model.check_units(source)
    return EmbeddedSource(source, model)


def adapted_model_of(estimator: BaseEstimator) -> AdaptedModel:
    device = prediction_device(estimator.device)
    return AdaptedModel(estimator.input_spec_.pretrained, device, estimator.encoder)


def check_column_names(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    """Return X, with the columns of the fit in their order."""
    spec = getattr(estimator, "input_spec_", None)
    if not reset and spec is not None and spec.kind in ("tables", "texts"):
        return X  # its columns are found by name when they are read
    if hasattr(X, "collect") and not hasattr(X, "shape"):
        return X  # a lazy frame, which is refused when it is read
    frame = as_frame(X) if hasattr(X, "columns") else None
    if frame is not None:
        X = frame.to_native()
        # A single column of objects holds paths or images, and its name means nothing.
        if X.shape[1] == 1 and np.asarray(X[:1]).dtype.kind in "OU":
            return X
    fitted = list(getattr(estimator, "feature_names_in_", ()))
    if fitted and not reset and spec is not None and spec.kind == "vectors":
        refuse_loose_rows(X, fitted)
        if frame is not None and frame.columns != fitted and set(frame.columns) >= set(fitted):
            X = frame.select(fitted).to_native()
    if hasattr(X, "columns") or fitted:
        validate_data(estimator, X, reset=reset, skip_check_array=True, ensure_2d=False)
    return X


def take_for_fit(
    estimator: BaseEstimator, X: Any, device: torch.device, embed: bool
) -> tuple[Source, InputSpec]:
    """With a pretrained encoder, adapt it to X, and if ``embed`` give its vectors as the rows."""
    if isinstance(X, Taken):
        return X
    if hasattr(estimator.encoder, "fit"):
        raise TypeError(
            f"{type(estimator).__name__} takes no estimator as its encoder. Only DisCoderClusterer "
            "and DisCoderClassifier start from a featurizer."
        )
    if not names_a_model(estimator.encoder):
        return _take(estimator, X, estimator.image_size, auto_sides(estimator.encoder, device))
    size, snapshot = given_size(estimator.image_size), find_image_model(estimator.encoder, device)
    images, spec = _take(estimator, X, "auto", auto_sides("auto", device))
    view = resolve_view(estimator.view, default_augmentation(spec.shape[0]), Images(spec))
    view = None if estimator.max_epochs == 0 else view
    progress = Progress.of(type(estimator).__name__, estimator.verbose)
    model = AdaptedModel.fit(
        estimator.encoder, snapshot, size, images, spec, view, device, progress
    )
    spec = replace(spec, pretrained=model.record, embedded=embed)
    return (EmbeddedSource(images, model) if embed else images), spec


def _take(
    estimator: BaseEstimator, X: Any, image_size: Any, sides: tuple[int, int]
) -> tuple[Source, InputSpec]:
    source, spec = intake_of(estimator).for_fit(X, image_size, sides)
    require_two_rows(estimator, source)
    return source, spec


def require_two_rows(estimator: BaseEstimator, source: Source) -> None:
    if len(source) < 2:
        raise ValueError(f"{type(estimator).__name__} needs at least 2 samples; got 1 sample.")
