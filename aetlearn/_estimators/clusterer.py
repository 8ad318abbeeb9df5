"""DisCoderClusterer."""

import warnings
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import ClassifierTags, Tags

from .._checks import check_choice, check_interval, check_number, is_one_of, unless_auto
from .._clustering.counting import count_clusters
from .._clustering.graph import Graph
from .._clustering.partition import MANY_CLUSTERS
from .._clustering.prior import bias_shifts
from .._clustering.survey import Survey, survey_size
from .._clustering.tree import Tree
from .._clustering.typicality import fit_typicality
from .._config import ClustererConfig
from .._data.batches import Batches
from .._data.source import Source, spread_rows
from .._modalities.base import Modality, Preprocessing
from .._objectives.categorical import CategoricalDisCoder
from .._sparse import concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from . import mixins
from .discoder import (
    batches_with_neighbors,
    build_categorical,
    check_regularizer,
    check_selection,
    resolve_categorical,
    take_survey,
)
from .docstrings import with_shared_docs
from .fitted_clusters import FittedClusters
from .parameters import EncoderParameters
from .pretraining import modality_after_pretraining, take_featurizer, weights_of
from .resolution import choose_defaults
from .streaming import gentle, remember_earlier_rows
from .warm_up import pilot_points, warm_up

_PRIOR_RATE = 0.02  # a faster learned prior lets an early large cluster swallow the others
_ROWS_TO_SAMPLE = 10_000
# Under max_time, samples shrink down to this. Fewer end sooner, and miss small clusters.
_FEWEST_ROWS = 500
_SECONDS_PER_SURVEYED_ROW = 5e-4  # on one core, for the descriptors, the graph and its partition
# While the number of clusters is unknown, descriptors and the pilot's restarts are made for this.
_EXPECTED_COUNT, _PILOT_HEADS = 30, 6


@with_shared_docs
@dataclass(repr=False, eq=False)
class DisCoderClusterer(FittedClusters, EncoderParameters):
    """Cluster images, sparse documents or dense vectors with a discriminative encoder.

    A two-dimensional array is taken as vectors unless ``image_shape`` is given. Read more in
    :doc:`/discoder`.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. "auto" finds it: see :doc:`/exploring`.
    n_clusters_range : (int, int), default=(1, 200)
        The fewest and the most clusters that ``n_clusters="auto"`` may find.
    min_cluster_size : int, default=5
        The fewest rows of a cluster that ``n_clusters="auto"`` may find.
    cluster_prior : {"auto", "uniform", "learn"} or array-like, default="auto"
        The clusters' expected shares of the rows. "auto" decides from the data whether they are
        even, and if not takes them from a first partition. "uniform" splits large groups to
        make the sizes alike. "learn" starts from that partition's shares, and follows the
        clusters during training. An array gives one share for each cluster.
    n_init : int or "auto", default="auto"
        The number of heads that start from different weights on one encoder. After about a
        third of the epochs, their votes help to choose the partition that one head goes on from.
        "auto" is 1 after a featurizer, beyond 200 clusters, and in a fit of one epoch, where more
        heads would train on a third of the rows before that epoch.
    {regularizer parameter}
    {selection parameter}
    {encoder parameters}
    {training parameters}

    Attributes
    ----------
    n_clusters_ : int
        The number of clusters, as given or found.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row of the last fit.
    cluster_sizes_ : ndarray of shape (``n_clusters_``,)
        How many of those rows each cluster has.
    cluster_prior_ : ndarray of shape (``n_clusters_``,)
        The prior at the end of training.
    children_ : ndarray of shape (``n_clusters_`` - 1, 2)
        The tree over the clusters. Merge ``i`` joins these two nodes into node ``n_clusters_ + i``.
    distances_ : ndarray of shape (``n_clusters_`` - 1,)
        The height of each merge. It grows as fewer neighbours link the two sides.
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
    n_clusters_range: tuple[int, int] = (1, 200)
    min_cluster_size: int = 5
    cluster_prior: str | Sequence[float] | np.ndarray = "auto"
    n_init: int | str = "auto"
    regularizer: str | None = "auto"
    selection: str = "two_views"

    _config_class = ClustererConfig
    _private_results = ("_top_columns", "_typicality", "_had_whole_fit")

    sample = mixins.sample

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.image_shape is None and not hasattr(self.encoder, "fit")
        # scikit-learn's sparse checks read these from anything that has predict_proba.
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags

    def _check_params(self) -> None:
        super()._check_params()
        check_regularizer(self.regularizer)
        check_selection(self.selection)
        check_number("n_clusters", self.n_clusters, 1, integer=True, also=["auto"])
        check_interval("n_clusters_range", self.n_clusters_range)
        for bound in self.n_clusters_range:
            check_number("Each end of n_clusters_range", bound, 1, integer=True)
        check_number("min_cluster_size", self.min_cluster_size, 1, integer=True)
        check_number("n_init", self.n_init, 1, integer=True, also=["auto"])
        if isinstance(self.cluster_prior, str) or self.cluster_prior is None:
            check_choice(
                "cluster_prior", self.cluster_prior, ("auto", "uniform", "learn"), "or an array"
            )
            return
        if self.n_clusters == "auto":
            raise ValueError('With n_clusters="auto", cluster_prior cannot be an array.')
        prior = np.asarray(self.cluster_prior, dtype=float)
        if prior.shape != (self.n_clusters,) or not (np.isfinite(prior) & (prior > 0)).all():
            raise ValueError(
                f"cluster_prior must hold {self.n_clusters} positive numbers, one for each "
                f"cluster; got {self.cluster_prior!r}."
            )

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        with self._training_run(one_pass) as run:
            featurizer, X = take_featurizer(self, X, run)
            source = self._validate_training_input(X, run)
            self._identify(run, source, start=weights_of(featurizer))
            if run.reset:
                self._bounds(len(source))  # refuses too few rows before any training
            modality = modality_after_pretraining(self, featurizer, source, run)
            if run.reset:
                self._fit_anew(modality, source, run)
            else:
                self._train_further(modality, source, run)
            in_use = np.count_nonzero(self.cluster_sizes_)
            if in_use < self.n_clusters_ and not one_pass:
                warnings.warn(
                    f"Only {in_use} of n_clusters={self.n_clusters_} clusters are in use. X may "
                    "have fewer distinct groups, or training may have been too short.",
                    ConvergenceWarning,
                    stacklevel=3,
                )
        return source

    def _fit_anew(self, modality: Modality, source: Source, run: TrainingRun) -> None:
        low, high = self._bounds(len(source))
        preprocessing = self._fit_preprocessing(modality, source, run)
        n_clusters = int(np.clip(_EXPECTED_COUNT, low, high))
        fewest = max(_FEWEST_ROWS, 10 * n_clusters)
        size = run.rows_in_time(survey_size(high), _SECONDS_PER_SURVEYED_ROW, 0.25, fewest)
        rows = spread_rows(len(source), size)
        names = modality.descriptor_names[: 1 if run.resumes_format1 else None]
        survey = take_survey(modality, preprocessing.rescale, names, source, rows, n_clusters, run)

        config = self._resolve_config(modality, source, n_clusters, survey.descriptor_name, run)
        if low < high:
            n_clusters = self._count(config, preprocessing, source, survey, run)
            config = self._resolve_config(modality, source, n_clusters, survey.descriptor_name, run)
        if self.n_clusters == "auto":
            size = int(self.min_cluster_size)
            config = replace(config, n_clusters_range=(low, high), min_cluster_size=size)
        self._configure(config, run)
        self._start_networks(source, run, preprocessing)
        sample_size = self._plan_labelling(source, run)

        config, graph = self.config_, None
        batches = batches_with_neighbors(
            config, modality, self.encoder_, source, run, config.n_clusters, survey
        )
        epochs = config.max_epochs
        if epochs and not run.one_pass and min(config.n_clusters, len(survey.rows)) > 1:
            epochs, graph = warm_up(
                self.objective_, config, self.cluster_prior, modality, batches, survey, run
            )
        run.train(self.objective_, batches, replace(config, max_epochs=epochs))

        self._label(source, batches, run, sample_size)
        self._describe_clusters(source, run, sample_size)
        tree = self._grow_tree(survey, graph, run.seed)
        self.children_, self.distances_ = tree
        if self.n_clusters == "auto" and epochs and not run.one_pass:
            groups = tree.absorb_small(self.cluster_sizes_, self.min_cluster_size, low)
            if groups.max() + 1 < self.n_clusters_:
                self._merge_in_place(groups)

    def _train_further(self, modality: Modality, source: Source, run: TrainingRun) -> None:
        """The number of clusters and the prior stay."""
        keeps = run.one_pass and self._had_whole_fit
        config = self._resolve_config(modality, source, self.n_clusters_, None, run)
        self._configure(gentle(config, self) if keeps else config, run)
        self._start_networks(source, run)
        sample_size = self._plan_labelling(source, run)
        if keeps:
            remember_earlier_rows(self.objective_)
        config = self.config_
        batches = batches_with_neighbors(
            config, modality, self.encoder_, source, run, config.n_clusters
        )
        run.train(self.objective_, batches, config)
        self._label(source, batches, run, sample_size)
        if not keeps and (not run.one_pass or self.cluster_sizes_.min() > 0):
            self._describe_clusters(source, run, sample_size)
        if not self._had_whole_fit and config.groups is None:  # the clusters are still forming
            self.children_, self.distances_ = self._tree_of_weights()

    def _bounds(self, n_rows: int) -> tuple[int, int]:
        """The fewest and the most clusters."""
        if not isinstance(self.n_clusters, str):
            if n_rows < self.n_clusters:
                raise ValueError(f"n_samples={n_rows} should be >= n_clusters={self.n_clusters}.")
            return int(self.n_clusters), int(self.n_clusters)
        low, high, size = map(int, (*self.n_clusters_range, self.min_cluster_size))
        if low > 1 and low * size > n_rows:
            raise ValueError(
                f"n_samples={n_rows} are too few for {low} clusters of min_cluster_size="
                f"{self.min_cluster_size}. Lower that, or the start of n_clusters_range."
            )
        return low, max(low, min(high, n_rows // size))

    def _resolve_config(
        self,
        modality: Modality,
        source: Source,
        n_clusters: int,
        descriptor: str | None,
        run: TrainingRun,
    ) -> ClustererConfig:
        encoder, prior = self._chosen_encoder(), self.cluster_prior
        defaults = choose_defaults("clusters", modality, source, encoder, run, n_clusters)
        shared = resolve_categorical(self, defaults, run, modality, source)
        start = defaults.start
        if self.selection == "same_view" and self.n_init == 1 and self.n_clusters != "auto":
            start, descriptor = "random", None  # the paper's method, with nothing added
        n_heads = np.clip(defaults.most_head_outputs // n_clusters, 2, defaults.most_heads)
        if n_clusters > MANY_CLUSTERS or shared.max_epochs == 1:
            n_heads = 1
        # Under "auto" the restarts are uniform, and the prior is settled after them.
        prior = unless_auto(prior, "uniform")
        return ClustererConfig(
            **vars(replace(shared, descriptor=shared.descriptor or descriptor, start=start)),
            n_clusters=n_clusters,
            cluster_prior=prior if isinstance(prior, str) else tuple(map(float, prior)),
            n_init=unless_auto(self.n_init, int(n_heads)),
            share_of_votes=defaults.share_of_votes,
            trust_in_restarts=defaults.trust_in_restarts,
        )

    def _count(
        self,
        config: ClustererConfig,
        preprocessing: Preprocessing,
        source: Source,
        survey: Survey,
        run: TrainingRun,
    ) -> int:
        points = survey.points
        if config.share_of_votes and config.max_epochs and not run.one_pass:
            pilot = replace(config, n_init=_PILOT_HEADS)
            points = pilot_points(pilot, self._modality, preprocessing, source, survey, run)
        smallest = self.min_cluster_size / len(source)
        found = count_clusters(
            points, survey.counts, *self._bounds(len(source)), smallest, run.seed
        )
        count, clear = run.processes.broadcast(found)
        if not clear:
            warnings.warn(
                "X falls into groups hardly more clearly than a shapeless cloud does, so the "
                f"number of clusters, {count}, says little. To divide it all the same, give "
                "n_clusters a number.",
                ConvergenceWarning,
                stacklevel=5,
            )
        return count

    def _build_objective(self) -> CategoricalDisCoder:
        config, prior = self.config_, self.config_.cluster_prior
        objective = build_categorical(
            CategoricalDisCoder,
            config,
            self._modality,
            1,
            config.n_clusters,
            config.groups,
            prior_rate=_PRIOR_RATE * (prior == "learn"),
        )
        if not isinstance(prior, str):
            objective.log_prior[0] = torch.tensor(np.log(prior)).log_softmax(0)
        return objective

    def _plan_labelling(self, source: Source, run: TrainingRun) -> int | None:
        """Keep time back for the labels. Return the size of the samples, if they must shrink."""
        per_row, wanted = (
            run.seconds_per_row(self.encoder_, source),
            min(len(source), _ROWS_TO_SAMPLE),
        )
        size = run.rows_in_time(
            wanted, 2 * per_row, 0.1, max(_FEWEST_ROWS, 10 * self.config_.n_clusters)
        )
        run.kept_back = per_row * (len(source) + 2 * size)
        return size if size < wanted else None

    @torch.no_grad()
    def _calibrate(self, batches: Batches, sample_size: int | None) -> None:
        rows = spread_rows(len(batches.source), sample_size or _ROWS_TO_SAMPLE)
        log_p = outputs_of(self._output_network(), batches.source, batches.device, rows)
        anchors = np.empty(0, int) if batches.anchors is None else batches.anchors[rows]
        first_sizes = np.bincount(anchors[anchors >= 0], minlength=log_p.shape[1])
        shifts = bias_shifts(log_p, self.objective_.log_prior[0].cpu().numpy(), first_sizes)
        self.encoder_.head.get_parameter("bias").add_(
            torch.from_numpy(shifts).float().to(batches.device)
        )

    def _label(
        self, source: Source, batches: Batches, run: TrainingRun, sample_size: int | None
    ) -> None:
        trained_whole = bool(self.config_.max_epochs) and not run.one_pass
        self._had_whole_fit: bool = trained_whole or (not run.reset and self._had_whole_fit)
        if trained_whole:
            self._calibrate(batches, sample_size)
        self.n_clusters_ = n_clusters = self.config_.n_clusters
        self.labels_ = np.exp(outputs_of(self._output_network(), source, run.device)).argmax(1)
        self.cluster_sizes_ = np.bincount(self.labels_, minlength=n_clusters)
        self.cluster_prior_ = self.objective_.log_prior[0].cpu().double().softmax(0).numpy()
        if is_one_of(self.cluster_prior, ["auto"]) and np.ptp(self.cluster_prior_) > 0:
            self.config_ = replace(self.config_, cluster_prior=tuple(self.cluster_prior_.tolist()))

    def _grow_tree(self, survey: Survey, graph: Graph | None, seed: int) -> Tree:
        count = self.n_clusters_
        if min(count, len(survey.rows)) < 2:
            return Tree.by_average_linkage(np.zeros((count, count)))
        graph = graph or Graph.of(survey.points, count, seed)
        return Tree.along_graph(graph, self.labels_[survey.rows], count)

    @torch.no_grad()
    def _describe_clusters(self, source: Source, run: TrainingRun, sample_size: int | None) -> None:
        """Keep what ``score_samples`` and ``top_words`` need, which is no row."""
        modality, n_clusters = self._modality, self.n_clusters_
        rows = spread_rows(
            len(source),
            modality.rows_for_typicality(source, sample_size or survey_size(n_clusters)),
        )
        features = modality.typicality_features(self.encoder_)
        chunks = (features(chunk) for chunk in device_chunks(source, run.device, rows))
        points = modality.flat_points(concatenate(*chunks))
        self._typicality = fit_typicality(points, self.labels_[rows])
        self._top_columns = modality.top_columns(source, self.labels_, n_clusters)
