"""The data sets, and the methods that compete on each.

A method is a function from the run's context to an estimator, so that a process imports only
the library that it measures.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

from aetlearn import AETFeaturizer, DisCoderClusterer, RotNetFeaturizer

from .. import data
from ..report import flat_pixels
from .patch_kmeans import PatchKMeans

PIXELS = FunctionTransformer(flat_pixels)


class Context(NamedTuple):
    seed: int
    seconds: float  # that the task's first method took, for those that get equal time
    photos: str | None


class Task(NamedTuple):
    load: Callable  # gives a data.Split, or (X, y) to score the rows that were fitted
    methods: dict[str, Callable]
    features: bool = False  # scored by classifiers, and else as clusters
    slow: tuple[str, ...] = ()  # methods that run with one seed only


def sib(context):
    from sib import SIB

    return SIB(20, n_init=10, n_jobs=2, random_state=context.seed)


def umap_mixture(context):
    from umap import UMAP

    # As its guide to clustering advises, and without a seed, which would leave it one core.
    umap = UMAP(n_neighbors=30, min_dist=0.0, n_components=10)
    return make_pipeline(PIXELS, umap, GaussianMixture(10, n_init=3, random_state=context.seed))


def idec(context):
    from clustpy.deep import IDEC

    model = IDEC(10, pretrain_epochs=10, clustering_epochs=5, random_state=context.seed)
    return make_pipeline(FunctionTransformer(_standardized_pixels), model)


def _standardized_pixels(images):
    pixels = flat_pixels(images)
    return (pixels - pixels.mean()) / pixels.std()


def simclr(context):
    from .simclr import SimCLR

    return SimCLR(context.seconds, context.seed)


def pretrained(context):
    import timm

    backbone = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0)
    constants = backbone.pretrained_cfg["mean"], backbone.pretrained_cfg["std"]
    frozen = AETFeaturizer(encoder=backbone, normalize=constants, image_size=160, max_epochs=0)
    return make_pipeline(frozen, Normalizer())


def seeded(cls, *args, **params):
    return lambda context: cls(*args, random_state=context.seed, **params)


def lsa_kmeans(context):
    lsa = TruncatedSVD(100, random_state=context.seed)
    return make_pipeline(lsa, Normalizer(), KMeans(20, n_init=10, random_state=context.seed))


def _newsgroups(context, stripped):
    return data.newsgroups(stripped)


_ON_DOCUMENTS = {
    "DisCoderClusterer": seeded(DisCoderClusterer, 20),
    "DisCoderClusterer, regularizer=None": seeded(DisCoderClusterer, 20, regularizer=None),
    "untrained network": seeded(DisCoderClusterer, 20, max_epochs=0),
    "KMeans, 10 starts": seeded(KMeans, 20, n_init=10),
    "LSA and KMeans": lsa_kmeans,
    "sIB, 10 starts": sib,
}
_AET = {
    "AETFeaturizer": seeded(AETFeaturizer),
    "untrained network": seeded(AETFeaturizer, max_epochs=0),
    "untrained network, block 2": seeded(AETFeaturizer, max_epochs=0, layer="block2"),
}
TASKS = {
    "newsgroups": Task(partial(_newsgroups, stripped=False), _ON_DOCUMENTS),
    "stripped_newsgroups": Task(partial(_newsgroups, stripped=True), _ON_DOCUMENTS),
    "mnist": Task(
        lambda context: data.images("mnist"),
        {
            "DisCoderClusterer": seeded(DisCoderClusterer, 10),
            "untrained network": seeded(DisCoderClusterer, 10, max_epochs=0),
            "KMeans, 3 starts": lambda c: make_pipeline(
                PIXELS, KMeans(10, n_init=3, random_state=c.seed)
            ),
            "UMAP and a mixture": umap_mixture,
            "IDEC, 15 epochs": idec,
        },
        slow=("UMAP and a mixture", "IDEC, 15 epochs"),
    ),
    "cifar10": Task(
        lambda context: data.images("cifar10").first(20_000),
        {
            **_AET,
            "AETFeaturizer, 2 epochs": seeded(AETFeaturizer, max_epochs=2),
            "raw pixels": lambda context: PIXELS,
            "RotNet, equal time": lambda c: RotNetFeaturizer(
                max_time=c.seconds, max_epochs=10_000, random_state=c.seed
            ),
            "SimCLR, equal time": simclr,
            "patch K-means": lambda c: make_pipeline(PatchKMeans(1600, c.seed), StandardScaler()),
        },
        features=True,
    ),
    "photos": Task(
        lambda context: data.labelled_folder(context.photos),
        {**_AET, "ResNet-18 from ImageNet, frozen": pretrained},
        features=True,
    ),
}
