"""Taking X for a new fit, through the estimator's parameters."""

from dataclasses import replace
from typing import Any, NamedTuple

import torch

from .._data.sizing import given_size
from .._data.source import InputSpec, Source
from .._modalities.images import Images, auto_sides, default_augmentation
from .._modalities.pretrained import AdaptedModel, EmbeddedSource, find_image_model, names_a_model
from .resolution import resolve_view
from .validation import intake_of


class Taken(NamedTuple):
    """Input that another estimator has already taken in."""

    source: Source
    spec: InputSpec


def take_for_fit(
    params: Any, X: Any, device: torch.device, embed: bool
) -> tuple[Source, InputSpec]:
    """With a pretrained encoder, adapt it to X, and if ``embed`` give its vectors as the rows."""
    if isinstance(X, Taken):
        return X
    if hasattr(params.encoder, "fit"):
        raise TypeError(
            f"{type(params).__name__} takes no estimator as its encoder. Only DisCoderClusterer "
            "and DisCoderClassifier start from a featurizer."
        )
    if not names_a_model(params.encoder):
        return _take(params, X, params.image_size, auto_sides(params.encoder, device))
    size, revision = given_size(params.image_size), find_image_model(params.encoder, device)
    images, spec = _take(params, X, "auto", auto_sides("auto", device))
    view = resolve_view(params.view, default_augmentation(spec.shape[0]), Images(spec))
    view = None if params.max_epochs == 0 else view
    model = AdaptedModel.fit(params.encoder, revision, size, images, spec, view, device)
    spec = replace(spec, pretrained=model.record, embedded=embed)
    return (EmbeddedSource(images, model) if embed else images), spec


def _take(params: Any, X: Any, image_size: Any, sides: tuple[int, int]) -> tuple[Source, InputSpec]:
    source, spec = intake_of(params).for_fit(X, image_size, sides)
    require_two_rows(params, source)
    return source, spec


def require_two_rows(estimator: Any, source: Source) -> None:
    if len(source) < 2:
        raise ValueError(f"{type(estimator).__name__} needs at least 2 samples; got 1 sample.")
