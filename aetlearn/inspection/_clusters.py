"""The measures of each row and each cluster, for any kind of input."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.stats import rankdata

from .._clustering.graph import cluster_means
from ._assignment import Assignment
from ._content import Content, group_rows
from ._embedding import Embedding
from ._stability import MIXED_BELOW, co_assignment, has_separate_halves

_N_LEAST_TYPICAL = 24
# With more clusters each gets fewer examples, so that the page stops growing.
_MAX_CLUSTERS_FOR_ALL_EXAMPLES = 300


@dataclass(frozen=True)
class Chosen:
    """The rows that the page shows without its script."""

    typical: list[list[int]]
    borderline: list[list[int]]
    least_typical: list[int]

    def rows(self) -> list[int]:
        groups = [*self.typical, *self.borderline, self.least_typical]
        return [row for group in groups for row in group]


@dataclass(frozen=True)
class Clusters:
    members: list[np.ndarray]
    # For each row:
    confidence: np.ndarray
    typicality: np.ndarray  # its rank, from 0 to 1
    runner_up: np.ndarray  # -1 if there is no other cluster, as for ``nearest``
    margin: np.ndarray  # in log p over the runner-up, since many probabilities round to one
    # For each cluster:
    nearest: np.ndarray
    stability: np.ndarray
    is_mixed: np.ndarray

    @classmethod
    def of(cls, assignment: Assignment, embedding: Embedding, model_input: Content) -> Self:
        labels, log_p, scores = assignment.labels, assignment.log_p, assignment.scores
        support = np.full(len(labels), -np.inf)
        of_words = sp.issparse(model_input.vectors(np.arange(1)))
        if log_p is None or scores is None or of_words:
            votes, closeness = embedding.neighbor_votes()
            log_p = votes if log_p is None else log_p
            scores = closeness if scores is None else scores
            # A bag-of-words model is underconfident on short texts, even in a pure cluster.
            support = votes[np.arange(len(labels)), labels] if of_words else support
        n_rows, n_clusters = log_p.shape
        members = group_rows(labels, n_clusters)
        is_cluster = np.bincount(labels, minlength=n_clusters) > 0
        is_cluster &= np.arange(n_clusters) != assignment.noise

        own = log_p[np.arange(n_rows), labels].astype(float)
        runner_up, margin = np.full(n_rows, -1), np.zeros(n_rows)
        for cluster, rows in enumerate(members):
            others = np.flatnonzero(is_cluster & (np.arange(n_clusters) != cluster))
            if len(others):
                others_log_p = np.nan_to_num(log_p[rows][:, others].astype(float), neginf=-1e30)
                runner_up[rows], margin[rows] = (
                    others[others_log_p.argmax(1)],
                    own[rows] - others_log_p.max(1),
                )

        sample = embedding.sample[is_cluster[labels[embedding.sample]]]
        stability = np.full(n_clusters, np.nan)
        is_mixed = np.zeros(n_clusters, bool)
        if len(sample):
            # On words and pixels, a model learns a similarity that the input alone does not show.
            outputs = None if model_input.has_column_units else assignment.log_p
            points = embedding.with_logits(sample, outputs)
            # The probability that two rows both belong to the cluster, and stay together.
            belongs = np.exp(np.maximum(own, support))[:, None]
            both_belong = cluster_means(belongs, labels, n_clusters)[:, 0] ** 2
            together = co_assignment(points, labels[sample], n_clusters)
            stability[is_cluster] = (both_belong * together)[is_cluster]
            is_mixed = stability < MIXED_BELOW
            if model_input.is_raw_table:
                for cluster in np.flatnonzero(is_mixed).tolist():
                    is_mixed[cluster] = has_separate_halves(points[labels[sample] == cluster])
        typicality = (rankdata(scores) - 0.5) / n_rows
        nearest = embedding.nearest_clusters(is_cluster)
        return cls(
            members, np.exp(own), typicality, runner_up, margin, nearest, stability, is_mixed
        )

    def means(self, values: np.ndarray) -> list[float]:
        return [float(values[rows].mean()) if len(rows) else np.nan for rows in self.members]

    def choose_examples(self, content: Content, originals: np.ndarray) -> Chosen:
        def first(n: int, rows: Iterable[int], seen: set[int]) -> list[int]:
            """The first ``n`` rows that are no duplicates of one already seen."""
            found: list[int] = []
            for row in map(int, rows):
                if len(found) == n:
                    break
                if originals[row] not in seen:
                    seen.add(originals[row])
                    found.append(row)
            return found

        scale = min(1, _MAX_CLUSTERS_FOR_ALL_EXAMPLES / sum(len(rows) > 0 for rows in self.members))
        n_typical = max(1, int(scale * content.n_typical))
        n_borderline = int(scale * content.n_borderline)
        typical, borderline = [], []
        for rows in self.members:
            by_margin = rows[np.argsort(self.margin[rows], kind="stable")]
            # A row between two clusters can score well, but is a poor example of either.
            doubtful, confident = np.split(by_margin, [np.sum(self.runner_up[rows] >= 0) // 3])
            seen: set[int] = set()
            typical.append(
                first(n_typical, confident[np.argsort(-self.typicality[confident])], seen)
            )
            borderline.append(first(n_borderline, doubtful, seen))
        n_least = min(_N_LEAST_TYPICAL, 1 + len(originals) // 10)
        least = first(n_least, np.argsort(self.typicality, kind="stable"), set())
        return Chosen(typical, borderline, least)
