"""What a user asked for, with "auto" still in it. Resolving a request gives a config.

Fields have the names of the estimators' parameters, and their values have been checked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from .._config import Augmentation


@dataclass(frozen=True, kw_only=True)
class TrainingRequest:
    max_epochs: int | str
    batch_size: int | str
    learning_rate: float | str
    optimizer: str | Callable[..., torch.optim.Optimizer]
    lr_schedule: str | Sequence[tuple[float, float]] | Callable[[float], float]
    weight_decay: float | str
    precision: str
    compile: bool | str


@dataclass(frozen=True, kw_only=True)
class EncoderRequest(TrainingRequest):
    network: str | nn.Module  # to train: "auto" after a featurizer or a pretrained model
    view: str | float | Augmentation | None
    normalize: str | tuple[Any, Any] | None


@dataclass(frozen=True, kw_only=True)
class DisCoderRequest(EncoderRequest):
    selection: str


@dataclass(frozen=True, kw_only=True)
class CategoricalRequest(DisCoderRequest):
    regularizer: str | None
    regularizer_weight: float | str


@dataclass(frozen=True, kw_only=True)
class ClassifierRequest(CategoricalRequest):
    weight_averaging: float | None


@dataclass(frozen=True, kw_only=True)
class ClustererRequest(CategoricalRequest):
    n_clusters: int | str
    n_clusters_range: tuple[int, int | None]
    min_cluster_size: int
    cluster_prior: str | Sequence[float] | np.ndarray
    n_init: int | str

    def bounds(self, n_rows: int) -> tuple[int, int]:
        """The fewest and the most clusters."""
        if not isinstance(self.n_clusters, str):
            if n_rows < self.n_clusters:
                raise ValueError(f"n_samples={n_rows} should be >= n_clusters={self.n_clusters}.")
            return int(self.n_clusters), int(self.n_clusters)
        low, size = int(self.n_clusters_range[0]), int(self.min_cluster_size)
        high = int(self.n_clusters_range[1] or n_rows)
        if low > 1 and low * size > n_rows:
            raise ValueError(
                f"n_samples={n_rows} are too few for {low} clusters of min_cluster_size="
                f"{self.min_cluster_size}. Lower that, or the start of n_clusters_range."
            )
        return low, max(low, min(high, n_rows // size))
