"""RotNetFeaturizer."""

import math
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from .._config import Augmentation
from .._docstrings import with_shared_docs
from .._networks.encoder import Encoder
from .._objectives.rotnet import RotNet
from .self_supervised import SelfSupervisedFeaturizer


@with_shared_docs
@dataclass(kw_only=True, repr=False, eq=False)
class RotNetFeaturizer(SelfSupervisedFeaturizer):
    """Learn image features by telling which of four quarter turns was applied.

    It trains on the central square of each image, and needs pictures that have an "up".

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

    S. Gidaris, P. Singh and N. Komodakis, "Unsupervised representation learning by predicting image
    rotations", arXiv:1803.07728, 2018.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import RotNetFeaturizer
    >>> X = load_digits().data[:200]
    >>> RotNetFeaturizer(max_epochs=2, layer="block2", pool_size=1).fit_transform(X).shape
    (200, 64)
    """

    passes_per_image = 4
    _shrinks_crops = True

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
            return self.objective_.loss(images), images.new_tensor(math.log(4))

        return self._explained_share(X, losses)

    def build_objective(
        self, encoder: Encoder, code_size: int, augmentation: Augmentation
    ) -> RotNet:
        """Make the classifier of turns. See :class:`~aetlearn.base.SelfSupervisedFeaturizer`."""
        scale = self._view_scale(self.config_.network, self.config_.view)
        return RotNet(encoder, nn.Linear(code_size, 4), augmentation, scale)
