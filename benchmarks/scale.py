"""Time and memory as the data grows. It writes up to 4 GB to the temporary folder."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from PIL import Image

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn.datasets import list_images

from . import data
from .report import main, peak_megabytes, timed_fit


def compare_sizes(table, estimator, small, large, unit):
    times = []
    for X in (small, large):
        seconds = timed_fit(estimator, X)
        times.append(np.mean([epoch["dur"] for epoch in estimator.history_]))
        figures = {"seconds an epoch": times[-1], "fit seconds": seconds}
        table.add(
            f"{np.shape(X)[0]:,} {unit}", {**figures, "ratio of epochs": times[-1] / times[0]}
        )


def many_files(table, options):
    """CIFAR-10's training images and their mirror images, as JPEG files."""
    images = data.images("cifar10").X
    with tempfile.TemporaryDirectory() as folder:
        for row, image in enumerate([*images, *images[:, :, ::-1]]):
            Image.fromarray(image).save(Path(folder, f"{row:06}.jpg"))
        paths = list_images(folder)
        estimator = AETFeaturizer(max_epochs=1, image_size=16, random_state=0)
        compare_sizes(table, estimator, paths[:10_000], paths, "files")


def many_documents(table, options):
    """20 Newsgroups, and ten copies of it."""
    X, _ = data.newsgroups()
    estimator = DisCoderClusterer(20, max_epochs=20, random_state=0)
    compare_sizes(table, estimator, X, sp.vstack([X] * 10), "documents")


def large_memmap(table, options):
    """CIFAR-10 seven times over as float32."""
    images = data.images("cifar10").X
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "images.bin")
        with path.open("wb") as file:
            for part in np.array_split(images, 50) * 7:
                part.astype(np.float32).tofile(file)
        del images, part
        data.images.cache_clear()
        X = np.memmap(path, np.float32, "r").reshape(-1, 32, 32, 3)
        estimator = DisCoderClusterer(
            10, encoder="strided", view=None, max_epochs=1, random_state=0
        )
        with peak_megabytes("RssAnon") as peak:
            seconds = timed_fit(estimator, X)
    figures = {"file MB": X.nbytes / 1e6, "peak anonymous MB": peak[0], "fit seconds": seconds}
    table.add(f"{len(X):,} images", figures)


if __name__ == "__main__":
    main("scale", [large_memmap, many_files, many_documents])
