"""DisCoderClusterer."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mutual_info_score
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from .._checks import check_choice, check_number, is_one_of
from .._data.documents import DocumentSource
from .._data.source import spread_rows
from .._objectives.categorical import CategoricalDisCoder
from .._training.randomness import derive_seed, seeded
from .discoder import CategoricalEstimator
from .inference import outputs_of, scaled_rows
from .job import Job
from .parameters import unless_auto, with_shared_docs
from .restarts import ROWS_TO_SAMPLE, sample_outputs, train_restarts
from .top_words import N_TOP_WORDS, top_columns
from .transforming import Float32Transformer

_PRIOR_RATE = 0.02


@with_shared_docs
@dataclass(repr=False, eq=False)
class DisCoderClusterer(Float32Transformer, ClusterMixin, CategoricalEstimator):
    """Cluster images, sparse documents or dense vectors with a discriminative encoder.

    A two-dimensional array is taken as vectors unless ``image_shape`` is given. Read more in
    :doc:`/discoder`.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    cluster_prior : "uniform", "learn" or array-like of shape (n_clusters,), default="uniform"
        The clusters' expected shares of the rows. "uniform" splits large groups to make the
        sizes alike, so use "learn" where groups are very unequal.
    n_init : int or "auto", default="auto"
        The number of heads that start from different weights on one encoder. After about a
        third of the epochs, one head goes on from their consensus. 1 trains one throughout.
    {shared parameters}

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of the last fit.
    cluster_sizes_ : ndarray of shape (n_clusters,)
        How many of those rows each cluster has.
    cluster_prior_ : ndarray of shape (n_clusters,)
        The prior at the end of training.
    {shared attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from aetlearn import DisCoderClusterer
    >>> X, y = make_blobs(150, n_features=5, random_state=0)
    >>> DisCoderClusterer(n_clusters=3, random_state=0).fit(X).cluster_sizes_
    array([50, 50, 50])
    """

    n_clusters: int = 8
    _: KW_ONLY
    cluster_prior: str | Sequence[float] | np.ndarray = "uniform"
    n_init: int | str = "auto"

    _task = "clusters"

    def transform(self, X: Any) -> np.ndarray:
        """Compute the logarithm of :meth:`predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_clusters), float32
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
        probabilities : ndarray of shape (n_samples, n_clusters), float32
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
            From 0 to ``n_clusters - 1``.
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
        source, device, encoder = self._source(X), self._device(), self.encoder_
        view = self._blueprint["default_view"]
        rows = spread_rows(len(source), ROWS_TO_SAMPLE)

        def logits_of_view(raw: Any) -> torch.Tensor:
            return encoder.head(encoder.code(view(encoder.rescale(raw))))

        with seeded(0, device):
            first, second = (outputs_of(f, source, device, rows) for f in (encoder, logits_of_view))
        return float(mutual_info_score(first.argmax(1), second.argmax(1)))

    def typical_rows(self, X: Any, n_rows: int = 10) -> list[np.ndarray]:
        """Find the rows of X that each cluster is surest of.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In a form like that at fit.
        n_rows : int, default=10
            The most rows for a cluster.

        Returns
        -------
        rows : list of ndarray
            For each cluster, positions in X of its members, the surest first.
        """
        check_number("n_rows", n_rows, 1, integer=True)
        log_p = self._outputs(X)
        labels = np.exp(log_p).argmax(1)
        # By the lead over the runner-up, since many probabilities round to one.
        order = np.argsort(np.sort(log_p)[:, -2:].sum(1) - 2 * log_p.max(1), kind="stable")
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
        columns = self._spec.columns
        if columns is None:
            raise ValueError(f"top_words needs a fit on a sparse matrix, not on {self._spec.kind}.")
        if len(feature_names) != self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but X had "
                f"{self.n_features_in_} columns."
            )
        names = np.asarray(feature_names, dtype=object)[columns]
        return [names[best[:n_words]].tolist() for best in self._blueprint["top_columns"]]

    def _scaled_sample(self, X: Any, n_rows: int) -> tuple[Any, np.ndarray]:
        """Some rows of X as flat points in the units that views work in, and their clusters."""
        source, device = self._source(X), self._device()
        rows = spread_rows(len(source), n_rows)
        return scaled_rows(self.encoder_, source, rows), outputs_of(
            self.encoder_, source, device, rows
        ).argmax(1)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's sparse checks read these from anything that has predict_proba.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags

    @property
    def _n_features_out(self) -> int:
        return self._blueprint["n_clusters"]

    def _output_network(self) -> nn.Module:
        return nn.Sequential(self.encoder_, nn.LogSoftmax(1))

    def _check_params(self) -> None:
        super()._check_params()
        check_number("n_clusters", self.n_clusters, 1, integer=True)
        check_number("n_init", self.n_init, 1, integer=True, also=["auto"])
        if isinstance(self.cluster_prior, str) or self.cluster_prior is None:
            check_choice("cluster_prior", self.cluster_prior, ("uniform", "learn"), "or an array")
            return
        prior = np.asarray(self.cluster_prior, dtype=float)
        if prior.shape != (self.n_clusters,) or not (np.isfinite(prior) & (prior > 0)).all():
            raise ValueError(
                f"cluster_prior must hold {self.n_clusters} positive numbers, one for each "
                f"cluster; got {self.cluster_prior!r}."
            )

    def _plan(self, job: Job) -> dict[str, Any]:
        if len(job.source) < self.n_clusters:
            raise ValueError(
                f"n_samples={len(job.source)} should be >= n_clusters={self.n_clusters}."
            )
        return super()._plan(job)

    def _build(self) -> CategoricalDisCoder:
        prior = self._blueprint["cluster_prior"]
        learned = is_one_of(prior, ["learn"])
        objective = self._build_categorical(
            CategoricalDisCoder, 1, self._blueprint["n_clusters"], prior_rate=_PRIOR_RATE * learned
        )
        if not isinstance(prior, str):
            objective.log_prior[0] = torch.tensor(np.log(prior)).log_softmax(0)
        return objective

    def _train(self, job: Job, epochs: int) -> None:
        batches = self._batches(job) if epochs else job.batches()
        n_heads = unless_auto(self.n_init, int(np.clip(160 // self.n_clusters, 2, 8)))
        if job.fresh and epochs > 1 and n_heads > 1 and self.n_clusters > 1:
            with seeded(derive_seed(job.seed, "heads")):
                heads = self._build_categorical(CategoricalDisCoder, n_heads, self.n_clusters)
            epochs -= train_restarts(job, batches, heads, self._objective, epochs)
        job.train(self._objective, batches, epochs)
        if epochs and not job.one_pass:
            self._calibrate(job)

    def _finish(self, job: Job) -> None:
        log_p = outputs_of(self._output_network(), job.source, job.device)
        self.labels_ = np.exp(log_p).argmax(1)
        self.cluster_sizes_ = np.bincount(self.labels_, minlength=self.n_clusters)
        self.cluster_prior_ = self._objective.log_prior[0].double().softmax(0).cpu().numpy()
        if isinstance(job.source, DocumentSource):
            best = top_columns(job.source.matrix, self.labels_, self.n_clusters)
            self._blueprint = {**self._blueprint, "top_columns": best}
        in_use = np.count_nonzero(self.cluster_sizes_)
        if in_use < self.n_clusters and not job.one_pass:
            warnings.warn(
                f"Only {in_use} of n_clusters={self.n_clusters} clusters are in use. X may have "
                "fewer distinct groups, or training may have been too short.",
                ConvergenceWarning,
                stacklevel=4,
            )

    @torch.no_grad()
    def _calibrate(self, job: Job) -> None:
        """Shift the biases, which the loss leaves almost free, so that p(z|x) is q's choice."""
        log_p = torch.from_numpy(sample_outputs(job, self._output_network()))
        log_shares = log_p.logsumexp(0).log_softmax(0).to(job.device)
        self.encoder_.head.bias += self._objective.log_prior[0] - log_shares
