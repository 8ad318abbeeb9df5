"""Building networks from a config alone, at fit and again when a stored model is opened."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from .._config import CategoricalConfig, ClassifierConfig, ClustererConfig, DisCoderConfig, Split
from .._modalities.base import Modality
from .._networks.encoder import Encoder, TwoViewLogits
from .._networks.generators import UnitTanh
from .._networks.heads import mlp_head
from .._networks.layers import MergedHead, SparseLinear
from .._networks.prototypes import Prototypes
from .._networks.published import with_dcgan_weights
from .._networks.splits import SplitHead
from .._objectives.base import Objective
from .._objectives.categorical import CategoricalDisCoder, PseudoLabeling, Regularizer
from .._objectives.regularizers import N_NOISE, ConditionalGenerator
from .._objectives.semi_supervised import SemiSupervisedDisCoder
from .._objectives.views import RandomMirror, TwoViews
from .._training.global_state import plain_torch
from .._training.randomness import derive_seed, seeded

C = TypeVar("C", bound=CategoricalDisCoder)
T = TypeVar("T", bound=Objective)

_PAPER_QUEUE_SIZE = 3000
# Of the pseudo-labels. Lower settles sooner, and so keeps more of the first mistakes.
_TEMPERATURE = 0.5
_PRIOR_RATE = 0.02  # a faster learned prior lets an early large cluster swallow the others


def new_objective(build: Callable[[], T], seed: int, weights: dict[str, Tensor] | None = None) -> T:
    """On the CPU and in evaluation mode, with the given weights or those that the seed draws."""
    with plain_torch(), seeded(derive_seed(seed, "weights")):
        objective = build()
    if weights is not None:
        objective.load_state_dict(weights)
    encoder: Any = objective.encoder
    if encoder.built_in:
        encoder.backbone.to(memory_format=torch.channels_last)
    return objective.eval()


def build_views(config: DisCoderConfig) -> TwoViews:
    augmentation = nn.Identity() if config.view is None else copy.deepcopy(config.view)
    return TwoViews(augmentation, config.target_view, config.symmetric)


def build_categorical(
    cls: type[C],
    config: CategoricalConfig,
    modality: Modality,
    n_heads: int,
    n_codes: int,
    groups: Sequence[int] | None = None,
    splits: Sequence[Split] = (),
    prior_rate: float = 0.0,
) -> C:
    """With ``groups``, the networks have a code for each entry, and those are merged."""
    first_groups, n_first = splits[0][:2] if splits else (groups, n_codes)
    n_trained = n_first if first_groups is None else len(first_groups)
    encoder = modality.build_encoder(config.network, config.width, config.normalize)
    paper = config.selection == "same_view"
    negative_samples = generator = projector = None
    if config.regularizer == "negative_sampling":
        negative_samples = modality.negative_samples
    if config.regularizer == "generator" and n_heads == 1:
        network = modality.build_generator(N_NOISE + n_trained, config.network)
        generator = (
            ConditionalGenerator(with_dcgan_weights(network))
            if paper
            else ConditionalGenerator(network, code_gain=10.0)
        )
    if config.symmetric:
        projector = mlp_head(modality.code_size(encoder), 128)
    if config.network == "prototypes":
        encoder.head = Prototypes(modality.code_size(encoder), n_trained)
    else:
        encoder.head = modality.build_head(encoder, n_heads * n_trained)
    gate = SparseLinear if isinstance(encoder.head, SparseLinear) else Prototypes
    for merged, n_old, parent, n_new in splits:
        head = encoder.head if merged is None else MergedHead(encoder.head, merged)
        own = gate(modality.code_size(encoder), 1 + n_new)
        encoder.head = SplitHead(head, own, parent, n_old, n_new)
    if groups is not None:
        encoder.head = MergedHead(encoder.head, groups)
        if generator is not None:
            generator.code_shares = torch.eye(n_codes)[:, list(groups)]
    labeling = PseudoLabeling(
        temperature=0.0 if paper else _TEMPERATURE,
        queue_size=_PAPER_QUEUE_SIZE if paper else 0,
        prior_rate=prior_rate,
        confidence=config.confidence,
        anchor_weight=config.anchor_weight,
    )
    regularizer = Regularizer(config.regularizer_weight, negative_samples, generator)
    return cls(encoder, build_views(config), (n_heads, n_codes), labeling, regularizer, projector)


def build_clusterer(
    config: ClustererConfig, modality: Modality, n_heads: int = 1
) -> CategoricalDisCoder:
    prior = config.cluster_prior
    rate = _PRIOR_RATE * (prior == "learn" and n_heads == 1)
    objective = build_categorical(
        CategoricalDisCoder,
        config,
        modality,
        n_heads,
        config.n_clusters,
        config.groups,
        config.splits,
        prior_rate=rate,
    )
    if not isinstance(prior, str):
        objective.start_from(np.array(prior))
    return objective


def build_classifier(
    config: ClassifierConfig, modality: Modality, n_classes: int
) -> SemiSupervisedDisCoder:
    objective = build_categorical(SemiSupervisedDisCoder, config, modality, 1, n_classes)
    objective.label_smoothing = config.label_smoothing
    objective.class_conditional = config.class_conditional
    if objective.generator is not None and not config.class_conditional:
        # The authors' semi-supervised generator gets noise alone, and its images end in a tanh.
        objective.generator.code_gain = 0.0
        layers: Any = objective.generator.network
        if isinstance(layers[-1], nn.Sigmoid):
            layers[-1] = UnitTanh()
    if config.mirror:
        objective.views.augmentation = RandomMirror(objective.views.augmentation)
    return objective


def log_probabilities(encoder: Encoder) -> nn.Module:
    return nn.Sequential(encoder, nn.LogSoftmax(1))


def class_logits(encoder: Encoder, config: ClassifierConfig) -> nn.Module:
    if config.zoom == 1 and not config.mirror:
        return encoder
    return TwoViewLogits(encoder, config.zoom, config.mirror)
