"""ProbeClassifier."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._checks import check_choice, is_one_of
from .._data.containers import unpack
from .._data.intake import Intake
from .._data.source import InputSpec, Source
from .._data.statistics import warn_if_rescaled
from .._networks.features import LayerMap
from .._networks.heads import PROBE_HEADS, probe_head
from .._objectives.probe import Probe, TenCrops
from .building import blank_rows
from .classifying import NeuralClassifier
from .featurizer import Featurizer
from .job import Job
from .parameters import with_shared_docs

_FEATURIZER_TIME_SHARE = 0.7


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
        "conv4" or "conv5".
    fine_tune : bool, default=False
        Whether to train a copy of the encoder too. With the featurizer's ``max_epochs=0``, this
        is supervised training from scratch.
    view : callable or None, default=None
        A random change to each batch of images in 0..1, such as
        :class:`~aetlearn.transforms.CropAndFlip`.
    n_crops : {1, 10}, default=1
        10 averages predictions over five crops of 7/8 of each side and their mirror images.
        Changing it needs no refit.
    {shared parameters}

    Attributes
    ----------
    featurizer_ : estimator
        The fitted featurizer, which fine-tuning does not change.
    classes_ : ndarray of shape (n_classes,)
        The classes.
    {shared attributes}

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

    _task = "probe"
    _images_only = True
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
        check_choice("n_crops", self.n_crops, (1, 10))
        if not (self.view is None or callable(self.view)):
            raise TypeError(f"view must be a callable or None; got {self.view!r}.")
        featurizer = self._unwrapped()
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

    def _intake(self) -> Intake:
        own = self.featurizer_._intake()
        return Intake(type(self).__name__, True, own.image_shape, own.channel_axis)

    def _take_first(self, X: Any, y: Any, device: torch.device) -> tuple[Source, InputSpec]:
        # The labels are checked first, so that a slip in them does not cost a whole training.
        rows: Any = unpack(X, images_only=True)
        self._take_labels(y, len(rows), fresh=True)
        source = None
        if isinstance(self.featurizer, FrozenEstimator):
            check_is_fitted(self.featurizer.estimator)
            self.featurizer_ = copy.deepcopy(self.featurizer.estimator)
        else:
            self.featurizer_ = self._featurizer_to_fit()
            source = self.featurizer_._fit(X, None, one_pass=False)
        spec = self.featurizer_._spec
        if spec.kind != "images":
            raise ValueError(f"A probe needs images, but its featurizer was fitted on {spec.kind}.")
        self.featurizer_._check_column_names(X, reset=False)
        if source is None:
            source = self._intake().again(X, spec)
            warn_if_rescaled(source, self.featurizer_._blueprint["value_range"])
        return source, spec

    def _featurizer_to_fit(self) -> Featurizer:
        """A clone that takes from the probe what it leaves open itself."""
        featurizer = clone(self.featurizer)
        inherited = {
            "random_state": self.random_state,
            "checkpoint_dir": self.checkpoint_dir,
            "device": self.device,
            "max_time": self.max_time and _FEATURIZER_TIME_SHARE * self.max_time,
        }
        for name, value in inherited.items():
            if is_one_of(getattr(featurizer, name), [None, "auto"]):
                setattr(featurizer, name, value)
        return featurizer

    def _checkpoint_extras(self) -> Any:
        return dict(self.featurizer_._objective.state_dict())

    def _plan(self, job: Job) -> dict[str, Any]:
        return {"value_range": self.featurizer_._blueprint["value_range"]}

    def _initialize(self, job: Job) -> None:
        pass

    def _build(self) -> Probe:
        featurizer, name, layer = self.featurizer_, self._blueprint["head"], ""
        features = featurizer._output_network()
        if name in ("conv", "alexnet"):
            (layer, _), *more = featurizer._pooled_layers(featurizer.layer, None)
            features = LayerMap(featurizer.encoder_, layer)
        features = copy.deepcopy(features).cpu().eval()
        with torch.no_grad():
            shape = tuple(features(blank_rows(self._spec)).shape[1:])
        if name == "conv" and (more or len(shape) != 3):
            raise ValueError(
                f'head="conv" needs one layer that gives a map; got layer={featurizer.layer!r}.'
            )
        head = probe_head(name, shape, len(self.classes_), layer)
        view = nn.Identity() if self._blueprint["view"] is None else self._blueprint["view"]
        return Probe(features, head, copy.deepcopy(view), self._blueprint["fine_tune"])

    def _output_network(self) -> nn.Module:
        check_choice("n_crops", self.n_crops, (1, 10))
        network = nn.Sequential(self._objective.features, self._objective.head, nn.Softmax(1))
        return TenCrops(network) if self.n_crops == 10 else network
