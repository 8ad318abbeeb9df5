"""Split-and-merge moves for documents whose topics are very unequal in size.

DisCoder's restarts and the graph's score favour clusters of like size. They cut a large topic into
parts, and leave the small topics together in one cluster. The mean cosine between two sets of
documents does not depend on their sizes, so it shows both mistakes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.preprocessing import normalize

from .geometry import MANY_CLUSTERS
from .graph import one_hot
from .kmeans import kmeans

# The moves must cut the overlap to this share. More finds milder inequality, and also joins related
# topics of equal size, such as the newsgroups on computers.
_MAX_REMAINING_OVERLAP = 0.8
# Of a word's mean weights in the clusters. With less, long documents are alike for their common
# words. The second serves where a topic fills so many clusters that the first takes its words for
# the background.
_BACKGROUND_QUANTILES = 0.25, 0.0
_MIN_PART_SIZE = 5  # smaller parts are a few outliers, and no topic
_MAX_MOVES = 20  # more would only mend the small clusters among very many


class _Documents(NamedTuple):
    weights: sp.csr_array  # of the words, in rows of length one
    background: np.ndarray  # each row's component along the words that all topics use

    def pair_sums(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each two clusters, the sum of their documents' similarities, and the number of pairs.

        The similarity is the cosine less the background's part. No document is paired with itself.
        """
        sums, sizes = one_hot(labels).T @ self.weights, np.bincount(labels)
        background = np.bincount(labels, self.background)
        totals = (sums @ sums.T).toarray() - np.outer(background, background)
        totals -= np.diag(np.bincount(labels, self.weights.power(2).sum(1) - self.background**2))
        return totals, np.outer(sizes, sizes) - np.diag(sizes)


class _Split(NamedTuple):
    similarity: float  # the mean between the two parts
    rows: np.ndarray  # of one part


def with_unequal_topics(
    labels: np.ndarray, weights: sp.csr_array, points: np.ndarray, seed: int
) -> np.ndarray:
    """Return the partition along the moves with the least overlap, if that is clearly less.

    ``labels`` are numbered consecutively. ``weights`` has the documents' word weights, and
    ``points`` their representation, in which clusters are split.
    """
    if not 2 < labels.max() + 1 <= MANY_CLUSTERS:
        return labels
    means = weights.T @ normalize(one_hot(labels).toarray(), "l1", axis=0)  # by word and cluster
    for quantile in _BACKGROUND_QUANTILES:
        background = normalize(np.quantile(means, [quantile], axis=1))[0]
        documents = _Documents(weights, weights @ background)
        partitions = [labels, *_moves(documents, points, labels, seed)]
        between, within = np.transpose([_mean_similarities(documents, each) for each in partitions])
        if between[0] <= 0 or within.min() <= 0:
            continue
        # Tighter clusters earn nothing: splitting the texts that fit no topic always gives those.
        overlaps = between / within.clip(max=within[0])
        if overlaps.min() < _MAX_REMAINING_OVERLAP * overlaps[0]:
            return partitions[overlaps.argmin()]
    return labels


def _mean_similarities(documents: _Documents, labels: np.ndarray) -> list[float]:
    """Between clusters, and within them. The overlap is their ratio."""
    totals, counts = documents.pair_sums(labels)
    is_within = np.eye(len(totals), dtype=bool)
    return [totals[each].sum() / max(counts[each].sum(), 1) for each in (~is_within, is_within)]


def _moves(
    documents: _Documents, points: np.ndarray, labels: np.ndarray, seed: int
) -> Iterator[np.ndarray]:
    """Merge the two most similar clusters and split another, while its parts are less similar."""

    def split_of(cluster: int) -> _Split:
        rows = np.flatnonzero(labels == cluster)
        if len(rows) >= 2 * _MIN_PART_SIZE:
            parts = kmeans(points[rows], 2, seed, n_init=3)
            if np.bincount(parts, minlength=2).min() >= _MIN_PART_SIZE:
                members = _Documents(documents.weights[rows], documents.background[rows])
                totals, counts = members.pair_sums(parts)
                return _Split(totals[0, 1] / counts[0, 1], rows[parts == 1])
        return _Split(np.inf, rows)

    splits = {cluster: split_of(cluster) for cluster in range(labels.max() + 1)}
    for _ in range(min(len(splits), _MAX_MOVES)):
        totals, counts = documents.pair_sums(labels)
        similarities = totals / counts.clip(min=1)
        np.fill_diagonal(similarities, -np.inf)
        kept, merged = divmod(int(similarities.argmax()), len(splits))
        divided = min(splits.keys() - {kept, merged}, key=lambda each: splits[each].similarity)
        if splits[divided].similarity >= similarities[kept, merged]:
            return
        labels = np.where(labels == merged, kept, labels)
        labels[splits[divided].rows] = merged
        yield labels
        splits |= {cluster: split_of(cluster) for cluster in (kept, merged, divided)}
