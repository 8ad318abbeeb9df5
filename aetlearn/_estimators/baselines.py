"""The AET paper's baselines, on the same encoders."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from .._networks.encoder import Encoder
from .._objectives.autoencoder import AutoEncoder
from .._objectives.rotnet import RotNet
from .building import build_generator
from .featurizer import ImageFeaturizer
from .parameters import with_shared_docs

_BOTTLENECK = 128


@with_shared_docs
@dataclass(repr=False, eq=False)
class RotNetFeaturizer(ImageFeaturizer):
    """Learn image features by telling which of four quarter turns was applied.

    It trains on the central square of each image, and needs pictures that have an "up".

    Parameters
    ----------
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import RotNetFeaturizer
    >>> X = load_digits().data[:200]
    >>> RotNetFeaturizer(max_epochs=2, layer="block2", pool_size=1).fit_transform(X).shape
    (200, 64)
    """

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well the turns of X are told.

        Parameters
        ----------
        X : array-like or list of paths
            Images, of which at most 10,000 are used.
        y : ignored
            Present for pipelines.

        Returns
        -------
        score : float
            One less the cross-entropy over that of guessing: 1 is exact, 0 no better.
        """

        def losses(images: Tensor) -> tuple[Tensor, Tensor]:
            return self._objective.loss(images), images.new_tensor(math.log(4))

        return self._explained_share(X, losses)

    def _passes_per_row(self) -> float:
        return 4

    def _build_objective(self, encoder: Encoder, n_code: int) -> RotNet:
        return RotNet(encoder, nn.Linear(n_code, 4), self._training_view())


@with_shared_docs
@dataclass(repr=False, eq=False)
class AutoEncoderFeaturizer(ImageFeaturizer):
    """Learn image features by rebuilding each image from 128 values: the paper's "AED".

    Parameters
    ----------
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import AutoEncoderFeaturizer
    >>> X = load_digits().data[:200]
    >>> AutoEncoderFeaturizer(max_epochs=2).fit_transform(X).shape
    (200, 512)
    """

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well X is rebuilt.

        Parameters
        ----------
        X : array-like or list of paths
            Images, of which at most 10,000 are used.
        y : ignored
            Present for pipelines.

        Returns
        -------
        score : float
            The share of the variance between images that is explained, and at least 0.
        """

        def losses(images: Tensor) -> tuple[Tensor, Tensor]:
            return self._objective.loss(images), images.var(0, correction=0).mean()

        return self._explained_share(X, losses)

    def _passes_per_row(self) -> float:
        return 2  # the decoder costs about as much as the encoder

    def _build_objective(self, encoder: Encoder, n_code: int) -> AutoEncoder:
        generator = build_generator(_BOTTLENECK, self._spec, self._blueprint)
        decoder = nn.Sequential(nn.Linear(n_code, _BOTTLENECK), generator)
        return AutoEncoder(encoder, decoder, self._training_view())
