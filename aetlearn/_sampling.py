"""The sample of the rows on which clusters are found, drawn so that rare groups are in it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch

from ._clustering.geometry import Geometry
from ._clustering.graph import MAX_NEIGHBORS
from ._clustering.outliers import are_in_rare_groups, are_outliers, landmarks_of
from ._clustering.prototypes import PrototypeSet, fit_prototypes
from ._clustering.subsample import Subsample
from ._data.distinct import distinct_sample
from ._data.source import Source
from ._modalities.base import Descriptor
from ._sparse import Rows
from ._training.inference import outputs_of

_MAX_REMOTE_ROWS = 500  # more find rare groups behind more outliers, and take longer


@dataclass(frozen=True, eq=False)
class Sample:
    """Distinct rows of a source as points, and what several steps of a fit compute from them."""

    source: Source
    descriptor: Descriptor  # makes points of rows
    regular: Subsample  # without outliers
    frequent: Subsample  # rows that are repeated far more often than the others
    seed: int
    table_encoder: Any = None  # that has read the source, if it is a table
    _geometries: dict[tuple[int, int], Geometry] = field(default_factory=dict, init=False)
    _prototypes: dict[bytes, PrototypeSet] = field(default_factory=dict, init=False)

    @property
    def whole(self) -> Subsample:
        """The regular rows and then the frequent ones. Labels for a sample are in this order."""
        return self.regular.joined(self.frequent)

    def with_points(self, points: np.ndarray) -> "Sample":
        """The same rows, represented otherwise."""
        whole, is_regular = (
            replace(self.whole, points=points),
            np.arange(len(points)) < len(self.regular),
        )
        return replace(self, regular=whole[is_regular], frequent=whole[~is_regular])

    def geometry(self, n_clusters: int, n_neighbors: int = MAX_NEIGHBORS) -> Geometry:
        """The neighbour graphs of the regular rows."""
        if (key := (n_clusters, n_neighbors)) not in self._geometries:
            self._geometries[key] = Geometry.of(
                self.regular.points, n_clusters, self.seed, n_neighbors
            )
        return self._geometries[key]

    def prototypes(self, labels: np.ndarray) -> PrototypeSet:
        """Centroids whose nearest gives these labels. Rows with the label -1 are left out."""
        if (key := labels.astype(np.intp).tobytes()) not in self._prototypes:
            labeled = self.whole[labels >= 0]
            self._prototypes[key] = fit_prototypes(
                labeled.points, labels[labels >= 0], labeled.counts, self.seed
            )
        return self._prototypes[key]


def take_sample(
    source: Source,
    size: int,
    fit_descriptor: Callable[[np.ndarray], Descriptor],
    n_clusters: int | None,
    seed: int,
    device: torch.device,
    search_all_rows: bool = True,
) -> Sample:
    """Draw up to ``size`` distinct rows. ``n_clusters`` is None if they are still to be counted.

    ``fit_descriptor`` gets the positions of the drawn rows.
    """
    rows, counts = distinct_sample(source, size)
    has_more = len(rows) == size < len(source)
    filled = ~source.are_empty(rows)
    rows, counts = rows[filled], counts[filled]
    descriptor = fit_descriptor(rows)
    drawn = Subsample.of(rows, outputs_of(descriptor, source, device, rows), counts)
    if has_more and search_all_rows:
        drawn = _with_rare_groups(drawn, descriptor, source, device)
    drawn = drawn.without_near_duplicates(n_clusters, seed, source.may_be_duplicates)
    frequent = drawn.are_frequent()
    regular = drawn[~frequent]
    outliers = are_outliers(regular.points) & (regular.counts < 3)
    if n_clusters is None or len(regular) - outliers.sum() > 2 * n_clusters:
        regular = regular[~outliers]
    return Sample(source, descriptor, regular, drawn[frequent], seed)


def _with_rare_groups(
    drawn: Subsample, descriptor: Descriptor, source: Source, device: torch.device
) -> Subsample:
    """Add the groups that lie far from the drawn rows and are too small for a sample to show."""
    landmarks = torch.from_numpy(landmarks_of(drawn.points)).to(device)

    def distance_to_landmarks(rows: Rows) -> torch.Tensor:
        # To the third nearest, since a landmark may itself be in a rare group.
        distances = torch.cdist(descriptor(rows), landmarks)
        return distances.topk(min(3, len(landmarks)), largest=False).values[:, -1]

    distances = outputs_of(distance_to_landmarks, source, device)
    rows = np.sort(np.argsort(-distances, kind="stable")[:_MAX_REMOTE_ROWS])
    remote = Subsample.of(rows, outputs_of(descriptor, source, device, rows))
    remote = remote[are_in_rare_groups(remote.points, distances[remote.rows])]
    remote = remote[~np.isin(remote.rows, drawn.rows)]
    # They were searched for among all rows, so each stands for less than a drawn row does.
    joined = drawn.joined(replace(remote, counts=remote.counts * len(drawn) / len(source)))
    return Subsample.of(joined.rows, joined.points, joined.counts)
