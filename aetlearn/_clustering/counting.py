"""How many clusters there are, whether there are any, and which other numbers are plausible.

A weighted sum of the measures in count_evidence.py gives each number a probability. The chosen
one is not the most probable, which a little noise would change, but the one whose partitions agree
best with those of the probable numbers. ``python -m benchmarks.bench fit count`` fits the weights.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks
from scipy.special import softmax

from .count_evidence import Candidate, Evidence, Method
from .geometry import Geometry
from .graph import cluster_means, renumber
from .kmeans import kmeans
from .latent_classes import fits_on_path
from .micro_clusters import MicroTree
from .mixture import Mixture
from .neighbors import nearest_neighbors
from .null_sample import relative_cut_ratio

WEIGHTS = {
    "agreement": 23.9,
    "modularity": 17.8,
    "cut": -3.3,
    "valley": 21.4,
    "next valley": -33.5,
    "elbow": 4.1,
}
# The levels of a category always have a valley between them, so tables have weights of their own.
WEIGHTS_FOR_CLASSES = {"agreement": 10.1, "silhouette": 25.1, "elbow": 5.3}
SEED = 0  # of the count's own random draws, so that the same points always give the same number
# Higher temperatures give a steadier number, and hedge between levels that are both real.
_TEMPERATURE, _TEMPERATURE_FOR_LEVELS = 1.5, 5.0
# A further level is so many times another, and adds so much to the expected adjusted Rand index.
_MAX_LEVELS, _MIN_RATIO_OF_LEVELS, _MIN_GAIN_OF_LEVEL = 4, 1.39, 0.01
_MIN_PROMINENCE = 1.0  # of a level's value over its neighbours'; less offers levels that are noise
# The cut ratio, relative to that of a uniform null sample. Below the first bound the clusters are
# clear, and above the second there are none. Higher bounds keep overlapping clusters, and find
# some in noise.
_CLEAR, _FAINT = 0.7, 0.92
_MIN_POINTS, _MIN_DUPLICATES = 12, 5  # for a count, and for a repeated row to be a cluster
_EQUIDISTANT = 0.8  # the squared distance to the nearest point, as a share of the mean one
_USUAL_COUNT = 10  # sets the graph's number of neighbours
# The most clusters that are cut from the usual trees, and from a finer one.
_MAX_FOR_A_TREE, _MAX_FOR_A_FINE_TREE, _MAX_BY_DEEPEST_VALLEYS = 50, 300, 12


class Count(NamedTuple):
    n_clusters: int
    clear: bool
    alternatives: tuple[int, ...] = ()  # other plausible numbers, the most useful first


class Search(NamedTuple):
    """The numbers among which to choose."""

    evidence: Evidence
    candidates: list[Candidate]
    are_clear: bool  # or none is, and these are all
    is_above_noise: Callable[[Candidate], bool]  # for one that is not clear


def count_clusters(
    points: np.ndarray,
    counts: np.ndarray,
    low: int,
    high: int,
    min_share: float,
    classes: Mixture | None = None,
) -> Count:
    """The number of clusters in the neighbour graph, or in a latent class model of the points.

    Each point stands for its count of rows, and a cluster needs ``min_share`` of them.
    """
    shares = counts / counts.sum()
    # Where nothing else is found, rows that are each repeated often may be the groups.
    repeated = (shares >= min_share) & (counts >= _MIN_DUPLICATES)
    fallback = Count(low, False)
    if shares[repeated].sum() > 0.9 and 1 < repeated.sum() <= high:
        fallback = Count(max(low, int(repeated.sum())), True)
    if len(points) < _MIN_POINTS or (fallback.clear and _are_equidistant(points)):
        return fallback
    if classes is not None:  # combinations of categories repeat by chance too
        fallback = Count(low, False)

    def n_large(labels: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(labels, shares) >= min_share))

    def is_allowed(candidate: Candidate) -> bool:
        return n_large(candidate.partitions[0]) >= max(low, 2)

    if not (search := search_counts(points, low, high, classes, is_allowed)).candidates:
        return fallback
    levels = choose_levels(search)
    if not search.are_clear and (fallback.clear or not search.is_above_noise(levels[0])):
        return fallback
    partitions = (search.evidence.exact_partition(level, low, high) for level in levels)
    best, *others = (max(low, n_large(labels)) for labels in partitions)
    return Count(best, search.are_clear, tuple(others))


def search_counts(
    points: np.ndarray,
    low: int,
    high: int,
    classes: Mixture | None,
    is_allowed: Callable[[Candidate], bool] = bool,
) -> Search:
    geometry = Geometry.of(points, int(np.clip(len(points) // 12, 2, _USUAL_COUNT)), SEED)
    high = min(high, max(low, len(points) // 3))
    methods = _graph_methods(geometry, high)
    if classes is None:
        evidence = Evidence(geometry, methods.values(), WEIGHTS)
        ratio = relative_cut_ratio(geometry)
        found = list(filter(is_allowed, evidence.candidates(low, high)))
        clear = [each for each in found if ratio(each.partitions[0]) < _CLEAR]

        def is_above_noise(candidate: Candidate) -> bool:
            return ratio(candidate.partitions[0]) < _FAINT

        return Search(evidence, clear or found, bool(clear), is_above_noise)
    fits, most = fits_on_path(classes, points, high, SEED)
    path = Method(
        lambda count: fits[count].log_joint.argmax(1),
        first=2,
        last=max(fits),
        start="latent classes",
        gain=lambda count: (fits[count].log_likelihood - fits[1].log_likelihood) / classes.total,
    )
    beyond_path = methods["densest groups"]._replace(first=path.last + 1)
    evidence = Evidence(geometry, [path, methods["k-means"], beyond_path], WEIGHTS_FOR_CLASSES)
    found = list(filter(is_allowed, evidence.candidates(low, max(low, most))))
    return Search(evidence, found, most > 1, lambda _: False)


def choose_levels(search: Search) -> list[Candidate]:
    """The best candidate, and then the local maxima that agree most with what it leaves out."""
    counts = np.array([each.n_clusters for each in search.candidates])
    values = np.array([search.evidence.value(each) for each in search.candidates])
    similarities = search.evidence.similarities(search.candidates)
    peaks = find_peaks(np.r_[-np.inf, values, -np.inf], prominence=_MIN_PROMINENCE)[0] - 1
    is_peak = np.isin(np.arange(len(values)), peaks)
    chosen = [consensus(values, similarities)]
    while len(chosen) < _MAX_LEVELS:
        added = (similarities - similarities[chosen].max(0)).clip(min=0)
        gains = added @ softmax(values / _TEMPERATURE_FOR_LEVELS)
        gains *= is_peak & [_is_apart(count, counts[chosen]) for count in counts]
        if gains.max() < _MIN_GAIN_OF_LEVEL:
            break
        chosen.append(int(gains.argmax()))
    return [search.candidates[at] for at in chosen]


def consensus(values: np.ndarray, similarities: np.ndarray) -> int:
    """The position of the candidate with the highest expected adjusted Rand index."""
    return int(np.argmax(similarities @ softmax(values / _TEMPERATURE)))


def levels_around(n_clusters: int, alternatives: Iterable[int]) -> np.ndarray:
    """The number that a fit ended with, and the alternatives that are still well apart, sorted."""
    levels = [n_clusters]
    for count in alternatives:
        if len(levels) < _MAX_LEVELS and _is_apart(count, levels):
            levels.append(count)
    return np.sort(levels)


def _are_equidistant(points: np.ndarray) -> bool:
    """As the levels of a category are, so that any grouping of them would be arbitrary."""
    to_nearest = nearest_neighbors(points, 1)[0]
    return bool(np.median(to_nearest) ** 2 > _EQUIDISTANT * 2 * points.var(0, ddof=1).sum())


def _is_apart(count: int, others: Iterable[int]) -> bool:
    return all(max(count / other, other / count) > _MIN_RATIO_OF_LEVELS for other in others)


def _graph_methods(geometry: Geometry, high: int) -> dict[str, Method]:
    @cache
    def fine_tree() -> MicroTree:
        return MicroTree.of(geometry.whitened, 2 * min(high, _MAX_FOR_A_FINE_TREE))

    def whitened_tree(count: int) -> np.ndarray:
        is_fine = min(count, high) > _MAX_FOR_A_TREE
        return (fine_tree() if is_fine else geometry.whitened_tree).cut(count)

    def kmeans_from_tree(count: int) -> np.ndarray:
        points = geometry.plain.points
        start = cluster_means(points, renumber(whitened_tree(count)))
        return kmeans(points, len(start), SEED, init=start, n_init=1, max_iter=8)

    plain, whitened = geometry.density_trees
    valleys = partial(plain.cut, size_power=0.5)
    return {
        "plain tree": Method(partial(geometry.plain_tree.cut), 2, _MAX_FOR_A_TREE, "plain layout"),
        "whitened tree": Method(whitened_tree, 2, _MAX_FOR_A_FINE_TREE, "whitened layout"),
        "k-means": Method(kmeans_from_tree, 2, _MAX_FOR_A_FINE_TREE, "whitened layout"),
        "deepest valleys": Method(valleys, 2, _MAX_BY_DEEPEST_VALLEYS, "plain density"),
        "densest groups": Method(partial(whitened.cut), 2, len(geometry), "whitened density"),
    }
