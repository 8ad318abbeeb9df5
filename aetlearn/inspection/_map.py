"""The rows in two dimensions: a sample by t-SNE, and the others beside their nearest in it."""

import numpy as np
from sklearn.manifold import TSNE

from .._clustering.neighbors import nearest_neighbors

# t-SNE takes most of the page's time, about in proportion to the points and the steps.
N_MAP_POINTS, MIN_MAP_POINTS_PER_CLUSTER = 1500, 5
_N_STEPS = 400
# How far a row lies from its nearest in the sample, in the unit square. At no distance it would
# hide behind that row, and at more it could land among another cluster.
_OFFSET = 0.008


def embed(vectors: np.ndarray) -> np.ndarray:
    """Place centred vectors in the unit square."""
    points = np.pad(np.linalg.svd(vectors, full_matrices=False)[0], ((0, 0), (0, 1)))[:, :2]
    if len(vectors) > 10 and np.ptp(vectors, axis=0).any():
        perplexity = min(25, (len(vectors) - 1) / 3)
        tsne = TSNE(
            perplexity=perplexity, init=3e-3 * points, max_iter=_N_STEPS, angle=0.7, random_state=0
        )
        points = tsne.fit_transform(vectors)
    span = np.ptp(points, axis=0)
    return 0.5 + (points - points.min(0) - span / 2) / np.where(span > 0, span, 1)


def anchors(
    points: np.ndarray, labels: np.ndarray, sample: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """For each of ``rows``, the position in ``sample`` of the nearest row of its cluster."""
    found = np.zeros(len(rows), int)
    for cluster in np.unique(labels[rows]):
        own, candidates = labels[rows] == cluster, np.flatnonzero(labels[sample] == cluster)
        nearest = nearest_neighbors(points[sample[candidates]], 1, points[rows[own]])[1]
        found[own] = candidates[nearest[:, 0]]
    return found


def scatter_around(places: np.ndarray) -> np.ndarray:
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, len(places))
    return (places + _OFFSET * np.column_stack([np.cos(angles), np.sin(angles)])).clip(0, 1)
