"""ProbeClassifier."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import torch
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._checks import check_choice, is_one_of
from .._config import ProbeConfig
from .._data.containers import unpack
from .._data.source import Source, spread_rows
from .._docstrings import with_shared_docs
from .._fitting.resolution import choose_defaults, resolve_training
from .._modalities.images.pretrained import names_a_model
from .._networks.features import LayerMap, PooledLayers
from .._networks.heads import PROBE_HEADS, linear_probe_by_channel, probe_head
from .._networks.published import with_fan_out_weights
from .._objectives.probe import Probe, TenCrops
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .._validation import check_column_names, validate_input
from .featurizer import Featurizer
from .mixins import NeuralClassifier

_FEATURIZER_TIME_SHARE = 0.7
_ROWS_FOR_THE_SCALE = 256  # enough for a mean; the head's bias mends the rest


@with_shared_docs
@dataclass(repr=False, eq=False)
class ProbeClassifier(NeuralClassifier):
    """Train one of the AET paper's classifier heads on a featurizer's encoder.

    The dense heads read what the featurizer's ``transform`` gives. "conv" and "alexnet" read
    the whole map of its ``layer``. Read more in :doc:`/aet`.

    Parameters
    ----------
    featurizer : estimator
        A featurizer of this library, for images. A clone of it is fitted on X, without y, unless
        it is wrapped in :class:`~sklearn.frozen.FrozenEstimator`. Unless it has its own, the clone
        gets the probe's seed, device and ``checkpoint_dir``, and 0.7 of its ``max_time``.
    head : {"1fc", "2fc", "3fc", "conv", "alexnet"}, default="1fc"
        One, two or three dense layers; a Network-in-Network block; or the rest of AlexNet above
        "conv4" or "conv5". Without ``fine_tune`` or a chosen ``optimizer``, "1fc" divides all
        features by one fixed scale, in place of the paper's batch norm.
    fine_tune : bool, default=False
        Whether to train a copy of the encoder too. With the featurizer's ``max_epochs=0``, this
        is supervised training from scratch.
    view : callable or None, default=None
        The augmentation of each batch of images in 0..1, such as
        :class:`~aetlearn.transforms.CropAndFlip`.
    n_crops : {1, 10}, default=1
        10 averages predictions over five crops of 7/8 of each side and their mirror images.
        Changing it needs no refit.
    as_published : bool, default=False
        Whether to build the head as the AET authors' program does: its first weights are drawn
        from N(0, 2 / fan-out), and "1fc" has batch norm by channel. That suits their long
        schedules, which :mod:`aetlearn.recipes` has.
    {training parameters}

    Attributes
    ----------
    featurizer_ : estimator
        The fitted featurizer, which fine-tuning does not change.
    classes_ : ndarray of shape (n_classes,)
        The classes.
    {shared attributes}

    References
    ----------
    {AET}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import AETFeaturizer, ProbeClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> probe = ProbeClassifier(AETFeaturizer(max_epochs=2), head="2fc", max_epochs=5)
    >>> probe.fit(X[:300], y[:300]).score(X[300:600], y[300:600]) > 0.7
    True
    """

    featurizer: Any
    head: str = "1fc"
    _: KW_ONLY
    fine_tune: bool = False
    view: Callable[[Tensor], Tensor] | None = None
    n_crops: int = 1
    as_published: bool = False

    _config_class = ProbeConfig
    _reading_params = ("n_crops", "featurizer")

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self._unwrapped(), Featurizer):
            raise TypeError(
                "featurizer must be one of aetlearn's featurizers, or a FrozenEstimator of one; "
                f"got {self.featurizer!r}."
            )
        check_choice("head", self.head, PROBE_HEADS)
        check_choice("fine_tune", self.fine_tune, (False, True))
        check_choice("as_published", self.as_published, (False, True))
        check_choice("n_crops", self.n_crops, (1, 10))
        if not (self.view is None or callable(self.view)):
            raise TypeError(f"view must be a callable or None; got {self.view!r}.")
        featurizer = self._unwrapped()
        if names_a_model(featurizer.encoder):
            raise ValueError(
                "A probe cannot train on a pretrained encoder. Put the featurizer and a classifier "
                "such as LogisticRegression in a Pipeline."
            )
        if self.head == "alexnet" and not (
            featurizer.encoder == "alexnet" and featurizer.layer in ("auto", "conv4", "conv5")
        ):
            raise ValueError(
                'head="alexnet" needs a featurizer with encoder="alexnet" and layer="conv4" or '
                '"conv5".'
            )

    def _unwrapped(self) -> Any:
        frozen = isinstance(self.featurizer, FrozenEstimator)
        return self.featurizer.estimator if frozen else self.featurizer

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        with self._training_run(one_pass) as run:
            # The labels come first, so that a slip in them does not cost a whole training.
            rows: Any = unpack(X, images_only=True)
            y = self._validate_labels(y, len(rows), run.reset, unlabeled=False)
            source = self._fit_featurizer(X) if run.reset else self._validate_training_input(X, run)
            self._set_seed_and_checkpoints(
                run, source, y, start=dict(self.featurizer_.objective_.state_dict())
            )
            self._configure(self._resolve_config(source, run), run)
            if run.reset:
                with run.within_limits():
                    self._build()
            self.objective_.to(run.device)
            if run.reset and self.config_.shared_scale:
                self._measure_scale(source, run)
            run.train(self.objective_, run.batches(source, self.config_, y=y), self.config_)
        return source

    def _fit_featurizer(self, X: Any) -> Source:
        """Fit a clone or copy the frozen one, and read X as it does."""
        check_column_names(self, X, reset=True)
        if isinstance(self.featurizer, FrozenEstimator):
            check_is_fitted(self.featurizer.estimator)
            self.featurizer_ = copy.deepcopy(self.featurizer.estimator)
            source = validate_input(self.featurizer_, X).kept()
        else:
            self.featurizer_, source = self._fit_featurizer_clone(
                self.featurizer, X, _FEATURIZER_TIME_SHARE
            )
        self.input_spec_ = spec = self.featurizer_.input_spec_
        if spec.kind != "images":
            raise ValueError(f"A probe needs images, but its featurizer was fitted on {spec.kind}.")
        if hasattr(self.featurizer_, "n_features_in_"):
            self.n_features_in_ = self.featurizer_.n_features_in_
        return source

    def _measure_scale(self, source: Source, run: TrainingRun) -> None:
        rows = spread_rows(len(source), _ROWS_FOR_THE_SCALE)
        features = outputs_of(self.objective_.features, source, run.device, rows)
        self.objective_.set_shared_scale(torch.from_numpy(features))

    def _resolve_config(self, source: Source, run: TrainingRun) -> ProbeConfig:
        modality, encoder = self._modality, self.featurizer_.encoder_
        # A chosen optimiser is tuned for batch norm.
        as_default = is_one_of(self.optimizer, ["auto"]) and not self.as_published
        shared_scale = as_default and self.head == "1fc" and not self.fine_tune
        shared_scale = run.stored_setting("shared_scale", shared_scale)
        defaults = choose_defaults("probe", modality, source, None, run)
        if shared_scale and (run.reset or self.config_.shared_scale):
            # Adam would move the features that hardly vary as fast as the others.
            defaults = replace(defaults, optimizer="sgd")
        params = self._params()
        training = resolve_training(
            params, defaults, run, len(source), lambda: modality.flops_per_row(encoder)
        )
        return ProbeConfig(
            **vars(training),
            head=self.head,
            fine_tune=self.fine_tune,
            view=self.view,
            shared_scale=shared_scale,
            as_published=self.as_published,
        )

    def _build_objective(self) -> Probe:
        featurizer, name, layer = self.featurizer_, self.config_.head, ""
        features = featurizer._output_network()
        if name in ("conv", "alexnet"):
            (layer, _), *more = featurizer._named_layers()
            features = LayerMap(featurizer.encoder_, layer)
        features = copy.deepcopy(features).cpu().eval()
        rows = self._modality.dry_rows(featurizer.encoder_)
        with torch.no_grad():
            shape = tuple(features(rows).shape[1:])
        if name == "conv" and (more or len(shape) != 3):
            raise ValueError(
                f'head="conv" needs one layer that gives a map; got layer={featurizer.layer!r}.'
            )
        config, n_classes = self.config_, len(self.classes_)
        if config.as_published and name == "1fc":
            head = linear_probe_by_channel(shape[0], _n_channels(features, rows), n_classes)
        else:
            head = probe_head(name, shape, n_classes, layer)
        if config.as_published:
            with_fan_out_weights(head)
        augmentation = nn.Identity() if config.view is None else copy.deepcopy(config.view)
        return Probe(features, head, augmentation, config.fine_tune, config.shared_scale)

    def _output_network(self) -> nn.Module:
        check_choice("n_crops", self.n_crops, (1, 10))
        network = nn.Sequential(self.objective_.features, self.objective_.head, nn.Softmax(1))
        return TenCrops(network) if self.n_crops == 10 else network


@torch.no_grad()
def _n_channels(features: nn.Module, rows: Any) -> int:
    """Those of the map that the features flatten. If they are no one map, each is a channel."""
    if isinstance(features, PooledLayers) and len(features.layers) == 1:
        output = LayerMap(features.encoder, features.layers[0][0])(rows)
        if output.ndim == 4:
            return output.shape[1]
    return features(rows).shape[1]
