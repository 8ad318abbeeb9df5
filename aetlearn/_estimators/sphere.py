"""DisCoderFeaturizer."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import torch.nn.functional as F
from sklearn.utils import Tags
from torch import Tensor, nn

from .._checks import check_choice, check_number
from .._config import SphereConfig
from .._data.source import Source
from .._docstrings import with_shared_docs
from .._fitting.neighbors import batches_with_neighbors
from .._fitting.networks import build_views
from .._fitting.representation import fit_descriptor
from .._fitting.resolution import choose_defaults, resolve_discoder
from .._networks.features import UnitNorm
from .._objectives.sphere import SphereDisCoder
from ..losses import gaussian_discoder_loss
from .columns import TableEstimator
from .discoder import SELECTIONS
from .featurizer import Featurizer


@with_shared_docs
@dataclass(repr=False, eq=False)
class DisCoderFeaturizer(Featurizer, TableEstimator):
    """Learn real-valued codes on a sphere for tables, texts, images or vectors.

    With the default ``layer`` and ``pool_size``, ``transform`` gives the codes, each of length
    one. Read more in :doc:`/discoder`.

    Parameters
    ----------
    n_components : int, default=64
        The length of a code.
    variance : float, default=0.2
        Of the Gaussian encoder. Smaller values tell single samples apart more sharply.
    {table parameter}
    {selection parameter}
    {layer parameters}
    {network parameters}
    {training parameters}
    {image parameters}

    Attributes
    ----------
    {table attributes}
    {shared attributes}

    References
    ----------
    {DisCoder}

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
    selection: str = "two_views"

    _config_class = SphereConfig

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
            view = self.config_.default_view
            codes, means = (F.normalize(self.objective_.means(view(rows))) for _ in range(2))
            loss = gaussian_discoder_loss(means, codes, DisCoderFeaturizer.variance)
            return loss, loss.new_tensor(math.log(len(codes)))

        return self._explained_share(X, losses)

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("selection", self.selection, SELECTIONS)
        check_number("n_components", self.n_components, 1, integer=True)
        check_number("variance", self.variance, 0, above=True)

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        with self._training_run(one_pass) as run:
            source, modality = self._validate_training_input(X, run), self._modality
            self._set_seed_and_checkpoints(run, source)
            params = self._params()
            defaults = choose_defaults("codes", modality, source, params.network, run)
            shared = vars(resolve_discoder(params, defaults, run, modality, source))
            own: dict[str, Any] = {"n_components": self.n_components, "variance": self.variance}
            self._configure(SphereConfig(**shared, **own), run)
            self._start_networks(modality, source, run)
            self._check_feature_count()  # before the training, not after
            descriptor = partial(
                fit_descriptor, modality, self.encoder_.rescale, source, 1, run, self.config_
            )
            batches = batches_with_neighbors(self.config_, source, run, 1, descriptor)
            run.train(self.objective_, batches, self.config_)
        return source

    def _build_objective(self) -> SphereDisCoder:
        config = self.config_
        encoder = self._modality.build_encoder(config.network, config.width, config.normalize)
        encoder.head = self._modality.build_head(encoder, config.n_components)
        return SphereDisCoder(encoder, build_views(config), config.n_components, config.variance)

    def _output_network(self) -> nn.Module:
        nothing_to_pool = self.layer == "auto" and not self.encoder_.layer_names()
        if self._reads_default() or nothing_to_pool:
            return nn.Sequential(self.encoder_, UnitNorm())
        return super()._output_network()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = self.image_shape is None
        return tags
