"""The benchmarks' data.

MNIST and CIFAR-10 come from ``mnist.npz`` and ``cifar10.npz`` (keys ``x_train``, ``y_train``,
``x_test``, ``y_test``) in the folder ``$AETLEARN_DATA``, or without it from OpenML.
"""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import fetch_20newsgroups, fetch_openml
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline

from aetlearn.datasets import list_images


class Split(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def first(self, n_train, n_test=None):
        return Split(self.X[:n_train], self.y[:n_train], self.X_test[:n_test], self.y_test[:n_test])


@cache
def images(name):
    if folder := os.environ.get("AETLEARN_DATA"):
        with np.load(Path(folder, f"{name}.npz")) as file:
            parts = (file[key] for key in ("x_train", "y_train", "x_test", "y_test"))
            return Split(*(part if part.ndim > 2 else part.ravel().astype(int) for part in parts))
    openml_name = {"mnist": "mnist_784", "cifar10": "CIFAR_10"}[name]
    X, y = fetch_openml(openml_name, version=1, return_X_y=True, as_frame=False)
    X, y = X.astype(np.uint8), y.astype(int)
    X = X.reshape(-1, 28, 28) if name == "mnist" else X.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return Split(X[:-10_000], y[:-10_000], X[-10_000:], y[-10_000:])


@cache
def newsgroup_texts(stripped=False):
    bunch = fetch_20newsgroups(subset="all", remove=("headers", "footers", "quotes") * stripped)
    return bunch.data, bunch.target


@cache
def newsgroups(stripped=False):
    texts, y = newsgroup_texts(stripped)
    counts = CountVectorizer(stop_words="english", max_df=0.5, min_df=5, max_features=20000)
    return make_pipeline(counts, TfidfTransformer(sublinear_tf=True)).fit_transform(texts), y


def labelled_folder(folder, limit=None):
    """Photos in a subfolder for each class, shuffled, with a third held out."""
    paths = np.random.RandomState(0).permutation(list_images(folder))[:limit]
    y, cut = np.array([Path(path).parent.name for path in paths]), 2 * len(paths) // 3
    return Split(paths[:cut], y[:cut], paths[cut:], y[cut:])


def skewed(X, y, largest, seed):
    """Classes in random order, shrinking geometrically to a thirtieth of the largest."""
    rng = np.random.RandomState(seed)
    classes = rng.permutation(np.unique(y))
    sizes = np.geomspace(largest, largest / 30, len(classes)).round().astype(int)
    parts = [
        rng.permutation(np.flatnonzero(y == c))[:n] for c, n in zip(classes, sizes, strict=True)
    ]
    rows = np.concatenate(parts)
    return X[rows], y[rows]


def keep_labels(y, per_class, seed):
    order = np.random.RandomState(seed).permutation(len(y))
    few = np.full(len(y), -1)
    for label in np.unique(y):
        few[order[y[order] == label][:per_class]] = label
    return few
