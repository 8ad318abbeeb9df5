"""Dense vectors: tables and embeddings."""

import math
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from ..._clustering.geometry import MANY_CLUSTERS
from ..._clustering.neighbors import nearest_neighbors
from ..._config import Augmentation, Defaults, Task
from ..._data.dense import ArraySource
from ..._data.distinct import distinct_sample
from ..._data.source import Source, affordable_rows, spread_rows
from ..._data.statistics import channel_statistics
from ..._networks import catalog
from ..._networks.encoder import ChannelScale, ClippedScale, CompressedScale, Encoder
from ..._networks.exported import LessOffset
from ..._networks.generators import vector_generator
from ..._training.inference import outputs_of
from ...transforms import VectorNoise
from ..base import Descriptor, Modality, Preprocessing, given_scaling
from .representation import MIN_COLUMNS_FOR_DIRECTIONS, fit_projection
from .scaling import is_normalized, is_ranked, learn_scaling
from .skew import knees, total_of_counts
from .units import refuse_extreme_units, typical_ranges, warn_of_other_units

# A low effective dimension suggests curved groups, which suit an MLP and neighbours as
# views. In a high one, neighbours are often of another group, and a linear head does better.
_MAX_CURVED_DIMENSION = 40
_ROWS_TO_SAMPLE = 4000
_NOISE_IN_NEIGHBOR_DISTANCES = 0.7  # more smooths the borders, and mixes close clusters
_CLASS_NOISE_IN_NEIGHBOR_DISTANCES = 3.0  # a network needs more, to fill the space between rows
# Scaling, noise and projection cost so much for a value. Wide rows get fewer epochs.
_FLOPS_PER_VALUE, _MAX_FLOPS_FOR_PROTOTYPES = 1000, 2e10
_SCALES = {"compressed": CompressedScale, "robust": ClippedScale}
# A fit asks for its defaults several times. The cache is not in the modality, since a fitted
# network can hold that, and must hold no rows.
_SCALED_SAMPLES: WeakKeyDictionary[Source, np.ndarray] = WeakKeyDictionary()


class Vectors(Modality):
    architectures = catalog.VECTOR_ARCHITECTURES
    regularizers = ("negative_sampling", "generator")
    descriptor_name = "components"

    def defaults(
        self, task: Task, source: Source, encoder: Any, device: torch.device, n_groups: int = 1
    ) -> Defaults:
        scaled = self._scaled_sample(source)
        if encoder == "prototypes":
            if task != "clusters":
                raise ValueError('encoder="prototypes" is for DisCoderClusterer alone.')
            return Defaults(
                encoder=encoder,
                view=VectorNoise(_NOISE_IN_NEIGHBOR_DISTANCES * _neighbor_distance(scaled)),
                batch_size=min(len(source), max(500, n_groups)),
                steps=60 if n_groups <= MANY_CLUSTERS else 10,  # a step costs rows times clusters
                max_epochs=30,
                flops=_MAX_FLOPS_FOR_PROTOTYPES,
                learning_rate=0.1,
                weight_decay=0.0,
                target_view="clean",
                anchor_weight=0.3,
                max_heads=1,
            )
        gram = scaled @ scaled.T
        # In how many directions the rows spread: the participation ratio of their variances.
        dimension = max(1.0, float(gram.trace() ** 2 / max(np.square(gram).sum(), 1e-30)))
        spread = math.sqrt(source.values_per_row / dimension)  # along a typical direction
        curved = Defaults(
            encoder="mlp",
            width=256,
            view=VectorNoise(0.5),
            batch_size=min(len(source), 500),
            # After a start from the graph, more gain nothing. Real-valued codes have no such start.
            steps=800 if task == "codes" else 500,
            max_epochs=200,
            learning_rate=0.03 if encoder == "linear" else 3e-3,
            target_view="clean",
            n_neighbors=10,
            init="graph",
            # More keeps the start's mistakes. Less lets small clusters drift away.
            anchor_weight=0.1 if task == "clusters" else 0.5,
        )
        if task == "classes":  # in few columns, the usual noise would blur the classes
            noise = _CLASS_NOISE_IN_NEIGHBOR_DISTANCES * _neighbor_distance(scaled)
            curved = replace(curved, view=VectorNoise(min(0.5, noise)))
        linear = encoder in ("auto", "linear")
        if task == "clusters" and n_groups > MANY_CLUSTERS and linear:
            # A step costs rows times clusters, and needs a few rows of each. So the head starts
            # at the centroids, and a few gentle steps move them.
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
        if dimension <= _MAX_CURVED_DIMENSION:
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

    def suits_prototypes(self, source: Source) -> bool:
        """Not LSA vectors: their neighbours share words, and a linear head finds the topics."""
        if self.spec.shape[0] < MIN_COLUMNS_FOR_DIRECTIONS:
            return True
        sample = _sample(source, _ROWS_TO_SAMPLE)
        spreads = sample.std(0, dtype=np.float64)
        return not (is_ranked(spreads) and is_normalized(sample, spreads))

    def _scaled_sample(self, source: Source) -> np.ndarray:
        if source not in _SCALED_SAMPLES:
            rows = distinct_sample(source, affordable_rows(1000, source.values_per_row))[0]
            rescale = self._learned_rescale(source, rows)
            _SCALED_SAMPLES[source] = outputs_of(rescale, source, torch.device("cpu"), rows)
        return _SCALED_SAMPLES[source]

    def scale_augmentation(self, default: Any, strength: float) -> Augmentation:
        return VectorNoise(default.std * strength)

    def resolve_normalize(self, normalize: Any, source: Source) -> Any:
        return "compressed" if isinstance(normalize, str) else normalize

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        scale = _SCALES.get(normalize, ChannelScale) if isinstance(normalize, str) else ChannelScale
        return Preprocessing(scale(self.spec.shape), nn.Identity())

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        statistics = channel_statistics(source)
        if isinstance(source, ArraySource):  # as given, since float32 rounds the least to zero
            refuse_extreme_units(source.array[_sampled_rows(source, _ROWS_TO_SAMPLE)])
        rescale: Any = self.blank_preprocessing(normalize).rescale
        if isinstance(normalize, str):
            learned = self._learned_rescale(source, _distinct_rows(source))
            rescale.load_state_dict(learned.state_dict(), strict=False)
        else:
            if normalize is not None:
                rescale.set(*given_scaling(normalize, statistics))
            if self.spec.offset is not None:
                rescale.shift -= torch.from_numpy(self.spec.offset)
        ranges = typical_ranges(_sample(source, _ROWS_TO_SAMPLE))
        value_range = float(ranges[0, :-1].min()), float(ranges[1, :-1].max())
        return Preprocessing(rescale, nn.Identity(), value_range, typical_ranges=ranges)

    def _learned_rescale(self, source: Source, rows: np.ndarray) -> ChannelScale:
        rescale, sample = CompressedScale(self.spec.shape), np.asarray(source.read(rows))
        rescale.total.fill_(total := total_of_counts(sample))
        rescale.knee.copy_(torch.as_tensor(1.0 if total else knees(sample)))
        unskewed = rescale.unskewed(torch.from_numpy(sample)).numpy()
        return rescale.set(*map(torch.from_numpy, learn_scaling(unskewed)))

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
        if name == "scaled":
            return rescale
        sample = outputs_of(rescale, source, device, _distinct_rows(source))
        return nn.Sequential(rescale, fit_projection(sample, n_groups).to(device))

    def flops_per_row(self, encoder: Encoder) -> float:
        return _FLOPS_PER_VALUE * self.spec.shape[0]

    def rows_for_typicality(self, source: Source, wanted: int) -> int:
        return affordable_rows(wanted, source.values_per_row, 2**22)

    def negative_samples(self, rows: Tensor) -> Tensor:
        """Each value comes from another row."""
        return rows.gather(0, torch.randint(len(rows), rows.shape, device=rows.device))

    def as_input(self, generated: Tensor) -> Tensor:
        return generated if self.spec.offset is None else generated + torch.tensor(self.spec.offset)


def _sampled_rows(source: Source, n_rows: int) -> np.ndarray:
    return spread_rows(len(source), affordable_rows(n_rows, source.values_per_row))


def _sample(source: Source, n_rows: int) -> np.ndarray:
    return np.asarray(source.read(_sampled_rows(source, n_rows)))


def _distinct_rows(source: Source) -> np.ndarray:
    return distinct_sample(source, affordable_rows(_ROWS_TO_SAMPLE, source.values_per_row))[0]


def _neighbor_distance(scaled: np.ndarray) -> float:
    """From a row to its nearest, as a standard deviation in each column."""
    if len(distinct := np.unique(scaled, axis=0)) < 2:
        return 0.0
    nearest = nearest_neighbors(distinct, 1)[0]
    return float(np.median(nearest) / math.sqrt(scaled.shape[1]))
