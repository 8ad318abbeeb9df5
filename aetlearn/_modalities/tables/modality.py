"""Tables, whose rows arrive as vectors that are scaled and weighted already."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ..._clustering.counting import Count
from ..._clustering.graph import Graph
from ..._clustering.kmeans import kmeans
from ..._clustering.latent_classes import LatentClasses, likeliest_partition
from ..._clustering.score import cut_ratio
from ..._clustering.subsample import Subsample
from ..._data.source import Source, spread_rows
from ..._networks.encoder import ChannelScale, Encoder
from ..._networks.exported import EncodeNumbers
from ..base import Preprocessing
from ..vectors.modality import Vectors
from ..vectors.units import warn_of_column_in_other_units
from .encodings import LINEAR_RANGE, Encoding
from .mapping import TableSource

# So few measurements in one unit are coordinates, whose groups can have any shape.
_MOST_COORDINATES = 3
# Groups with less between them stand even if they are far from Gaussian. More would keep those
# that only rounded values and zeros set apart.
_CLEAR_CUT = 0.01
_MOST_CLASSES = 50  # more take long, and have too few rows each for their parameters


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

    def extend_preprocessing(self, encoder: Encoder, source: Source, n_known: int) -> None:
        """New categories arrive scaled too."""

    def check_units(self, source: Source) -> None:
        assert isinstance(source, TableSource)
        rows = spread_rows(len(source), 32)
        ranges = {column["name"]: column["usual_range"] for column in self.spec.reader.schema_}
        for column in source.columns:
            if column.kind == "number":  # dates move on
                warn_of_column_in_other_units(column.name, column.values[rows], ranges[column.name])

    def are_empty(self, source: Source, rows: np.ndarray) -> np.ndarray:
        assert isinstance(source, TableSource)
        return np.all([column.take(rows).is_missing for column in source.columns], axis=0)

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
        if bounds[0] > min(_MOST_CLASSES, len(labels) // 2 - 1):
            return labels
        evidence, table = source.evidence(subsample.rows), source.table
        scales = [each["scale"] for each in table["encodings"] if each["form"] == "number"]
        all_measured = len(scales) == source.shape[0] and not evidence.codes.size
        coordinates = all_measured and len(scales) <= _MOST_COORDINATES and len(set(scales)) == 1
        if coordinates or table["has_embedding"]:
            return labels
        model = LatentClasses(*evidence, subsample.counts)
        likeliest = likeliest_partition(model, source.array[subsample.rows], labels, bounds, seed)
        # Between the levels of a category there is always a gap, which says nothing.
        if all_measured and 1 < bounds[0] == bounds[1]:
            graph = Graph.of(subsample.points, bounds[0], seed)
            if cut_ratio(graph, labels) < min(_CLEAR_CUT, cut_ratio(graph, likeliest) / 2):
                return labels
        return likeliest

    def recount(
        self, source: Source, subsample: Subsample, found: Count, bounds: tuple[int, int], seed: int
    ) -> Count:
        cells = kmeans(subsample.points, min(found.n_clusters, len(subsample)), seed)
        labels = self.reconsider(source, subsample, cells, bounds, seed)
        if labels is cells:
            return found
        return Count(max(bounds[0], int(labels.max()) + 1), bool(labels.any()))

    def export_front_end(self) -> nn.Module:
        table, names = self.spec.reader.mapping_, list(self.spec.reader.column_kinds_)
        parts = [_as_number(encoding) for encoding in table["encodings"]]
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


def _as_number(encoding: Encoding) -> list[float]:
    """The anchor, knee, centre and scale that give a column's encoding."""
    if encoding["form"] == "number":
        return [encoding["anchor"], encoding["knee"], encoding["centre"], encoding["scale"]]
    if encoding["form"] == "one-hot" and encoding["levels"] in (["0", "1"], ["false", "true"]):
        off, on = encoding["vectors"][:, 0]
        return [0.0, 0.0, off / (off - on), 1 / (on - off)]
    raise ValueError(
        "to_torch needs a table of numbers and flags, since a tensor holds no categories or text. "
        "Serve the estimator itself, or encode those columns before the fit."
    )
