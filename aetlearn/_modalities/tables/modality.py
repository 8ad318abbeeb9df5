"""Tables, whose rows arrive as vectors that are scaled and weighted already."""

from typing import Any

import numpy as np
import torch
from torch import nn

from ..._clustering.choice import best_partition
from ..._clustering.counting import count_clusters
from ..._clustering.score import cut_ratio
from ..._data.source import Source, spread_rows
from ..._networks.encoder import ChannelScale, Encoder
from ..._networks.exported import EncodeNumbers
from ..base import Preprocessing
from ..vectors.modality import Vectors
from ..vectors.units import warn_of_column_in_other_units
from .encodings import LINEAR_RANGE, Encoding
from .mapping import TableSource

# So few measurements in one unit are coordinates, whose groups can have any shape.
_MAX_COORDINATES = 3
# Below this cut ratio, the graph's clusters are well separated, whatever their shape. More would
# also take those that only rounded values and zeros separate.
_CLEAR_CUT = 0.01
_MAX_CLASSES = 50  # more take long, and have too few rows each for their parameters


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

    def default_init(self, sample: Any, bounds: tuple[int, int]) -> str:
        """A latent class model knows categories and missing values, which distances approximate."""
        table, regular = sample.source.table, sample.regular
        if table["has_embedding"] or bounds[0] > min(_MAX_CLASSES, len(regular) // 2 - 1):
            return "graph"
        # A few rows, each repeated, are too few to estimate even one class.
        if len(regular) <= len(table["encodings"]) and regular.counts.min() > 1:
            return "graph"
        # The levels of a category are always well separated, which says nothing.
        if any(
            each["form"] != "number" or each["steps"] is not None for each in table["encodings"]
        ):
            return "latent_classes"
        scales = [each["scale"] for each in table["encodings"]]
        if len(scales) <= _MAX_COORDINATES and len(set(scales)) == 1:
            return "graph"
        count = bounds[0]
        if count < bounds[1]:
            count = count_clusters(regular.points, regular.counts, *bounds, 0, sample.seed)[0]
        geometry = sample.geometry(count)
        is_clear = (
            count > 1 and cut_ratio(geometry.plain, best_partition(geometry, count)) < _CLEAR_CUT
        )
        return "graph" if is_clear else "latent_classes"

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
