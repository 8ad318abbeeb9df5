"""Resolving every "auto": from an estimator's parameters and a modality's defaults to a config."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._checks import cluster_bounds, is_one_of, unless_auto
from .._clustering.geometry import MANY_CLUSTERS
from .._config import (
    CategoricalConfig,
    ClustererConfig,
    Config,
    Defaults,
    DisCoderConfig,
    EncoderConfig,
    Params,
    Task,
)
from .._data.source import Source
from .._modalities.base import Modality
from .._sampling import Sample
from .._training.devices import has_fast_bfloat16
from .._training.randomness import seeded
from .._training.run import TrainingRun
from .._training.schedules import WARM_HOLD_DECAY
from ..cluster import GraphClustering, LatentClassClustering

C = TypeVar("C", bound=Config)

_WEIGHT_WITH_HINTS = 0.7  # of the initial labels; with less, training undoes what hints changed
_GENTLE_RATE = 0.25  # a higher share follows a stream sooner, and forgets the groups that it lacks
_MAX_DECAY_IN_A_STEP = 0.4  # so that a user's high rate does not wipe out the weights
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
    params: Params,
    defaults: Defaults,
    run: TrainingRun,
    n_rows: int,
    flops_per_row: Callable[[], float],
    built_in: bool = True,
) -> Config:
    batch_size = int(unless_auto(params.batch_size, defaults.batch_size))
    if run.one_pass:
        epochs = int(params.max_epochs != 0)
    elif isinstance(params.max_epochs, str):
        epochs = defaults.epochs(n_rows, batch_size, flops_per_row())
    else:
        epochs = int(params.max_epochs)
    optimizer = unless_auto(params.optimizer, defaults.optimizer if built_in else "adamw")
    rate = defaults.learning_rate if built_in else _RATE_FOR_OWN_MODULES
    rate, decay = _SGD_RATE_AND_DECAY if optimizer == "sgd" else (rate, defaults.weight_decay)
    decay = 0.0 if optimizer == "adam" or callable(optimizer) else decay
    rate = unless_auto(params.learning_rate, rate)
    if rate * decay > _MAX_DECAY_IN_A_STEP:
        decay = _MAX_DECAY_IN_A_STEP / rate
    schedule = _PARTIAL_FIT_SCHEDULE if run.one_pass else WARM_HOLD_DECAY
    return Config(
        random_state=run.seed,
        max_epochs=epochs,
        batch_size=batch_size,
        learning_rate=float(rate),
        optimizer=optimizer,
        lr_schedule=unless_auto(params.lr_schedule, schedule),
        weight_decay=float(unless_auto(params.weight_decay, decay)),
        device=str(run.device),
        precision=unless_auto(params.precision, defaults.precision),
        compile=bool(unless_auto(params.compile, False)),
    )


def resolve_encoder(
    params: Params,
    defaults: Defaults,
    run: TrainingRun,
    modality: Modality,
    source: Source,
    passes_per_row: float,
) -> EncoderConfig:
    """``passes_per_row`` is what a row costs in a step, in passes through the encoder and back."""
    encoder = unless_auto(params.network, defaults.encoder)
    width = modality.architecture(encoder).width or defaults.width
    normalize = modality.resolve_normalize(params.normalize, source)

    def flops_per_row() -> float:
        with seeded(0):
            dry_run = modality.build_encoder(encoder, width, normalize)
            return passes_per_row * modality.flops_per_row(dry_run)

    built_in, pretrained = isinstance(encoder, str), modality.spec.pretrained
    training = resolve_training(params, defaults, run, len(source), flops_per_row, built_in)
    return EncoderConfig(
        **vars(training),
        **modality.image_settings(),
        encoder=pretrained["model"] if pretrained else encoder,
        adapter=encoder if pretrained else None,
        width=width,
        view=resolve_view(params.view, defaults.view, modality),
        default_view=defaults.view,
        normalize=normalize,
    )


def resolve_discoder(
    params: Params,
    defaults: Defaults,
    run: TrainingRun,
    modality: Modality,
    source: Source,
    extra_passes: float = 0,
) -> DisCoderConfig:
    two_views = params.selection == "two_views"
    augmented = two_views and has_view(params.view)
    symmetric = augmented and defaults.symmetric
    # A pass without gradient costs a third of one with it.
    passes = (2 if symmetric else 4 / 3) + extra_passes
    return DisCoderConfig(
        **vars(resolve_encoder(params, defaults, run, modality, source, passes)),
        selection=params.selection,
        target_view=defaults.target_view if two_views else "same",
        symmetric=symmetric,
        descriptor=defaults.descriptor,
        n_neighbors=defaults.n_neighbors if augmented else 0,
    )


def resolve_categorical(
    params: Params,
    defaults: Defaults,
    run: TrainingRun,
    modality: Modality,
    source: Source,
    extra_passes: float = 0,
) -> CategoricalConfig:
    regularizer = unless_auto(params.regularizer, defaults.regularizer)
    modality.check_regularizer(regularizer)
    extra_passes += _PASSES_FOR_A_GENERATOR * (regularizer == "generator")
    config = resolve_discoder(params, defaults, run, modality, source, extra_passes)
    # The highest entropy on samples that resemble the data would blur the clusters.
    weight = 0.01 if regularizer == "generator" and params.selection == "two_views" else 1.0
    return CategoricalConfig(
        **vars(config),
        regularizer=regularizer,
        regularizer_weight=float(unless_auto(params.regularizer_weight, weight)),
        init=defaults.init,
        anchor_weight=defaults.anchor_weight,
        confidence=defaults.confidence,
    )


def resolve_init(
    params: Params, modality: Modality, sample: Sample, has_hints: bool, run: TrainingRun
) -> str:
    """The name of the initial clusterer, which is "custom" for one of another library."""
    if not isinstance(params.init, str):
        if isinstance(params.init, GraphClustering):
            return "graph"
        if not isinstance(params.init, LatentClassClustering):
            return "custom"
        if (params.init.column_kinds, params.init.column_weights) != ("auto", "auto"):
            raise ValueError(
                "Set column_kinds and column_weights on the DisCoderClusterer, which reads the "
                "table, and not on its init."
            )
        return "latent_classes"
    if params.init == "random" and has_hints:
        raise ValueError('Hints change the initial partition, and init="random" has none.')
    if params.init != "auto":
        return params.init
    if name := run.stored_setting("init", None):
        return name
    is_plain = (
        params.selection == "same_view" and params.n_init == 1 and params.n_clusters != "auto"
    )
    # The first chunk of a stream may lack some groups, so its partition should not be kept.
    is_stream = run.one_pass and params.network != "prototypes"
    if (is_plain or is_stream) and not has_hints:
        return "random"
    if not is_one_of(params.cluster_prior, ["auto", "learn"]):
        return "graph"  # which alone can follow given shares
    return modality.default_init(sample, cluster_bounds(params, len(sample.source)))


def resolve_clusterer(
    params: Params,
    modality: Modality,
    source: Source,
    run: TrainingRun,
    init: str,
    has_hints: bool,
    n_clusters: int,
) -> ClustererConfig:
    """``init`` is what :func:`resolve_init` gave."""
    params = _with_prototypes_if_suitable(params, modality, source, init, run)
    if init == "random" and not has_view(params.view):
        params = changed(params, selection="same_view")  # there is no second view
    if (
        params.network == "prototypes"
        and (run.reset or has_hints)
        and not _asks_for_training(params)
    ):
        params = changed(params, max_epochs=0)
    elif has_hints and params.max_epochs == 0 and params.network != "prototypes":
        raise ValueError("With max_epochs=0 the network learns nothing, so it cannot follow hints.")
    defaults = choose_defaults("clusters", modality, source, params.network, run, n_clusters)
    shared = resolve_categorical(params, defaults, run, modality, source)
    shared = replace(
        shared,
        init=init,
        descriptor=shared.descriptor
        or run.stored_setting("descriptor", None)
        or modality.descriptor_name,
        anchor_weight=max(shared.anchor_weight, _WEIGHT_WITH_HINTS * has_hints),
        confidence=0.0 if init == "random" else shared.confidence,  # or no row would be trained on
    )
    takes_votes = init in ("graph", "latent_classes") or not is_one_of(params.n_init, ["auto"])
    n_heads = int(np.clip(defaults.max_head_outputs // n_clusters, 2, defaults.max_heads))
    if n_clusters > MANY_CLUSTERS or shared.max_epochs == 1 or not takes_votes:
        n_heads = 1
    # Under "auto" the restarts are uniform, and the prior is settled after them.
    prior, counts = unless_auto(params.cluster_prior, "uniform"), params.n_clusters == "auto"
    return ClustererConfig(
        **vars(shared),
        n_clusters=n_clusters,
        cluster_prior=prior if isinstance(prior, str) else tuple(map(float, prior)),
        n_init=1 if shared.network == "prototypes" else unless_auto(params.n_init, n_heads),
        n_clusters_range=cluster_bounds(params, len(source)) if counts and run.reset else None,
        min_cluster_size=int(params.min_cluster_size) if counts else None,
        share_of_votes=defaults.share_of_votes * takes_votes,
        trust_in_restarts=defaults.trust_in_restarts,
    )


def _with_prototypes_if_suitable(
    params: Params, modality: Modality, source: Source, init: str, run: TrainingRun
) -> Params:
    """Prototypes can only hold a partition. Learning one, or a generator, takes a network."""
    if params.network == "prototypes" and init == "random":
        raise ValueError(
            'encoder="prototypes" starts from a partition, and init="random" has none. Use another '
            "init or another encoder."
        )
    needs_network = (
        init == "random" or params.selection == "same_view" or params.regularizer == "generator"
    )
    resumed = run.checkpoints.settings if run.checkpoints else {}
    began_with_network = resumed and "prototypes" not in map(resumed.get, ("encoder", "adapter"))
    is_open = is_one_of(params.network, ["auto"]) and not (needs_network or began_with_network)
    return (
        changed(params, network="prototypes")
        if is_open and modality.suits_prototypes(source)
        else params
    )


def _asks_for_training(params: Params) -> bool:
    """Prototypes gain no accuracy from it, so they train only for a parameter that needs it."""
    return not (
        params.max_epochs == "auto"
        and params.regularizer in ("auto", None)
        and is_one_of(params.cluster_prior, ["auto"])
    )


def gentle(config: C, params: Params) -> C:
    """For ``partial_fit`` after a whole fit, on chunks that may lack some of the groups."""
    rate = unless_auto(params.learning_rate, _GENTLE_RATE * (config.learning_rate or 0))
    return replace(config, learning_rate=rate, weight_decay=unless_auto(params.weight_decay, 0.0))


def changed(params: Params, **changes: Any) -> Params:
    return Params(**vars(params) | changes)


def with_stored_settings(config: C, run: TrainingRun, fitted: C | None = None) -> C:
    """The config to train under.

    A fit that goes on keeps all of ``fitted`` but the settings of its training. One that resumes
    keeps what its checkpoints hold.
    """
    if fitted is not None:
        config = replace(fitted, **config.training_settings())
    return config if run.checkpoints is None else run.checkpoints.with_stored_settings(config)


def has_view(view: Any) -> bool:
    return not is_one_of(view, [None, 0])


def resolve_view(view: Any, default: Any, modality: Modality) -> Any:
    if not has_view(view):
        return None
    if callable(view):
        return modality.given_augmentation(view, default)
    return default if view == "auto" else modality.scale_augmentation(default, view)
