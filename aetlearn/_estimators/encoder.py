"""The base of the estimators that train an encoder of their own."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from sklearn.base import BaseEstimator
from torch import nn

from .._checks import check_choice, check_layout, check_number, is_one_of
from .._config import Params
from .._data.source import Source
from .._modalities.base import Modality, Preprocessing
from .._modalities.images.pretrained import names_a_model
from .._training.run import TrainingRun
from .base import NeuralEstimator


@dataclass(kw_only=True, repr=False, eq=False)
class EncoderEstimator(NeuralEstimator):
    encoder: str | os.PathLike[str] | nn.Module | BaseEstimator = "auto"
    view: str | float | Callable[[Any], Any] | None = "auto"
    image_shape: tuple[int, ...] | None = None
    image_size: int | tuple[int, int] | str = "auto"
    channel_axis: int | str = "auto"
    normalize: str | tuple[Any, Any] | None = "auto"

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.encoder, str | os.PathLike | nn.Module | BaseEstimator):
            raise TypeError(
                "encoder must be a name, a folder, a torch module or a featurizer; got "
                f"{self.encoder!r}."
            )
        if isinstance(self.encoder, torch.jit.ScriptModule) and any(
            weight.requires_grad for weight in self.encoder.parameters()
        ):
            raise TypeError(
                "encoder is TorchScript, of which a copy cannot be trained. Pass the module that "
                "it was made from, or freeze its weights."
            )
        if names_a_model(self.encoder) and not is_one_of(self.normalize, ["auto"]):
            raise ValueError('A pretrained encoder has its own constants: leave normalize="auto".')
        if not callable(self.view):
            check_number("view", self.view, 0, also=["auto", None])
        check_layout(self.image_shape, self.channel_axis)
        if isinstance(self.image_size, tuple | list) and len(self.image_size) == 2:
            for side in self.image_size:
                check_number("Each side of image_size", side, 1, integer=True)
        else:
            check_number("image_size", self.image_size, 1, integer=True, also=["auto"])
        if not (isinstance(self.normalize, tuple | list) and len(self.normalize) == 2):
            check_choice("normalize", self.normalize, ("auto", None), "or (mean, std)")

    def _params(self) -> Params:
        """Their network is the fitted one if training goes on, and else as asked."""
        params = super()._params()
        is_start = names_a_model(self.encoder) or isinstance(self.encoder, BaseEstimator)
        asked = "auto" if is_start else self.encoder
        params.network = self.config_.network if "config_" in vars(self) else asked
        return params

    def _fit_preprocessing(
        self, modality: Modality, source: Source, run: TrainingRun
    ) -> Preprocessing:
        """Also note the ranges of the input in ``input_spec_``."""
        normalize = modality.resolve_normalize(self.normalize, source)
        normalize = run.stored_setting("normalize", normalize)
        preprocessing = modality.fit_preprocessing(source, normalize)
        if run.checkpoints is not None and run.checkpoints.scaling:
            # Now, since neighbours are found before the training loop resumes.
            preprocessing.rescale.load_state_dict(run.checkpoints.scaling)
        self.input_spec_ = replace(
            self.input_spec_,
            value_range=preprocessing.value_range,
            typical_ranges=preprocessing.typical_ranges,
        )
        return preprocessing

    def _start_networks(self, modality: Modality, source: Source, run: TrainingRun) -> None:
        """Build new networks unless the fit goes on, and bring them to the device."""
        if run.reset:
            preprocessing = self._fit_preprocessing(modality, source, run)
            with run.within_limits():
                self._build()
            modality.initialize(self.encoder_, preprocessing, source)
        self.objective_.to(run.device)
