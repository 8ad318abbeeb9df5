"""Choosing among the proposed partitions by their score."""

import numpy as np

from .gaussians import reassigned
from .geometry import Geometry
from .kmeans import kmeans
from .proposals import propose
from .score import scores
from .thin_groups import prefer_thin_groups

_MAX_CLUSTERS_FOR_A_TREE = 2000  # its memory grows with their square; beyond, k-means alone serves


def find_partition(points: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """Labels for distinct points."""
    return best_partition(Geometry.of(points, n_clusters, seed), n_clusters)


def best_partition(
    geometry: Geometry,
    n_clusters: int,
    shares: np.ndarray | None = None,
    min_share: float = 0,
) -> np.ndarray:
    """Clusters should have the given ``shares`` of the points, and each over ``min_share``."""
    if n_clusters == 1 or len(geometry) <= n_clusters:
        return np.arange(len(geometry)) % n_clusters
    if n_clusters > _MAX_CLUSTERS_FOR_A_TREE:
        return kmeans(geometry.plain.points, n_clusters, geometry.plain.seed)
    proposals = list(propose(geometry, n_clusters).values())
    counts = [np.sum(np.bincount(labels) > min_share * len(geometry)) for labels in proposals]
    complete = [each for each, count in zip(proposals, counts, strict=True) if count == max(counts)]
    best = complete[scores(geometry, complete, shares).argmax()]
    finalists = best, reassigned(geometry.plain, best)
    best = finalists[scores(geometry, finalists, shares).argmax()]
    return best if shares is not None or min_share else prefer_thin_groups(best, geometry)
