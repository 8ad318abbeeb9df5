"""The rows in two dimensions: a sample by t-SNE, and the others beside their nearest in it."""

import numpy as np
from sklearn.manifold import TSNE

from .._clustering.neighbors import first_of_each, nearest_neighbors
from ._listing import rank_in_group

# t-SNE takes most of the page's time, about in proportion to the points and the steps.
N_MAP_POINTS, MIN_MAP_POINTS_PER_CLUSTER = 1500, 5
_N_STEPS = 400
# Rows at one place are drawn in a spiral, so that each can be seen and selected. With a wider or a
# longer one they could land among another cluster.
_DOT_SPACING, _MAX_IN_SPIRAL = 0.01, 20
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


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
    centred = (points - points.min(0) - span / 2) / np.where(span > 0, span, 1)
    return spread(0.5 + 0.95 * centred)  # with a margin for the spirals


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


def spread(points: np.ndarray) -> np.ndarray:
    """Move apart the points that would hide each other. The first at each place stays."""
    cells = first_of_each((points / _DOT_SPACING).astype(int))[1]
    ranks = rank_in_group(cells) % _MAX_IN_SPIRAL
    angles, radii = _GOLDEN_ANGLE * ranks, _DOT_SPACING / 2 * np.sqrt(ranks)
    return points + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
