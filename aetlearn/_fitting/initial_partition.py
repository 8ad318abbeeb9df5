"""The initial clusterer of a fit, and the partition that the encoder starts as."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import DensityMixin, clone
from sklearn.metrics import pairwise_distances_argmin
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._checks import is_one_of
from .._clustering.consensus import agree, with_votes
from .._clustering.graph import renumber
from .._clustering.partition import (
    Partition,
    labels_of_all_rows,
    partition_of_subsample,
    with_given_prior,
    with_prior_of_sizes,
)
from .._clustering.prior import unevenness
from .._clustering.score import scores
from .._config import ClustererConfig, Params
from .._sampling import Sample
from .._training.run import TrainingRun
from ..cluster import GraphClustering, LatentClassClustering
from ..cluster._base import SampleClusterer
from .restarts import Restarts

NAMED_INITS = {"graph": GraphClustering, "latent_classes": LatentClassClustering}
# How far the restarts' consensus may score below the init's partition, and still replace it.
# More would split large groups that are clearly one.
_TOLERATED_LOSS_OF_SCORE = 10.0


class Init:
    """One interface for our clusterers, scikit-learn's, and none at all under "random"."""

    def __init__(self, name: str, params: Params, seed: int) -> None:
        self.name, self._params, self._seed = name, params, seed
        given = NAMED_INITS[name]() if name in NAMED_INITS else None
        if name != "random" and not isinstance(params.init, str):
            given = clone(params.init)
        self.estimator: Any = given
        self._last_fit: tuple[Sample, np.ndarray] | None = None

    @property
    def decides_the_count(self) -> bool:
        """Whether it finds the number of clusters itself, as HDBSCAN does."""
        if self.estimator is None:
            return False
        return self.estimator.get_params().get(_count_parameter(self.estimator)) is None

    @property
    def is_graph_without_shares(self) -> bool:
        """Whether it is the neighbour graph, fitted with no wish for the clusters' sizes."""
        return self.name == "graph" and is_one_of(self.estimator.cluster_prior, ["auto"])

    def count(self, sample: Sample, run: TrainingRun) -> int:
        """Find the number of clusters. For an init that cannot, the neighbour graph does."""
        if self.decides_the_count:
            self._last_fit = sample, self._fit_other(sample)
            return run.processes.broadcast(int(self._last_fit[1].max()) + 1)
        is_ours = isinstance(self.estimator, SampleClusterer)
        counter = self._fit_ours(self.estimator if is_ours else GraphClustering(), sample, "auto")
        self._last_fit = (sample, counter.labels_) if is_ours else None
        return run.processes.broadcast(counter.n_clusters_)

    def labels(self, sample: Sample, n_clusters: int) -> np.ndarray:
        """For the whole sample. The fit that counted is kept if the sample is the same."""
        if self._last_fit is not None and (self._last_fit[0] is sample or self.decides_the_count):
            return self._last_fit[1]
        self.estimator.set_params(**{_count_parameter(self.estimator): n_clusters})
        if isinstance(self.estimator, SampleClusterer):
            return self._fit_ours(self.estimator, sample, n_clusters).labels_
        return self._fit_other(sample)

    def _fit_ours(self, estimator: Any, sample: Sample, n_clusters: int | str) -> Any:
        params = self._params
        estimator.set_params(n_clusters=n_clusters, min_cluster_size=params.min_cluster_size)
        if params.n_clusters == "auto":
            estimator.set_params(n_clusters_range=params.n_clusters_range)
        has_shares = not is_one_of(params.cluster_prior, ["auto", "learn"])
        if has_shares and isinstance(estimator, GraphClustering):
            estimator.set_params(cluster_prior=params.cluster_prior)
        return estimator.fit(sample)

    def _fit_other(self, sample: Sample) -> np.ndarray:
        """Rows that it leaves as noise join the nearest row that has a cluster."""
        estimator, whole = self.estimator, sample.whole
        for name, value in estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                estimator.set_params(**{name: self._seed})
        weighted = np.ptp(whole.counts) > 0 and has_fit_parameter(estimator, "sample_weight")
        options = {"sample_weight": whole.counts} if weighted else {}
        labels = np.array(estimator.fit_predict(whole.points.copy(), **options))
        if (noise := labels < 0).all():
            raise ValueError(f"init={estimator!r} found no cluster: it took every row for noise.")
        if noise.any():
            nearest = pairwise_distances_argmin(whole.points[noise], whole.points[~noise])
            labels[noise] = labels[~noise][nearest]
        return renumber(labels)


def _count_parameter(estimator: Any) -> str:
    """The name under which it would take the number of clusters."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return f"{name}__{_count_parameter(last)}"
    return "n_components" if isinstance(estimator, DensityMixin) else "n_clusters"


def initial_partition(
    init: Init,
    sample: Sample,
    restarts: Restarts | None,
    refine_labels: Callable[[Sample, np.ndarray], np.ndarray],
    config: ClustererConfig,
    run: TrainingRun,
) -> Partition | None:
    """Of the sample's regular rows and, if they have clusters, then of its frequent ones."""
    if init.estimator is None:
        return None
    whole, n_regular = sample.whole, len(sample.regular)
    labels = init.labels(sample, config.n_clusters)
    regular = labels[:n_regular]
    if restarts is not None:
        regular = _with_restarts(regular, sample, restarts, config)
    if init.is_graph_without_shares:
        regular = np.unique(regular)[refine_labels(sample, renumber(regular))]
    labels = np.r_[regular, labels[n_regular:]]
    # A resumed fit must go on from the partition that it began with.
    labels = run.recall(
        "partition", lambda: labels_of_all_rows(len(sample.source), whole.rows, labels)
    )
    kept = whole if (labels[sample.frequent.rows] >= 0).all() else sample.regular
    return partition_of_subsample(
        kept.rows, labels[kept.rows].clip(min=0), kept.counts, config.n_clusters
    )


def with_prior(partition: Partition, asked: Any, n_named: int, shrink: bool) -> Partition:
    """Under the ``cluster_prior`` that was asked for. The first clusters may have names."""
    if isinstance(asked, str):
        uniform = asked == "uniform"
        return partition if uniform else with_prior_of_sizes(partition, shrink and asked == "auto")
    if len(asked) != partition.n_clusters:
        raise ValueError(
            f"cluster_prior has {len(asked)} shares, but init found {partition.n_clusters} "
            "clusters."
        )
    return with_given_prior(partition, np.array(asked, dtype=float), n_named)


def _with_restarts(
    labels: np.ndarray, sample: Sample, restarts: Restarts, config: ClustererConfig
) -> np.ndarray:
    """Where groups are of like size and overlap, the restarts draw the borders better."""
    is_even = unevenness(np.bincount(labels)) < 1
    if config.trust_in_restarts <= 0.5 or (config.share_of_votes and not is_even):
        return labels
    geometry, numbers = sample.geometry(config.n_clusters), np.unique(labels)
    own, logits = renumber(labels), restarts.logits[: len(labels)]
    votes = with_votes(geometry.plain.votes(own), logits, config.trust_in_restarts)
    agreed = agree(votes, len(numbers), sample.seed)
    # A graph without their votes makes overlapping groups look uneven, so the score is asked too.
    is_close = np.subtract(*scores(geometry, [own, agreed])) < _TOLERATED_LOSS_OF_SCORE
    return numbers[agreed] if is_even or is_close else labels
