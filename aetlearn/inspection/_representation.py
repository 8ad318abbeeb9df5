"""The rows as points, after the preprocessing of a fit."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._clustering.components import principal_axes
from .._clustering.graph import cluster_means
from .._data.source import Source
from .._estimators.discoder import CategoricalEstimator
from .._modalities.base import Modality
from .._modalities.intake import Intake
from .._modalities.registry import modality_of
from .._modalities.texts.documents import DocumentSource
from .._training.global_state import plain_torch
from .._training.inference import outputs_of
from .._validation import validate_input
from ..preprocessing import TableEncoder
from ._content import Content, stratified_sample

_N_SAMPLED, _MIN_SAMPLED_PER_CLUSTER = 6000, 10  # the rows that the projection is fitted on
# More cost time, and rank the clusters by purity no better in the stability benchmark.
_N_COMPONENTS = 64
_N_TOPICS = 30  # the LSA of documents then has about as many components
# Higher would let one column that the clusters explain fully decide every distance.
_MAX_WEIGHT = 3.3
# The share of an indicator column's values that lie at its two extremes. The others are imputed.
_MIN_EXTREME_SHARE = 0.9


def represent(content: Content, estimator: Any, X: Any, labels: np.ndarray) -> np.ndarray:
    """A point for each row of X, which ``estimator`` takes as input and ``content`` wraps.

    A DisCoder estimator supplies its fitted preprocessing. For other estimators and for plain
    labels it is fitted here. Images are compared as thumbnails, which saves a pass of the network.
    """
    is_discoder = isinstance(estimator, CategoricalEstimator) and content.kind != "images"
    device = estimator.encoder_.device if is_discoder else torch.device("cpu")
    with plain_torch(device), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # advice on fitting, or a repeated warning
        if is_discoder:
            source, modality = validate_input(estimator, X), modality_of(estimator.input_spec_)
            rescale = estimator.encoder_.rescale
        else:
            source, modality, rescale = _fit_preprocessing(*content.fit_input())
        if isinstance(source, DocumentSource):
            lsa = modality.descriptor(modality.descriptor_name, rescale, source, _N_TOPICS, device)
            return outputs_of(lsa, source, device)
        all_rows = np.arange(len(labels))
        rows = stratified_sample(labels, all_rows, _N_SAMPLED, _MIN_SAMPLED_PER_CLUSTER)
        sample = outputs_of(rescale, source, device, rows)
        project = _fit_pca(sample, labels[rows] if content.has_column_units else None, device)
        return outputs_of(lambda batch: project(rescale(batch)), source, device)


def _fit_preprocessing(X: Any, kinds: dict[int, str] | None) -> tuple[Source, Modality, nn.Module]:
    # With ``labeled``, no column of a table gets the weight zero: the labels may depend on it.
    encoder = TableEncoder(column_kinds=kinds or "auto")
    intake = Intake("describe_clusters", images_only=False, labeled=True, table_encoder=encoder)
    source, spec = intake.for_fit(X, "auto", (1, 1))  # the image sizes are unused
    modality = modality_of(spec)
    normalize = modality.resolve_normalize("auto", source)
    return source, modality, modality.fit_preprocessing(source, normalize).rescale


def _fit_pca(
    sample: np.ndarray, labels: np.ndarray | None, device: torch.device
) -> Callable[[Tensor], Tensor]:
    """With ``labels``, the columns are weighted first.

    A fit also scales the projected rows to unit length. Stability then ranks clusters worse.
    """
    weights = np.ones_like(sample[0]) if labels is None else _column_weights(sample, labels)
    mean = sample.mean(0)
    axes = principal_axes((sample - mean) * weights, _N_COMPONENTS)[:, :_N_COMPONENTS]
    shift, matrix = (torch.tensor(a).float().to(device) for a in (mean, weights[:, None] * axes))
    return lambda rows: (rows - shift) @ matrix


def _column_weights(sample: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Higher for the columns whose variance the clusters explain."""
    residuals = sample - cluster_means(sample, labels)[labels]
    unexplained = (residuals.var(0) / (sample.var(0) + 1e-12)).clip(0, 1)
    weights = 1 / np.sqrt(unexplained).clip(1 / _MAX_WEIGHT)
    # A category that is unrelated to the clusters would split each into separate groups.
    is_extreme = (sample == sample.min(0)) | (sample == sample.max(0))
    return np.where(is_extreme.mean(0) >= _MIN_EXTREME_SHARE, weights * (1 - unexplained), weights)
