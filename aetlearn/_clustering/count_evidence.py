"""What speaks for each number of clusters, from the partitions that several methods find."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances

from .gaussians import log_likelihood
from .geometry import Geometry
from .graph import one_hot, renumber
from .score import WEIGHTS, graph_measures, weighted_sum

_STEP = 1.2  # the factor between the numbers that are tried first; less takes longer
_N_BEST = 2  # partitions that are measured for a number; more let poor methods blur the result
_MAX_COMPARED = 1500  # points for silhouettes and agreement; the time grows with their square
_NEGLIGIBLE_SLOPE = 0.2  # in nats a row; less lets the last, tiny gains make an elbow
# The link of two clusters is the share of edges that they have in common. It must grow by this
# factor from at least a negligible share, or chance moves the number.
_MIN_JUMP, _NEGLIGIBLE_LINK = 2, 0.002
_LINK_OF_HALVES = 0.03  # the halves of a round group have more, and separate groups less
_NEARLY_EQUAL = 0.75  # as an adjusted Rand index; less lets the number move to another level


class Method(NamedTuple):
    """A way to get a partition into any number of clusters from ``first`` to ``last``."""

    partition: Callable[[int], np.ndarray]
    first: int
    last: int
    start: str  # two methods that start from the same result do not confirm each other
    # The log-likelihood that a row gains over one cluster, if the fit will end with this method's
    # model. Its partition then comes first.
    gain: Callable[[int], float] | None = None


class Candidate(NamedTuple):
    n_clusters: int
    partitions: list[np.ndarray]  # the best first
    methods: list[Method]  # all that gave a partition, in the same order
    measures: dict[str, float]


class Evidence:
    """Measures numbers of clusters, each by the mean over its best partitions.

    - ``agreement``: the mean adjusted Rand index between the methods.
    - ``silhouette``: of the leading partition, in the graph's layout, where any shape is compact.
    - ``modularity``, ``cut`` and ``valley``: those of score.py.
    - ``next valley``: what the valley gains with 20% more clusters.
    - ``elbow``: the log ratio of the likelihood's slope so far to its slope over that step.
    """

    def __init__(
        self, geometry: Geometry, methods: Iterable[Method], weights: dict[str, float]
    ) -> None:
        self.geometry, self.methods, self.weights = geometry, tuple(methods), weights
        shuffled = np.random.RandomState(geometry.plain.seed).permutation(len(geometry))
        self._compared = np.sort(shuffled[:_MAX_COMPARED])
        self._measured = cache(self._measure)

    @cached_property
    def _distances(self) -> np.ndarray:
        return euclidean_distances(self.geometry.whitened.layout[self._compared])

    def value(self, candidate: Candidate) -> float:
        return weighted_sum(candidate.measures, self.weights)

    def candidates(self, low: int, high: int) -> Iterator[Candidate]:
        """At numbers that grow by steps."""
        count = max(low, 2)
        while count <= high:
            if found := self._measured(count):
                here, finer = found.measures, (self._measured(_next(count)) or found).measures
                # The measure "own" is the arcsinh of what Gaussians for the clusters gain.
                gain, next_gain = np.sinh([here["own"], finer["own"]])
                if (model := found.methods[0]).gain and _next(count) <= model.last:
                    gain, next_gain = model.gain(count), model.gain(_next(count))
                next_slope = (next_gain - gain) / np.log(_next(count) / count)
                elbow = _elbow(gain / np.log(count), next_slope)
                changes = {"next valley": finer["valley"] - here["valley"], "elbow": elbow}
                yield found._replace(measures=here | changes)
            count = high if count < high < _next(count) else _next(count)

    def exact_partition(self, found: Candidate, low: int, high: int) -> np.ndarray:
        """Move to a nearby number if one more cluster there cuts a group in two.

        That shows as a jump in the largest share of edges that two clusters have in common. Unlike
        the measures, which are means, this does not fade as the clusters become many. Where no
        edges join the clusters, an elbow of the likelihood counts as the jump.
        """
        first = max(low, 2, int(found.n_clusters / _STEP**1.5))
        last = min(high, int(np.ceil(found.n_clusters * _STEP**1.5)))
        method = max(found.methods, key=lambda each: min(each.last, last + 1))
        counts = np.arange(max(first, method.first), min(last, method.last - 1) + 2)
        labels = found.partitions[0]
        nearby = [renumber(method.partition(int(count))) for count in counts]
        links = np.array([self._largest_link(each) for each in nearby])
        jumps = np.diff(np.log(links + _NEGLIGIBLE_LINK))
        # More clusters need more evidence, since a finer level may be well separated too.
        are_fewer = counts[:-1] <= found.n_clusters
        jumps *= are_fewer | (links[1:] > _LINK_OF_HALVES)
        if (are_unlinked := are_fewer & (links[1:] < _NEGLIGIBLE_LINK)).any():
            likelihoods = [log_likelihood(self.geometry.components, each) for each in nearby]
            slopes = np.diff(likelihoods) / np.diff(np.log(counts))
            jumps = np.where(are_unlinked, _elbow(np.r_[slopes[0], slopes[:-1]], slopes), jumps)
        for at in np.argsort(-jumps, kind="stable"):
            if jumps[at] < np.log(_MIN_JUMP):
                break
            if _rand_index(nearby[at], labels) > _NEARLY_EQUAL:
                return nearby[at]
        return labels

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

    def _measure(self, count: int) -> Candidate | None:
        methods = [method for method in self.methods if method.first <= count <= method.last]
        found = [(method, renumber(method.partition(count))) for method in methods]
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
        ranked = sorted(range(len(found)), key=lambda at: (found[at][0].gain is None, -scores[at]))
        best = ranked[:_N_BEST]
        partitions = [found[at][1] for at in best]
        means = {name: fmean(measured[at][name] for at in best) for name in measured[0]}
        means["agreement"] = fmean(agreements or [0])
        if "silhouette" in self.weights:  # it takes time
            leading = renumber(partitions[0][self._compared])
            means["silhouette"] = _silhouette(self._distances, leading)
        return Candidate(count, partitions, [found[at][0] for at in ranked], means)

    def _largest_link(self, labels: np.ndarray) -> float:
        between = self.geometry.plain.cut_weights(labels)
        shares = between / (between.sum(1, keepdims=True) + 1e-9)
        np.fill_diagonal(shares, 0)
        return shares.max()


def _next(count: int) -> int:
    return max(count + 1, int(_STEP * count))


def _elbow(slope: Any, next_slope: Any) -> Any:
    """The log ratio of two slopes of the likelihood."""
    before, after = np.log(np.maximum([slope, next_slope], 0) + _NEGLIGIBLE_SLOPE)
    return before - after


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
