"""Dense vectors: tables and embeddings."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .._clustering.components import local_whitening, principal_axes
from .._clustering.proposals import MANY_CLUSTERS
from .._config import Augmentation, Defaults, Task
from .._data.source import Source, affordable_rows, spread_rows
from .._data.statistics import channel_statistics
from .._networks import catalog
from .._networks.encoder import ChannelScale, ClippedScale
from .._networks.exported import LessOffset
from .._networks.generators import vector_generator
from .._sparse import Rows
from .._training.inference import outputs_of
from ..transforms import VectorNoise
from .base import Descriptor, Modality, Preprocessing, given_scaling
from .scaling import learn_scaling
from .units import typical_ranges, warn_of_other_units

# A low effective dimension suggests curved groups, which an MLP and neighbours trace. In a high
# one they mislead: see the benchmarks of LSA vectors and of digits.
_LARGEST_CURVED_DIMENSION = 40
# Among many columns a row's distance from the mean is mostly noise, which makes hubs of the
# nearest rows. Among few, it is part of what tells groups apart.
_COLUMNS_FOR_DIRECTIONS = 50
# Unless the lengths spread by more than these shares of their median, as for groups along a line.
_SPREAD_OF_LENGTHS = 0.8, 1.2
_ROWS_TO_SAMPLE = 4000
# More levels, or a lower ratio between full and empty cells, would give up the graph on data whose
# curved groups it still traces.
_MOST_LEVELS, _FULL_TO_EMPTY_CELLS = 11, 3


class Vectors(Modality):
    architectures = catalog.VECTOR_ARCHITECTURES
    regularizers = ("negative_sampling", "generator")
    descriptor_names = ("components",)

    def defaults(
        self, task: Task, source: Source, encoder: Any, device: torch.device, n_groups: int = 1
    ) -> Defaults:
        dimension = _effective_dimension(source)
        spread = math.sqrt(source.values_per_row / dimension)  # along a typical direction
        curved = Defaults(
            encoder="mlp",
            width=256,
            view=VectorNoise(0.5),
            batch_size=min(len(source), 500),
            # More gain nothing on the suite after a start from the graph, which codes lack.
            steps=800 if task == "codes" else 500,
            most_epochs=200,
            learning_rate=0.03 if encoder == "linear" else 3e-3,
            target_view="clean",
            n_neighbors=10,
            start="graph",
            # More keeps the start's mistakes. Less lets small clusters drift away.
            anchor_weight=0.1 if task == "clusters" else 0.5,
        )
        linear = encoder in ("auto", "linear")
        if task == "clusters" and n_groups > MANY_CLUSTERS and linear:
            # A step costs rows times clusters, and needs a few rows of each. So the head starts
            # at the clusters' centres, and a few gentle steps move them.
            return replace(
                curved,
                encoder="linear",
                view=VectorNoise(0.1 * spread),
                batch_size=min(len(source), 4 * n_groups),
                steps=10,
                learning_rate=3e-3,
                weight_decay=0.0,
                n_neighbors=0,
            )
        if dimension <= _LARGEST_CURVED_DIMENSION:
            if task == "clusters" and _is_coarse_grid(_sample(source, _ROWS_TO_SAMPLE)):
                return replace(curved, n_neighbors=0, start="k-means")
            return curved
        # With few rows for each dimension, a free linear head can overfit any partition. More
        # decay blurs the clusters of LSA vectors.
        decay = min(12.0, 25 * math.sqrt(dimension / len(source)))
        return replace(
            curved,
            encoder="linear",
            view=VectorNoise(0.75 * spread),
            steps=700,
            learning_rate=0.03 if linear else 3e-3,
            weight_decay=decay if linear and task == "clusters" else 0.05,
            target_view="augmented",
            n_neighbors=0,
            trust_in_restarts=0.9,
        )

    def scale_augmentation(self, default: Any, strength: float) -> Augmentation:
        return VectorNoise(default.std * strength)

    def resolve_normalize(self, normalize: Any, source: Source) -> Any:
        return "robust" if isinstance(normalize, str) else normalize

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        robust = isinstance(normalize, str) and normalize == "robust"
        scale = ClippedScale if robust else ChannelScale
        return Preprocessing(scale(self.spec.shape), nn.Identity())

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        statistics, sample = channel_statistics(source), _sample(source, _ROWS_TO_SAMPLE)
        rescale: Any = self.blank_preprocessing(normalize).rescale
        if isinstance(normalize, str):
            shift, scale = map(torch.from_numpy, learn_scaling(sample))
            # The mean of all rows is exact, unless a wild value is among them.
            tame = (statistics.high - statistics.low) / scale < 2 * ClippedScale.limit
            rescale.set(torch.where(tame, statistics.mean, shift), scale)
        elif normalize is not None:
            rescale.set(*given_scaling(normalize, statistics))
        if not isinstance(normalize, str) and self.spec.offset is not None:
            rescale.shift -= torch.from_numpy(self.spec.offset)
        ranges = typical_ranges(sample)
        value_range = float(ranges[0, :-1].min()), float(ranges[1, :-1].max())
        return Preprocessing(rescale, nn.Identity(), value_range, typical_ranges=ranges)

    def check_units(self, source: Source) -> None:
        warn_of_other_units(_sample(source, 32), self.spec)

    def build_generator(self, n_inputs: int, encoder: str | nn.Module) -> nn.Module:
        width = self.architecture(encoder).generator_width
        return vector_generator(n_inputs, self.spec.shape, width)

    def export_front_end(self) -> nn.Module:
        offset = self.spec.offset
        return nn.Identity() if offset is None else LessOffset(torch.tensor(offset))

    def descriptor(
        self, name: str, rescale: nn.Module, source: Source, n_groups: int, device: torch.device
    ) -> Descriptor:
        """Of many columns, the direction in their principal components. Few are whitened."""
        if name == "scaled":
            return rescale
        sample = outputs_of(rescale, source, device, _sampled_rows(source, _ROWS_TO_SAMPLE))
        mean, many = sample.mean(0), self.spec.shape[0] >= _COLUMNS_FOR_DIRECTIONS
        if many:
            axes = principal_axes(sample - mean, fewest=max(n_groups, 10))
        else:
            axes = local_whitening(sample, n_groups)
        centre, basis = (torch.tensor(part, device=device) for part in (mean, axes))
        power = _noise_in_lengths((sample - mean) @ axes) if many else 0.0

        def describe(rows: Rows) -> Tensor:
            points = (rescale(rows) - centre) @ basis
            return points / points.norm(dim=1, keepdim=True).clamp_min(1e-12) ** power

        return describe

    def rows_for_typicality(self, source: Source, wanted: int) -> int:
        return affordable_rows(wanted, source.values_per_row)

    def negative_samples(self, rows: Tensor) -> Tensor:
        """Each value comes from another row."""
        return rows.gather(0, torch.randint(len(rows), rows.shape, device=rows.device))

    def as_input(self, generated: Tensor) -> Tensor:
        return generated if self.spec.offset is None else generated + torch.tensor(self.spec.offset)


def _sampled_rows(source: Source, n_rows: int) -> np.ndarray:
    return spread_rows(len(source), affordable_rows(n_rows, source.values_per_row))


def _sample(source: Source, n_rows: int) -> np.ndarray:
    return np.asarray(source.read(_sampled_rows(source, n_rows)))


def _is_coarse_grid(rows: np.ndarray) -> bool:
    """Whether rows pile up in a few cells, as ratings do.

    The distinct rows are then evenly spaced, and only their counts show the groups.
    """
    if (np.diff(np.sort(rows, axis=0), axis=0) > 0).sum(0).max() >= _MOST_LEVELS:
        return False
    empty, full = np.quantile(np.unique(rows, axis=0, return_counts=True)[1], (0.25, 0.75))
    return bool(full >= _FULL_TO_EMPTY_CELLS * empty)


def _noise_in_lengths(points: np.ndarray) -> float:
    """1 where the rows' lengths vary as little as noise makes them, and 0 where far more."""
    low, median, high = np.quantile(np.linalg.norm(points, axis=1), (0.1, 0.5, 0.9))
    return float(np.interp((high - low) / (median + 1e-12), _SPREAD_OF_LENGTHS, (1, 0)))


def _effective_dimension(source: Source) -> float:
    """In how many directions scaled vectors spread: the participation ratio of their variances."""
    sample = _sample(source, 1000)
    rescale = ClippedScale(sample.shape[1:]).set(*map(torch.from_numpy, learn_scaling(sample)))
    scaled = rescale(torch.from_numpy(sample))
    gram = scaled @ scaled.T
    return max(1.0, float(gram.trace() ** 2 / gram.square().sum().clamp_min(1e-30)))
