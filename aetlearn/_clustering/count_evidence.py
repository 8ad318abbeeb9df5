"""What speaks for each number of clusters, from the partitions that several methods find."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances

from .._data.source import spread_rows
from .geometry import Geometry
from .graph import one_hot, renumber
from .score import WEIGHTS, graph_measures

_STEP = 1.2  # the factor between the numbers that are tried first; less takes longer
_N_BEST = 2  # partitions that are measured for a number; more let poor methods blur the result
_MAX_COMPARED = 1500  # points for silhouettes and agreement; the time grows with their square


class Method(NamedTuple):
    """A way to get a partition into any number of clusters from ``first`` to ``last``."""

    partition: Callable[[int], np.ndarray]
    first: int
    last: int
    start: str  # two methods that start from the same result do not confirm each other


class Candidate(NamedTuple):
    count: int
    partitions: list[np.ndarray]  # the best first
    method: Method  # of the best
    measures: dict[str, float]


class Evidence:
    """Measures numbers of clusters, each by the mean over its best partitions.

    - ``agreement``: the mean adjusted Rand index between the methods.
    - ``silhouette``: in the graph's layout, where groups of any shape are compact.
    - ``link``: the largest share of its edges that a cluster has with one other cluster.
    - ``valley``, ``modularity`` and ``own``: those of score.py.
    - ``next ...``: what a measure gains with a fifth more clusters.
    """

    def __init__(self, geometry: Geometry, methods: Iterable[Method]) -> None:
        self.geometry, self.methods = geometry, tuple(methods)
        self._compared = spread_rows(len(geometry), _MAX_COMPARED)
        self._distances = euclidean_distances(geometry.whitened.layout[self._compared])
        self._measured = cache(self._measure)

    def candidates(self, low: int, high: int) -> Iterator[Candidate]:
        """At numbers that grow by steps."""
        count = max(low, 2)
        while count <= high:
            if found := self.candidate(count, self.methods):
                yield found
            count = high if count < high < _next(count) else _next(count)

    def candidate(self, count: int, methods: tuple[Method, ...]) -> Candidate | None:
        """None if no method finds so many clusters."""
        if (found := self._measured(count, methods)) is None:
            return None
        own, finer = found.measures, (self._measured(_next(count), methods) or found).measures
        gains = {f"next {name}": finer[name] - own[name] for name in own}
        gains["next own"] = (finer["own"] - own["own"]) / np.log(_next(count) / count)
        return found._replace(measures=own | gains)

    def between_steps(
        self, found: Candidate, low: int, high: int, value: Callable[[Candidate], float]
    ) -> Candidate:
        """The most valuable candidate that the method of ``found`` has near its number."""
        method = found.method._replace(first=2)
        low = max(low, int(found.count / _STEP) + 1)
        high = min(high, _next(found.count) - 1)
        if high <= low:
            return found
        for stride in (int(np.sqrt(high - low + 1)), 1):
            counts = {found.count, *range(low, high + 1, stride)}
            near = (self.candidate(count, (method,)) for count in sorted(counts))
            found = max(filter(None, near), key=value, default=found)
            low, high = max(low, found.count - stride + 1), min(high, found.count + stride - 1)
        return found

    def similarities(self, candidates: Sequence[Candidate]) -> np.ndarray:
        """The mean adjusted Rand index between each two, relative to that within each."""
        labels = [each[self._compared] for found in candidates for each in found.partitions]
        indexes = np.eye(len(labels))
        for one, other in combinations(range(len(labels)), 2):
            indexes[one, other] = indexes[other, one] = _rand_index(labels[one], labels[other])
        owners = np.repeat(np.arange(len(candidates)), [len(c.partitions) for c in candidates])
        members = one_hot(owners).toarray()
        sums = members.T @ indexes @ members
        return sums / np.sqrt(np.outer(sums.diagonal(), sums.diagonal()))

    def _measure(self, count: int, methods: tuple[Method, ...]) -> Candidate | None:
        found = [(m, renumber(m.partition(count))) for m in methods if m.first <= count <= m.last]
        # Beyond the number of its leaves, a tree repeats its last cut.
        found = [(method, labels) for method, labels in found if labels.max() + 1 == count]
        if not found:
            return None
        agreements = [
            _rand_index(one[self._compared], other[self._compared])
            for (method, one), (second, other) in combinations(found, 2)
            if method.start != second.start
        ]
        measured = [graph_measures(self.geometry, labels) for _, labels in found]
        scores = [sum(WEIGHTS[name] * value for name, value in m.items()) for m in measured]
        best = np.argsort(np.negative(scores), kind="stable")[:_N_BEST]
        measured = [measured[at] | self._separation(found[at][1]) for at in best]
        means = {name: float(np.mean([each[name] for each in measured])) for name in measured[0]}
        means |= {"agreement": float(np.mean(agreements or 0)), "log count": float(np.log(count))}
        return Candidate(count, [found[at][1] for at in best], found[best[0]][0], means)

    def _separation(self, labels: np.ndarray) -> dict[str, float]:
        between = self.geometry.whitened.cut_weights(labels)
        shares = between / (between.sum(1, keepdims=True) + 1e-9)
        np.fill_diagonal(shares, 0)
        silhouette = _silhouette(self._distances, renumber(labels[self._compared]))
        return {"link": shares.max(), "silhouette": silhouette}


def _next(count: int) -> int:
    return max(count + 1, int(_STEP * count))


# scikit-learn's two functions take many times as long, and these run hundreds of times in a fit.
def _rand_index(one: np.ndarray, other: np.ndarray) -> float:
    """Adjusted for chance."""
    cells = np.unique(one.astype(np.int64) * (other.max() + 1) + other, return_counts=True)[1]
    both, first, second = (
        float(sizes @ (sizes - 1)) for sizes in (cells, np.bincount(one), np.bincount(other))
    )
    by_chance = first * second / (len(one) * (len(one) - 1))
    return (both - by_chance) / max((first + second) / 2 - by_chance, 1e-9)


def _silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    sizes, own = np.bincount(labels), (labels, np.arange(len(labels)))
    if len(sizes) == 1:
        return 0.0
    means = one_hot(labels).T @ distances / sizes[:, None]
    inside = means[own] * sizes[labels] / (sizes[labels] - 1).clip(min=1)
    means[own] = np.inf
    outside = means.min(0)
    widths = (outside - inside) / np.maximum(inside, outside).clip(min=1e-12)
    return float(np.mean(widths * (sizes[labels] > 1)))
