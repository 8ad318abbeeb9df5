"""The defaults on many small collections: ours, or a user's folder of .npz files."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sklearn.datasets import make_blobs
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor, NearestNeighbors

from aetlearn import DisCoderClassifier, DisCoderClusterer

from . import counts, data, measures, peers
from .data import Data
from .runner import Benchmark, Trial, seeded


def clusterer(**params: Any) -> Callable[[Trial], DisCoderClusterer]:
    return lambda t: DisCoderClusterer(t.data.n_classes, random_state=t.seed, **params)


def collections(*names: str) -> dict[str, Callable[[Trial], Data]]:
    return {name: lambda _, name=name: data.collection(name) for name in names}


def time_only(model: Any, trial: Trial) -> dict:
    trial.timed(model.fit_predict, trial.data.X)
    return {}


def outlier_auc(typicality: Callable, trial: Trial) -> dict:
    trial.data, rare = data.with_rare_classes(trial.data, trial.seed)
    n_common = len(set(trial.data.y[~rare]))
    return {"ROC AUC": roc_auc_score(~rare, trial.timed(typicality, n_common))}


def by_score_samples(trial: Trial) -> Callable:
    def typicality(n_common: int) -> Any:
        model = DisCoderClusterer(n_common, random_state=trial.seed)
        return model.fit(trial.data.X).score_samples(trial.data.X)

    return typicality


def by_neighbours(model: Any, read: Callable) -> Callable:
    return lambda trial: lambda _: read(peers.dense(trial, model).fit(trial.data.X)[-1])


def merged(trial: Trial) -> peers.Labeller:
    model = DisCoderClusterer(30, random_state=trial.seed)
    return peers.Labeller(lambda X: model.fit(X).merge(10).predict(X))


OURS = {
    "DisCoderClusterer": clusterer(),
    "untrained network": clusterer(init="random", max_epochs=0),
}
AUTO = {"DisCoderClusterer": seeded(DisCoderClusterer, "auto")} | peers.WITHOUT_COUNT

VECTORS = Benchmark(
    "Clusters of vectors and embeddings, with the true number given.",
    collections(*data.VECTORS),
    OURS | peers.WITH_COUNT,
    measures.clusters,
    compared=("accuracy",),
    against="UMAP then KMeans",
    once=("Ward",),
    takes=lambda found: found if found.X.ndim == 2 else None,
)
WORDS = replace(
    VECTORS,
    about="Clusters of texts through ``TfidfVectorizer()``.",
    sets={name: lambda _, name=name: data.collection(name).words() for name in data.WORDS},
    methods=OURS | peers.ON_WORDS,
    against="sIB",
    takes=lambda found: found.words() if found.text else None,
)
PIXELS = replace(
    VECTORS,
    about="Clusters of images, from their pixels.",
    sets=collections(*data.IMAGES),
    takes=lambda found: found if found.X.ndim > 2 else None,
)


def number_not_given(benchmark: Benchmark, about: str, **more: Callable) -> Benchmark:
    against, compared = "UMAP then HDBSCAN", ("ARI", "clusters")
    changed = {"methods": AUTO | more, "compared": compared, "measure": counts.left_out}
    return replace(benchmark, about=about, against=against, **changed)


BENCHMARKS = {
    "vectors": VECTORS,
    "few_labels": replace(
        VECTORS,
        about="Five labels a class (at most 40% of one), scored on the other rows.",
        methods={
            "DisCoderClassifier": seeded(DisCoderClassifier),
            "untrained network": seeded(DisCoderClassifier, max_epochs=0),
        }
        | peers.WITH_LABELS,
        measure=measures.few_labels,
        against=None,
    ),
    "words": WORDS,
    "pixels": PIXELS,
    "auto_vectors": number_not_given(
        VECTORS,
        'Vectors with ``n_clusters="auto"``. BERTopic runs on the sets with text only.',
        BERTopic=peers.bertopic,
    ),
    "auto_words": number_not_given(WORDS, 'tf-idf with ``n_clusters="auto"``. Peers begin by LSA.'),
    "auto_pixels": number_not_given(PIXELS, 'Images with ``n_clusters="auto"``.'),
    "outliers": replace(
        VECTORS,
        about="A fifth of the classes are shrunk to 2% of the rows in all, and are to be found. "
        "The clusterer is given the number of the other classes, and ranks by ``score_samples``.",
        sets=collections("digits", "pendigits", "isolet", "stackoverflow", "banking77", "stl10"),
        methods={
            "DisCoderClusterer": by_score_samples,
            "distance to 20 neighbours": by_neighbours(
                NearestNeighbors(n_neighbors=20), lambda model: -model.kneighbors()[0].mean(1)
            ),
            "LocalOutlierFactor": by_neighbours(
                LocalOutlierFactor(20), lambda model: model.negative_outlier_factor_
            ),
        },
        measure=outlier_auc,
        compared=("ROC AUC",),
        against=None,
    ),
    "unequal_blobs": Benchmark(
        "``make_blobs([900, 300, 300, 80, 40], 10)``, drawn by the seed. The number is not given.",
        {"blobs": lambda t: Data(*make_blobs([900, 300, 300, 80, 40], 10, random_state=t.seed))},
        AUTO,
        measures.clusters,
        against="UMAP then HDBSCAN",
    ),
    "merge": Benchmark(
        "Thirty clusters of the digits, merged to ten.",
        collections("digits"),
        {"DisCoderClusterer, merged": merged, "DisCoderClusterer": clusterer()},
        measures.clusters,
    ),
    "embedding_time": Benchmark(
        "Time on 6,000 embeddings and on counts of 4,000 genes. UMAP's first call in a process "
        "includes numba's compilation, though not its import. Its other row includes neither.",
        collections("stackoverflow", "zeisel"),
        {
            "DisCoderClusterer": clusterer(),
            "UMAP then KMeans, first call": lambda t: peers.dense(
                t, peers.umap(t, compiled=False), peers.kmeans(t)
            ),
            "UMAP then KMeans": peers.WITH_COUNT["UMAP then KMeans"],
        },
        time_only,
        against="UMAP then KMeans",
        once=("UMAP then KMeans, first call",),
    ),
}
