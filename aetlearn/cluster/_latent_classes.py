"""LatentClassClustering."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import check_number, cluster_bounds
from .._clustering.counting import Count
from .._clustering.kmeans import kmeans
from .._clustering.latent_classes import Design, count_classes, fit_classes
from .._clustering.mixture import Coefficients, Mixture
from .._clustering.prototypes import with_private_centroids
from .._clustering.subsample import Subsample, expected_clusters, subsample_size
from .._docstrings import with_shared_docs
from .._modalities.tables.source import Evidence, TableSource
from .._modalities.vectors.representation import fit_projection
from .._sampling import Sample, take_sample
from ..preprocessing import TableEncoder
from ._base import SampleClusterer

_ROWS_AT_ONCE = 10_000  # in a prediction, whose statistics have the square of a row's values


@with_shared_docs
@dataclass(repr=False, eq=False)
class LatentClassClustering(SampleClusterer):
    """Cluster the rows of a raw table by a latent class model.

    In each class the numbers follow a Gaussian, and each categorical column has frequencies of
    its own. A missing value is left out of the likelihood. The table is read and its columns are
    weighted by a :class:`~aetlearn.preprocessing.TableEncoder`. Read more in :doc:`/clustering`.

    Parameters
    ----------
    {count parameters}
    n_init : int, default=3
        How often EM starts with too many classes and merges them pair by pair. The likeliest
        result is kept.
    column_kinds : "auto" or dict, default="auto"
        Passed to the ``TableEncoder``.
    column_weights : "auto" or dict, default="auto"
        Passed to the ``TableEncoder``.
    {sample parameters}

    Attributes
    ----------
    table_encoder_ : TableEncoder or None
        The fitted encoder. None in the ``init_`` of a clusterer whose input was no table.
    {sample attributes}

    References
    ----------
    C. Biernacki, G. Celeux and G. Govaert, "Assessing a mixture model for clustering with the
    integrated completed likelihood", 2000: the bound on the number of classes.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from aetlearn.cluster import LatentClassClustering
    >>> rng, is_firm = np.random.default_rng(0), np.arange(300) % 3 == 0
    >>> orders = pd.DataFrame({
    ...     "amount": rng.normal(50 + 200 * is_firm, 10),
    ...     "paid by": np.where(is_firm, "invoice", "card"),
    ... })
    >>> labels = LatentClassClustering("auto", random_state=0).fit_predict(orders)
    >>> sorted(np.bincount(labels).tolist())
    [100, 200]
    """

    _: KW_ONLY
    n_init: int = 3
    column_kinds: str | Mapping[Any, str] = "auto"
    column_weights: str | Mapping[Any, float] = "auto"

    def predict(self, X: Any) -> np.ndarray:
        """Find the most probable class of each row.

        Parameters
        ----------
        X : dataframe or array-like of shape (n_samples, n_features)
            In a form like that at fit.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            From 0 to ``n_clusters_ - 1``.
        """
        check_is_fitted(self)
        if self.table_encoder_ is None:
            return self._likeliest(self._of_points(validate_data(self, X, reset=False)))
        source = self.table_encoder_._read(X, type(self).__name__)
        parts = np.array_split(np.arange(len(source)), 1 + len(source) // _ROWS_AT_ONCE)
        return np.concatenate([self._likeliest(source.evidence(rows)) for rows in parts])

    def _likeliest(self, rows: Evidence) -> np.ndarray:
        statistics = Design(*self._design).statistics(rows)
        return self._classes[Coefficients(*self._coefficients).log_joint(statistics).argmax(1)]

    def _check_params(self) -> None:
        super()._check_params()
        check_number("n_init", self.n_init, 1, integer=True)

    def _take_sample(self, X: Any, seed: int) -> Sample:
        encoder = TableEncoder(self.column_kinds, self.column_weights)
        source = TableSource(encoder._fit(X, None), encoder.mapping_)
        low, high = cluster_bounds(self, len(source))
        n_clusters = expected_clusters(low, high)
        sample = take_sample(
            source,
            subsample_size(n_clusters, self.max_samples),
            lambda rows: fit_projection(source.array[rows], n_clusters),
            low if low == high else None,
            seed,
            torch.device("cpu"),
        )
        self._adopt_sample(sample := replace(sample, table_encoder=encoder))
        return sample

    def _adopt_sample(self, sample: Sample) -> None:
        self.table_encoder_: Any = sample.table_encoder
        self.__dict__.pop("feature_names_in_", None)
        if self.table_encoder_ is None:
            self._scale = float(sample.regular.points.var(0).mean() ** 0.5) or 1.0
            self.n_features_in_ = sample.regular.points.shape[1]
            return
        self.n_features_in_ = self.table_encoder_.n_features_in_
        if hasattr(self.table_encoder_, "feature_names_in_"):
            self.feature_names_in_ = self.table_encoder_.feature_names_in_

    def _count(self, sample: Sample, low: int, high: int) -> Count:
        regular, by_graph = sample.regular, super()._count(sample, low, high)
        candidate = kmeans(regular.points, min(by_graph.n_clusters, len(regular)), sample.seed)
        mixture = self._mixture(sample)
        count = count_classes(
            mixture, regular.points, candidate, (low, high), self.n_init, sample.seed
        )
        return Count(max(low, count), count > 1)

    def _partition(self, sample: Sample, n_clusters: int) -> np.ndarray:
        regular = sample.regular
        if n_clusters == 1 or len(regular) <= n_clusters:
            return np.arange(len(regular)) % n_clusters
        mixture = self._mixture(sample)
        fit = fit_classes(mixture, regular.points, n_clusters, self.n_init, sample.seed)
        labels = fit.log_joint.argmax(1)
        is_complete = len(np.unique(labels)) == n_clusters  # EM can leave a class without rows
        return (
            labels
            if is_complete
            else kmeans(regular.points, n_clusters, sample.seed, regular.counts)
        )

    def _fit_predictor(self, sample: Sample, labels: np.ndarray) -> None:
        part = sample.whole[labels >= 0]
        self._classes, classes = np.unique(labels[labels >= 0], return_inverse=True)
        rows = self._evidence(sample, part)
        design = Design.of(rows)
        if rows.numbers.size:  # the mean of a class of one row would give that row away
            rows = rows._replace(numbers=with_private_centroids(rows.numbers, classes, part.counts))
        mixture = design.mixture(rows, part.counts)
        self._design: Any = tuple(design)
        self._coefficients = tuple(mixture.fit_from_labels(classes, max_iter=1).coefficients)

    def _mixture(self, sample: Sample) -> Mixture:
        rows = self._evidence(sample, sample.regular)
        return Design.of(rows).mixture(rows, sample.regular.counts)

    def _evidence(self, sample: Sample, part: Subsample) -> Evidence:
        source: Any = sample.source
        has_table = self.table_encoder_ is not None
        return source.evidence(part.rows) if has_table else self._of_points(part.points)

    def _of_points(self, points: np.ndarray) -> Evidence:
        """Vectors as a table of numbers alone, of unit variance on average."""
        numbers = points.astype(np.float64) / self._scale
        return Evidence(
            numbers, np.zeros_like(numbers), np.empty((len(points), 0), int), np.empty(0)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
