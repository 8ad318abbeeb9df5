"""Fitting an encoder's scaling to the data."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._data.dense import ArraySource
from .._data.documents import DocumentSource
from .._data.source import Source, spread_rows
from .._data.statistics import Statistics, channel_statistics
from .._networks.encoder import ChannelScale, Encoder, WordWeighting
from .._networks.layers import initialize_from_data

_VALUES_TO_INITIALIZE_FROM = 2**21
_FEWEST_RANKED_COLUMNS = 8  # fewer can fall in order by chance


def fit_preprocessing(encoder: Encoder, source: Source, normalize: Any) -> tuple[float, float]:
    """Set the encoder's scaling and data-dependent first weights. Return the data's range."""
    if isinstance(source, DocumentSource):
        fit_word_weights(encoder, source, normalize)
        return 0.0, 0.0
    statistics = channel_statistics(source)
    assert isinstance(encoder.rescale, ChannelScale)
    if isinstance(encoder.standardize, ChannelScale):
        low, span = statistics.low, _nonzero(statistics.high - statistics.low)
        shift, scale = _image_scaling(statistics, normalize)
        encoder.rescale.set(low, span)
        encoder.standardize.set((shift - low) / span, scale / span)
        if encoder.built_in:
            count = int(np.clip(_VALUES_TO_INITIALIZE_FROM // source.values_per_row, 8, 500))
            sample = encoder.rescale(source.read(spread_rows(len(source), count)))
            initialize_from_data(encoder.backbone, encoder.standardize(sample))
    elif normalize is not None:
        if isinstance(normalize, str):
            encoder.rescale.set(*_vector_scaling(statistics, _some_vectors(source)))
        else:
            encoder.rescale.set(*_given(normalize, statistics))
    return float(statistics.low.min()), float(statistics.high.max())


def fit_word_weights(
    encoder: Encoder, source: DocumentSource, normalize: Any, first_column: int = 0
) -> None:
    """Set the inverse document frequency of each column from ``first_column`` on."""
    assert isinstance(encoder.rescale, WordWeighting)
    if not isinstance(normalize, str | None):
        raise ValueError('For sparse input, normalize must be "auto" or None.')
    uses = np.bincount(source.matrix.indices, minlength=source.matrix.shape[1])
    idf = np.log((2 + len(source)) / (1 + uses))
    encoder.rescale.idf[first_column:] = torch.from_numpy(idf[first_column:])


def _image_scaling(statistics: Statistics, normalize: Any) -> tuple[Tensor, Tensor]:
    """The shift and the scale from raw values to the backbone's input."""
    if normalize is None:
        return torch.zeros_like(statistics.mean), torch.ones_like(statistics.mean)
    if isinstance(normalize, str):
        return statistics.mean, torch.where(statistics.high > statistics.low, statistics.std, 1.0)
    mean, std = _given(normalize, statistics)
    peak = statistics.high.max()
    # Published constants are for pixels in 0..1. Others are in the data's own units.
    if max(mean.abs().max(), std.max()) > 1 or peak < 2 or statistics.low.min() < 0:
        return mean, std
    white = 255 if peak < 256 else 65535
    return white * mean, white * std


def _some_vectors(source: Source) -> Tensor:
    vectors = source.read(spread_rows(len(source), 1000))
    assert isinstance(vectors, Tensor)
    return vectors


def _vector_scaling(statistics: Statistics, sample: Tensor) -> tuple[Tensor, Tensor]:
    """Columns in one unit, as in an embedding, keep their geometry. A table is standardised."""
    spans = statistics.high - statistics.low
    varying = spans > 0
    std = statistics.std[varying]
    if varying.any() and (_alike(spans[varying]) or _ranked(std) or _normalized(sample)):
        return statistics.mean, std.square().mean().sqrt().expand(len(spans))
    return statistics.mean, torch.where(varying, statistics.std, 1.0)


def _alike(spans: Tensor) -> bool:
    return bool(spans.max() <= 5 * spans.quantile(0.1, interpolation="lower"))


def _normalized(vectors: Tensor) -> bool:
    """Whether the rows differ in direction but not in length."""
    lengths = vectors.double().norm(dim=1)
    spread = vectors.double().std(0, correction=0).norm()
    # A table's large, steady column, such as a year, also evens out the lengths.
    return bool(lengths.std(correction=0) < 0.002 * lengths.mean() < 0.02 * spread)


def _ranked(std: Tensor) -> bool:
    """Whether the spread falls from column to column, as that of principal components does.

    Standardising those would raise the noise in the last ones to the level of the first.
    """
    if len(std) < _FEWEST_RANKED_COLUMNS:
        return False
    orders = torch.stack([std.argsort(descending=True), torch.arange(len(std))])
    return bool(orders.double().corrcoef()[0, 1] > 0.9)


def _given(normalize: Any, statistics: Statistics) -> tuple[Tensor, Tensor]:
    count = len(statistics.mean)
    mean, std = (torch.as_tensor(part, dtype=torch.float64).flatten() for part in normalize)
    if {len(mean), len(std)} - {1, count} or not (std > 0).all() or not mean.isfinite().all():
        raise ValueError(
            f"normalize must be (mean, std), each a number or {count} of them, with std above "
            f"zero; got {normalize!r}."
        )
    return mean.expand(count), std.expand(count)


def _nonzero(values: Tensor) -> Tensor:
    return torch.where(values > 0, values, 1.0)


def effective_dimension(source: Source) -> float:
    """In how many directions scaled vectors spread: the participation ratio of their variances."""
    vectors = _some_vectors(source)
    statistics = channel_statistics(ArraySource(vectors.numpy(), vectors.shape[1:]))
    shift, scale = _vector_scaling(statistics, vectors)
    scaled = (vectors - shift) / scale
    gram = scaled @ scaled.T
    return max(1.0, float(gram.trace() ** 2 / gram.square().sum().clamp_min(1e-30)))
