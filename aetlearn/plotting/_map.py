"""Features in two dimensions."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.manifold import TSNE
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._data.source import spread_rows
from ._base import Display

_MAX_POINTS = 3000
_MAX_LEGEND_ENTRIES = 20


@dataclass(repr=False, eq=False)
class FeatureMapDisplay(Display):
    """A two-dimensional map of the features.

    Parameters
    ----------
    points : ndarray of shape (n_points, 2)
        The coordinates on the map.
    labels : ndarray of shape (n_points,) or None, default=None
        The classes or clusters to colour by.
    """

    points: np.ndarray
    labels: np.ndarray | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any = None, *, reducer: Any = None, ax: Any = None
    ) -> Self:
        """Map the features of up to 3,000 rows from all over X.

        Parameters
        ----------
        estimator : transformer
            Fitted.
        X : array-like, sparse matrix or list of paths
            The rows.
        y : array-like of shape (n_samples,) or None, default=None
            Classes or clusters, used for the colours only.
        reducer : transformer or None, default=None
            Cloned and fitted to give two columns. None is t-SNE.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : FeatureMapDisplay
            Already drawn.
        """
        features = np.asarray(estimator.transform(X))
        check_consistent_length(features, y)
        rows = spread_rows(len(features), _MAX_POINTS)
        if reducer is None:
            reducer = TSNE(perplexity=min(30, (len(rows) - 1) / 3), random_state=0)
        points = np.asarray(clone(reducer).fit_transform(features[rows]))
        return cls(points, None if y is None else column_or_1d(y)[rows]).plot(ax)

    def _inches(self) -> tuple[float, float]:
        return 6.4, 5.0

    def _draw(self, ax: Any) -> None:
        from matplotlib import colormaps

        labels = np.zeros(len(self.points)) if self.labels is None else np.asarray(self.labels)
        # Strings may be mixed with -1, which cannot be sorted among them.
        labels = labels.astype(str) if labels.dtype == object else labels
        names, codes = np.unique(labels, return_inverse=True)
        palette = colormaps["tab10" if len(names) <= 10 else "tab20"]
        for code, name in enumerate(names):
            colour = palette(code % palette.N)
            ax.scatter(*self.points[codes == code, :2].T, s=8, color=colour, label=str(name))
        ax.set(xticks=[], yticks=[])
        if self.labels is not None and len(names) <= _MAX_LEGEND_ENTRIES:
            ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), markerscale=2, frameon=False)
