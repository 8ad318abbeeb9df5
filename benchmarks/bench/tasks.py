"""The tasks: each collection, changed copies of it, and generated data."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from aetlearn.metrics import clustering_accuracy

from .. import data
from ..data import Data
from .generated import KINDS, mixed_table

IMAGES = ("coil20", "orl", "neu", "wbc", "pneumonia", "gtsrb", "omniglot")
_DRAWS_OF_A_KIND, _GENERATED_TABLES, _ROWS_OF_A_COPY = 6, 24, 2000


class Task(NamedTuple):
    family: str
    collection: str  # a rule is fitted without all the tasks that share this
    change: str  # empty for the collection itself
    load: Callable[[], Data]

    @property
    def name(self) -> str:
        return f"{self.family}-{self.collection}-{self.change}".rstrip("-")

    @property
    def group(self) -> str:
        """The row of the printed table that it counts in."""
        if self.change in DISTRACTIONS:
            return f"{self.family}, {self.change}"
        return f"{self.family}, copies" if self.change in COPIES else self.family

    def score(self, y: np.ndarray, labels: np.ndarray, number_given: bool = True) -> float:
        by_matching = number_given and self.family in ("vectors", "words", "lsa", "images")
        measure = clustering_accuracy if by_matching else adjusted_rand_score
        return float(measure(y[y >= 0], labels[y >= 0]))


def skewed(whole: Data, rng: np.random.Generator) -> Data:
    """Classes in random order, the last with a twentieth of the first one's share of rows."""
    classes = rng.permutation(np.unique(whole.y))
    shares = dict(zip(classes, np.geomspace(1, 0.05, len(classes)), strict=True))
    parts = [rng.permutation(np.flatnonzero(whole.y == label)) for label in classes]
    rows = np.concatenate(
        [part[: max(6, int(len(part) * shares[whole.y[part[0]]]))] for part in parts]
    )
    return whole.rows(rng.permutation(rows)[:_ROWS_OF_A_COPY])


def shrunken(whole: Data, rng: np.random.Generator) -> Data:
    count = min(len(whole.y) // 2, max(300, 12 * whole.n_classes))
    return whole.rows(rng.permutation(len(whole.y))[:count])


def few_classes(whole: Data, rng: np.random.Generator) -> Data:
    count = rng.integers(2, min(6, max(3, whole.n_classes)))
    sizes = np.bincount(whole.y[whole.y >= 0])
    large = np.flatnonzero(sizes >= min(15, sizes.max()))
    rows = np.flatnonzero(np.isin(whole.y, rng.permutation(large)[:count]))
    return whole.rows(rng.permutation(rows)[:_ROWS_OF_A_COPY])


def noisy(whole: Data, rng: np.random.Generator) -> Data:
    """One row in twenty is noise, with each value from another row. Noise is not scored."""
    part = whole.rows(rng.permutation(len(whole.y))[:_ROWS_OF_A_COPY])
    noise = rng.permuted(part.X, axis=0)[: len(part.y) // 20]
    return part._replace(X=np.vstack([part.X, noise]), y=np.r_[part.y, [-1] * len(noise)])


COPIES = {"skewed": skewed, "shrunken": shrunken, "few": few_classes, "noisy": noisy}


def with_repeated_fact(whole: Data, rng: np.random.Generator) -> Data:
    """Two unrelated columns that copy each other: numbers, categories, or one of each."""
    minutes, agent = rng.gamma(4, 40, len(whole.y)).round(1), rng.integers(9, size=len(whole.y))
    pairs = [
        (minutes, (0.17 * minutes).round(2)),
        ([f"agent {i}" for i in agent], [f"team {i // 3}" for i in agent]),
        (minutes, np.where(minutes > 150, "long", "short")),
    ]
    first, second = pairs[rng.integers(len(pairs))]
    return whole._replace(X=whole.X.assign(first=first, second=second))


def with_timestamps(whole: Data, rng: np.random.Generator) -> Data:
    """When each row was opened and closed, which says nothing about its class."""
    seconds = rng.integers(365 * 86400, size=len(whole.y)), rng.exponential(4e5, len(whole.y))
    opened, closed = np.datetime64("2024-01-01") + np.cumsum(seconds, axis=0).astype("m8[s]")
    return whole._replace(X=whole.X.assign(opened=opened, closed=closed))


DISTRACTIONS = {"a repeated fact": with_repeated_fact, "timestamps": with_timestamps}
_CHANGES_OF_RAW = "skewed", "shrunken", "few", *DISTRACTIONS


def encoded_table(name: str) -> Data:
    return data.encoded_by_hand(data.table(name))


def _lsa(name: str) -> Data:
    X, y, *_ = data.collection(name).words()
    return Data(np.float32(normalize(TruncatedSVD(100, random_state=0).fit_transform(X))), y)


def _rng(*names: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(names).encode()))


def _changed(name: str, change: str, load: Callable[[], Data]) -> Data:
    return (COPIES | DISTRACTIONS)[change](load(), _rng(name, change))


def _with_copies(family: str, name: str, load: Callable[[], Data], *changes: str) -> Iterator[Task]:
    yield Task(family, name, "", load)
    for change in changes:
        yield Task(family, name, change, partial(_changed, name, change, load))


def _generated(name: str, draw: int) -> Data:
    X, y = KINDS[name](_rng(name, draw))
    return Data(np.float32(X), y)


def _generated_table(draw: int) -> Data:
    return Data(*mixed_table(_rng("mixed table", draw)))


def all_tasks() -> Iterator[Task]:
    for name in data.VECTORS:
        yield from _with_copies("vectors", name, partial(data.collection, name), *COPIES)
    for name in data.WORDS:
        words = lambda name=name: data.collection(name).words()  # noqa: E731
        yield from _with_copies("words", name, words, "skewed", "few")
        yield from _with_copies("lsa", name, partial(_lsa, name), "skewed")
    for name in data.names_in("tables"):
        yield from _with_copies("tables", name, partial(encoded_table, name), "shrunken", "noisy")
        yield from _with_copies("raw tables", name, partial(data.table, name), *_CHANGES_OF_RAW)
    for name in data.names_in("shapes"):
        yield from _with_copies("shapes", name, partial(data.shape, name), "shrunken")
    for name in IMAGES:
        yield Task("images", name, "", partial(data.collection, name))
    for name in KINDS:
        for draw in range(_DRAWS_OF_A_KIND):
            yield Task("generated", name, str(draw), partial(_generated, name, draw))
    for draw in range(_GENERATED_TABLES):
        yield Task("generated tables", f"mixed {draw}", "", partial(_generated_table, draw))
