"""AETFeaturizer."""

import copy
import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor, nn

from .._checks import check_choice, check_number
from .._config import AETConfig, Augmentation
from .._data.source import Source
from .._docstrings import with_shared_docs
from .._fitting.local_generator import train_local_generator
from .._networks.encoder import Encoder
from .._networks.generators import LocalGenerator
from .._networks.heads import mlp_head
from .._objectives.aet import AET
from .._training.run import TrainingRun
from ..transforms import (
    Affine,
    Color,
    Compose,
    GANInduced,
    NonParametric,
    Projective,
    Transformation,
)
from .self_supervised import SelfSupervisedFeaturizer

_NAMED: dict[str, type[Transformation]] = {
    "projective": Projective,
    "affine": Affine,
    "color": Color,
    "gan": GANInduced,
    "elastic": NonParametric,
}


@with_shared_docs
@dataclass(repr=False, eq=False)
class AETFeaturizer(SelfSupervisedFeaturizer):
    """Learn image features by decoding the transformation between two views of an image.

    With the default encoder, ``layer`` and ``pool_size``, the features are an embedding of the
    last three blocks in 512 values, made for Euclidean distances. Read more in :doc:`/aet`.

    Parameters
    ----------
    transformation : str, Transformation or list of these, default="projective"
        "projective", "affine", "color", "gan", "elastic", an object from
        :mod:`aetlearn.transforms` or of your own, or a list to apply in order.
    decoder : {"linear", "mlp"}, default="linear"
        A linear decoder must tell each picture's own pose, which teaches the encoder more. An
        MLP can compare the two codes, and decodes more exactly.
    contrastive_weight : float, default=0.2
        The weight of an InfoNCE term that draws the views of one image together. It is what
        learns from pictures that have no "up". 0 gives the paper's objective.
    {layer parameters}
    {image parameters}
    {network parameters}
    {training parameters}

    Attributes
    ----------
    {shared attributes}

    References
    ----------
    {AET}

    A. van den Oord, Y. Li and O. Vinyals, "Representation learning with contrastive predictive
    coding", arXiv:1807.03748, 2018: the InfoNCE term.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import AETFeaturizer
    >>> X = load_digits().data[:200]
    >>> AETFeaturizer(max_epochs=2, random_state=0).fit_transform(X).shape
    (200, 512)
    """

    transformation: str | Transformation | Sequence[str | Transformation] = "projective"
    _: KW_ONLY
    decoder: str = "linear"
    contrastive_weight: float = 0.2

    _config_class = AETConfig
    _shrinks_crops = True

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of a transformation that was given by name can be set too.

        Parameters
        ----------
        **params : dict
            Estimator parameters, such as ``transformation__scale``.

        Returns
        -------
        self : object
            The estimator.
        """
        chosen = params.get("transformation", self.transformation)
        if isinstance(chosen, str) and any(key.startswith("transformation__") for key in params):
            params["transformation"] = _as_object(chosen)
        return super().set_params(**params)

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well random transformations of X are decoded.

        It can compare training settings and encoders under one transformation and one decoder.
        An easier task scores higher without giving better features.

        Parameters
        ----------
        X : array-like or list of paths
            Images, of which at most 10,000 are used.
        y : ignored
            Present for pipelines.

        Returns
        -------
        score : float
            One less the loss over that of guessing the mean: 1 is exact, 0 no better.
        """
        return self._explained_share(X, self._decoding_losses)

    def predict_transformation(self, X: Any, X_transformed: Any) -> np.ndarray:
        """Estimate the transformation that took each image to its counterpart.

        Parameters
        ----------
        X, X_transformed : array-like or list of paths
            The images before and after, row for row.

        Returns
        -------
        parameters : ndarray of shape (n_samples, n_parameters), float32
            In the units that the class of ``transformation_`` documents.
        """
        before, after = (self._outputs(images, self._code) for images in (X, X_transformed))
        if len(before) != len(after):
            raise ValueError(f"X has {len(before)} images but X_transformed has {len(after)}.")
        with torch.no_grad():
            codes = (torch.from_numpy(code).to(self._device()) for code in (before, after))
            return self.transformation_.decode(self.objective_.decode(*codes)).cpu().numpy()

    def _code(self, images: Any) -> Tensor:
        return self.encoder_(images)

    def _decoding_losses(self, images: Tensor) -> tuple[Tensor, Tensor]:
        transformed, drawn = self.transformation_(images)
        outputs = self.objective_.decode(
            self.encoder_.code(images), self.encoder_.code(transformed)
        )
        return self.transformation_.loss(outputs, drawn).mean(), self.objective_.guess_loss(drawn)

    def _check_params(self) -> None:
        super()._check_params()
        _as_object(self.transformation)
        check_choice("decoder", self.decoder, ("linear", "mlp"))
        check_number("contrastive_weight", self.contrastive_weight, 0)

    def build_objective(self, encoder: Encoder, code_size: int, augmentation: Augmentation) -> AET:
        """Make the decoder. See :class:`~aetlearn.base.SelfSupervisedFeaturizer`."""
        transformation = _as_object(copy.deepcopy(self.config_.transformation))
        for step in _steps(transformation):
            if isinstance(step, GANInduced) and step.generator is None:
                step.generator = LocalGenerator(self.input_spec_.shape[0], step.n_parameters)
        make_decoder = nn.Linear if self.config_.decoder == "linear" else mlp_head
        decoder = make_decoder(2 * code_size, transformation.n_outputs)
        weight = self.config_.contrastive_weight
        projector = mlp_head(code_size, 128) if weight else None
        generators = [
            value
            for step in _steps(transformation)
            for value in step.get_params(deep=False).values()
            if isinstance(value, nn.Module)
        ]
        scale = self._view_scale(self.config_.network, self.config_.view)
        objective = AET(
            encoder, decoder, transformation, generators, augmentation, projector, weight, scale
        )
        objective.separate_passes = self.config_.separate_passes
        return objective

    @property
    def transformation_(self) -> Transformation:
        """The transformation in use, with its generator if one was trained."""
        return self.objective_.transformation

    @property
    def passes_per_image(self) -> float:  # type: ignore[override]
        """The image and one transformed view, or two with the contrastive term."""
        return 3 if self.contrastive_weight else 2

    def _resolve_config(self, source: Source, run: TrainingRun) -> AETConfig:
        return AETConfig(
            **vars(super()._resolve_config(source, run)),
            transformation=self.transformation,
            decoder=self.decoder,
            contrastive_weight=self.contrastive_weight,
            # As in the authors' program. The contrastive term compares the views, so with it
            # they share their batch statistics.
            separate_passes=not self.contrastive_weight,
        )

    def _train(self, source: Source, run: TrainingRun) -> None:
        config = self.config_
        batches = run.batches(source, config)
        steps = zip(
            _steps(_as_object(self.transformation)), _steps(self.transformation_), strict=True
        )
        for index, (asked, built) in enumerate(steps if run.reset and config.max_epochs else ()):
            if isinstance(asked, GANInduced) and asked.generator is None:
                assert isinstance(built, GANInduced) and isinstance(built.generator, LocalGenerator)
                rescale, n_channels = self.encoder_.rescale, self.input_spec_.shape[0]
                train_local_generator(
                    built.generator, rescale, n_channels, config, batches, f"generator{index}", run
                )
        run.train(self.objective_, batches, config)
        last = run.history[-1] if config.max_epochs and not run.one_pass else None
        if last and last["aet_loss"] > 0.99 * last["guess_loss"]:
            warnings.warn(
                f"Training ended no better than guessing the mean transformation (loss "
                f"{last['aet_loss']:.3g} against {last['guess_loss']:.3g}). Train for longer. If "
                'the pictures have no "up", the features rest on the contrastive term: keep '
                "contrastive_weight above 0.",
                ConvergenceWarning,
                stacklevel=4,
            )


def _as_object(transformation: Any) -> Transformation:
    if isinstance(transformation, Transformation):
        return transformation
    if isinstance(transformation, list | tuple) and transformation:
        return Compose([_as_object(step) for step in transformation])
    check_choice("transformation", transformation, tuple(_NAMED), "a Transformation, or a list")
    return _NAMED[transformation]()


def _steps(transformation: Transformation) -> list[Transformation]:
    if isinstance(transformation, Compose):
        return [leaf for step in transformation.steps for leaf in _steps(step)]
    return [transformation]
