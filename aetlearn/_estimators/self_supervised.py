"""SelfSupervisedFeaturizer."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._checks import unless_auto
from .._config import Config, SelfSupervisedConfig
from .._data.batches import Batch
from .._data.source import Source
from .._docstrings import with_shared_docs
from .._fitting.embedding import Stream, fit_embedding, plan_embedding
from .._fitting.resolution import choose_defaults, resolve_encoder, resolve_view
from .._modalities.images.pretrained import names_a_model
from .._networks.adapters import Joined, join
from .._networks.encoder import Encoder
from .._networks.features import EnlargedLayers, PooledLayers, StableProjection
from .._objectives.base import Objective
from .._training.global_state import plain_torch
from .._training.inference import outputs_of
from .._training.run import TrainingRun
from .._validation import adapted_model_of, validate_input
from ..transforms import ImageView
from .featurizer import Featurizer

# Saved models are rebuilt with these three: to change them, migrate the format.
_EMBEDDED_LAYERS = (("block2", 2), ("block3", 2), ("block4", 2))
_EMBEDDING_SIZE = 512
# Of the distances, beside a pretrained encoder. More helps faces, and costs on everyday photos.
_SIDE_SHARE = 0.2
# After training on crops, enlarged images give better features. More takes longer, for little.
_ZOOM_AFTER_CROPS = 1.25
# Crops train with about the pixels that they have, which halves a step's cost. Less loses detail.
_SCALE_OF_CROPS, _SMALLEST_SIDE_TO_SHRINK = 0.75, 24


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class SelfSupervisedFeaturizer(Featurizer):
    """Learn image features by a pretext task. Subclass it to add one.

    A subclass writes :meth:`build_objective`. To give it parameters of its own, make it a
    dataclass, as :doc:`/extending` shows. With the default encoder, ``layer`` and ``pool_size``,
    the features are an embedding of the last three blocks in 512 values.

    Parameters
    ----------
    {layer parameters}
    {image parameters}
    {network parameters}
    {training parameters}

    Attributes
    ----------
    passes_per_image : float
        A class attribute: how many times a step sends each image through the encoder. It keeps
        ``max_epochs="auto"`` at the same amount of work for every task.
    {shared attributes}

    References
    ----------
    {AET}
    """

    passes_per_image: ClassVar[float] = 1
    _config_class: ClassVar[type[Config]] = SelfSupervisedConfig
    _private_results = ("_embedding_stream",)
    _trains_on_vectors = False
    _shrinks_crops: ClassVar[bool] = False

    def build_objective(
        self, encoder: Encoder, code_size: int, augmentation: Callable[[Tensor], Tensor]
    ) -> Objective:
        """Make the pretext task's networks, with new weights.

        It is called at fit and when a stored model is opened, both times with the parameters as
        they were at fit. It must not depend on anything else but ``config_`` and ``input_spec_``.

        Parameters
        ----------
        encoder : torch.nn.Module
            ``encoder.rescale(X)`` brings a batch to 0..1, and ``encoder.code(images)`` turns such
            images into flat codes.
        code_size : int
            The length of a code.
        augmentation : callable
            What ``view`` asks for, as a function of images in 0..1.

        Returns
        -------
        objective : Objective
            With the encoder as its attribute ``encoder``.
        """
        raise NotImplementedError(f"{type(self).__name__} must define build_objective.")

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well the pretext task is solved on X.

        It can compare training settings and encoders on one task. An easier task scores higher
        without giving better features.

        Parameters
        ----------
        X : array-like or list of paths
            Images, of which at most 10,000 are used.
        y : ignored
            Present for pipelines.

        Returns
        -------
        score : float
            The negative of the objective's loss.
        """
        return -self._mean_over_batches(X, lambda rows: self.objective_(Batch(rows))["loss"])

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features of each image.

        Parameters
        ----------
        X : array-like or list of paths
            In a form like that at fit.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features), float32
            A row's features do not depend on the other rows.
        """
        check_is_fitted(self)
        if self.input_spec_.pretrained is None:
            return super().transform(X)
        self._check_reading()
        images, device = validate_input(self, X), self._device()
        with plain_torch(device):
            vectors = adapted_model_of(self).vectors(images, np.arange(len(images)))
            if not self.n_iter_:
                return vectors.numpy()
            side = outputs_of(self._output_network(), images, device)
        return join(vectors, torch.from_numpy(side), _SIDE_SHARE).numpy()

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:  # type: ignore[override]
        """Fit to X and transform it.

        Parameters
        ----------
        X : array-like or list of paths
            See :doc:`/data` for the forms that it may take.
        y : ignored
            Present for pipelines.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features), float32
            What ``transform`` gives.
        """
        if names_a_model(self.encoder):  # which reads the images at its own size
            return self.fit(X).transform(X)
        return super().fit_transform(X)

    def to_torch(self) -> nn.Module:
        """Return a copy of the fitted model as a plain module that ``torch.export`` accepts.

        Returns
        -------
        module : torch.nn.Module
            On the CPU, in evaluation mode. It takes float32 images in the input's units, as
            ``(n, channels, height, width)``, and returns what ``transform`` does.
        """
        side = super().to_torch()
        if self.input_spec_.pretrained is None:
            return side
        frozen = adapted_model_of(self).as_module()
        return (Joined(frozen, side, _SIDE_SHARE) if self.n_iter_ else frozen).cpu().eval()

    def _check_params(self) -> None:
        super()._check_params()
        if names_a_model(self.encoder):
            self._check_reading()

    def _check_reading(self) -> None:
        if not self._reads_default():
            raise ValueError(
                "A pretrained encoder is pooled as its publisher does: leave layer and pool_size "
                'at "auto". To read other layers, pass its torch module as the encoder.'
            )

    @property
    def _n_features_out(self) -> int:
        own, pretrained = super()._n_features_out, self.input_spec_.pretrained
        if pretrained is None:
            return own
        return pretrained["n_features"] + own * bool(getattr(self, "n_iter_", 0))

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        with self._training_run(one_pass) as run:
            source = self._validate_training_input(X, run)
            self._set_seed_and_checkpoints(run, source)
            self._configure(self._resolve_config(source, run), run)
            self._start_networks(self._modality, source, run)
            self._check_feature_count()  # before the training, not after
            if self._has_embedding():
                self._train_and_embed(source, run)
            else:
                self._train(source, run)
        return source

    def _resolve_config(self, source: Source, run: TrainingRun) -> SelfSupervisedConfig:
        params, modality = self._params(), self._modality
        defaults = choose_defaults("features", modality, source, params.network, run)
        view = resolve_view(params.view, defaults.view, modality)
        scale = self._view_scale(unless_auto(params.network, defaults.encoder), view)
        passes = self.passes_per_image * scale**2
        config = resolve_encoder(params, defaults, run, modality, source, passes)
        zoom = _ZOOM_AFTER_CROPS if _crops(view) else 1.0
        return SelfSupervisedConfig(**vars(config), zoom=zoom)

    def _view_scale(self, network: Any, view: Any) -> float:
        """The factor by which a task that can shrinks its views before the encoder."""
        has_room = min(self.input_spec_.shape[1:]) >= _SMALLEST_SIDE_TO_SHRINK
        suits = self._shrinks_crops and network == "normalized" and has_room
        return _SCALE_OF_CROPS if suits and _crops(view) else 1.0

    def _train(self, source: Source, run: TrainingRun) -> None:
        run.train(self.objective_, run.batches(source, self.config_), self.config_)

    def _train_and_embed(self, source: Source, run: TrainingRun) -> None:
        embedding = self.objective_.embedding
        plan = plan_embedding(embedding, self._embedded_layers(), source, run)
        self._train(source, run)
        augmentation = getattr(self.objective_, "augmentation", self._augmentation())
        stream = self._embedding_stream if run.one_pass and not run.reset else None
        self._embedding_stream: Stream = fit_embedding(
            embedding, self._embedded_layers(), augmentation, source, plan, stream, run
        )

    def _build_objective(self) -> Objective:
        config, modality = self.config_, self._modality
        encoder = modality.build_encoder(config.network, config.width, config.normalize)
        code_size = modality.code_size(encoder)
        objective = self._as_fitted().build_objective(encoder, code_size, self._augmentation())
        if not isinstance(objective, Objective) or getattr(objective, "encoder", 0) is not encoder:
            raise TypeError(
                f"{type(self).__name__}.build_objective must return an Objective that keeps the "
                "encoder as its attribute encoder."
            )
        if self._has_embedding():
            with torch.no_grad():
                n_in = PooledLayers(encoder, _EMBEDDED_LAYERS)(modality.dry_rows(encoder)).shape[1]
            if hasattr(objective, "embedding"):
                raise TypeError("An Objective's attribute embedding is kept for the features.")
            objective.embedding = StableProjection(n_in, min(n_in, _EMBEDDING_SIZE))
        return objective

    def _has_embedding(self) -> bool:
        return self._modality.architecture(self.config_.network).has_embedding

    def _augmentation(self) -> Callable[[Tensor], Tensor]:
        return nn.Identity() if self.config_.view is None else copy.deepcopy(self.config_.view)

    def _output_network(self) -> nn.Module:
        if self._has_embedding() and self._reads_default():
            return nn.Sequential(self._embedded_layers(), self.objective_.embedding)
        return super()._output_network()

    def _embedded_layers(self) -> PooledLayers:
        return EnlargedLayers(self.encoder_, _EMBEDDED_LAYERS, self.config_.zoom)


def _crops(view: Any) -> bool:
    return isinstance(view, ImageView) and view.crop * view.strength >= 0.3
