"""The words of each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from .._estimators.clusterer import DisCoderClusterer
from ._base import Display, cluster_captions, expect, steps_of


@dataclass(repr=False, eq=False)
class TopWordsDisplay(Display):
    """A bar for each cluster's size, with the words that set its documents apart.

    Parameters
    ----------
    words : list of list of str
        For each cluster, the strongest first.
    sizes : array-like of shape (n_clusters,)
        How many documents each has.
    labels : list of length n_clusters or None, default=None
        A name for each cluster. None shows their numbers.
    """

    words: Sequence[Sequence[str]]
    sizes: Any
    labels: Sequence[Any] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        feature_names: Sequence[str] | None = None,
        *,
        n_words: int = 8,
        ax: Any = None,
    ) -> Self:
        """Show the clusters of the last fit.

        Parameters
        ----------
        estimator : DisCoderClusterer or Pipeline that ends in one
            Fitted on documents.
        feature_names : array-like of str or None, default=None
            The vectoriser's words. A pipeline supplies its own.
        n_words : int, default=8
            The maximum number of words for each cluster.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : TopWordsDisplay
            Already drawn.
        """
        *earlier, last = steps_of(estimator)
        clusterer = expect(last, DisCoderClusterer, "a DisCoderClusterer")
        for step in earlier if feature_names is None else ():
            feature_names = step.get_feature_names_out(feature_names)
        if feature_names is None and clusterer.input_spec_.kind == "documents":
            raise ValueError("Pass feature_names, or a pipeline that includes the vectoriser.")
        words = clusterer.top_words(feature_names, n_words)
        return cls(words, clusterer.cluster_sizes_, cluster_captions(clusterer)).plot(ax)

    def _inches(self) -> tuple[float, float]:
        longest = max(len(", ".join(words)) for words in self.words)
        return max(6.4, 0.8 + 0.08 * longest), 0.8 + 0.28 * len(self.words)

    def _draw(self, ax: Any) -> None:
        clusters = range(len(self.words))
        ax.barh(clusters, self.sizes, alpha=0.25)
        for cluster, words in enumerate(self.words):
            place = {"transform": ax.get_yaxis_transform(), "va": "center"}
            ax.text(0.01, cluster, ", ".join(words), parse_math=False, **place)
        ax.set(xlabel="documents", ylabel="cluster")
        ax.set_yticks(clusters, [str(name) for name in self.labels or clusters], parse_math=False)
        ax.set_ylim(len(clusters) - 0.5, -0.5)
