"""The DisCoder estimators at their defaults, and the paper's recipes."""

import numpy as np
import torch
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, normalize
from sklearn.semi_supervised import SelfTrainingClassifier
from torch import nn

from aetlearn import DisCoderClassifier, DisCoderClusterer, DisCoderFeaturizer, recipes
from aetlearn.metrics import clustering_accuracy, exemplar_accuracy

from . import data
from .report import RESULTS, feature_scores, flat_pixels, main, peak_megabytes, seeded, timed_fit


def compare_clusters(table, options, clusterers, X, y):
    for name, clusterer in clusterers.items():
        for seed in range(options.seeds):
            model = seeded(clusterer, seed)
            seconds = timed_fit(model, X)
            labels = model.predict(X)
            scores = clustering_accuracy(y, labels), normalized_mutual_info_score(y, labels)
            table.add(name, {"accuracy": scores[0], "NMI": scores[1], "fit seconds": seconds})


def flat_kmeans(n_clusters):
    return make_pipeline(FunctionTransformer(flat_pixels), KMeans(n_clusters, n_init=3))


def raw_text(table, options):
    """Run it alone, since the peak memory is the whole process's."""

    def compare(name, clusterer):
        pipeline = make_pipeline(TfidfVectorizer(), clusterer)
        compare_clusters(table, options, {name: pipeline}, *data.newsgroup_texts())

    with peak_megabytes("VmRSS") as peak:
        compare("DisCoderClusterer", DisCoderClusterer(20))
    table.add("DisCoderClusterer", {"peak MB": peak[0]})
    compare("untrained network", DisCoderClusterer(20, max_epochs=0))
    compare("KMeans", KMeans(20))


def compare_on_vectors(table, options, X, y):
    clusterers = {
        "KMeans(n_init=10)": KMeans(20, n_init=10),
        "untrained network": DisCoderClusterer(20, max_epochs=0),
        "DisCoderClusterer": DisCoderClusterer(20),
    }
    compare_clusters(table, options, clusterers, X, y)


def lsa_vectors(table, options):
    X, y = data.newsgroups()
    compare_on_vectors(
        table, options, normalize(TruncatedSVD(100, random_state=0).fit_transform(X)), y
    )


def minilm_vectors(table, options):
    """Needs the sentence-transformers package. The first 6,000 messages, cut to 128 tokens."""
    from sentence_transformers import SentenceTransformer

    texts, y = data.newsgroup_texts(stripped=True)
    model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    model.max_seq_length = 128
    compare_on_vectors(table, options, model.encode([t[:1000] for t in texts[:6000]]), y[:6000])


def compare_priors(table, options, X, y, largest, kmeans):
    """Each seed draws another subset."""
    count = len(np.unique(y))
    clusterers = {
        "KMeans(n_init=3)": kmeans,
        "cluster_prior=uniform": DisCoderClusterer(count),
        "cluster_prior=learn": DisCoderClusterer(count, cluster_prior="learn"),
    }
    for seed in range(options.seeds):
        rows, classes = data.skewed(X, y, largest, seed)
        for name, clusterer in clusterers.items():
            labels = seeded(clusterer, seed).fit_predict(rows)
            table.add(name, {"accuracy": clustering_accuracy(classes, labels)})


def skewed_newsgroups(table, options):
    compare_priors(table, options, *data.newsgroups(), 900, KMeans(20, n_init=3))


def skewed_mnist(table, options):
    compare_priors(table, options, *data.images("mnist")[:2], 900, flat_kmeans(10))


def compare_classifiers(table, options, split, per_class, flatten=flat_pixels):
    for seed in range(options.seeds):
        few = data.keep_labels(split.y, per_class, seed)
        peer = SelfTrainingClassifier(LogisticRegression()).fit(flatten(split.X), few)
        table.add(
            "self-training, logistic", {"accuracy": peer.score(flatten(split.X_test), split.y_test)}
        )
        for name, rows in (("labelled rows alone", few >= 0), ("DisCoderClassifier", slice(None))):
            model = DisCoderClassifier(random_state=seed).fit(split.X[rows], few[rows])
            table.add(name, {"accuracy": model.score(split.X_test, split.y_test)})


def mnist_100_labels(table, options):
    compare_classifiers(table, options, data.images("mnist"), 10)


def newsgroups_200_labels(table, options):
    X, y = data.newsgroups()
    split = data.Split(X[:15_000], y[:15_000], X[15_000:], y[15_000:])
    compare_classifiers(table, options, split, 10, flatten=lambda rows: rows)


def cifar10_4000_labels(table, options):
    compare_classifiers(table, options, data.images("cifar10"), 400)


def sphere_codes(table, options):
    featurizers = {
        "untrained network": DisCoderFeaturizer(max_epochs=0),
        "untrained network, block 2": DisCoderFeaturizer(max_epochs=0, layer="block2"),
        "DisCoderFeaturizer": DisCoderFeaturizer(),
    }
    for name, featurizer in featurizers.items():
        for seed in range(options.seeds):
            scores = feature_scores(seeded(featurizer, seed), data.images("mnist").first(5000))
            table.add(name, {"5-NN": scores["5-NN"]})


def compare_regularizers(table, options, recipe, X, X_test, y_test):
    """Return the last regularised model."""
    for seed in range(options.seeds):
        for name, params in (("without", {"regularizer": None}), ("with its regulariser", {})):
            model = recipe(options.share, random_state=seed, **params).fit(X)
            log_p = model.transform(X_test)
            scores = exemplar_accuracy(y_test, log_p), clustering_accuracy(y_test, log_p.argmax(1))
            table.add(name, {"the paper's accuracy": scores[0], "one-to-one accuracy": scores[1]})
    return model


def narrowed_mnist_recipe(share, random_state, **params):
    """The recipe with its encoder at a quarter of the width, which a CPU can train for a while."""
    torch.manual_seed(random_state)
    encoder = nn.Sequential(nn.Conv2d(1, 16, 4, 2, 1), nn.LeakyReLU(0.2))
    for n_in, n_out, kernel, stride in (
        (16, 32, 4, 2),
        (32, 32, 3, 1),
        (32, 64, 3, 2),
        (64, 64, 3, 1),
    ):
        convolution = nn.Conv2d(n_in, n_out, kernel, stride, 1, bias=False)
        encoder.extend([convolution, nn.BatchNorm2d(n_out), nn.LeakyReLU(0.2)])
    encoder.append(nn.Flatten())
    return recipes.mnist_discoder(share, encoder=encoder, random_state=random_state, **params)


def mnist_recipe(table, options):
    recipe = narrowed_mnist_recipe if options.narrow else recipes.mnist_discoder
    X, _, X_test, y_test = data.images("mnist").first(None, 5000)
    model = compare_regularizers(table, options, recipe, X, X_test, y_test)
    digits, clusters = model.sample(1000)
    sheet = np.block([list(digits[clusters == cluster][:20]) for cluster in range(20)])
    Image.fromarray(sheet.astype(np.uint8)).save(RESULTS / "mnist_samples.png")


def newsgroups_recipe(table, options):
    X, y = data.newsgroups()
    compare_regularizers(table, options, recipes.newsgroups_discoder, X, X, y)


def add_arguments(parser):
    parser.add_argument("--narrow", action="store_true", help="a quarter-width MNIST encoder")
    parser.add_argument("--share", type=float, default=1.0, help="of the recipes' epochs")


if __name__ == "__main__":
    vectors, skews = [lsa_vectors, minilm_vectors], [skewed_newsgroups, skewed_mnist]
    few_labels = [mnist_100_labels, newsgroups_200_labels, cifar10_4000_labels]
    rest = [sphere_codes, mnist_recipe, newsgroups_recipe]
    main("discoder_paper", [raw_text, *vectors, *skews, *few_labels, *rest], add_arguments)
