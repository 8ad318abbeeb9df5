"""Estimators that train an encoder of their own."""

import copy
from typing import Any

import torch
from torch import nn

from .._data.documents import DocumentSource
from .._data.intake import Intake
from .._data.source import InputSpec, Source
from .._networks import catalog
from .._objectives.base import View
from .base import NeuralEstimator
from .building import architecture_of
from .defaults import auto_sides, resolve_view
from .job import Job
from .parameters import EncoderParameters, unless_auto
from .preprocessing import fit_preprocessing, fit_word_weights


class EncodingEstimator(NeuralEstimator, EncoderParameters):
    def _intake(self) -> Intake:
        layout = self.image_shape, self.channel_axis
        return Intake(type(self).__name__, self._images_only, *layout, self._task == "classes")

    def _take_first(self, X: Any, y: Any, device: torch.device) -> tuple[Source, InputSpec]:
        sides = auto_sides(device)
        if self.encoder not in ("auto", "compact", "strided"):
            architecture = catalog.IMAGE_ARCHITECTURES.get(str(self.encoder), catalog.USER_MODULE)
            sides = 1, architecture.largest_side
        return self._intake().first(X, self.image_size, sides)

    def _plan(self, job: Job) -> dict[str, Any]:
        backbone = unless_auto(self._blueprint["encoder"], job.defaults.encoder)
        source = job.source
        unweighted = isinstance(source, DocumentSource) and source.lacks_idf()
        return {
            "counts": unweighted and self.normalize is not None,
            "backbone": backbone,
            "width": architecture_of(backbone, self._spec).width or job.defaults.width,
            "default_view": job.defaults.view,
            "random_view": resolve_view(self._blueprint["view"], job.defaults.view),
        }

    def _initialize(self, job: Job) -> None:
        self._blueprint["value_range"] = fit_preprocessing(
            self.encoder_, job.source, self.normalize
        )

    def _take_more(self, X: Any) -> Source:
        known = self._spec.shape[0]
        source, self._spec = self._intake().more(X, self._spec)
        if isinstance(source, DocumentSource) and self._spec.shape[0] > known:
            self._grow_vocabulary()
            fit_word_weights(self.encoder_, source, self.normalize, first_column=known)
        return source

    def _grow_vocabulary(self) -> None:
        """Rebuild for more columns. New words start without any say."""
        old = self._objective.state_dict()
        self._rebuild()
        weights = {name for name, _ in self._objective.named_parameters()}
        for name, tensor in self._objective.state_dict().items():
            if name in weights:
                tensor.zero_()
            tensor[tuple(map(slice, old[name].shape))] = old[name]
        self._optimizer_state = None

    def _training_view(self) -> View:
        view = self._blueprint["random_view"]
        return nn.Identity() if view is None else copy.deepcopy(view)
