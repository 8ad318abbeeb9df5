"""From format 3 to format 4: a clusterer's stored centroids, and how long texts are read.

Format 3 had three forms of centroids, which become one with the same scores. A clusterer of
release 0.1 has none, and its weights do not tell them.
"""

from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from ..._clustering.centroids import MIN_ROWS, Centroids
from ..._clustering.graph import renumber

_MIN_COUNT = 10  # assumed of a centroid, since the cluster sizes may be those of a small batch


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    attributes = dict(state["attributes"])
    if "_reads_whole_texts" in attributes:
        truncate = not attributes.pop("_reads_whole_texts")
        if "prefix_" in attributes:  # a sentence model
            attributes["truncate_"] = truncate
    if old := attributes.get("_typicality"):
        n_rows = attributes["cluster_sizes_"].sum()
        if "cells" in old:
            attributes["_typicality"] = _from_cells(old)
        elif "directions" in old:
            attributes["_typicality"] = _from_directions(old["directions"], n_rows)
        else:
            attributes["_typicality"] = _from_mahalanobis(old, n_rows)
    return state | {"attributes": attributes}


def estimate_centroids(points: Any, logits: np.ndarray, code: Any) -> Centroids:
    """For ``update`` of a clusterer of 0.1: the mean of each cluster's most confident third.

    ``logits`` is the head's output for ``code``, which is the backbone's for ``points``.
    """
    labels, best = logits.argmax(1), np.sort(logits)[:, -2:]
    # Far from its training rows a network is confident only because the code is long.
    margins = (best[:, -1] - best[:, 0]) / row_norms(code).clip(min=1e-12)
    chosen = np.zeros(len(labels), dtype=bool)
    for cluster in np.flatnonzero(np.bincount(labels) >= MIN_ROWS):
        own = margins[labels == cluster]
        chosen[labels == cluster] = own >= min(np.quantile(own, 2 / 3), np.sort(own)[-MIN_ROWS])
    points, labels = (points[chosen], labels[chosen]) if chosen.any() else (points, 0 * labels)
    metric = "euclidean" if isinstance(points, np.ndarray) else "cosine"
    centroids = Centroids.empty(points.shape[1], metric).with_groups(points, renumber(labels))
    return centroids._replace(counts=np.maximum(3 * centroids.counts, _MIN_COUNT))


def _from_cells(old: dict[str, np.ndarray]) -> dict[str, Any]:
    """Micro-clusters of dense rows, which need only their new names."""
    return {
        "coordinates": old["cells"],
        "counts": old["counts"],
        "variances": old["spreads"],
        "mean": old["mean"],
        "axes": old["axes"],
        "whitening": old["whitening"],
        "residual_scale": 1.0,
        "per_cluster": False,
        "metric": "euclidean",
    }


def _from_directions(directions: np.ndarray, n_rows: int) -> dict[str, Any]:
    """A unit column for each cluster of documents."""
    axes, coordinates = np.linalg.qr(directions)
    arrays = _per_cluster(coordinates.T, np.zeros(len(axes)), axes, np.eye(axes.shape[1]), n_rows)
    return arrays | {"residual_scale": 1.0, "metric": "cosine"}


def _from_mahalanobis(old: dict[str, np.ndarray], n_rows: int) -> dict[str, Any]:
    """Release 0.2's centroid for each cluster, whitened by ``scale + axes @ gains @ axes.T``."""
    axes = np.linalg.qr(np.c_[old["axes"], old["centres"].T].astype(float))[0]
    old_axes, coordinates = axes.T @ old["axes"], old["centres"] @ axes
    whitening = old["scale"] * np.eye(axes.shape[1]) + old_axes * old["gains"] @ old_axes.T
    origin = coordinates.mean(0)  # distances are more precise near it
    mean = axes @ np.linalg.solve(whitening, origin)
    arrays = _per_cluster(coordinates - origin, mean, axes, whitening, n_rows)
    return arrays | {"residual_scale": float(old["scale"]), "metric": "euclidean"}


def _per_cluster(
    coordinates: np.ndarray, mean: np.ndarray, axes: np.ndarray, whitening: np.ndarray, n_rows: int
) -> dict[str, Any]:
    """These had no counts, and after edits they are not in the order of the clusters."""
    counts = np.full(len(coordinates), max(_MIN_COUNT, n_rows / len(coordinates)))
    arrays = {"coordinates": coordinates, "counts": counts, "variances": 0 * counts}
    arrays |= {"mean": mean, "axes": axes, "whitening": whitening}
    arrays = {name: np.array(array, np.float32, order="C") for name, array in arrays.items()}
    return arrays | {"per_cluster": True}
