"""AutoEncoderFeaturizer."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from .._config import Augmentation
from .._docstrings import with_shared_docs
from .._networks.encoder import Encoder
from .._objectives.autoencoder import AutoEncoder
from .self_supervised import SelfSupervisedFeaturizer

_BOTTLENECK = 128


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class AutoEncoderFeaturizer(SelfSupervisedFeaturizer):
    """Learn image features by rebuilding each image from 128 values: the paper's "AED".

    Parameters
    ----------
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

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import AutoEncoderFeaturizer
    >>> X = load_digits().data[:200]
    >>> AutoEncoderFeaturizer(max_epochs=2).fit_transform(X).shape
    (200, 512)
    """

    passes_per_image = 2  # the decoder costs about as much as the encoder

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
            return self.objective_.loss(images), images.var(0, correction=0).mean()

        return self._explained_share(X, losses)

    def build_objective(
        self, encoder: Encoder, code_size: int, augmentation: Augmentation
    ) -> AutoEncoder:
        """Make the decoder of images. See :class:`~aetlearn.base.SelfSupervisedFeaturizer`."""
        generator = self._modality.build_generator(_BOTTLENECK, self.config_.network)
        decoder = nn.Sequential(nn.Linear(code_size, _BOTTLENECK), generator)
        return AutoEncoder(encoder, decoder, augmentation)
