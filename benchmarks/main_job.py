"""AETFeaturizer and DisCoderClusterer at their defaults."""

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn.metrics import clustering_accuracy

from . import data
from .report import feature_scores, flat_pixels, main, seeded, timed_fit


def compare_features(table, options, split, largest=255):
    featurizers = {
        "raw pixels": FunctionTransformer(flat_pixels, kw_args={"white": largest}),
        "untrained network": AETFeaturizer(max_epochs=0),
        "untrained network, block 2": AETFeaturizer(max_epochs=0, layer="block2"),
        "AETFeaturizer": AETFeaturizer(),
    }
    for name, featurizer in featurizers.items():
        for seed in range(options.seeds):
            table.add(name, feature_scores(seeded(featurizer, seed), split, logistic=True))


def compare_clusters(table, options, clusterers, X, y, X_test=None):
    """Score the training rows, or ``X_test`` if ``y`` are its classes."""
    for name, clusterer in clusterers.items():
        for seed in range(options.seeds):
            model = seeded(clusterer, seed)
            seconds = timed_fit(model, X)
            labels = model.predict(X if X_test is None else X_test)
            scores = clustering_accuracy(y, labels), normalized_mutual_info_score(y, labels)
            table.add(name, {"accuracy": scores[0], "NMI": scores[1], "fit seconds": seconds})


def flat_kmeans(n_clusters):
    return make_pipeline(FunctionTransformer(flat_pixels), KMeans(n_clusters, n_init=3))


def digits_features(table, options):
    X, X_test, y, y_test = train_test_split(
        *load_digits(return_X_y=True), test_size=0.5, random_state=0
    )
    compare_features(table, options, data.Split(X, y, X_test, y_test), largest=16)


def mnist_features(table, options):
    compare_features(table, options, data.images("mnist").first(10_000))


def cifar10_features(table, options):
    compare_features(table, options, data.images("cifar10").first(20_000))


def mnist_clusters(table, options):
    mnist = data.images("mnist")
    clusterers = {
        "KMeans(n_init=3)": flat_kmeans(10),
        "untrained network": DisCoderClusterer(10, max_epochs=0),
        "DisCoderClusterer": DisCoderClusterer(10),
    }
    compare_clusters(table, options, clusterers, mnist.X, mnist.y_test, mnist.X_test)


def newsgroups_clusters(table, options):
    clusterers = {
        "KMeans(n_init=10)": KMeans(20, n_init=10),
        "untrained network": DisCoderClusterer(20, max_epochs=0),
        "regularizer=None": DisCoderClusterer(20, regularizer=None),
        "DisCoderClusterer": DisCoderClusterer(20),
    }
    compare_clusters(table, options, clusterers, *data.newsgroups())


if __name__ == "__main__":
    main(
        "main_job",
        [digits_features, mnist_features, cifar10_features, mnist_clusters, newsgroups_clusters],
    )
