"""What a fitted clusterer does: predict, score, merge, and describe its clusters."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClusterMixin
from sklearn.metrics import mutual_info_score
from sklearn.metrics.pairwise import cosine_distances
from sklearn.utils.validation import check_is_fitted
from torch import nn

from .._checks import check_number
from .._clustering.top_words import N_TOP_WORDS, merge_columns
from .._clustering.tree import Tree, groups_from_lists
from .._clustering.typicality import Typicality, typicality_scorer
from .._data.source import spread_rows
from .._training.devices import plain_torch
from .._training.inference import outputs_of
from .._training.randomness import seeded
from .base import NeuralEstimator
from .mixins import Float32TransformerMixin
from .validation import validate_input

_ROWS_TO_SCORE = 10_000


class FittedClusters(Float32TransformerMixin, ClusterMixin, NeuralEstimator):
    """A subclass's fit sets these attributes."""

    n_clusters_: int
    labels_: np.ndarray
    cluster_sizes_: np.ndarray
    cluster_prior_: np.ndarray
    children_: np.ndarray
    distances_: np.ndarray
    _typicality: Typicality | None
    _top_columns: Any  # None unless the fit was on documents

    def transform(self, X: Any) -> np.ndarray:
        """Compute the logarithm of :meth:`predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, ``n_clusters_``), float32
            log p(z|x).
        """
        return self._outputs(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Compute each cluster's probability for each row.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, ``n_clusters_``), float32
            p(z|x). A row's values do not depend on the other rows.
        """
        return np.exp(self._outputs(X))

    def predict(self, X: Any) -> np.ndarray:
        """Find the most probable cluster of each row.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            From 0 to ``n_clusters_ - 1``.
        """
        return self.predict_proba(X).argmax(1)

    def score(self, X: Any, y: Any = None) -> float:
        """Measure how much the cluster of a row tells about that of a random view of it.

        The view is the default one, whatever ``view`` is, so it can compare any parameters
        but ``n_clusters`` and ``cluster_prior``: it favours many clusters of equal size. For
        those, see :func:`aetlearn.metrics.separation_scorer`.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            Rows, of which at most 10,000 are used.
        y : ignored
            Present for pipelines.

        Returns
        -------
        score : float
            Mutual information in nats: 0 for a collapsed model, at most ``log(n_clusters)``.
        """
        source, device, encoder = validate_input(self, X), self._device(), self.encoder_
        view = self.config_.default_view
        rows = spread_rows(len(source), _ROWS_TO_SCORE)

        def logits_of_view(raw: Any) -> torch.Tensor:
            return encoder.head(encoder.code(view(encoder.rescale(raw))))

        with plain_torch(device), seeded(0, device):
            first, second = (outputs_of(f, source, device, rows) for f in (encoder, logits_of_view))
        return float(mutual_info_score(first.argmax(1), second.argmax(1)))

    def score_samples(self, X: Any) -> np.ndarray:
        """Measure how typical each row is of the training data.

        For documents it is the cosine to the nearest cluster's centre. For vectors it is minus
        the Mahalanobis distance to that centre, and for images the same between learned codes.
        A model of release 0.1 has no centres, and gives the lead of the most probable cluster.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        scores : ndarray of shape (n_samples,), float32
            Higher is more typical. They compare within one model only.
        """
        check_is_fitted(self)
        if self._typicality is None:
            return _lead(self._outputs(X))
        features = self._modality.typicality_features(self.encoder_)
        score = typicality_scorer(self._typicality, self._device())
        return self._outputs(X, lambda rows: score(features(rows)))

    def merge(self, n_clusters: int | Sequence[Sequence[int]]) -> Self:
        """Make a clusterer with fewer clusters, without any training.

        Each row stays with its cluster, and the new clusters are numbered in the order of their
        lowest old ones. This estimator is not changed.

        Parameters
        ----------
        n_clusters : int or list of lists of int
            The number at which to cut the tree, or lists of clusters to join. Clusters that
            no list names stay as they are.

        Returns
        -------
        merged : DisCoderClusterer
            Fitted, with ``n_clusters`` set to its number of clusters.
        """
        check_is_fitted(self)
        if isinstance(n_clusters, Sequence | np.ndarray) and not isinstance(n_clusters, str):
            groups = groups_from_lists(n_clusters, self.n_clusters_)
        else:
            check_number("n_clusters", n_clusters, 1, self.n_clusters_, integer=True)
            groups = Tree(self.children_, self.distances_).cut(int(n_clusters))
        merged = copy.deepcopy(self)
        merged._merge_in_place(groups)
        changed: dict[str, Any] = {"n_clusters": merged.n_clusters_}
        if not isinstance(self.get_params(deep=False)["cluster_prior"], str):
            changed["cluster_prior"] = merged.cluster_prior_.tolist()
        merged._fitted_params |= changed
        return merged.set_params(**changed)

    def typical_rows(self, X: Any, n_rows: int = 10) -> list[np.ndarray]:
        """Find the rows of X that each cluster is most confident of.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.
        n_rows : int, default=10
            The most rows for a cluster.

        Returns
        -------
        rows : list of ndarray
            For each cluster, positions in X of its members, the most confident first.
        """
        check_number("n_rows", n_rows, 1, integer=True)
        log_p = self._outputs(X)
        labels = np.exp(log_p).argmax(1)
        order = np.argsort(-_lead(log_p), kind="stable")
        return [order[labels[order] == k][:n_rows] for k in range(log_p.shape[1])]

    def top_words(self, feature_names: Sequence[str], n_words: int = 10) -> list[list[str]]:
        """List the words that set each cluster's documents apart, in the last fit.

        Parameters
        ----------
        feature_names : array-like of str
            The vectoriser's ``get_feature_names_out()``.
        n_words : int, default=10
            The most words for a cluster, up to 100.

        Returns
        -------
        words : list of list of str
            For each cluster, the strongest first.
        """
        check_is_fitted(self)
        check_number("n_words", n_words, 1, N_TOP_WORDS, integer=True)
        columns = self.input_spec_.columns
        if columns is None:
            raise ValueError(
                f"top_words needs a fit on a sparse matrix, not on {self.input_spec_.kind}."
            )
        if len(feature_names) != self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but X had "
                f"{self.n_features_in_} columns."
            )
        names = np.asarray(feature_names, dtype=object)[columns]
        return [names[best[:n_words]].tolist() for best in self._top_columns]

    @property
    def _n_features_out(self) -> int:
        return self.config_.n_clusters

    def _output_network(self) -> nn.Module:
        return nn.Sequential(self.encoder_, nn.LogSoftmax(1))

    def _merge_in_place(self, groups: np.ndarray) -> None:
        """``groups`` has the new cluster of each present one."""
        config, old = self.config_, self.objective_
        count, prior = int(groups.max() + 1), np.bincount(groups, self.cluster_prior_)
        of_outputs = groups[list(config.groups or range(config.n_clusters))]
        self.config_ = replace(
            config,
            n_clusters=count,
            groups=tuple(of_outputs.tolist()),
            cluster_prior="learn" if config.cluster_prior == "learn" else tuple(prior.tolist()),
        )
        self._build()
        self.objective_.to(old.log_prior.device).take_over(old, prior)
        if self._top_columns is not None:
            self._top_columns = merge_columns(self._top_columns, self.cluster_prior_, groups)
        self.n_clusters_, self.cluster_prior_, self.labels_ = count, prior, groups[self.labels_]
        self.cluster_sizes_ = np.bincount(self.labels_, minlength=count)
        self.children_, self.distances_ = Tree(self.children_, self.distances_).over_groups(groups)
        self._optimizer_state = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__() and "children_" not in vars(self):  # a file of format 1
            self.children_, self.distances_ = self._tree_of_weights()

    def _tree_of_weights(self) -> Tree:
        """Where there is no graph: clusters are near if the head weighs its inputs alike."""
        weights = self.encoder_.head.get_parameter("weight").detach().cpu().numpy()
        weights = weights if isinstance(self.encoder_.head, nn.Linear) else weights.T
        return Tree.by_average_linkage(cosine_distances(weights - weights.mean(0)))


def _lead(log_p: np.ndarray) -> np.ndarray:
    """Of the likeliest cluster over the next. Unlike a probability, it does not round to one."""
    return 2 * log_p.max(1) - np.sort(log_p)[:, -2:].sum(1)
