"""Frozen features from a pretrained image or sentence model."""

import dataclasses
import functools
import math
import os
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from .._checks import check_layout, check_number, is_one_of, unless_auto
from .._data.source import InputSpec, Source
from .._modalities.images.framing import (
    FramedSource,
    check_channels,
    pixel_range,
    warn_if_out_of_range,
)
from .._modalities.intake import Intake
from .._modalities.texts.strings import holds_texts, refuse_image_paths, refuse_texts, take_texts
from .._networks.image_models import ImageModel, as_modules
from .._networks.loading import load_pretrained
from .._networks.sentence_models import SentenceModel
from .._storage import hub, migrations, models
from .._training.devices import prediction_device, resolve_device
from .._training.embedding import collect, embed_images, embed_texts
from .._training.progress import Progress, check_verbose
from .._validation import check_column_names

_STORED_PRIVATE_ATTRIBUTES = ("_n_features_out", "_original", "_sklearn_output_config")
# The range of side lengths at which pixel statistics are computed. Larger would only be slower.
_STATISTICS_SIDES = (1, 256)


class PretrainedFeaturizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Features of images or texts from a frozen, pretrained model.

    The publisher's preprocessing and pooling are used. Nothing is trained: ``fit`` records the
    model's revision and the form of the input. Needs the ``pretrained`` extra; see
    :doc:`/pretrained`.

    Parameters
    ----------
    model : str or path
        An id on the Hugging Face hub, such as ``"facebook/dinov2-small"`` or
        ``"sentence-transformers/all-MiniLM-L6-v2"``, or a folder that ``save_pretrained`` wrote.
    revision : str or None, default=None
        A branch, tag or commit on the hub. None takes the newest at the time of the fit.
    prefix : str, default="auto"
        For a sentence model, what is put before every text. "auto" is the prompt that its
        publisher asks for in clustering, if any.
    truncate : bool, default=False
        For a sentence model, whether a text is cut at the model's token limit, with a warning.
        By default a longer text is split into passages, whose vectors are averaged.
    value_range : "auto" or (float, float), default="auto"
        For an image model, the values of black and of white. "auto" learns them at fit: 0..1 or
        0..255 where the data looks so, and otherwise its least and greatest value.
    image_shape : tuple of int or None, default=None
        The shape of the images in flat rows: ``(height, width)``, with channels first or last.
        None takes them for grey squares.
    channel_axis : {"auto", 1, -1}, default="auto"
        The axis of a four-dimensional X that holds the channels.
    batch_size : int or "auto", default="auto"
        The rows in one pass through the model. It changes the features only by rounding.
    device : str or torch.device, default="auto"
        "auto" takes a GPU if there is one.
    verbose : int or "auto", default="auto"
        1 shows a progress bar and 0 none. "auto" shows one for long work in a terminal or notebook.

    Attributes
    ----------
    revision_ : str
        The hub's commit, or the digest of the folder's files. ``transform`` uses this version of
        the model and no other.
    prefix_ : str
        What is put before every text. Only for a sentence model.
    truncate_ : bool
        Whether ``transform`` cuts long texts, as set at fit. Only for a sentence model.
    value_range_ : (float, float)
        The values of black and of white. Only for an image model.
    n_features_in_ : int
        The values in a row of X. Only for an array of images.
    feature_names_in_ : ndarray of str
        The columns of X. Only for a frame of pixels.

    See Also
    --------
    AETFeaturizer : Learns features from your own images.

    Examples
    --------
    >>> from aetlearn import PretrainedFeaturizer
    >>> featurizer = PretrainedFeaturizer("sentence-transformers/all-MiniLM-L6-v2")
    >>> featurizer.fit_transform(["My card is lost.", "Where is my parcel?"]).shape
    (2, 384)
    """

    revision_: str
    _n_features_out: int
    _spec: InputSpec | None
    _original: str  # identifies the fitted model's files, to verify a local copy of them
    _loaded: dict[tuple[Any, torch.device], ImageModel | SentenceModel]

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        revision: str | None = None,
        prefix: str = "auto",
        truncate: bool = False,
        value_range: str | tuple[float, float] = "auto",
        image_shape: tuple[int, ...] | None = None,
        channel_axis: str | int = "auto",
        batch_size: int | str = "auto",
        device: str | torch.device = "auto",
        verbose: int | str = "auto",
    ) -> None:
        self.model = model
        self.revision = revision
        self.prefix = prefix
        self.truncate = truncate
        self.value_range = value_range
        self.image_shape = image_shape
        self.channel_axis = channel_axis
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None) -> Self:
        """Load the model, and learn the form and the scale of X.

        Parameters
        ----------
        X : array-like, list of paths or list of str
            Images in any form of :doc:`/data`, or a list, Series or one-column frame of texts.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails, the estimator is left as it was.
        """
        self._check_params()
        device = resolve_device(self.device)
        snapshot = hub.locate(self.model, self.revision)
        model = _load(snapshot, os.fspath(self.model), device, not holds_texts(X))

        # Fit a copy, so that a failure leaves this estimator unchanged.
        fitted = object.__new__(type(self))
        fitted.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        if isinstance(model, ImageModel):
            fitted._fit_images(X, model)
        else:
            refuse_image_paths(take_texts(X))
            fitted.prefix_ = unless_auto(self.prefix, model.default_prefix(os.fspath(self.model)))
            fitted.truncate_, fitted._spec = bool(self.truncate), None
        fitted.revision_, fitted._original = snapshot.revision, hub.digest_of(snapshot)
        fitted._n_features_out = model.n_features
        fitted._loaded = {(self.model, device): model}
        self.__dict__ = fitted.__dict__
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the model's vector for each row.

        Parameters
        ----------
        X : array-like, list of paths or list of str
            Of the same kind as at fit, and images in the same units.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_features), float32
            The features, in the order of X.
        """
        check_is_fitted(self)
        self._check_params()
        device = prediction_device(self.device)
        model, size = self._model_on(device), unless_auto(self.batch_size, None)
        rows: Source | list[str]
        if isinstance(model, ImageModel):
            rows = self._framed_images(X, model)
            batches = embed_images(model.backbone, rows, size, device)
        else:
            rows = take_texts(X)
            batches = embed_texts(model, rows, self.prefix_, size, device, not self.truncate_)
        progress = Progress.of(type(self).__name__, self.verbose)
        return collect(batches, (len(rows), model.n_features), device, progress)

    def to_torch(self) -> nn.Module:
        """Return a copy of an image model as a plain module that ``torch.export`` accepts.

        Returns
        -------
        module : torch.nn.Module
            On the CPU, in evaluation mode. It takes float32 images of any size in the input's
            units, as ``(n, channels, height, width)``, and returns what ``transform`` does.
        """
        check_is_fitted(self)
        model = self._model_on(prediction_device(self.device))
        if not isinstance(model, ImageModel):
            raise TypeError(f"to_torch is for image models, and {self.model} reads texts.")
        return nn.Sequential(*as_modules(model, self.value_range_)).cpu().eval()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one file, for :func:`aetlearn.load`.

        The file names the model and its revision, and does not hold the weights.

        Parameters
        ----------
        path : str or path
            Replaced atomically if it exists.
        """
        check_is_fitted(self)
        models.save(self, path)

    def _check_params(self) -> None:
        if not isinstance(self.model, str | os.PathLike) or not self.model:
            raise TypeError(f"model must be a hub id or a folder; got {self.model!r:.80}.")
        if not isinstance(self.revision, str | None):
            raise TypeError(f"revision must be a string or None; got {self.revision!r}.")
        if not isinstance(self.prefix, str):
            raise TypeError(f'prefix must be a string, "" for none; got {self.prefix!r}.')
        if not isinstance(self.truncate, bool | np.bool_):
            raise TypeError(f"truncate must be True or False; got {self.truncate!r}.")
        if not is_one_of(self.value_range, ["auto"]) and not _is_range(self.value_range):
            raise ValueError(
                'value_range must be "auto" or (black, white) with black < white; got '
                f"{self.value_range!r}."
            )
        check_layout(self.image_shape, self.channel_axis)
        check_number("batch_size", self.batch_size, 1, integer=True, also=["auto"])
        check_verbose(self.verbose)

    def _fit_images(self, X: Any, model: ImageModel) -> None:
        if self.prefix not in ("auto", ""):
            raise ValueError(f"prefix is for sentence models, but {self.model} takes images.")
        refuse_texts(X, os.fspath(self.model))
        check_column_names(self, X, reset=True)
        source, self._spec = self._intake().for_fit(X, "auto", _STATISTICS_SIDES)
        channels, wanted = self._spec.shape[0], model.backbone.in_channels
        check_channels(source, channels, wanted, os.fspath(self.model))
        if self._spec.row_shape is not None:
            self.n_features_in_ = math.prod(self._spec.row_shape)
        given = self.value_range
        black, white = pixel_range(source) if isinstance(given, str) else given
        self.value_range_ = float(black), float(white)

    def _framed_images(self, X: Any, model: ImageModel) -> Source:
        assert self._spec is not None
        refuse_texts(X, os.fspath(self.model))
        check_column_names(self, X, reset=False)
        source = self._intake().for_predict(X, self._spec)
        warn_if_out_of_range(source, self.value_range_)
        return FramedSource(source, model.framing, model.backbone.in_channels, self.value_range_)

    def _intake(self) -> Intake:
        return Intake(type(self).__name__, True, self.image_shape, self.channel_axis)

    def _model_on(self, device: torch.device) -> ImageModel | SentenceModel:
        """The fitted revision of the model. An unpickled estimator loads it on first use."""
        key = self.model, device
        if (model := self._loaded.get(key)) is None:
            snapshot = hub.locate_again(self.model, self.revision_, self._original)
            model = _load(snapshot, os.fspath(self.model), device, self._spec is not None)
            self._loaded.clear()
            self._loaded[key] = model
        return model

    # scikit-learn's and Python's protocols.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return models.for_pickle(self._whole_state())

    def _whole_state(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        attributes.pop("_loaded", None)
        params = {name: attributes.pop(name) for name in self.get_params(deep=False)}
        spec = attributes.pop("_spec", None)
        return {
            "format_version": models.FORMAT_VERSION,
            "params": params,
            "attributes": attributes,
            "spec": spec and dataclasses.asdict(spec),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._restore(models.from_pickle(state, f"This {type(self).__name__}"))

    def _restore(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["params"])
        self.__dict__.update(state["attributes"])
        if "revision_" in state["attributes"]:
            self._spec = state["spec"] and InputSpec(**state["spec"])
            self._loaded = {}

    def _state(self) -> dict[str, Any]:
        state = self._whole_state()
        state["attributes"] = {
            name: value
            for name, value in state["attributes"].items()
            if name.endswith("_") or name in _STORED_PRIVATE_ATTRIBUTES
        }
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls.__new__(cls)
        estimator._restore(migrations.upgrade_model(state))
        return estimator


models.register(PretrainedFeaturizer)


@functools.lru_cache(maxsize=1)  # so that the clones of a search load their model once
def _load(
    snapshot: hub.Snapshot, name: str, device: torch.device, images: bool
) -> ImageModel | SentenceModel:
    return load_pretrained(snapshot.folder, name, device, images)


def _is_range(value: Any) -> bool:
    pair = np.asarray(value)
    return pair.shape == (2,) and pair.dtype.kind in "iuf" and -np.inf < pair[0] < pair[1] < np.inf
