"""Fitting the map from a table's rows to weighted vectors."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypedDict

import numpy as np

from ..._data.source import affordable_rows, spread_rows
from . import encodings
from .columns import Column
from .encodings import Encoding, discrete_codes, encode
from .imputation import Imputer, fit_imputer
from .relevance import column_weights, merged_codes, one_hot_blocks
from .times import interval, pairs_of_times

# More rows detect weaker dependence between columns and give more levels a profile, at more cost.
_ROWS_TO_FIT, _ROWS_TO_PROFILE = 8000, 1_000_000
_VALUES_TO_PROFILE = 2**24
# A column may predict the target and be independent of the other columns.
_MIN_WEIGHT_WITH_LABELS = 0.3
# Of a text column that has topics and is independent of the others. More lets stray comments
# divide the rows.
_MIN_WEIGHT_OF_TOPICS = 0.5
_MIN_ROWS_TO_DROP_A_NUMBER = 80  # in fewer, the test of dependence is too weak to drop a number
# So many numeric columns may be an embedding, whose axes are uncorrelated by design.
MIN_EMBEDDING_COLUMNS = 50
# Columns share a unit if their standard deviations are within a ratio: that of the largest to the
# smallest for a few columns, and that of the upper to the lower quartile for an embedding.
_MAX_STD_RATIO, _MAX_QUARTILE_RATIO = 3.5, 2.0


class TableMap(TypedDict):
    """Lists with an entry for each feature: a column, an option of one, or an interval."""

    names: list[Any]  # of the column that it is read from
    since: list[Any]  # for an interval, the name of the earlier column; else None
    encodings: list[Encoding]
    weights: np.ndarray
    blocks: list[list[int]]  # see one_hot_blocks
    gain: float  # gives the vectors' values a mean variance of one
    imputer: Imputer
    has_embedding: bool


class Feature(NamedTuple):
    column: Column
    encoding: Encoding
    since: Any = None

    @property
    def names(self) -> list[Any]:
        """Of the columns that it is read from."""
        return [self.column.name] if self.since is None else [self.column.name, self.since]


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
    features = _fit_features(columns, rows)
    if not features:
        raise NoUsableColumnError(first.name)
    features = [each._replace(column=each.column.take(rows)) for each in features]
    embedded = _keep_embedding(features)
    codes = [discrete_codes(each.encoding, each.column) for each in features]
    weights = _weights(features, codes, embedded, labeled)
    for position, feature in enumerate(features):
        given = [overrides[name] for name in feature.names if name in overrides]
        weights[position] = min(given, default=weights[position])
    if not weights.any():
        raise NoUsableColumnError(first.name)

    kept = np.flatnonzero(weights)
    sample, chosen, since = map(list, zip(*(features[i] for i in kept), strict=True))
    if not embedded.any():
        _keep_proportions(chosen)
    vectors = weighted_vectors(chosen, weights[kept], sample)
    return TableMap(
        names=[column.name for column in sample],
        since=since,
        encodings=chosen,
        weights=weights[kept],
        blocks=one_hot_blocks([codes[i] for i in kept]),
        gain=float(np.mean(np.nan_to_num(vectors) ** 2)) ** -0.5,
        imputer=fit_imputer(vectors),
        has_embedding=bool(embedded.any()),
    )


def weights_by_column(table: TableMap) -> dict[Any, float]:
    """The largest weight among the features that are read from each column."""
    weights: dict[Any, float] = {}
    for *names, weight in zip(table["names"], table["since"], table["weights"], strict=True):
        weights |= {name: max(float(weight), weights.get(name, 0.0)) for name in names}
    return {name: weight for name, weight in weights.items() if name is not None}


def inputs_of(table: TableMap, columns: Sequence[Column]) -> list[Column]:
    """What each of the map's encodings takes."""
    by_name = {column.name: column for column in columns}
    return [
        by_name[name] if since is None else interval(by_name[name], by_name[since])
        for name, since in zip(table["names"], table["since"], strict=True)
    ]


def weighted_vectors(
    chosen: list[Encoding], weights: np.ndarray, columns: list[Column]
) -> np.ndarray:
    """With NaN for a missing value."""
    parts = zip(chosen, weights, columns, strict=True)
    return np.hstack([weight * encode(encoding, column) for encoding, weight, column in parts])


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
                "since": [*table["since"], None],
                "encodings": [*chosen, added],
                "weights": np.append(table["weights"], table["weights"][position]),
            }
            n_added += encodings.width(added)
    # In the new output columns every other level is missing, and is imputed as zero.
    imputer = table["imputer"].copy()
    imputer["means"] = np.pad(imputer["means"], [(0, 0), (0, n_added)])
    imputer["variances"] = np.pad(imputer["variances"], (0, n_added), constant_values=1)
    return table | {"imputer": imputer}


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


def _fit_features(columns: Sequence[Column], rows: np.ndarray) -> list[Feature]:
    features = [Feature(column, own) for column in columns for own in _encodings_of(column, rows)]
    for later, earlier in pairs_of_times(columns, rows):
        lengths = interval(later, earlier)
        features += [Feature(lengths, own, earlier.name) for own in _encodings_of(lengths, rows)]
    many = [
        each.encoding["form"] == "one-hot" and encodings.has_many_levels(each.column)
        for each in features
    ]
    others = [each for each, has_many in zip(features, many, strict=True) if not has_many]
    if any(many) and others:
        width = sum(encodings.width(each.encoding) for each in others)
        # Hold out every second row of the sample, on which the profiles' weights are estimated.
        learned = spread_rows(
            len(columns[0].values), min(_ROWS_TO_PROFILE, _VALUES_TO_PROFILE // width)
        )
        learned = np.setdiff1d(learned, rows[1::2])
        parts = [encode(each.encoding, each.column.take(learned)) for each in others]
        described = np.nan_to_num(np.hstack(parts, dtype=np.float32))
        for position in np.flatnonzero(many):
            column, one_hot, _ = features[position]
            profiles = encodings.fit_profiles(column.take(learned), described)
            features[position] = Feature(column, profiles or one_hot)
    return features


def _encodings_of(column: Column, rows: np.ndarray) -> Sequence[Encoding]:
    found: Encoding | None
    if column.levels is None:  # a rare binary column may be constant in the sample
        found = encodings.fit_number(column.take(rows)) or encodings.fit_number(column)
    elif column.kind == "text":
        found = encodings.fit_topics(column)
    elif options := encodings.fit_options(column.take(rows)):
        return options
    else:
        found = encodings.fit_one_hot(column)
    return [found] if found else []


def _weights(
    features: list[Feature], codes: list[np.ndarray | None], embedded: np.ndarray, labeled: bool
) -> np.ndarray:
    points = [encode(each.encoding, each.column) for each in features]
    forms = np.array([each.encoding["form"] for each in features])
    for position in np.flatnonzero(forms == "profiles"):
        points[position][::2] = np.nan  # the rows that the profiles were fitted on
    is_date = np.array([each.column.kind == "date" for each in features])
    ends = {name for each in features if each.since is not None for name in each.names}
    is_time = is_date | [each.column.name in ends for each in features]
    blocks = one_hot_blocks(codes)
    firsts, sizes = [block[0] for block in blocks], [len(block) for block in blocks]
    of_blocks = column_weights(
        [points[first] for first in firsts],
        [merged_codes(codes, block) for block in blocks],
        is_date[firsts],
        is_time[firsts],
    )
    weights, shares, is_repeated = (np.repeat(each, sizes) for each in of_blocks)
    weights[embedded] = 1
    for position in np.flatnonzero(forms == "topics"):
        column, topics, _ = features[position]
        if topics["form"] == "topics" and encodings.has_topics(topics, column):
            weights[position] = max(weights[position], _MIN_WEIGHT_OF_TOPICS * weights.max())
    is_number = (forms == "number") & [own is None for own in codes] & ~is_date
    # If all facts are independent, use the texts, or else numbers and repeated facts, or else all.
    for candidates in (forms == "topics", is_number | (is_repeated & ~is_date), True):
        weights = weights if weights.any() else candidates * shares
    floor = (is_number | is_date) * (1 - len(points[0]) / _MIN_ROWS_TO_DROP_A_NUMBER)
    floor = shares * floor.clip(_MIN_WEIGHT_WITH_LABELS * labeled)
    return np.maximum(weights / weights.max(), floor)


def _keep_embedding(features: list[Feature]) -> np.ndarray:
    """Mark the columns of an embedding, and give them a common scale and no skew transform."""
    spreads = np.zeros(len(features))
    for position, (column, encoding, _) in enumerate(features):
        if column.kind == "number" and encoding["form"] == "number" and encoding["steps"] is None:
            spreads[position] = np.nanstd(column.values)
    embedded = np.zeros(len(features), bool)
    if np.count_nonzero(spreads) >= MIN_EMBEDDING_COLUMNS:
        low, median, high = np.quantile(spreads[spreads > 0], (0.25, 0.5, 0.75))
        if high < _MAX_QUARTILE_RATIO * low:
            embedded = (spreads < 10 * median) & (10 * spreads > median)
    for position in np.flatnonzero(embedded).tolist():
        column, encoding, _ = features[position]
        assert encoding["form"] == "number"
        encoding["anchor"] = encoding["knee"] = 0.0
        encoding["centre"] = float(np.nanmean(column.values))
        encoding["scale"] = float(np.sqrt(np.mean(spreads[embedded] ** 2)))
    return embedded


def _keep_proportions(chosen: list[Encoding]) -> None:
    """Give numeric columns a common scale if they share a unit, which preserves distances."""
    numbers = [each for each in chosen if each["form"] == "number" and each["steps"] is None]
    scales = np.array([each["scale"] for each in numbers])
    plain = len(numbers) == len(chosen) and not any(each["knee"] for each in numbers)
    if plain and scales.max() < _MAX_STD_RATIO * scales.min():
        for each in numbers:
            each["scale"] = float(np.sqrt(np.mean(scales**2)))
