"""k-means as a step of something else: quiet, and with as many starts as are cheap."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from .graph import renumber


def kmeans(
    points: np.ndarray,
    n_clusters: int,
    seed: int,
    weights: np.ndarray | None = None,
    **options: object,
) -> np.ndarray:
    # Small problems can afford the starts that they need.
    n_init = int(np.clip(150_000 // (len(points) * n_clusters), 1, 6))
    model = KMeans(n_clusters, n_init=n_init, max_iter=50, random_state=seed).set_params(**options)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the estimator warns of empty clusters
        return renumber(model.fit_predict(points, sample_weight=weights))
