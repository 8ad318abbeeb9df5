"""Clusters and few labels on the large sets: 20 Newsgroups, MNIST, CIFAR-10 and many blobs."""

from dataclasses import replace
from functools import partial

from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import NearestNeighbors
from sklearn.semi_supervised import SelfTrainingClassifier

from aetlearn import DisCoderClassifier, DisCoderClusterer

from . import data, measures, peers
from .runner import Benchmark, Trial, seeded
from .suite import OURS, clusterer


def umap_mixture(trial: Trial) -> object:
    umap = peers.umap(trial, n_neighbors=30, n_components=10)  # as its guide to clustering advises
    return peers.dense(trial, umap, GaussianMixture(10, n_init=3, random_state=trial.seed))


def kmeans_3(trial: Trial) -> object:
    model = peers.kmeans(trial, n_init=3)
    return peers.dense(trial, model) if trial.data.X.ndim > 2 else model


def self_training(trial: Trial) -> object:
    model = SelfTrainingClassifier(peers.logistic())
    if trial.data.X.ndim == 2:
        return model
    # On all pixels, logistic regression overfits, and its rounds take too long to converge.
    return peers.dense(trial, PCA(100, random_state=trial.seed), model)


def samples_in_their_cluster(model: DisCoderClusterer, trial: Trial) -> dict:
    scores = measures.clusters(model, trial)
    samples, clusters = model.sample(1000)
    search = NearestNeighbors().fit(trial.data.X.reshape(len(trial.data.X), -1).astype("float32"))
    nearest = search.kneighbors(samples.reshape(1000, -1), return_distance=False)
    share = (model.labels_[nearest] == clusters[:, None]).mean()
    return {"samples' accuracy": share, "clusters' accuracy": scores["accuracy"]}


def few_labels(about: str, per_class: int, **sets: object) -> Benchmark:
    methods = {
        "DisCoderClassifier": seeded(DisCoderClassifier),
        "labelled rows alone": lambda t: peers.LabelledOnly(
            DisCoderClassifier(random_state=t.seed)
        ),
        "untrained network": seeded(DisCoderClassifier, max_epochs=0),
        "self-training, logistic": self_training,
    }
    return Benchmark(about, sets, methods, partial(measures.few_labels, per_class=per_class))


NEWSGROUPS = Benchmark(
    "All 18,846 messages, as sublinear tf-idf of 20,000 words without stop words.",
    {"whole": lambda _: data.newsgroups()},
    OURS | peers.ON_WORDS,
    measures.clusters,
    against="sIB",
)
BENCHMARKS = {
    "newsgroups": NEWSGROUPS,
    "stripped_newsgroups": replace(
        NEWSGROUPS,
        about="The same without headers, footers and quotes.",
        sets={"stripped": lambda _: data.newsgroups(stripped=True)},
        seeds=range(100, 110),
    ),
    "raw_newsgroups": replace(
        NEWSGROUPS,
        about="The whole messages through ``TfidfVectorizer()`` at its defaults.",
        sets={"raw": lambda _: data.newsgroups().words()},
    ),
    "lsa_newsgroups": Benchmark(
        "100 normalised LSA components of the 20,000 words.",
        {"lsa": lambda _: data.newsgroups_lsa()},
        OURS | {"KMeans": peers.kmeans},
        measures.clusters,
    ),
    "mnist": Benchmark(
        "Fitted on 60,000 images, scored on the test set. IDEC is cut to 15 of its 250 epochs.",
        {"mnist": lambda _: data.images("mnist")},
        OURS
        | {"KMeans, 3 starts": kmeans_3, "UMAP and a mixture": umap_mixture, "IDEC": peers.idec},
        measures.clusters,
    ),
    "mnist_generator": Benchmark(
        "Of the five real images nearest in pixels to each of 1,000 samples, the share that is in "
        "the sample's cluster. Fitted on 10,000 images.",
        {"mnist": lambda _: data.images("mnist").first(10_000)},
        {
            "DisCoderClusterer": clusterer(regularizer="generator"),
            "untrained network": clusterer(init="random", regularizer="generator", max_epochs=0),
        },
        samples_in_their_cluster,
    ),
    "cifar10_clusters": Benchmark(
        "Fitted on the first 20,000 images, scored on the test set.",
        {"cifar10": lambda _: data.images("cifar10").first(20_000)},
        OURS | {"KMeans, 3 starts": kmeans_3},
        measures.clusters,
    ),
    "skewed": Benchmark(
        "Classes shrink geometrically from 900 rows to 30, in an order that the seed draws.",
        {
            "newsgroups": lambda t: data.skewed(data.newsgroups(), t.seed),
            "mnist": lambda t: data.skewed(data.images("mnist"), t.seed),
        },
        {"DisCoderClusterer": clusterer()}
        | {f"DisCoderClusterer, {p}": clusterer(cluster_prior=p) for p in ("uniform", "learn")}
        | {"KMeans, 3 starts": kmeans_3},
        measures.clusters,
    ),
    "many_blobs": Benchmark(
        "``make_blobs(20_000, 16, centers=1000, cluster_std=3.25)``, drawn by the seed. KMeans is "
        "at its default of one start.",
        {
            "blobs": lambda t: data.Data(
                *make_blobs(20_000, 16, centers=1000, cluster_std=3.25, random_state=t.seed)
            )
        },
        OURS | {"KMeans": partial(peers.kmeans, n_init=1)},
        measures.clusters,
        against="KMeans",
    ),
    "mnist_100_labels": few_labels(
        "100 labels among 60,000 images.", 10, mnist=lambda _: data.images("mnist")
    ),
    "newsgroups_200_labels": few_labels(
        "200 labels among 15,000 messages.", 10, whole=lambda _: data.newsgroups().split(15_000)
    ),
    "cifar10_4000_labels": few_labels(
        "4,000 labels among 50,000 images.", 400, cifar10=lambda _: data.images("cifar10")
    ),
}
