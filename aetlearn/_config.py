"""The settings of a fit, as resolved: an estimator's ``config_``.

Fields have the names of the parameters that they resolve, and none is "auto". The networks are
built from a config alone, so a stored model does not depend on today's defaults.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from types import SimpleNamespace
from typing import Any, Literal

import torch
from torch import nn

Task = Literal["features", "clusters", "classes", "codes", "probe"]
# An estimator's checked parameters, with "auto" still in them. ``network`` stands for the encoder
# that is to be trained, which is "auto" after a featurizer or a pretrained model.
Params = SimpleNamespace
Augmentation = Callable[[Any], Any]
# Of a split or an update that added clusters: the groups of a merge before it, the number of
# clusters then, the one that was divided or None for all, and how many were added.
Split = tuple[tuple[int, ...] | None, int, int | None, int]


@dataclass(frozen=True, kw_only=True)
class Config:
    """How the last fit trained. What is not known of a stored model is None."""

    random_state: int
    max_epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    optimizer: str | Callable[..., torch.optim.Optimizer] | None = None
    lr_schedule: str | Sequence[tuple[float, float]] | Callable[[float], float] | None = None
    weight_decay: float | None = None
    device: str | None = None
    precision: str | None = None
    compile: bool | None = None

    def training_settings(self) -> dict[str, Any]:
        """The fields that may change when training goes on from a fitted network."""
        return {field.name: getattr(self, field.name) for field in fields(Config)}


@dataclass(frozen=True, kw_only=True)
class ProbeConfig(Config):
    head: str
    fine_tune: bool
    view: Augmentation | None
    shared_scale: bool = False  # whether a linear head's norm is fixed, and alike for all features
    as_published: bool = False


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(Config):
    encoder: str | nn.Module
    width: int
    view: Augmentation | None
    default_view: Augmentation  # ``score`` uses it, to compare models on equal terms
    normalize: str | tuple[Any, Any] | None  # or the name of a learned scaling
    image_size: tuple[int, ...] | None
    channel_axis: int | None
    adapter: str | None = None  # what trains on or beside a pretrained encoder

    @property
    def network(self) -> str | nn.Module:
        """The encoder that is trained."""
        return self.adapter or self.encoder


@dataclass(frozen=True, kw_only=True)
class SelfSupervisedConfig(EncoderConfig):
    zoom: float  # the factor by which images are enlarged for the embedding


@dataclass(frozen=True, kw_only=True)
class AETConfig(SelfSupervisedConfig):
    transformation: Any
    decoder: str
    contrastive_weight: float
    separate_passes: bool = False  # whether each view has its own statistics in batch norm


@dataclass(frozen=True, kw_only=True)
class DisCoderConfig(EncoderConfig):
    selection: str
    target_view: str  # where pseudo-labels come from: "same", "clean" or "augmented"
    symmetric: bool  # whether each view trains on the other's pseudo-labels
    n_neighbors: int  # above zero, a neighbour stands in for the row in the target view
    descriptor: str | None = None  # what neighbours are found by; None is the modality's


@dataclass(frozen=True, kw_only=True)
class SphereConfig(DisCoderConfig):
    n_components: int
    variance: float


@dataclass(frozen=True, kw_only=True)
class CategoricalConfig(DisCoderConfig):
    regularizer: str | None
    regularizer_weight: float
    init: str = "random"  # or "graph", and for a clusterer "latent_classes" or "custom"
    anchor_weight: float = 0.0  # the share that initial pseudo-labels keep in the targets
    confidence: float = 0.0  # the probability below which a pseudo-label is left out


@dataclass(frozen=True, kw_only=True)
class ClassifierConfig(CategoricalConfig):
    weight_averaging: float | None
    class_conditional: bool = True  # whether a generator learns to follow the class that it gets
    n_rounds: int = 0  # of pseudo-labels selected among all rows; 0 selects them in each batch
    label_smoothing: float = 0.0
    mirror: bool = False  # whether the labels have shown that a mirror image keeps its class
    zoom: float = 1.0  # with either, a prediction also reads the image mirrored and enlarged


@dataclass(frozen=True, kw_only=True)
class ClustererConfig(CategoricalConfig):
    n_clusters: int
    cluster_prior: str | tuple[float, ...]
    n_init: int | None
    n_clusters_range: tuple[int, int] | None = None  # these two are None for a given number
    min_cluster_size: int | None = None
    share_of_votes: float = 0.0  # the restarts' share in the graph's distances
    trust_in_restarts: float = 0.5  # and in the consensus of all proposals
    # Of a merged clusterer: the cluster that each output of the head belongs to.
    groups: tuple[int, ...] | None = None
    splits: tuple[Split, ...] = ()  # they come before that merge


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What a modality proposes for the parameters that are left at "auto"."""

    encoder: str | nn.Module = ""
    width: int = 0
    view: Any = None
    batch_size: int
    steps: int  # wanted, within the next two limits
    max_epochs: int
    flops: float = math.inf  # of the forward passes of a whole fit
    optimizer: str = "adamw"
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    precision: str = "float32"
    # DisCoder alone.
    regularizer: str | None = None
    target_view: str = "augmented"
    symmetric: bool = False
    n_neighbors: int = 0
    descriptor: str | None = None  # None is the modality's
    init: str = "random"  # of a classifier
    anchor_weight: float = 0.0
    confidence: float = 0.0
    n_rounds: int = 0
    label_smoothing: float = 0.0
    zoom: float = 1.0
    share_of_votes: float = 0.0
    trust_in_restarts: float = 0.5
    max_heads: int = 8
    max_head_outputs: int = 160  # over all restarts

    def epochs(self, n_rows: int, batch_size: int, flops_per_row: float) -> int:
        by_steps = math.ceil(self.steps / math.ceil(n_rows / batch_size))
        by_flops = self.flops / (n_rows * max(flops_per_row, 1))
        return max(1, round(min(by_steps, self.max_epochs, by_flops)))
