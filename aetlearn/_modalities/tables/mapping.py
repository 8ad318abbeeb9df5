"""The fitted map from a table's rows to weighted vectors, and the source that applies it."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..._data.dense import ArraySource, stored
from ..._data.lazy import LazyArray
from ..._data.source import affordable_rows, spread_rows
from . import encodings
from .columns import Column
from .encodings import Encoding, discrete_codes, encode
from .imputation import Imputer, fit_imputer, impute
from .relevance import column_weights, merged_codes, one_hot_blocks

# More rows detect weaker dependence between columns and give more levels a profile, at more cost.
_ROWS_TO_FIT, _ROWS_TO_PROFILE = 8000, 1_000_000
_VALUES_TO_PROFILE = 2**24
# A column may predict the target and be independent of the other columns.
_MIN_WEIGHT_WITH_LABELS = 0.3
_MIN_ROWS_TO_DROP_A_NUMBER = 80  # in fewer, the test of dependence is too weak to drop a number
# So many numeric columns may be an embedding, whose axes are uncorrelated by design.
MIN_EMBEDDING_COLUMNS = 50
# Columns share a unit if their standard deviations are within a ratio: that of the largest to the
# smallest for a few columns, and that of the upper to the lower quartile for an embedding.
_MAX_STD_RATIO, _MAX_QUARTILE_RATIO = 3.5, 2.0


class TableMap(TypedDict):
    """Lists with an entry for each column that has a weight."""

    names: list[Any]
    encodings: list[Encoding]
    weights: np.ndarray
    blocks: list[list[int]]  # see one_hot_blocks
    gain: float  # gives the vectors' values a mean variance of one
    imputer: Imputer
    has_embedding: bool


class Evidence(NamedTuple):
    """Rows as a latent class model needs them: continuous and discrete columns apart."""

    numbers: np.ndarray  # weighted, with missing values imputed
    variances: np.ndarray  # of each of those values: zero, unless it was imputed
    codes: np.ndarray  # of the discrete columns, with -1 for a missing value
    code_weights: np.ndarray


class NoUsableColumnError(ValueError):
    """No column tells any two rows apart. The argument is a column's name, as an example."""

    def __str__(self) -> str:
        return (
            "No column of X tells its rows apart: each is empty, constant, an id, ignored or of "
            "weight 0. If one was misread, name its kind, as in "
            f'column_kinds={{{self.args[0]!r}: "text"}}.'
        )


def fit_table(columns: Sequence[Column], labeled: bool, overrides: Mapping[Any, float]) -> TableMap:
    """Fit the encodings, the weights and the imputation. ``overrides`` replaces some weights."""
    _check_weighted_columns(columns, overrides)
    first, columns = columns[0], [column for column in columns if column.kind != "ignore"]
    if not columns:
        raise NoUsableColumnError(first.name)
    filled = np.flatnonzero(~reduce(np.logical_and, (column.is_missing for column in columns)))
    rows = filled[spread_rows(len(filled), affordable_rows(_ROWS_TO_FIT, len(columns)))]
    fitted = _fit_encodings(list(columns), rows)
    if not fitted:
        raise NoUsableColumnError(first.name)
    sample = [column.take(rows) for column, _ in fitted]
    chosen = [encoding for _, encoding in fitted]
    embedded = _keep_embedding(chosen, sample)
    points = [encode(*pair) for pair in zip(chosen, sample, strict=True)]
    codes = [discrete_codes(*pair) for pair in zip(chosen, sample, strict=True)]
    weights = _weights(chosen, points, codes, embedded, labeled)
    for position, column in enumerate(sample):
        weights[position] = overrides.get(column.name, weights[position])
    if not weights.any():
        raise NoUsableColumnError(first.name)

    kept = np.flatnonzero(weights)
    sample, chosen = [sample[i] for i in kept], [chosen[i] for i in kept]
    if not embedded.any():
        _keep_proportions(chosen)
    vectors = _weighted(chosen, weights[kept], sample)
    gain = float(np.mean(np.nan_to_num(vectors) ** 2)) ** -0.5
    return TableMap(
        names=[column.name for column in sample],
        encodings=chosen,
        weights=weights[kept],
        blocks=one_hot_blocks([codes[i] for i in kept]),
        gain=gain,
        imputer=fit_imputer(vectors),
        has_embedding=bool(embedded.any()),
    )


def with_new_levels(table: TableMap, columns: Sequence[Column]) -> TableMap:
    """Append output columns for the levels that the fit did not see."""
    by_name, n_added = {column.name: column for column in columns}, 0
    for name in dict.fromkeys(table["names"]):
        position = table["names"].index(name)
        known = table["encodings"][position]
        if known["form"] != "one-hot":
            continue
        if added := encodings.fit_further_levels(by_name[name], known):
            # In the existing output columns a new level is zero, and is not imputed.
            chosen = list(table["encodings"])
            chosen[position] = encodings.Levels(
                form="one-hot",
                levels=known["levels"] + added["levels"],
                vectors=np.pad(known["vectors"], [(0, len(added["levels"])), (0, 0)]),
            )
            table = table | {
                "names": [*table["names"], name],
                "encodings": [*chosen, added],
                "weights": np.append(table["weights"], table["weights"][position]),
            }
            n_added += encodings.width(added)
    # In the new output columns every other level is missing, and is imputed as zero.
    imputer = table["imputer"].copy()
    imputer["means"] = np.pad(imputer["means"], [(0, 0), (0, n_added)])
    imputer["variances"] = np.pad(imputer["variances"], (0, n_added), constant_values=1)
    return table | {"imputer": imputer}


class TableSource(ArraySource):
    """A table's encoded rows, which are computed once and kept."""

    def __init__(self, columns: Sequence[Column], table: TableMap) -> None:
        by_name = {column.name: column for column in columns}
        self.columns, self.table = [by_name[name] for name in table["names"]], table
        shape = table["imputer"]["variances"].shape

        def vectors(rows: np.ndarray) -> np.ndarray:
            return table["gain"] * impute(self._before_imputation(rows), table["imputer"])

        lazy = LazyArray(vectors, (len(columns[0].values), *shape), np.dtype(np.float64))
        # Imputing takes a value per row and component, which also bounds the size of a chunk.
        widest = (max(shape[0], len(table["imputer"]["means"])),)
        super().__init__(stored(ArraySource(lazy, widest), shape).array, shape)

    def are_empty(self, rows: np.ndarray) -> np.ndarray:
        return np.all([column.take(rows).is_missing for column in self.columns], axis=0)

    def evidence(self, rows: np.ndarray) -> Evidence:
        table, sample = self.table, [column.take(rows) for column in self.columns]
        pairs = list(zip(table["encodings"], sample, strict=True))
        codes = [discrete_codes(*pair) for pair in pairs]
        widths = [encodings.width(encoding) for encoding in table["encodings"]]
        measured = np.repeat([own is None for own in codes], widths)
        is_missing = np.isnan(self._before_imputation(rows))
        discrete = [block for block in table["blocks"] if codes[block[0]] is not None]
        merged = [merged_codes(codes, block) for block in discrete]
        return Evidence(
            numbers=self.array[rows][:, measured] / np.float64(table["gain"]),
            variances=(is_missing * table["imputer"]["variances"])[:, measured],
            codes=np.array(merged, int).reshape(-1, len(rows)).T,
            code_weights=np.array([table["weights"][block].max() for block in discrete]),
        )

    def _before_imputation(self, rows: np.ndarray) -> np.ndarray:
        sample = [column.take(rows) for column in self.columns]
        return _weighted(self.table["encodings"], self.table["weights"], sample)


def _check_weighted_columns(columns: Sequence[Column], overrides: Mapping[Any, float]) -> None:
    kinds = {column.name: column.kind for column in columns}
    for name, weight in overrides.items():
        if name not in kinds:
            raise ValueError(f"column_weights names {name!r}, which is no column of X.")
        if weight and kinds[name] == "ignore":
            raise ValueError(
                f"column_weights gives a weight to {name!r}, which is ignored. If it is no id or "
                "constant, name its kind in column_kinds."
            )


def _weighted(chosen: list[Encoding], weights: np.ndarray, columns: list[Column]) -> np.ndarray:
    parts = zip(chosen, weights, columns, strict=True)
    return np.hstack([weight * encode(encoding, column) for encoding, weight, column in parts])


def _fit_encodings(columns: list[Column], rows: np.ndarray) -> list[tuple[Column, Encoding]]:
    fitters = {"category": encodings.fit_one_hot, "text": encodings.fit_topics}
    many = [encodings.has_many_levels(column) for column in columns]
    found: list[Encoding | None] = [
        # A rare binary column may be constant in the sample.
        encodings.fit_number(column.take(rows)) or encodings.fit_number(column)
        if column.levels is None
        else fitters[column.kind](column)
        for column in columns
    ]
    others = [(c, e) for c, e, m in zip(columns, found, many, strict=True) if e and not m]
    if any(many) and others:
        width = sum(encodings.width(encoding) for _, encoding in others)
        # Hold out every second row of the sample, on which the profiles' weights are estimated.
        learned = spread_rows(
            len(columns[0].values), min(_ROWS_TO_PROFILE, _VALUES_TO_PROFILE // width)
        )
        learned = np.setdiff1d(learned, rows[1::2])
        parts = [np.nan_to_num(encode(e, c.take(learned))).astype(np.float32) for c, e in others]
        described = np.hstack(parts)
        for position in np.flatnonzero(many):
            profiles = encodings.fit_profiles(columns[position].take(learned), described)
            found[position] = profiles or found[position]
    return [(column, own) for column, own in zip(columns, found, strict=True) if own]


def _weights(
    chosen: list[Encoding],
    points: list[np.ndarray],
    codes: list[np.ndarray | None],
    embedded: np.ndarray,
    labeled: bool,
) -> np.ndarray:
    forms = np.array([encoding["form"] for encoding in chosen])
    for position in np.flatnonzero(forms == "profiles"):
        points[position][::2] = np.nan  # the rows that the profiles were fitted on
    blocks = one_hot_blocks(codes)
    of_blocks = column_weights(
        [points[block[0]] for block in blocks], [merged_codes(codes, block) for block in blocks]
    )
    weights = np.repeat(of_blocks, [len(block) for block in blocks])
    is_number = (forms == "number") & [own is None for own in codes]
    weights[embedded] = 1
    # If all columns are independent, use the texts, or else the continuous numbers, or else all.
    for candidates in (forms == "topics", is_number, np.ones(len(forms))):
        weights = weights if weights.any() else candidates.astype(float)
    floor = is_number * (1 - len(points[0]) / _MIN_ROWS_TO_DROP_A_NUMBER)
    return np.maximum(weights / weights.max(), floor.clip(_MIN_WEIGHT_WITH_LABELS * labeled))


def _keep_embedding(chosen: list[Encoding], columns: list[Column]) -> np.ndarray:
    """Mark the columns of an embedding, and give them a common scale and no skew transform."""
    spreads = np.array([np.nanstd(c.values) if c.kind == "number" else 0.0 for c in columns])
    embedded = np.zeros(len(chosen), bool)
    measured = np.array([each["form"] == "number" and each["steps"] is None for each in chosen])
    if measured.sum() >= MIN_EMBEDDING_COLUMNS:
        low, median, high = np.quantile(spreads[measured], (0.25, 0.5, 0.75))
        if high < _MAX_QUARTILE_RATIO * low:
            embedded = measured & (spreads < 10 * median) & (10 * spreads > median)
    for position in np.flatnonzero(embedded):
        centre, scale = (
            np.nanmean(columns[position].values),
            np.sqrt(np.mean(spreads[embedded] ** 2)),
        )
        chosen[position] = encodings.Number(
            form="number",
            anchor=0.0,
            knee=0.0,
            centre=float(centre),
            scale=float(scale),
            steps=None,
        )
    return embedded


def _keep_proportions(chosen: list[Encoding]) -> None:
    """Give numeric columns a common scale if they share a unit, which preserves distances."""
    numbers = [each for each in chosen if each["form"] == "number" and each["steps"] is None]
    scales = np.array([each["scale"] for each in numbers])
    plain = len(numbers) == len(chosen) and not any(each["knee"] for each in numbers)
    if plain and scales.max() < _MAX_STD_RATIO * scales.min():
        for each in numbers:
            each["scale"] = float(np.sqrt(np.mean(scales**2)))
