"""What the featurizers share: reading layers, and naming and scoring the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._checks import check_number
from .._data.source import spread_rows
from .._networks.features import PooledLayers, named_layers
from .._sparse import Rows
from .._training.global_state import plain_torch
from .._training.inference import device_chunks, refuse_nan
from .._training.randomness import seeded
from .._validation import validate_input
from .encoder import EncoderEstimator
from .mixins import Float32TransformerMixin

MAX_FEATURES = 1_000_000
_ROWS_TO_SCORE = 10_000


@dataclass(kw_only=True, repr=False, eq=False)
class Featurizer(Float32TransformerMixin, EncoderEstimator):
    layer: str | Sequence[str] = "auto"
    pool_size: int | str | None = "auto"

    _reading_params = ("layer", "pool_size")

    def transform(self, X: Any) -> np.ndarray:
        """Compute the features of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features), float32
            A row's features do not depend on the other rows.
        """
        return self._outputs(X)

    def _checked_network(self) -> nn.Module:
        if not self._reads_default():
            self._check_feature_count()
        return self._output_network()

    def _check_params(self) -> None:
        super()._check_params()
        check_number("pool_size", self.pool_size, 1, integer=True, also=["auto", None])

    def _reads_default(self) -> bool:
        return self.layer == "auto" and self.pool_size == "auto"

    def _named_layers(self) -> list[tuple[str, int | None]]:
        architecture = self._modality.architecture(self.config_.network)
        return named_layers(self.encoder_, architecture, self.layer, self.pool_size)

    def _output_network(self) -> nn.Module:
        return PooledLayers(self.encoder_, self._named_layers())

    def _check_feature_count(self) -> None:
        if (count := self._n_features_out) > MAX_FEATURES:
            raise ValueError(
                f"layer={self.layer!r} with pool_size={self.pool_size!r} gives {count:,} features, "
                f"over the limit of {MAX_FEATURES:,}. Lower pool_size."
            )

    @property
    def _n_features_out(self) -> int:
        rows = self._modality.dry_rows(self.encoder_, self.encoder_.device)
        with torch.no_grad():
            return self._output_network()(rows).shape[1]

    def _mean_over_batches(self, X: Any, values: Callable[[Rows], Tensor]) -> Any:
        """Average a function of raw batches, on random draws that are the same for every call."""
        source, device = validate_input(self, X), self._device()
        rows = np.random.RandomState(0).permutation(spread_rows(len(source), _ROWS_TO_SCORE))
        rows = np.resize(rows, max(256, -(-len(rows) // 256) * 256))  # whole batches only
        with plain_torch(device), torch.no_grad(), seeded(0, device):
            results = [values(chunk) for chunk in device_chunks(source, device, rows, 128)]
        return refuse_nan(torch.stack(results).mean(0).cpu().numpy()).tolist()

    def _explained_share(self, X: Any, losses: Callable[[Any], tuple[Tensor, Tensor]]) -> float:
        """One less a loss over that of guessing. ``losses`` gives both, for rescaled rows."""
        loss, guess_loss = self._mean_over_batches(
            X, lambda rows: torch.stack(losses(self.encoder_.rescale(rows)))
        )
        return max(0.0, 1 - loss / guess_loss) if guess_loss > 0 else 0.0
