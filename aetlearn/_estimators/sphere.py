"""DisCoderFeaturizer."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn

from .._checks import check_number
from .._networks.features import UnitNorm
from .._objectives.sphere import SphereDisCoder, sphere_loss
from .building import build_encoder, linear_head
from .discoder import DisCoderEstimator
from .featurizer import Featurizer
from .job import Job
from .parameters import with_shared_docs


@with_shared_docs
@dataclass(repr=False, eq=False)
class DisCoderFeaturizer(Featurizer, DisCoderEstimator):
    """Learn real-valued codes on a sphere for images, documents or vectors.

    With the default ``layer`` and ``pool_size``, ``transform`` gives the codes, each of length
    one. Read more in :doc:`/discoder`.

    Parameters
    ----------
    n_components : int, default=64
        The length of a code.
    variance : float, default=0.2
        Of the Gaussian encoder. Smaller values tell single samples apart more sharply.
    {shared parameters}

    Attributes
    ----------
    {shared attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import DisCoderFeaturizer
    >>> X = load_digits().images[:200]
    >>> DisCoderFeaturizer(n_components=16, max_epochs=2).fit_transform(X).shape
    (200, 16)
    """

    n_components: int = 64
    _: KW_ONLY
    variance: float = 0.2

    _task = "codes"

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how well the code of one view of a row picks out another view of it.

        The views and the variance are the default ones, so it can compare all parameters,
        though longer codes have it easier.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            Rows, of which at most 10,000 are used.
        y : ignored
            Present for pipelines.

        Returns
        -------
        score : float
            One less the loss over that of guessing: 1 is exact, 0 a collapsed model.
        """

        def losses(rows: Any) -> tuple[Tensor, Tensor]:
            view = self._blueprint["default_view"]
            codes, means = (F.normalize(self._objective.means(view(rows))) for _ in range(2))
            loss = sphere_loss(codes, means, DisCoderFeaturizer.variance)
            return loss, loss.new_tensor(math.log(len(codes)))

        return self._explained_share(X, losses)

    def _check_params(self) -> None:
        super()._check_params()
        check_number("n_components", self.n_components, 1, integer=True)
        check_number("variance", self.variance, 0, above=True)

    def _build(self) -> SphereDisCoder:
        n_components, variance = self._blueprint["n_components"], self._blueprint["variance"]
        encoder = build_encoder(self._spec, self._blueprint)
        encoder.head = linear_head(encoder, self._spec, n_components)
        return SphereDisCoder(encoder, self._views(), n_components, variance)

    def _train(self, job: Job, epochs: int) -> None:
        job.train(self._objective, self._batches(job), epochs)

    def _default_network(self) -> nn.Module:
        return nn.Sequential(self.encoder_, UnitNorm())

    def _output_network(self) -> nn.Module:
        if self.layer == "auto" and not self.encoder_.layer_names():
            return self._default_network()  # a linear encoder has nothing to pool
        return super()._output_network()
