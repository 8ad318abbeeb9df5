"""From a request and a modality's defaults to a config."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._checks import is_one_of, unless_auto
from .._clustering.geometry import MANY_CLUSTERS
from .._config import (
    CategoricalConfig,
    ClustererConfig,
    Config,
    Defaults,
    DisCoderConfig,
    EncoderConfig,
    Task,
)
from .._data.source import Source
from .._modalities.base import Modality
from .._training.devices import has_fast_bfloat16
from .._training.randomness import seeded
from .._training.run import TrainingRun
from .._training.schedules import WARM_HOLD_DECAY
from .requests import (
    CategoricalRequest,
    ClustererRequest,
    DisCoderRequest,
    EncoderRequest,
    TrainingRequest,
)

C = TypeVar("C", bound=Config)

_MOST_DECAY_IN_A_STEP = 0.4  # so that a user's high rate does not wipe out the weights
# Lower, a stream teaches little. Higher, each chunk undoes the last.
_PARTIAL_FIT_SCHEDULE = ((0.0, 0.3),)
_RATE_FOR_OWN_MODULES = 5e-4  # they may be pretrained, which the usual rate would undo
_SGD_RATE_AND_DECAY = 0.05, 5e-4
_PASSES_FOR_A_GENERATOR = 3


def choose_defaults(
    task: Task,
    modality: Modality,
    source: Source,
    encoder: Any,
    run: TrainingRun,
    n_groups: int = 1,
) -> Defaults:
    if run.checkpoints is not None and run.checkpoints.defaults is not None:
        machine = run.device.type == "cuda", has_fast_bfloat16(run.device)
        return run.checkpoints.defaults(task, modality.spec, source, encoder, *machine)
    return modality.defaults(task, source, encoder, run.device, n_groups)


def resolve_training(
    request: TrainingRequest,
    defaults: Defaults,
    run: TrainingRun,
    n_rows: int,
    flops_per_row: Callable[[], float],
    built_in: bool = True,
) -> Config:
    batch_size = int(unless_auto(request.batch_size, defaults.batch_size))
    if run.one_pass:
        epochs = int(request.max_epochs != 0)
    elif isinstance(request.max_epochs, str):
        epochs = defaults.epochs(n_rows, batch_size, flops_per_row())
    else:
        epochs = int(request.max_epochs)
    optimizer = unless_auto(request.optimizer, defaults.optimizer if built_in else "adamw")
    rate = defaults.learning_rate if built_in else _RATE_FOR_OWN_MODULES
    rate, decay = _SGD_RATE_AND_DECAY if optimizer == "sgd" else (rate, defaults.weight_decay)
    decay = 0.0 if optimizer == "adam" or callable(optimizer) else decay
    rate = unless_auto(request.learning_rate, rate)
    if rate * decay > _MOST_DECAY_IN_A_STEP:
        decay = _MOST_DECAY_IN_A_STEP / rate
    schedule = _PARTIAL_FIT_SCHEDULE if run.one_pass else WARM_HOLD_DECAY
    return Config(
        random_state=run.seed,
        max_epochs=epochs,
        batch_size=batch_size,
        learning_rate=float(rate),
        optimizer=optimizer,
        lr_schedule=unless_auto(request.lr_schedule, schedule),
        weight_decay=float(unless_auto(request.weight_decay, decay)),
        device=str(run.device),
        precision=unless_auto(request.precision, defaults.precision),
        compile=bool(unless_auto(request.compile, False)),
    )


def resolve_encoder(
    request: EncoderRequest,
    defaults: Defaults,
    run: TrainingRun,
    modality: Modality,
    source: Source,
    passes_per_row: float,
) -> EncoderConfig:
    """``passes_per_row`` is what a row costs in a step, in passes through the encoder and back."""
    encoder = unless_auto(request.network, defaults.encoder)
    width = modality.architecture(encoder).width or defaults.width
    normalize = modality.resolve_normalize(request.normalize, source)

    def flops_per_row() -> float:
        with seeded(0):
            dry_run = modality.build_encoder(encoder, width, normalize)
            return passes_per_row * modality.flops_per_row(dry_run)

    built_in, pretrained = isinstance(encoder, str), modality.spec.pretrained
    training = resolve_training(request, defaults, run, len(source), flops_per_row, built_in)
    return EncoderConfig(
        **vars(training),
        **modality.image_settings(),
        encoder=pretrained["model"] if pretrained else encoder,
        adapter=encoder if pretrained else None,
        width=width,
        view=resolve_view(request.view, defaults.view, modality),
        default_view=defaults.view,
        normalize=normalize,
    )


def resolve_discoder(
    request: DisCoderRequest,
    defaults: Defaults,
    run: TrainingRun,
    modality: Modality,
    source: Source,
    extra_passes: float = 0,
) -> DisCoderConfig:
    two_views = request.selection == "two_views"
    augmented = two_views and has_view(request.view)
    symmetric = augmented and defaults.symmetric
    # A pass without gradient costs a third of one with it.
    passes = (2 if symmetric else 4 / 3) + extra_passes
    return DisCoderConfig(
        **vars(resolve_encoder(request, defaults, run, modality, source, passes)),
        selection=request.selection,
        target_view=defaults.target_view if two_views else "same",
        symmetric=symmetric,
        descriptor=defaults.descriptor,
        n_neighbors=defaults.n_neighbors if augmented else 0,
    )


def resolve_categorical(
    request: CategoricalRequest,
    defaults: Defaults,
    run: TrainingRun,
    modality: Modality,
    source: Source,
    extra_passes: float = 0,
) -> CategoricalConfig:
    regularizer = unless_auto(request.regularizer, defaults.regularizer)
    modality.check_regularizer(regularizer)
    extra_passes += _PASSES_FOR_A_GENERATOR * (regularizer == "generator")
    config = resolve_discoder(request, defaults, run, modality, source, extra_passes)
    # The highest entropy on samples that resemble the data would blur the clusters.
    weight = 0.01 if regularizer == "generator" and request.selection == "two_views" else 1.0
    return CategoricalConfig(
        **vars(config),
        regularizer=regularizer,
        regularizer_weight=float(unless_auto(request.regularizer_weight, weight)),
        start=defaults.start,
        anchor_weight=defaults.anchor_weight,
        confidence=defaults.confidence,
    )


def resolve_clusterer(
    request: ClustererRequest,
    modality: Modality,
    source: Source,
    run: TrainingRun,
    descriptor: str | None,
    n_clusters: int,
) -> ClustererConfig:
    if _allows_prototypes(request, run) and modality.suits_prototypes(source):
        request = replace(request, network="prototypes")
    defaults = choose_defaults("clusters", modality, source, request.network, run, n_clusters)
    shared = resolve_categorical(request, defaults, run, modality, source)
    start, counts = defaults.start, request.n_clusters == "auto"
    if request.selection == "same_view" and request.n_init == 1 and not counts:
        start, descriptor = "random", None  # the paper's method, with nothing added
    n_heads = np.clip(defaults.most_head_outputs // n_clusters, 2, defaults.most_heads)
    if n_clusters > MANY_CLUSTERS or shared.max_epochs == 1:
        n_heads = 1
    if shared.network == "prototypes":
        if not is_one_of(request.n_init, ["auto", 1]) or start == "random":
            raise ValueError(
                'encoder="prototypes" starts from one partition: leave n_init and selection as '
                "they are, or use another encoder."
            )
        n_heads = 1
    # Under "auto" the restarts are uniform, and the prior is settled after them.
    prior = unless_auto(request.cluster_prior, "uniform")
    return ClustererConfig(
        **vars(replace(shared, descriptor=shared.descriptor or descriptor, start=start)),
        n_clusters=n_clusters,
        cluster_prior=prior if isinstance(prior, str) else tuple(map(float, prior)),
        n_init=unless_auto(request.n_init, int(n_heads)),
        n_clusters_range=request.bounds(len(source)) if counts and run.reset else None,
        min_cluster_size=int(request.min_cluster_size) if counts else None,
        share_of_votes=defaults.share_of_votes,
        trust_in_restarts=defaults.trust_in_restarts,
    )


def _allows_prototypes(request: ClustererRequest, run: TrainingRun) -> bool:
    """They keep a partition. A fit that has none, or should leave it far behind, gets a network."""
    resumed = run.checkpoints.settings if run.checkpoints else {}
    return (
        is_one_of(request.network, ["auto"])
        and not run.one_pass
        and request.max_epochs != 0
        and request.selection == "two_views"
        and request.regularizer != "generator"
        and is_one_of(request.n_init, ["auto", 1])
        and not is_one_of(request.cluster_prior, ["uniform"])
        and (not resumed or "prototypes" in map(resumed.get, ("encoder", "adapter")))
    )


def settle(config: C, run: TrainingRun, fitted: C | None = None) -> C:
    """The config to train under.

    A fit that goes on keeps all of ``fitted`` but the settings of its training. One that resumes
    keeps what its checkpoints hold.
    """
    if fitted is not None:
        config = replace(fitted, **config.training_settings())
    return config if run.checkpoints is None else run.checkpoints.settle(config)


def has_view(view: Any) -> bool:
    return not is_one_of(view, [None, 0])


def resolve_view(view: Any, default: Any, modality: Modality) -> Any:
    if not has_view(view):
        return None
    if callable(view):
        return modality.given_augmentation(view, default)
    return default if view == "auto" else modality.scale_augmentation(default, view)
