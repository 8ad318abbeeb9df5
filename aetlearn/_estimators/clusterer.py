"""DisCoderClusterer."""

import copy
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mutual_info_score
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from .._checks import (
    check_choice,
    check_cluster_counts,
    check_cluster_prior,
    check_number,
    cluster_bounds,
)
from .._clustering.hints import Hints
from .._clustering.names import renamed, with_default_names
from .._clustering.partition import partition_of_all_rows
from .._clustering.top_words import N_TOP_WORDS
from .._clustering.tree import Tree, groups_from_lists
from .._clustering.typicality import typicality_scorer
from .._config import ClustererConfig
from .._data.frames import check_same_order
from .._data.source import Source, spread_rows
from .._docstrings import with_shared_docs
from .._fitting.clusters import FittedClusters, fit_clusters, merge_clusters, train_further
from .._fitting.hints import take_hints
from .._fitting.initial_partition import NAMED_INITS
from .._fitting.labelling import Description
from .._fitting.networks import build_clusterer, log_probabilities
from .._fitting.questions import suggest_pairs
from .._fitting.splitting import split_cluster
from .._fitting.updating import update_clusters
from .._objectives.categorical import CategoricalDisCoder
from .._storage.versioned import Versioned
from .._training.global_state import plain_torch
from .._training.inference import outputs_of
from .._training.processes import Processes
from .._training.randomness import seeded
from .._training.run import TrainingRun
from .._training.threads import sharing_cores
from .._validation import check_column_names, for_network, intake_of, validate_input
from .discoder import CategoricalEstimator
from .mixins import Float32TransformerMixin

_ROWS_TO_SCORE = 10_000


@with_shared_docs
@dataclass(repr=False, eq=False)
class DisCoderClusterer(Float32TransformerMixin, ClusterMixin, CategoricalEstimator):
    """Cluster tables, texts, images or vectors, and learn a model that labels any row.

    A fit reads X, represents a sample of its rows as points, and has ``init`` cluster those. It
    then builds a network (``encoder_``) that reproduces their labels, and trains it by DisCoder on
    all rows. On vectors and tables ``init`` does the work, and by default no training follows.
    Read more in :doc:`/clustering`.

    A two-dimensional array is read as images only if ``image_shape`` is given. The parameters down
    to ``column_weights`` are all that a table or vectors need. The networks and their training
    follow, and last the parameters for images alone.

    Parameters
    ----------
    {count parameters}
    init : {"auto", "graph", "latent_classes", "random"} or clusterer, default="auto"
        What gives the initial labels. "graph" is a :class:`~aetlearn.cluster.GraphClustering`, and
        "latent_classes" a :class:`~aetlearn.cluster.LatentClassClustering`, which "auto" takes for
        most tables. Any scikit-learn clusterer, mixture or pipeline that ends in one is cloned,
        given ``n_clusters``, and fitted on the points of the sample. One that takes no number
        decides it. Ours also get this estimator's ``n_clusters_range`` and ``min_cluster_size``.
        "random" starts from random weights, and with ``view=None`` is the DisCoder paper's method.
    cluster_prior : {"auto", "uniform", "learn"} or array-like, default="auto"
        The clusters' expected shares of the rows. "auto" decides from the initial labels whether
        they are even, and if not takes their shares. "uniform" splits large groups to make the
        sizes alike. "learn" starts from those shares, and follows the clusters during training.
        An array gives one share for each cluster.
    {table parameter}
    n_init : int or "auto", default="auto"
        The number of restarts: heads that train on one network from different weights, for a
        third of the epochs, and whose votes help ``init``. Prototypes have none. "auto" is also 1
        after a featurizer, under a random ``init`` or another library's, beyond 200 clusters, and
        in a fit of one epoch.
    {regularizer parameter}
    {selection parameter}
    {network parameters}
    {training parameters}
    {image parameters}

    Attributes
    ----------
    n_clusters_ : int
        The number of clusters, as given or found.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of the last fit.
    init_ : estimator or None
        The fitted initial clusterer. Its ``labels_`` are those of the sample, and not of X: for
        those, see ``init_labels_``. It is None under ``init="random"``, and :meth:`save` leaves
        out another library's.
    init_labels_ : ndarray of shape (n_samples,)
        The cluster of each row before DisCoder's training: by ``init_`` and any restarts and hints
        for the sampled rows, and by the encoder that starts from those for the others. Edits and
        further training do not change it.
    cluster_names_ : ndarray of str, of shape (``n_clusters_``,)
        "Cluster 0" and so on until :meth:`rename`. ``cluster_names_[labels]`` names rows. A name
        stays with its rows, also where :meth:`merge` changes their number.
    cluster_sizes_ : ndarray of shape (``n_clusters_``,)
        The number of rows of the last fit in each cluster.
    cluster_prior_ : ndarray of shape (``n_clusters_``,)
        The prior at the end of training.
    children_ : ndarray of shape (``n_clusters_`` - 1, 2)
        The tree over the clusters. Merge ``i`` joins these two nodes into node ``n_clusters_ + i``.
    distances_ : ndarray of shape (``n_clusters_`` - 1,)
        The height of each merge. It grows as fewer neighbours link the two sides.
    {table attributes}
    {shared attributes}

    References
    ----------
    {DisCoder}

    W. Van Gansbeke, S. Vandenhende, S. Georgoulis, M. Proesmans and L. Van Gool, "SCAN: Learning to
    classify images without labels", arXiv:2005.12320, 2020: neighbours as a second view.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from aetlearn import DisCoderClusterer
    >>> X, y = make_blobs(150, n_features=5, random_state=0)
    >>> DisCoderClusterer(n_clusters=3, random_state=0).fit(X).cluster_sizes_
    array([50, 50, 50])
    """

    n_clusters: int | str = 8
    _: KW_ONLY
    init: str | BaseEstimator = "auto"
    n_clusters_range: tuple[int, int | None] = (1, None)
    min_cluster_size: int = 5
    cluster_prior: str | Sequence[float] | np.ndarray = "auto"
    n_init: int | str = "auto"

    _config_class = ClustererConfig
    _private_results = ("_top_columns", "_typicality", "_had_whole_fit", "_hints")

    def set_params(self, **params: Any) -> Self:
        """Set parameters. Those of an ``init`` that was given by name can be set too.

        Parameters
        ----------
        **params : dict
            Estimator parameters, such as ``init__n_neighbors``.

        Returns
        -------
        self : object
            The estimator.
        """
        chosen = params.get("init", self.init)
        if isinstance(chosen, str) and any(key.startswith("init__") for key in params):
            check_choice(
                "With parameters of its own, init", chosen, tuple(NAMED_INITS), "or a clusterer"
            )
            params["init"] = NAMED_INITS[chosen]()
        return super().set_params(**params)

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        seeds: Any = None,
        must_link: Any = None,
        cannot_link: Any = None,
    ) -> Self:
        """Find the clusters of X, with the help of any hints. See :doc:`/correcting`.

        A hint also affects the rows near it. It is evidence, which the data and the other
        hints can outweigh, so a few may be wrong. Hints that contradict each other are refused.
        With hints the clusters are found anew, and ``warm_start`` only spares the pretraining.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            See :doc:`/data` for the forms that it may take.
        y : ignored
            Present for pipelines.
        seeds : array-like of shape (n_samples,) or None, default=None
            A name for some rows, and None or -1 for the others. Each name becomes a cluster.
            These are numbered first, in sorted order, and other clusters are still found.
        must_link : array-like of shape (n_pairs, 2) or None, default=None
            Positions in X of rows that belong together.
        cannot_link : array-like of shape (n_pairs, 2) or None, default=None
            Positions in X of rows that belong apart.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails, the estimator is left as it was.
        """
        self._fit(X, y, one_pass=False, seeds=seeds, must_link=must_link, cannot_link=cannot_link)
        return self

    def _fit(self, X: Any, y: Any, one_pass: bool, **given_hints: Any) -> Source:
        check_same_order(X=X, seeds=given_hints.get("seeds"))
        with self._training_run(one_pass) as run:
            source, featurizer, featurizer_weights = self._take_in(X, run)
            params = self._params()
            hints = take_hints(params, len(source), **given_hints)
            self._hints = vars(hints) if hints else {}
            self._set_seed_and_checkpoints(run, source, self._hints or None, featurizer_weights)
            if run.reset:
                cluster_bounds(params, len(source))  # refuses too few rows before any training
            modality = self._pretrain_if_needed(params, featurizer, source, run)
            if run.reset or hints:
                preprocessing = self._fit_preprocessing(modality, source, run)
                clusters, initial = fit_clusters(
                    params, modality, preprocessing, source, hints, run
                )
                self.init_, self.init_labels_ = initial
            else:
                clusters = train_further(self._clusters(), params, modality, source, run)
            self._keep_config(clusters.config)
            self._keep_clusters(clusters)
            in_use = np.count_nonzero(self.cluster_sizes_)
            if in_use < self.n_clusters_ and not one_pass:
                warnings.warn(
                    f"Only {in_use} of n_clusters={self.n_clusters_} clusters are in use. X may "
                    "have fewer distinct groups, or training may have been too short.",
                    ConvergenceWarning,
                    stacklevel=3,
                )
        return source

    def _keep_clusters(self, clusters: FittedClusters) -> None:
        partition = clusters.partition
        assert partition.tree is not None
        self._keep_objective(clusters.objective)
        self.n_clusters_, self.labels_ = partition.n_clusters, partition.labels
        self.cluster_names_ = np.array(with_default_names(partition.names), dtype=object)
        self.cluster_sizes_ = np.bincount(partition.labels, minlength=partition.n_clusters)
        self.cluster_prior_ = partition.prior
        self.children_, self.distances_ = partition.tree
        self._typicality, self._top_columns = clusters.description
        self._had_whole_fit = clusters.had_whole_fit

    def _clusters(self) -> FittedClusters:
        """The fitted attributes as the value that the stages take."""
        tree = Tree(self.children_, self.distances_)
        partition = partition_of_all_rows(self.labels_, self.cluster_prior_, tree)
        partition = replace(partition, names=tuple(self.cluster_names_))
        description = Description(self._typicality, self._top_columns)
        return FittedClusters(
            self.config_, self.objective_, partition, description, self._had_whole_fit
        )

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

        For documents it is the cosine to the nearest cluster's centroid. For vectors it is minus
        the mean distance to the 30 nearest rows of the fit, estimated from centroids of about
        seven rows each, and for images the same between learned codes. A model that holds no
        centroids gives the margin of the most probable cluster.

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
        if not self._typicality:
            return _margin(self._outputs(X))
        features = self._modality.typicality_features(self.encoder_)
        score = typicality_scorer(self._typicality, self._device())
        return self._outputs(X, lambda rows: score(features(rows)))

    def suggest_pairs(self, X: Any, n_pairs: int) -> np.ndarray:
        """Find the pairs of rows whose answer, same cluster or not, would help most.

        Give the answers to :meth:`fit` as ``must_link`` and ``cannot_link``, together with all
        earlier ones. A few rounds of this gain more than as many questions at once.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            The rows of the fit, in their order.
        n_pairs : int
            How many. About ten for each cluster, over all rounds, mend most of what can be mended.

        Returns
        -------
        pairs : ndarray of shape (n_pairs, 2)
            Positions in X, the most useful first. None is settled by the fit's hints, and there
            are fewer only if no others are open.
        """
        check_number("n_pairs", n_pairs, 1, integer=True)
        source, hints = validate_input(self, X).kept(), Hints(**self._hints)
        if hints and len(source) != len(self.labels_):
            raise ValueError(
                f"X has {len(source)} rows, but the hints are positions among the "
                f"{len(self.labels_)} rows of the fit. Pass those."
            )
        with self._editing() as run:
            return suggest_pairs(self._clusters(), hints, n_pairs, self._modality, source, run)

    @contextmanager
    def _editing(self) -> Iterator[TrainingRun]:
        """A run in this process alone, under the seed of the fit."""
        device, seed = self._device(), self.config_.random_state
        with plain_torch(device), torch.no_grad(), seeded(seed, device), sharing_cores(device):
            yield TrainingRun(
                device=device, processes=Processes(), reset=False, one_pass=True, seed=seed
            )

    def rename(self, names: Mapping[int, str]) -> Self:
        """Make a clusterer whose clusters have these names. This estimator is not changed.

        Parameters
        ----------
        names : dict of int to str
            A name for each of some clusters' numbers. The other clusters keep theirs.

        Returns
        -------
        renamed : DisCoderClusterer
            Fitted, with the names in ``cluster_names_``.
        """
        check_is_fitted(self)
        names_after = np.array(renamed(self.cluster_names_.tolist(), names), dtype=object)
        result = copy.deepcopy(self)
        result.cluster_names_ = names_after
        return result

    def merge(self, n_clusters: int | Sequence[Sequence[int]]) -> Self:
        """Make a clusterer with fewer clusters, without any training.

        Each row stays with its cluster, and the new clusters are numbered in the order of their
        lowest old ones. Names stay with their rows: a merged cluster takes that of its largest
        renamed part, or else that of its first. This estimator is not changed.

        Parameters
        ----------
        n_clusters : int or list of lists of int
            The number at which to cut the tree, or lists of clusters to join. Lists that share a
            cluster make one, and clusters that are in no list stay as they are.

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
        return merged._keep_edit(merge_clusters(merged._clusters(), groups, self._modality))

    def split(self, cluster: int, X: Any, n_clusters: int | str = 2) -> Self:
        """Make a clusterer in which one cluster is divided, without any training.

        The largest part keeps the cluster's number and name, and the others are appended. No
        other row moves. This estimator is not changed.

        Parameters
        ----------
        cluster : int
            Its number.
        X : array-like, sparse matrix or list of paths
            The rows of the fit, or others like them. Those of the cluster show its parts.
        n_clusters : int or "auto", default=2
            The number of parts. "auto" finds it, and makes at least two.

        Returns
        -------
        split : DisCoderClusterer
            Fitted, with ``n_clusters`` set to its number of clusters and ``labels_`` for X.
        """
        check_is_fitted(self)
        check_number("cluster", cluster, 0, self.n_clusters_ - 1, integer=True)
        check_number("n_clusters", n_clusters, 2, integer=True, also=["auto"])
        source, split = validate_input(self, X).kept(), copy.deepcopy(self)
        bounds = (2, max(2, len(source))) if isinstance(n_clusters, str) else (int(n_clusters),) * 2
        with split._editing() as run:
            clusters = split_cluster(
                split._clusters(),
                int(cluster),
                bounds,
                self.min_cluster_size,
                self._modality,
                source,
                run,
            )
        labels = clusters.partition.labels
        if not np.array_equal(np.where(labels < self.n_clusters_, labels, cluster), self.labels_):
            split._hints = {}  # they are positions among other rows
        return split._keep_edit(clusters)

    def update(self, X: Any) -> Self:
        """Make a clusterer that has followed new rows, without the old ones or any training.

        Every old cluster keeps its number and name, also if X has no row of it. Groups that are
        new are appended. New words and categories count. This estimator is not changed.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            The new rows, in a form like that at fit.

        Returns
        -------
        updated : DisCoderClusterer
            Fitted, with ``n_clusters`` set to its number of clusters and ``labels_`` for X.
        """
        check_is_fitted(self)
        X, n_known = check_column_names(self, X, reset=False), self.input_spec_.shape[0]
        updated = copy.deepcopy(self)
        source, updated.input_spec_ = intake_of(self).for_update(X, updated.input_spec_)
        source, updated._hints = for_network(updated, source).kept(), {}
        if updated.input_spec_.shape[0] > n_known:
            updated._add_columns(source, n_known)
        with updated._editing() as run:
            clusters = update_clusters(
                updated._clusters(), n_known, self.min_cluster_size, updated._modality, source, run
            )
        return updated._keep_edit(clusters)

    def _keep_edit(self, clusters: FittedClusters) -> Self:
        """The parameters follow, so that training can go on."""
        self.config_, self._optimizer_state = clusters.config, None
        self._keep_clusters(clusters)
        changed: dict[str, Any] = {"n_clusters": self.n_clusters_}
        if not isinstance(self.get_params(deep=False)["cluster_prior"], str):
            changed["cluster_prior"] = self.cluster_prior_.tolist()
        self._fitted_params |= changed
        return self.set_params(**changed)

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
        order = np.argsort(-_margin(log_p), kind="stable")
        return [order[labels[order] == k][:n_rows] for k in range(log_p.shape[1])]

    def top_words(
        self, feature_names: Sequence[str] | None = None, n_words: int = 10
    ) -> list[list[str]]:
        """List the words that set each cluster's documents apart, in the last fit.

        Parameters
        ----------
        feature_names : array-like of str or None, default=None
            After a fit on a sparse matrix, the vectoriser's ``get_feature_names_out()``. A fit
            on texts knows its words.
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
                f"top_words needs a fit on texts or a sparse matrix, not {self.input_spec_.kind}."
            )
        if self.input_spec_.reader is not None:
            if feature_names is not None:
                raise ValueError("A fit on texts knows its words: pass no feature_names.")
            feature_names = self.input_spec_.reader.get_feature_names_out()
        elif feature_names is None:
            raise ValueError("top_words needs the vectoriser's get_feature_names_out().")
        elif len(feature_names) != self.n_features_in_:
            raise ValueError(
                f"feature_names has {len(feature_names)} names, but X had "
                f"{self.n_features_in_} columns."
            )
        names = np.asarray(feature_names, dtype=object)[columns]
        return [names[best[:n_words]].tolist() for best in self._top_columns]

    def _check_params(self) -> None:
        super()._check_params()
        check_cluster_counts(self)
        check_cluster_prior(self, ("auto", "uniform", "learn"))
        check_number("n_init", self.n_init, 1, integer=True, also=["auto"])
        if isinstance(self.init, type) or not hasattr(self.init, "fit_predict"):
            check_choice("init", self.init, ("auto", *NAMED_INITS, "random"), "or a clusterer")

    def _state(self) -> dict[str, Any]:
        state = super()._state()
        if "init_" in state["attributes"] and not isinstance(self.init_, Versioned):
            state["attributes"]["init_"] = None  # only a pickle can hold another library's
        return state

    def _build_objective(self) -> CategoricalDisCoder:
        return build_clusterer(self.config_, self._modality)

    def _output_network(self) -> nn.Module:
        return log_probabilities(self.encoder_)

    def _output_of_empty_row(self) -> torch.Tensor:
        return super()._output_of_empty_row().log()

    @property
    def _n_features_out(self) -> int:
        return self.config_.n_clusters

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # scikit-learn's sparse checks read these from anything that has predict_proba.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags


def _margin(log_p: np.ndarray) -> np.ndarray:
    """The log-odds of the likeliest cluster against the next, which cannot round to one."""
    return 2 * log_p.max(1) - np.sort(log_p)[:, -2:].sum(1)
