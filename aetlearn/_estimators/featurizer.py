"""What the featurizers share: reading layers, and naming and scoring the result."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._checks import check_number
from .._data.source import spread_rows
from .._networks.encoder import Encoder
from .._networks.features import EnlargedLayers, PooledLayers, StableProjection, view_moments
from .._objectives.base import Objective
from .._training.randomness import derive_seed, seeded
from ..transforms import ImageView
from .building import architecture_of, blank_rows, build_encoder, code_size
from .encoding import EncodingEstimator
from .inference import device_chunks
from .job import Job
from .parameters import EncoderParameters, unless_auto
from .transforming import Float32Transformer

MAX_FEATURES = 1_000_000

# Saved models are rebuilt with these two: to change them, migrate the format.
_EMBEDDED_LAYERS = (("block2", 2), ("block3", 2), ("block4", 2))
_EMBEDDING_SIZE = 512
_ROWS_TO_EMBED_BY = 8000
_ROWS_TO_SCORE = 10_000
_ZOOM_AFTER_CROPS = 1.25


@dataclass(kw_only=True, repr=False, eq=False)
class LayerParameters(EncoderParameters):
    """
    layer : str or list of str, default="auto"
        The submodules of the encoder whose outputs are joined into the features. Changing it
        needs no refit. On a module of your own, "auto" is its output.
    pool_size : int, "auto" or None, default="auto"
        The grid that each map is averaged to. None keeps it whole. Changing it needs no refit.
    """

    layer: str | Sequence[str] = "auto"
    pool_size: int | str | None = "auto"

    def _check_params(self) -> None:
        super()._check_params()
        check_number("pool_size", self.pool_size, 1, integer=True, also=["auto", None])


class Featurizer(Float32Transformer, EncodingEstimator, LayerParameters):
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
        check_is_fitted(self)
        self._check_feature_count()
        return self._outputs(X)

    def _default_network(self) -> nn.Module | None:
        """What ``layer="auto"`` with ``pool_size="auto"`` gives, if not a pooled layer."""
        return None

    def _output_network(self) -> nn.Module:
        default = self._default_network()
        if default is not None and self.layer == "auto" and self.pool_size == "auto":
            return default
        return PooledLayers(self.encoder_, self._pooled_layers(self.layer, self.pool_size))

    def _pooled_layers(self, layer: Any, pool_size: Any) -> list[tuple[str, int | None]]:
        check_number("pool_size", pool_size, 1, integer=True, also=["auto", None])
        architecture = architecture_of(self._blueprint["backbone"], self._spec)
        known = self.encoder_.layer_names()
        names = list(layer) if isinstance(layer, list | tuple) and layer else [layer]
        if unknown := [name for name in names if name != "auto" and name not in known]:
            top = [name for name in known if "." not in name]
            listed = known if len(known) <= 20 else top
            raise ValueError(
                f"The encoder has no layer {unknown[0]!r}. Use 'auto', one of {listed}, or the "
                "dotted name of a submodule of these."
            )
        names = [unless_auto(name, architecture.layer or "") for name in names]
        return [(n, unless_auto(pool_size, architecture.pool_sizes.get(n, 1))) for n in names]

    def _initialize(self, job: Job) -> None:
        super()._initialize(job)
        self._check_feature_count()  # before the training, not after

    def _check_feature_count(self) -> None:
        if (count := self._n_features_out) > MAX_FEATURES:
            raise ValueError(
                f"layer={self.layer!r} with pool_size={self.pool_size!r} gives {count:,} features, "
                f"over the limit of {MAX_FEATURES:,}. Lower pool_size."
            )

    @property
    def _n_features_out(self) -> int:
        device = next(self.encoder_.buffers()).device
        with torch.no_grad():
            return self._output_network()(blank_rows(self._spec, device)).shape[1]

    def _explained_share(self, X: Any, losses: Callable[[Any], tuple[Tensor, Tensor]]) -> float:
        """One less a loss over that of guessing, on draws that are the same for every call."""
        source, device = self._source(X), self._device()
        rows = np.random.RandomState(0).permutation(spread_rows(len(source), _ROWS_TO_SCORE))
        rows = np.resize(rows, max(256, -(-len(rows) // 256) * 256))  # whole batches only
        with torch.no_grad(), seeded(0, device):
            chunks = device_chunks(source, device, rows, 128)
            pairs = [torch.stack(losses(self.encoder_.rescale(chunk))) for chunk in chunks]
        loss, guess_loss = torch.stack(pairs).mean(0).tolist()
        return max(0.0, 1 - loss / guess_loss) if guess_loss > 0 else 0.0


class ImageFeaturizer(Featurizer):
    """A featurizer that solves a task about images. The compact encoder gets an embedding."""

    _task = "features"
    _images_only = True

    def _build_objective(self, encoder: Encoder, n_code: int) -> Objective:
        raise NotImplementedError

    def _plan(self, job: Job) -> dict[str, Any]:
        plan = super()._plan(job)
        view = plan["random_view"]
        # Crops show things enlarged, so that is the size at which the encoder knows them.
        crops = isinstance(view, ImageView) and view.crop * view.strength >= 0.3
        return plan | {"zoom": _ZOOM_AFTER_CROPS if crops else 1.0}

    def _build(self) -> Objective:
        encoder = build_encoder(self._spec, self._blueprint)
        objective = self._build_objective(encoder, code_size(encoder, self._spec))
        if self._blueprint["backbone"] == "compact":
            with torch.no_grad():
                n_in = PooledLayers(encoder, _EMBEDDED_LAYERS)(blank_rows(self._spec)).shape[1]
            objective.embedding = StableProjection(n_in, min(n_in, _EMBEDDING_SIZE))
        return objective

    def _default_network(self) -> nn.Module | None:
        if self._blueprint["backbone"] != "compact":
            return None
        return nn.Sequential(self._embedded_layers(), self._objective.embedding)

    def _embedded_layers(self) -> PooledLayers:
        return EnlargedLayers(self.encoder_, _EMBEDDED_LAYERS, self._blueprint["zoom"])

    def _finish(self, job: Job) -> None:
        if self._blueprint["backbone"] != "compact":
            return
        with seeded(derive_seed(job.seed, "embedding", len(job.history)), job.device):
            moments, n_rows = view_moments(self._view_pairs(job)), len(job.source)
        due = 0  # rows still to come before the embedding is fitted again
        if job.one_pass and not job.fresh:
            # A small batch must not replace what many rows taught, so a stream is averaged.
            earlier, n_earlier, due = self._blueprint["embedding_stream"]
            share = n_rows / (n_rows + min(n_earlier, _ROWS_TO_EMBED_BY))
            if earlier is not None:
                moments = {k: share * v + (1 - share) * earlier[k] for k, v in moments.items()}
            due, n_rows = due - n_rows, n_rows + n_earlier
        if due <= 0:
            self._objective.embedding.fit(moments)
            due = min(n_rows, _ROWS_TO_EMBED_BY) // 4
        stream = (moments, n_rows, due) if job.one_pass else (None, 0, due)
        self._blueprint = {**self._blueprint, "embedding_stream": stream}

    def _view_pairs(self, job: Job) -> Iterator[tuple[Tensor, Tensor]]:
        layers = self._embedded_layers()
        rows = spread_rows(len(job.source), _ROWS_TO_EMBED_BY)
        rows = np.resize(rows, min(_ROWS_TO_EMBED_BY, 4 * len(rows)))
        view = self._objective.view
        for chunk in device_chunks(job.source, job.device, rows):
            images = self.encoder_.rescale(chunk)
            yield layers.of_rescaled(images), layers.of_rescaled(view(images))
