"""The peers of each family, and their cached scores."""

from argparse import Namespace
from collections.abc import Callable

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.decomposition import PCA

from .. import peers
from ..data import NotMeasured, encoded_by_hand
from ..runner import Trial
from .stages import cached
from .tasks import Task


def _reduced(trial: Trial, last: object) -> object:
    count = min(50, len(trial.data.y), int(np.prod(trial.data.X.shape[1:])))
    return peers.dense(trial, PCA(count, random_state=trial.seed), last)


def genie(trial: Trial) -> object:
    from genieclust import Genie

    return _reduced(trial, Genie(trial.data.n_classes))


def latent_classes(trial: Trial) -> object:
    """StepMix: a Gaussian for each number, and a probability for each flag."""
    from stepmix import StepMix

    def labels(X: np.ndarray) -> np.ndarray:
        flags = np.isin(X, (0, 1)).all(0)
        kinds = {"binary": X[:, flags], "continuous": X[:, ~flags]}
        parts = {kind: part for kind, part in kinds.items() if part.size}
        model = StepMix(
            trial.data.n_classes,
            measurement={k: {"model": k, "n_columns": part.shape[1]} for k, part in parts.items()},
            n_init=5,
            max_iter=200,
            random_state=trial.seed,
            progress_bar=0,
        )
        ordered = np.hstack(list(parts.values()), dtype=np.float64)
        return model.fit(ordered).predict(ordered)

    return peers.Labeller(labels)


PEERS: dict[str, Callable[[Trial], object]] = {
    "KMeans": lambda t: (
        peers.kmeans(t) if hasattr(t.data.X, "nnz") else peers.dense(t, peers.kmeans(t))
    ),
    "Gaussian mixture": peers.mixture,
    "Genie": genie,
    "HDBSCAN": lambda t: _reduced(t, peers.Labeller(HDBSCAN(10, copy=True).fit_predict)),
    "latent classes": latent_classes,
    "UMAP then KMeans": peers.WITH_COUNT["UMAP then KMeans"],
    "LSA then KMeans": peers.ON_WORDS["LSA then KMeans"],
    "sIB": peers.sib,
}
_QUICK = ("KMeans", "Gaussian mixture", "Genie", "HDBSCAN")
_OF_GROUP = {
    "vectors": (*_QUICK, "UMAP then KMeans"),
    "words": ("KMeans", "LSA then KMeans", "sIB"),
    "words, copies": ("KMeans", "LSA then KMeans"),
    "tables": (*_QUICK, "latent classes"),
    "raw tables": (*_QUICK, "latent classes"),
    "images": ("KMeans", "Gaussian mixture", "Genie"),
}


def peer_scores(task: Task, seed: int) -> dict[str, float]:
    """Those of the peers that are installed."""
    found = {}
    for name in _OF_GROUP.get(task.group, _QUICK):
        try:
            found[name] = peer_score(task, seed, name)
        except (ModuleNotFoundError, NotMeasured):
            continue
    return found


@cached
def peer_score(task: Task, seed: int, name: str) -> float:
    trial = Trial(seed, Namespace())
    trial.data = task.load()
    if task.family == "raw tables":
        trial.data = encoded_by_hand(trial.data)
    return task.score(trial.data.y, PEERS[name](trial).fit_predict(trial.data.X))
