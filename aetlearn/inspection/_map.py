"""A sample of the rows in two dimensions."""

import numpy as np
from sklearn.manifold import TSNE

# t-SNE takes most of the page's time, about in proportion to the points and the steps.
N_MAP_POINTS, MIN_MAP_POINTS_PER_CLUSTER = 1500, 5
_N_STEPS = 400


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
