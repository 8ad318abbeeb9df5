"""The tree over a clusterer's clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._estimators.clusterer import DisCoderClusterer
from ._base import Display, cluster_captions, expect, steps_of


@dataclass(repr=False, eq=False)
class DendrogramDisplay(Display):
    """The order in which clusters merge, a line to a cluster.

    Parameters
    ----------
    children : ndarray of shape (n_clusters - 1, 2)
        The two nodes that each merge joins. Merge ``i`` is node ``n_clusters + i``.
    distances : ndarray of shape (n_clusters - 1,)
        The distance of each merge.
    labels : list of length n_clusters or None, default=None
        A name for each cluster. None shows their numbers.
    """

    children: np.ndarray
    distances: np.ndarray
    labels: Sequence[Any] | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, labels: Sequence[Any] | None = None, ax: Any = None
    ) -> Self:
        """Show the tree that ``merge`` cuts.

        Parameters
        ----------
        estimator : DisCoderClusterer or Pipeline that ends in one
            Fitted.
        labels : list of length n_clusters or None, default=None
            A name for each cluster. None shows their numbers and ``cluster_names_``.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : DendrogramDisplay
            Already drawn.
        """
        clusterer = expect(steps_of(estimator)[-1], DisCoderClusterer, "a DisCoderClusterer")
        check_is_fitted(clusterer)
        labels = cluster_captions(clusterer) if labels is None else labels
        return cls(clusterer.children_, clusterer.distances_, labels).plot(ax)

    def _names(self) -> list[str]:
        n_clusters = len(self.children) + 1
        labels = range(n_clusters) if self.labels is None else self.labels
        if len(labels) != n_clusters:
            raise ValueError(f"labels has {len(labels)} names for {n_clusters} clusters.")
        return [str(label) for label in labels]

    def _inches(self) -> tuple[float, float]:
        names = self._names()
        return 5.6 + 0.08 * max(map(len, names)), 1.0 + 0.2 * len(names)

    def _draw(self, ax: Any) -> None:
        from matplotlib.collections import LineCollection

        names = self._names()
        leaves, links = tree_layout(self.children, self.distances)
        ax.add_collection(LineCollection(list(links), color="C0"))
        ax.set_yticks(range(len(leaves)), [names[leaf] for leaf in leaves], parse_math=False)
        ax.set_xlim(0, 1.05 * np.max(self.distances, initial=0) or 1)
        ax.set_ylim(len(leaves) - 0.5, -0.5)
        ax.set(xlabel="distance", ylabel="cluster")


def tree_layout(children: np.ndarray, distances: np.ndarray) -> tuple[list[int], np.ndarray]:
    """Order the leaves so that no links cross, and give each link's four (distance, line) corners.

    SciPy's dendrogram recurses, so it fails on a deep tree, and it refuses a single leaf.
    """
    n_leaves = len(children) + 1
    leaves, pending = [], [2 * n_leaves - 2]
    while pending:
        node = int(pending.pop())
        if node < n_leaves:
            leaves.append(node)
        else:
            pending.extend(children[node - n_leaves][::-1])
    x = np.concatenate([np.zeros(n_leaves), distances])
    y = np.concatenate([np.argsort(leaves), np.zeros(n_leaves - 1)])
    links = []
    for node, (one, other) in enumerate(children, n_leaves):
        y[node] = (y[one] + y[other]) / 2
        links.append([x[one], y[one], x[node], y[one], x[node], y[other], x[other], y[other]])
    return leaves, np.reshape(links, (-1, 4, 2))
