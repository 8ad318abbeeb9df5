"""What people use for the same work. A peer imports its library only when it is asked for."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.cluster import HDBSCAN, AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin, silhouette_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.semi_supervised import LabelSpreading

from ..data import NotMeasured
from ..runner import Trial


def flat_pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype(np.float32) / 255


def dense(trial: Trial, *steps: Any) -> Pipeline:
    """Begin with dense rows: flat pixels, documents by LSA, or embeddings at unit length."""
    X = trial.data.X
    if issparse(X):
        lsa = TruncatedSVD(min(100, X.shape[1] - 1), random_state=trial.seed)
        return make_pipeline(lsa, Normalizer(), *steps)
    flatten = FunctionTransformer(flat_pixels if X.ndim > 2 else None)
    first = Normalizer() if trial.data.embedded else flatten
    return make_pipeline(first, *map(clone, trial.data.peer_steps), *steps)


def kmeans(trial: Trial, n_init: int = 10) -> KMeans:
    return KMeans(trial.data.n_classes, n_init=n_init, random_state=trial.seed)


def mixture(trial: Trial) -> Pipeline:
    X = trial.data.X
    pca = PCA(min(50, len(X), X[0].size), random_state=trial.seed)
    double = FunctionTransformer(np.float64)  # small groups' covariances are singular in float32
    model = GaussianMixture(trial.data.n_classes, max_iter=500, random_state=trial.seed)
    return dense(trial, pca, double, model)


def spectral(trial: Trial) -> Pipeline:
    settings = {"affinity": "nearest_neighbors", "n_neighbors": 10, "random_state": trial.seed}
    return dense(trial, SpectralClustering(trial.data.n_classes, **settings))


@cache
def _compile(cls: type, **params: Any) -> None:
    """Have numba compile on made-up rows, before the clock starts."""
    cls(**params).fit(np.random.RandomState(0).rand(300, 8).astype(np.float32))


def umap(trial: Trial, compiled: bool = True, **params: Any) -> Any:
    if not compiled and "umap" in sys.modules:
        raise NotMeasured("UMAP has already run in this process")
    from umap import UMAP

    threads = torch.get_num_threads()
    seeds = (0, trial.seed) if threads == 1 else (None, None)  # a seed would leave it one thread
    params = {"n_components": 5, "min_dist": 0.0, "n_jobs": threads} | params
    if compiled:
        large = len(trial.data.y) >= 4096  # from where it searches for neighbours approximately
        _compile(UMAP, force_approximation_algorithm=large, random_state=seeds[0], **params)
    return UMAP(random_state=seeds[1], **params)


def sib(trial: Trial) -> Any:
    from sib import SIB

    jobs = torch.get_num_threads()
    return SIB(trial.data.n_classes, n_init=10, n_jobs=jobs, random_state=trial.seed)


def idec(trial: Trial) -> Pipeline:
    from clustpy.deep import IDEC

    pixels = flat_pixels(trial.data.X)
    mean, deviation = pixels.mean(), pixels.std()
    model = IDEC(10, pretrain_epochs=10, clustering_epochs=5, random_state=trial.seed)
    return dense(trial, FunctionTransformer(lambda X: (X - mean) / deviation), model)


class Labeller(BaseEstimator):
    """A function from rows to clusters. Rows that it leaves as noise join their nearest cluster."""

    def __init__(self, function: Callable) -> None:
        self.function = function

    def fit_predict(self, X: np.ndarray, y: None = None) -> np.ndarray:
        labels = np.array(self.function(X))
        if (noise := labels < 0).any() and not noise.all():
            labels[noise] = labels[~noise][pairwise_distances_argmin(X[noise], X[~noise])]
        return labels

    fit = fit_predict  # a Pipeline asks for it


def umap_hdbscan(trial: Trial) -> Pipeline:
    return dense(trial, umap(trial), Labeller(HDBSCAN(10, copy=True).fit_predict))


def silhouette_kmeans(trial: Trial) -> Pipeline:
    def best(X: np.ndarray) -> np.ndarray:
        counts = np.unique(np.geomspace(2, min(100, len(X) // 2), 20).round().astype(int))
        fits = (KMeans(count, random_state=trial.seed).fit_predict(X) for count in counts)
        sample = {"sample_size": 2000, "random_state": trial.seed}
        return max(fits, key=lambda labels: silhouette_score(X, labels, **sample))

    return dense(trial, Labeller(best))


def evoc(trial: Trial) -> Pipeline:
    from evoc import EVoC

    _compile(EVoC, random_state=0)
    single = FunctionTransformer(np.float32)
    return dense(trial, single, Labeller(EVoC(random_state=trial.seed).fit_predict))


def bertopic(trial: Trial) -> Pipeline:
    if trial.data.text is None:
        raise NotMeasured("BERTopic needs text")
    from bertopic import BERTopic

    model = BERTopic(umap_model=umap(trial, metric="cosine", low_memory=False))  # its own, seeded
    return dense(trial, Labeller(lambda X: model.fit_transform(trial.data.text, X)[0]))


def logistic() -> LogisticRegression:
    return LogisticRegression(max_iter=10_000)


class LabelledOnly(BaseEstimator):
    """A classifier that does not see the rows marked -1."""

    def __init__(self, classifier: Any) -> None:
        self.classifier = classifier

    def fit(self, X: Any, y: np.ndarray) -> "LabelledOnly":
        self.classifier_ = self.classifier.fit(X[y >= 0], y[y >= 0])
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.classifier_.predict(X)


WITH_COUNT = {
    "KMeans": lambda t: dense(t, kmeans(t)),
    "Gaussian mixture": mixture,
    "Ward": lambda t: dense(t, AgglomerativeClustering(t.data.n_classes)),
    "spectral": spectral,
    "UMAP then KMeans": lambda t: dense(t, umap(t), kmeans(t)),
}
ON_WORDS = {"KMeans": kmeans, "LSA then KMeans": WITH_COUNT["KMeans"], "sIB": sib}
WITHOUT_COUNT = {
    "UMAP then HDBSCAN": umap_hdbscan,
    "KMeans by silhouette": silhouette_kmeans,
    "EVoC": evoc,
}
WITH_LABELS = {
    "logistic": lambda t: dense(t, StandardScaler(), LabelledOnly(logistic())),
    "logistic, unscaled": lambda t: dense(t, LabelledOnly(logistic())),
    "label spreading": lambda t: dense(
        t, LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=1000)
    ),
}
