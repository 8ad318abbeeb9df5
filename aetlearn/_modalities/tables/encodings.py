"""Encoding one column as a few numbers of about unit variance, with NaN for a missing value."""

from collections import Counter
from typing import Literal, TypedDict

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ..._data.source import spread_rows
from ..texts.vocabulary import Vocabulary, count_words, fit_vocabulary
from ..vectors.skew import fit_knee, unskewed, winsorized
from .cells import DASHES, untyped
from .columns import Column, level_key
from .options import MAX_OPTIONS, find_separator, split_options
from .times import end_of_day, unwrapped

LINEAR_RANGE = 5.0  # standard deviations; values beyond it are compressed logarithmically
MIN_CONTINUOUS_VALUES = 7
# A category with more levels of this many rows is not one-hot encoded, but by profiles: the
# principal components of each level's mean in the other columns.
_MAX_LEVELS, _ROWS_OF_A_PROFILE, _PROFILE_WIDTH = 64, 10, 4
_TEXT_WIDTH, _MAX_TEXTS, _MAX_WORDS = 12, 20_000, 20_000
# A singular value relative to that of shuffled words. Less finds topics in random words.
_MIN_STRENGTH_OF_TOPICS, _TEXTS_TO_TEST = 1.2, 2000
# More keeps new customers with the newest for longer, and all later orders with the last ones.
_RECENT_SHARE_OF_PERIOD = 0.5


class Number(TypedDict):
    form: Literal["number"]
    anchor: float
    knee: float  # of the skew transform, or 0 for none: see vectors/skew.py
    centre: float
    scale: float
    steps: np.ndarray | None  # the distinct values, if the column is discrete, like a rating
    day_end: float | None  # of a time of day: see times.py
    period: tuple[float, float] | None  # of a date: the first and the last at fit


class Option(TypedDict):
    """A flag for one choice of a multi-select column, or for a tick box."""

    form: Literal["option"]
    option: str
    separator: str | None  # None for a tick box
    share: float  # of the rows that chose it


class Levels(TypedDict):
    form: Literal["one-hot", "profiles"]
    levels: list[str]  # any other is read as missing
    vectors: np.ndarray


class Topics(TypedDict):
    form: Literal["topics"]
    vocabulary: Vocabulary
    axes: np.ndarray  # the SVD's components, multiplied by each word's idf
    centre: np.ndarray
    scale: float


Encoding = Number | Option | Levels | Topics


def fit_number(column: Column) -> Number | None:
    values = column.values[~column.is_missing]
    if not len(values) or np.ptp(values) == 0:
        return None
    distinct = np.unique(values := unwrapped(values, day_end := end_of_day(column)))
    few = len(distinct) < MIN_CONTINUOUS_VALUES
    # Trimmed, so that a mistyped year does not extend the period.
    dates = winsorized(values) if column.kind == "date" else None
    anchor, knee = (0.0, 0.0) if few else fit_knee(values)
    values = unskewed(values, anchor, knee)
    values = values if few else winsorized(values)
    # Standardised, a rare binary column would outweigh all continuous ones.
    scale = np.ptp(values) / 2 if len(distinct) == 2 else values.std()
    return Number(
        form="number",
        anchor=anchor,
        knee=knee,
        centre=float(values.mean()),
        scale=float(scale),
        steps=distinct if few else None,
        day_end=day_end,
        period=None if dates is None else (float(dates.min()), float(dates.max())),
    )


def fit_options(column: Column) -> list[Option]:
    """For a tick box or a multi-select column. A category of any other kind has none."""
    assert column.levels is not None
    separator = None if column.is_declared else find_separator(column.levels)
    if separator is None and len(column.levels) != 1:
        return []
    uses, chosen = np.bincount(column.values + 1, minlength=len(column.levels) + 1), Counter[str]()
    for level, count in zip(column.levels, uses[1:].tolist(), strict=True):
        chosen.update(dict.fromkeys(split_options(level, separator), count))
    n_rows = len(column.values)
    return [
        Option(form="option", option=option, separator=separator, share=count / n_rows)
        for option, count in sorted(chosen.most_common(MAX_OPTIONS))
        if 1 < count < n_rows
    ]


def fit_one_hot(column: Column) -> Levels | None:
    """Any two levels lie a distance of 2 apart. A level that occurs only once is dropped."""
    assert column.levels is not None
    uses = np.bincount(column.values[~column.is_missing], minlength=len(column.levels))
    kept = np.sort(np.argsort(-uses, kind="stable")[: min(_MAX_LEVELS, (uses > 1).sum())])
    if len(kept) < 2:
        return None
    vectors = np.array([[-1.0], [1.0]]) if len(kept) == 2 else np.sqrt(2) * np.eye(len(kept))
    vectors -= np.average(vectors, 0, uses[kept])
    return Levels(form="one-hot", levels=_keys(column, kept), vectors=vectors)


def fit_further_levels(column: Column, known: Levels) -> Levels | None:
    """One-hot encode the new levels that have enough rows to form a cluster."""
    assert column.levels is not None
    uses = np.bincount(column.values[~column.is_missing], minlength=len(column.levels))
    frequent = np.argsort(-uses, kind="stable")[: (uses >= _ROWS_OF_A_PROFILE / 2).sum()]
    levels = _keys(column, frequent[_known_levels(known, column, frequent) < 0])
    levels = [level for level in levels if column.is_declared or level not in DASHES]
    if not (levels := levels[: max(0, _MAX_LEVELS - len(known["levels"]))]):
        return None
    return Levels(form="one-hot", levels=levels, vectors=2 * np.eye(len(levels)))


def has_many_levels(column: Column) -> bool:
    uses = (
        np.bincount(column.values[~column.is_missing]) if column.kind == "category" else np.zeros(0)
    )
    return bool((uses >= _ROWS_OF_A_PROFILE).sum() > _MAX_LEVELS)


def fit_profiles(column: Column, others: np.ndarray) -> Levels | None:
    """Encode each level by the shrunken mean of its rows' other columns, which are centred."""
    assert column.levels is not None
    rows = np.flatnonzero(~column.is_missing)
    members = sp.csr_array(
        (np.ones(len(rows), np.float32), (column.values[rows], rows)),
        (len(column.levels), len(others)),
    )
    uses = members.sum(1)
    # The mean of a rare level would mostly repeat the row's own values.
    kept = np.flatnonzero(uses >= _ROWS_OF_A_PROFILE / 2)
    means = members[kept] @ others / (uses[kept, None] + _ROWS_OF_A_PROFILE / 2)
    if len(kept) < 2 or not means.any():
        return None
    vectors = means @ randomized_svd(means, _PROFILE_WIDTH, random_state=0)[2].T
    vectors /= np.sqrt(np.average(np.square(vectors).sum(1), weights=uses[kept]))
    return Levels(form="profiles", levels=_keys(column, kept), vectors=vectors)


def fit_topics(column: Column) -> Topics | None:
    """Latent semantic analysis, with each text scaled to unit length."""
    assert column.levels is not None
    used = np.unique(column.values[~column.is_missing])
    if len(used) < 2:
        return None
    texts = [column.levels[i] for i in used[spread_rows(len(used), _MAX_TEXTS)]]
    vocabulary, counts = fit_vocabulary(texts, labeled=False)
    uses = np.bincount(counts.indices, minlength=counts.shape[1])
    kept = np.sort(np.argsort(-uses, kind="stable")[:_MAX_WORDS])
    if len(kept) < 2:
        return None
    vocabulary["words"] = [vocabulary["words"][i] for i in kept]
    idf = np.log((2 + len(texts)) / (1 + uses[kept]))
    weighted = normalize(counts[:, kept].sqrt() * idf)
    axes = randomized_svd(weighted, _TEXT_WIDTH, random_state=0)[2].T
    directions = normalize(weighted @ axes)
    return Topics(
        form="topics",
        vocabulary=vocabulary,
        axes=(idf[:, None] * axes).astype(np.float32),
        centre=directions.mean(0),
        scale=float(np.sqrt(directions.var(0).sum() / 2)) or 1.0,  # as much variance as a category
    )


def has_topics(encoding: Topics, column: Column) -> bool:
    """Whether words occur together far more than if they were dealt to the texts at random."""
    assert column.levels is not None
    used = np.unique(column.values[~column.is_missing])
    texts = [column.levels[i] for i in used[spread_rows(len(used), _TEXTS_TO_TEST)]]
    counts = count_words(encoding["vocabulary"], texts)
    dealt = np.random.default_rng(0).permutation(counts.indices)
    shuffled = sp.csr_array((counts.data, dealt, counts.indptr), counts.shape).tocoo().tocsr()
    if min(counts.shape) < 2 or not counts.nnz:
        return False
    idf = np.log((2 + len(texts)) / (1 + np.bincount(dealt, minlength=counts.shape[1])))
    # The first singular value belongs to the mean text.
    own, by_chance = (
        randomized_svd(normalize(each.sqrt() * idf), 2, random_state=0)[1][1]
        for each in (counts, shuffled)
    )
    return bool(own > _MIN_STRENGTH_OF_TOPICS * by_chance)


def width(encoding: Encoding) -> int:
    if encoding["form"] == "number" or encoding["form"] == "option":
        return 1
    return (
        encoding["axes"].shape[1] if encoding["form"] == "topics" else encoding["vectors"].shape[1]
    )


def feature_suffixes(encoding: Encoding) -> list[str]:
    """What follows the column's name in the name of each of its output columns."""
    count = width(encoding)
    if encoding["form"] == "number":
        return [""]
    if encoding["form"] == "option":
        return [f"_{encoding['option']}"]
    if encoding["form"] == "one-hot":  # two levels share one column, which is high for the second
        levels = encoding["levels"]
        return [f"_{level}" for level in (levels[:2][-1:] if count == 1 else levels[:count])]
    stem = "lsa" if encoding["form"] == "topics" else "profile"
    return [f"_{stem}{number}" for number in range(count)]


def encode(encoding: Encoding, column: Column) -> np.ndarray:
    if encoding["form"] == "number":
        values = unskewed(_on_line(encoding, column), encoding["anchor"], encoding["knee"])
        values = (values - encoding["centre"]) / encoding["scale"]
        inner = values.clip(-LINEAR_RANGE, LINEAR_RANGE)
        return (inner + np.arcsinh(values - inner))[:, None]
    if encoding["form"] == "option":
        return 2 * (_is_chosen(encoding, column)[:, None] - encoding["share"])
    used, places = np.unique(column.values, return_inverse=True)
    if encoding["form"] == "topics":
        assert column.levels is not None
        texts = [column.levels[i] if i >= 0 else "" for i in used]
        points = count_words(encoding["vocabulary"], texts).sqrt() @ encoding["axes"]
        vectors = (normalize(points) - encoding["centre"]) / encoding["scale"]
        return np.where(points.any(1, keepdims=True), vectors, np.nan)[places]
    codes = _known_levels(encoding, column, used)
    return np.where(codes[:, None] >= 0, encoding["vectors"][codes], np.nan)[places]


def discrete_codes(encoding: Encoding, column: Column) -> np.ndarray | None:
    """Each row's level as an integer, with -1 if missing. None for a continuous column."""
    if encoding["form"] == "one-hot":
        used, places = np.unique(column.values, return_inverse=True)
        return _known_levels(encoding, column, used)[places]
    if encoding["form"] == "number" and (steps := encoding["steps"]) is not None:
        values = _on_line(encoding, column)
        nearest = np.searchsorted((steps[1:] + steps[:-1]) / 2, values)
        return np.where(np.isnan(values), -1, nearest)
    return _is_chosen(encoding, column).astype(int) if encoding["form"] == "option" else None


def are_later(encoding: Encoding, column: Column) -> np.ndarray:
    """Which rows have a date after the fit's period."""
    if encoding["form"] == "number" and encoding["period"]:
        return column.values > encoding["period"][1]
    return np.zeros(len(column.values), bool)


def _on_line(encoding: Number, column: Column) -> np.ndarray:
    """A date soon after the fit's period counts as its last, and one long after it as missing."""
    if encoding["period"] is None:
        return unwrapped(column.values, encoding["day_end"])
    first, last = encoding["period"]
    is_recent = column.values <= last + _RECENT_SHARE_OF_PERIOD * (last - first)
    return np.where(is_recent, column.values.clip(max=last), np.nan)


def _is_chosen(encoding: Option, column: Column) -> np.ndarray:
    """An empty cell is a choice of nothing, and no missing value."""
    assert column.levels is not None
    used, places = np.unique(column.values, return_inverse=True)
    option, separator = untyped(encoding["option"]), encoding["separator"]
    lists = (split_options(column.levels[i], separator) if i >= 0 else [] for i in used)
    return np.array([option in map(untyped, options) for options in lists], bool)[places]


def _keys(column: Column, codes: np.ndarray) -> list[str]:
    assert column.levels is not None
    return [level_key(column.levels[i], column.is_declared) if i >= 0 else "" for i in codes]


def _known_levels(encoding: Levels, column: Column, used: np.ndarray) -> np.ndarray:
    known = {level: position for position, level in enumerate(encoding["levels"])}
    levels = _keys(column, used)
    # Another file's reader may have turned True into 1, or "01067" into 1067.
    if all(untyped(level.lower()).isdigit() for level in known):
        alike = {untyped(level.lower()): position for level, position in known.items()}
        known = {level: alike.get(untyped(level.lower()), -1) for level in levels} | known
    return np.array([known.get(level, -1) for level in levels], int)
