"""Pretrained models: frozen, adapted, and beside training from scratch."""

import tempfile
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer

from aetlearn import AETFeaturizer, PretrainedFeaturizer

from . import data, measures, peers
from .data import Data
from .runner import Benchmark, Trial, seeded
from .suite import OURS, clusterer

DINO, RESNET = "facebook/dinov2-small", "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
N_DRAWS = 20


def photos(count: int | None = None) -> Callable[[Trial], Data]:
    def take(trial: Trial) -> Data:
        X, y, X_test, y_test, *_ = data.labelled_folder(trial.options, "photos")
        labels = np.unique(np.r_[y, y_test], return_inverse=True)[1]
        return Data(np.r_[X, X_test][:count], labels[:count])

    return take


def nearest_label(model: Any, trial: Trial) -> dict:
    features, y, scores = trial.timed(model.fit_transform, trial.data.X), trial.data.y, []
    for draw in range(N_DRAWS):
        known = data.keep_labels(y, 5, draw) >= 0
        nearest = KNeighborsClassifier(1).fit(features[known], y[known])
        scores.append(nearest.score(features[~known], y[~known]))
    return {"accuracy": np.mean(scores)}


@cache
def _cache_folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory()


def after_frozen(name: str, *steps: Callable[[Trial], Any]) -> Callable[[Trial], Any]:
    return lambda trial: make_pipeline(
        PretrainedFeaturizer(name), *(step(trial) for step in steps), memory=_cache_folder().name
    )


def publishers_loop(trial: Trial) -> Callable:
    if isinstance(trial.data.X, list):
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(MINILM).encode
    from transformers import AutoImageProcessor, AutoModel

    processor = AutoImageProcessor.from_pretrained(DINO, backend="pil")
    network = AutoModel.from_pretrained(DINO).eval()

    @torch.inference_mode()
    def encode(paths: np.ndarray) -> list:
        batches = (paths[start : start + 32] for start in range(0, len(paths), 32))
        pictures = ([Image.open(path).convert("RGB") for path in batch] for batch in batches)
        return [
            network(**processor(batch, return_tensors="pt")).pooler_output for batch in pictures
        ]

    return encode


def our_loop(trial: Trial) -> Callable:
    name = MINILM if isinstance(trial.data.X, list) else DINO
    return PretrainedFeaturizer(name).fit(trial.data.X[:8]).transform


def rows_a_second(encode: Callable, trial: Trial) -> dict:
    encode(trial.data.X[:8])
    trial.timed(encode, trial.data.X)
    return {"rows a second": len(trial.data.X) / trial.seconds}


def titles(trial: Trial) -> Data:
    whole = data.collection("stackoverflow")
    return Data(whole.text[:1000], whole.y[:1000])


FIRST_600 = {
    name: lambda _, name=name: data.collection(name).rows(slice(600))
    for name in ("coil20", "orl", "neu", "wbc")
}
BENCHMARKS = {
    "adapted_features": Benchmark(
        f"1-NN from five labels a class, the mean of {N_DRAWS} draws, on the first 600 images of a "
        "set or 540 photos. Frozen vectors have length one. DINOv2-small reads 112 pixels.",
        FIRST_600 | {"photos": photos(540)},
        {
            "AET on ResNet-18": seeded(AETFeaturizer, encoder=RESNET),
            "frozen ResNet-18": lambda _: make_pipeline(PretrainedFeaturizer(RESNET), Normalizer()),
            "AET on DINOv2": seeded(AETFeaturizer, encoder=DINO, image_size=112),
            "frozen DINOv2": lambda _: make_pipeline(
                AETFeaturizer(encoder=DINO, image_size=112, max_epochs=0), Normalizer()
            ),
            "AET from scratch": seeded(AETFeaturizer),
            "untrained network": seeded(AETFeaturizer, max_epochs=0),
        },
        nearest_label,
        compared=("accuracy",),
        once=("frozen ResNet-18", "frozen DINOv2"),
        takes=lambda found: found if found.X.ndim > 2 else None,
    ),
    "adapted_clusters": Benchmark(
        "Clusters of the same images on ResNet-18: as the encoder, or frozen in a Pipeline.",
        FIRST_600 | {"photos": photos(540)},
        {
            "DisCoder on ResNet-18": clusterer(encoder=RESNET),
            "frozen, then DisCoder": after_frozen(RESNET, clusterer()),
            "frozen, then KMeans": after_frozen(RESNET, lambda _: Normalizer(), peers.kmeans),
        },
        measures.clusters,
        compared=("accuracy",),
        takes=lambda found: found if found.X.ndim > 2 else None,
    ),
    "photo_clusters": Benchmark(
        "The files in ``--photos``, through DINOv2-small. A run computes frozen vectors once.",
        {"all": photos(), "540": photos(540)},
        {
            "frozen, then DisCoder": after_frozen(DINO, clusterer()),
            "frozen, then KMeans": after_frozen(DINO, lambda _: Normalizer(), peers.kmeans),
            "DisCoder on DINOv2": clusterer(encoder=DINO),
            "DisCoder from scratch": OURS["DisCoderClusterer"],
        },
        measures.clusters,
    ),
    "throughput": Benchmark(
        "64 photos through DINOv2-small and 1,000 titles through all-MiniLM-L6-v2, beside the "
        "publishers' code in batches of 32.",
        {"photos": photos(64), "titles": titles},
        {"the publisher's loop": publishers_loop, "PretrainedFeaturizer": our_loop},
        rows_a_second,
        against="the publisher's loop",
    ),
}
