"""What the clusterer's outputs say about each cluster, whatever the kind of input."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import rankdata

from ._content import Content, Mark, group_rows

_N_LEAST_TYPICAL = 24
# With more clusters each gets fewer examples, so that the page stops growing.
_CLUSTERS_WITH_ALL_EXAMPLES = 300


class Member(NamedTuple):
    row: int
    cluster: int
    probability: float
    runner_up: int


@dataclass(frozen=True)
class Chosen:
    """The rows that the report shows."""

    typical: list[list[Member]]
    borderline: list[list[Member]]
    least_typical: list[Member]

    def rows(self) -> dict[int, int]:
        groups = [*self.typical, *self.borderline, self.least_typical]
        return {member.row: member.cluster for group in groups for member in group}


@dataclass(frozen=True)
class Clusters:
    labels: np.ndarray
    members: list[np.ndarray]
    probability: np.ndarray
    typicality: np.ndarray  # each row's rank by score_samples, from 0 to 1
    runner_up: np.ndarray
    margin: np.ndarray  # in log p over the runner-up, since many probabilities round to one
    nearest: list[int | None]

    @classmethod
    def from_outputs(cls, log_p: np.ndarray, scores: np.ndarray) -> Self:
        n_rows, n_clusters = log_p.shape
        labels, best = np.exp(log_p).argmax(1), log_p.max(1)
        members = group_rows(labels, n_clusters)
        in_use = np.unique(labels)
        runner_up, margin = labels.copy(), np.zeros(n_rows)
        nearest: list[int | None] = [None] * n_clusters
        for cluster in in_use if len(in_use) > 1 else ():
            rows, others = members[cluster], in_use[in_use != cluster]
            rivals = np.nan_to_num(log_p[rows][:, others].astype(float), neginf=-1e30)
            runner_up[rows], margin[rows] = others[rivals.argmax(1)], best[rows] - rivals.max(1)
            nearest[cluster] = int(others[softmax(rivals, axis=1).sum(0).argmax()])
        typicality = (rankdata(scores) - 0.5) / n_rows
        return cls(labels, members, np.exp(best), typicality, runner_up, margin, nearest)

    @property
    def count(self) -> int:
        return len(self.members)

    def choose_examples(self, content: Content) -> Chosen:
        def first(n: int, rows: Iterable[int], seen: set[Hashable]) -> list[Member]:
            found: list[Member] = []
            for row in map(int, rows):
                if len(found) == n:
                    break
                if (identity := content.identity(row)) not in seen:
                    seen.add(identity)
                    found.append(self._member(row))
            return found

        scale = min(1, _CLUSTERS_WITH_ALL_EXAMPLES / len(np.unique(self.labels)))
        n_typical = max(1, int(scale * content.n_typical))
        n_borderline = int(scale * content.n_borderline)
        typical, borderline = [], []
        for rows, nearest in zip(self.members, self.nearest, strict=True):
            by_margin = rows[np.argsort(self.margin[rows], kind="stable")]
            # A row between two clusters can score well, but is a poor example of either.
            doubtful, confident = np.split(by_margin, [0 if nearest is None else len(rows) // 3])
            seen: set[Hashable] = set()
            typical.append(
                first(n_typical, confident[np.argsort(-self.typicality[confident])], seen)
            )
            borderline.append(first(n_borderline, doubtful, seen))
        n_least = min(_N_LEAST_TYPICAL, 1 + len(self.labels) // 10)
        least = first(n_least, np.argsort(self.typicality, kind="stable"), set())
        return Chosen(typical, borderline, least)

    def table(self, marks: list[list[Mark]], chosen: Chosen) -> pd.DataFrame:
        def means(values: np.ndarray) -> list[float]:
            return [float(values[rows].mean()) if len(rows) else np.nan for rows in self.members]

        sizes = np.bincount(self.labels, minlength=self.count)
        columns = {
            "size": sizes,
            "share": sizes / sizes.sum(),
            "confidence": means(self.probability),
            "tightness": means(self.typicality),
            "nearest": pd.array(self.nearest, dtype="Int64"),
            "marks": [[str(mark) for mark in own] for own in marks],
            "typical_rows": [[member.row for member in own] for own in chosen.typical],
            "borderline_rows": [[member.row for member in own] for own in chosen.borderline],
        }
        return pd.DataFrame(columns).rename_axis("cluster")

    def _member(self, row: int) -> Member:
        cluster, runner_up = int(self.labels[row]), int(self.runner_up[row])
        return Member(row, cluster, float(self.probability[row]), runner_up)
