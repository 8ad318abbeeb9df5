"""Tables, whose rows arrive as vectors that are scaled and weighted already."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from ..._clustering.choice import best_partition
from ..._clustering.counting import count_clusters
from ..._clustering.score import cut_ratio
from ..._data.source import Source, spread_rows
from ..._networks.encoder import ChannelScale, Encoder
from ..._networks.exported import EncodeNumbers, ImputingTableModel, MaskCodes
from ..base import Preprocessing
from ..vectors.modality import Vectors
from ..vectors.units import warn_of_column_in_other_units
from .cells import FLAGS
from .encodings import LINEAR_RANGE, Encoding
from .missing_codes import codes_beside
from .schema import ColumnSchema
from .source import TableSource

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
        for column, since in zip(source.columns, source.table["since"], strict=True):
            if column.kind == "number" and since is None:  # dates move on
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

    def export(self, network: nn.Module, of_empty_row: Tensor | None) -> nn.Module:
        table, schema = self.spec.reader.mapping_, self.spec.reader.schema_
        names = [column["name"] for column in schema]
        columns = [names.index(name) for name in table["names"]]
        pairs = zip(table["encodings"], columns, strict=True)
        parts = [_as_number(encoding, schema[column]) for encoding, column in pairs]
        encode = EncodeNumbers(
            torch.arange(len(columns)),
            torch.tensor(parts, dtype=torch.float64).T,
            torch.tensor(table["weights"]),
            LINEAR_RANGE,
        )
        codes, limits = zip(*(_codes_of(schema[column]) for column in columns), strict=True)
        mask = MaskCodes(
            torch.tensor(columns),
            pad_sequence(
                [torch.tensor([*own, np.nan], dtype=torch.float64) for own in codes], True, np.nan
            ),
            torch.tensor(limits, dtype=torch.float64),
            torch.tensor([schema[column]["kind"] == "category" for column in columns]),
        )
        mixture = {name: torch.tensor(value).float() for name, value in table["imputer"].items()}
        front = nn.Sequential(mask, encode)
        return ImputingTableModel(front, mixture, table["gain"], network, of_empty_row)

    def check_regularizer(self, regularizer: str | None) -> None:
        if regularizer == "generator":
            raise ValueError(
                'regularizer="generator" needs X to hold only numbers, and no missing values. Use '
                '"negative_sampling" or None.'
            )


def _as_number(encoding: Encoding, column: ColumnSchema) -> list[float]:
    """The anchor, knee, centre and scale that give a column's encoding."""
    if encoding["form"] == "number" and column["kind"] == "number" and encoding["day_end"] is None:
        return [encoding["anchor"], encoding["knee"], encoding["centre"], encoding["scale"]]
    if encoding["form"] == "one-hot" and _are_flags(encoding["levels"]):
        off, on = encoding["vectors"][:, 0]
        return [0.0, 0.0, off / (off - on), 1 / (on - off)]
    raise ValueError(
        f"to_torch needs a table of numbers and flags, which {column['name']!r} is not: a tensor "
        "holds no categories, dates or text. Serve the estimator itself, or encode such columns "
        "before the fit."
    )


def _are_flags(levels: list[str]) -> bool:
    return [FLAGS.get(level.lower()) for level in levels] == ["0", "1"]


def _codes_of(column: ColumnSchema) -> tuple[np.ndarray, float]:
    """The values that are read as missing, and the size from which any value is."""
    return (np.empty(0), np.inf) if column["is_declared"] else codes_beside(column["usual_range"])
