"""Tables, whose rows arrive as vectors that are scaled and weighted already."""

from typing import Any

import numpy as np
import torch
from torch import nn

from .._clustering.latent_classes import LatentClasses, likeliest_partition
from .._clustering.subsample import Subsample
from .._data.encodings import LINEAR_RANGE
from .._data.source import Source, spread_rows
from .._data.tables import TableSource
from .._networks.encoder import ChannelScale
from .._networks.exported import EncodeNumbers
from .base import Preprocessing
from .units import warn_of_column_in_other_units
from .vectors import Vectors

# So few measurements alone are coordinates, whose groups can have any shape.
_MOST_COORDINATES = 3


class Tables(Vectors):
    def resolve_normalize(self, normalize: Any, source: Source) -> None:
        if not isinstance(normalize, str | None):
            raise ValueError('For a table of more than numbers, normalize must be "auto".')

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        return Preprocessing(ChannelScale(self.spec.shape), nn.Identity())

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        return self.blank_preprocessing(normalize)

    def _learned_rescale(self, source: Source, rows: np.ndarray) -> ChannelScale:
        return ChannelScale(self.spec.shape)

    def check_units(self, source: Source) -> None:
        assert isinstance(source, TableSource) and self.spec.readings is not None
        rows = spread_rows(len(source), 32)
        ranges = {reading["name"]: reading["usual_range"] for reading in self.spec.readings}
        for column in source.columns:
            if column.kind == "number":  # dates move on
                warn_of_column_in_other_units(column.name, column.values[rows], ranges[column.name])

    def reconsider(
        self,
        source: Source,
        subsample: Subsample,
        labels: np.ndarray,
        bounds: tuple[int, int],
        seed: int,
    ) -> np.ndarray:
        """A latent class model knows categories and gaps, which distances only approximate."""
        assert isinstance(source, TableSource)
        evidence = source.evidence(subsample.rows)
        few = evidence.numbers.shape[1] <= _MOST_COORDINATES and not evidence.codes.size
        if few or source.table["has_embedding"] or len(labels) <= 2 * bounds[0]:
            return labels
        counts = np.where(evidence.is_empty, 1e-3, subsample.counts)
        model = LatentClasses(*evidence[:4], counts)
        return likeliest_partition(model, source.array[subsample.rows], labels, bounds, seed)

    def export_front_end(self) -> nn.Module:
        table, readings = self.spec.table, self.spec.readings
        assert table is not None and readings is not None
        names = [reading["name"] for reading in readings]
        numbers = [each for each in table["encodings"] if each["form"] == "number"]
        if len(numbers) < len(table["names"]):
            raise ValueError(
                "to_torch needs a table of numbers, since a tensor holds no categories or text. "
                "Serve the estimator itself, or encode those columns before the fit."
            )
        parts = [[each["anchor"], each["knee"], each["centre"], each["scale"]] for each in numbers]
        return EncodeNumbers(
            torch.tensor([names.index(name) for name in table["names"]]),
            torch.tensor(parts, dtype=torch.float64).T,
            torch.tensor(table["gain"] * table["weights"]),
            LINEAR_RANGE,
        )

    def check_regularizer(self, regularizer: str | None) -> None:
        if regularizer == "generator":
            raise ValueError(
                'regularizer="generator" needs X to hold only numbers, without gaps. Use '
                '"negative_sampling" or None.'
            )
