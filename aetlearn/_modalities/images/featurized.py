"""Images for an encoder that a pretext task has already trained."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import nn

from ..._clustering.components import principal_axes
from ..._clustering.mirroring import mirror_keeps_classes, rows_of_each_class
from ..._config import Defaults, EncoderConfig, Task
from ..._data.source import InputSpec, Source, spread_rows
from ..._networks.encoder import Encoder
from ..._sparse import Rows
from ..._training.inference import outputs_of
from ..._training.run import TrainingRun
from ...transforms import ImageView
from ..base import Descriptor, Preprocessing
from .descriptors import side_by_side
from .modality import Images

_ROWS_FOR_COMPONENTS = 2000
_ROWS_TO_JUDGE_MIRROR = 4000  # many classes need more, and each row is read twice
# Beside the learned features. More helps where light varies much, and costs on handwriting.
_WEIGHT_OF_FIXED_FEATURES = 0.7


class FeaturizedImages(Images):
    """The scaling and the first weights are the encoder's, and neighbours are by ``features``."""

    descriptor_name = "learned"

    def __init__(
        self,
        spec: InputSpec,
        config: EncoderConfig,
        encoder: Encoder,
        features: Callable[[Rows], Any],
    ) -> None:
        super().__init__(spec)
        self.config, self.encoder, self.features = config, encoder, features

    def defaults(
        self, task: Task, source: Source, encoder: Any, device: torch.device, n_groups: int = 1
    ) -> Defaults:
        defaults = super().defaults(task, source, self.config.network, device, n_groups)
        # Clusters are about as good as their start, and classes gain for about three rounds.
        share = 0.25 if task == "clusters" else 1.5
        return replace(
            defaults,
            encoder=self.config.network,
            width=self.config.width,
            flops=share * defaults.flops,
            max_epochs=round(share * defaults.max_epochs),
        )

    def _cpu_defaults(self, task: Task, n_rows: int) -> Defaults:
        usual, colour = super()._cpu_defaults("features", n_rows), self.spec.shape[0] > 1
        usual = replace(
            usual,
            # Stronger views cost accuracy in a fit of minutes.
            view=ImageView(crop=0.3, warp=0.2, color=0.3) if colour else usual.view,
            symmetric=False,
            target_view="clean",
            descriptor="learned",
            confidence=0.9,
            init="graph",
            max_heads=1,
        )
        if task != "clusters":
            takes_any_size = self.architecture(self.config.network).has_embedding
            return replace(
                usual,
                batch_size=min(usual.batch_size, 128),
                learning_rate=1.2e-3,
                anchor_weight=1.0,
                n_rounds=3,  # each costs a prediction of every row
                label_smoothing=0.2,
                zoom=getattr(self.config, "zoom", 1.0) if takes_any_size else 1.0,
            )
        return replace(
            usual,
            learning_rate=1e-3,  # more undoes the pretraining
            n_neighbors=20,
            # Above the confidence, so that the initial labels are learned even where that is hard.
            anchor_weight=0.92,
        )

    def resolve_normalize(self, normalize: Any, source: Source) -> Any:
        return self.config.normalize

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        encoder = copy.deepcopy(self.encoder).cpu()
        weights = encoder.backbone.state_dict()
        return Preprocessing(encoder.rescale, encoder.standardize, self.spec.value_range, weights)

    def descriptor(
        self, name: str, rescale: nn.Module, source: Source, n_groups: int, device: torch.device
    ) -> Descriptor:
        """The direction of the features in their principal components, and the fixed ones."""
        rows = spread_rows(len(source), _ROWS_FOR_COMPONENTS)
        sample = outputs_of(self.features, source, device, rows)
        found = sample.mean(0), principal_axes(sample - sample.mean(0), max(n_groups, 10))
        centre, axes = (torch.tensor(each, device=device) for each in found)
        parts: list[tuple[float, Descriptor]] = [
            (1.0, lambda rows: (self.features(rows) - centre) @ axes)
        ]
        if self.encoder.built_in:  # a user's may be pretrained, and far ahead of them
            fixed = super().descriptor(name, rescale, source, n_groups, device)
            parts.append((_WEIGHT_OF_FIXED_FEATURES, fixed))
        return side_by_side(*parts)

    def linear_features(self, encoder: Encoder) -> Callable[[Rows], Rows]:
        return self.features

    def mirror_keeps_classes(self, labeled: Source, y: np.ndarray, run: TrainingRun) -> bool:
        def of_mirrored(images: Any) -> Any:
            return self.features(images.flip(3))

        per_row = 2 * run.seconds_per_row(self.features, labeled)
        rows = rows_of_each_class(y, run.rows_in_time(_ROWS_TO_JUDGE_MIRROR, per_row, 0.1, 100))
        plain, mirrored = (
            outputs_of(read, labeled, run.device, rows) for read in (self.features, of_mirrored)
        )
        return mirror_keeps_classes(plain, mirrored, y[rows])
