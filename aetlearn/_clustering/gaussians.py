"""Given clusters as Gaussians: with one pooled covariance, or each with its own."""

import numpy as np
from scipy.special import entr

from .components import shrunken
from .graph import Graph, cluster_means, renumber
from .mixture import Mixture, Statistics, outer_products, shrunken_covariances

_ROUNDS_OF_REASSIGNMENT, _ITERATIONS_OF_EM = 5, 20  # more move few points, and take longer
_WEIGHT_OF_VOTES = 2.0  # more keeps curved borders, and less mends what the graph got wrong
# The least variance of a cluster, as a share of the pooled one. More misses thin clusters, and
# less lets a cluster collapse onto rounded values.
_RELATIVE_MIN_VARIANCE = 1e-3


def reassigned(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Relabel points by linear discriminant analysis and their neighbours' votes.

    It stops before it would empty a cluster.
    """
    points = graph.points - graph.points.mean(0)
    for _ in range(_ROUNDS_OF_REASSIGNMENT):
        logits = shared_logits(points, labels)
        moved = (logits + _WEIGHT_OF_VOTES * np.log(graph.votes(labels) + 0.05)).argmax(1)
        if len(np.unique(moved)) < logits.shape[1]:
            break
        labels = moved
    return labels


def shared_logits(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of each point for each cluster, as in linear discriminant analysis."""
    centroids = cluster_means(points, labels)
    covariance = _pooled_covariance(points - centroids[labels])
    slopes = np.linalg.solve(covariance, centroids.T).astype(np.float32)
    return points @ slopes - (centroids * slopes.T).sum(1) / 2


def mixture_from(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels of a Gaussian mixture that is initialised with the given ones."""
    floor = _min_variance(points, labels)
    mixture = Mixture(Statistics.of_points(points), np.ones(len(points)), 1.0, floor)
    return renumber(mixture.fit_from_labels(labels, _ITERATIONS_OF_EM).log_joint.argmax(1))


def log_likelihood(points: np.ndarray, labels: np.ndarray) -> float:
    """The mean over the points and their labels, up to a constant, with a Gaussian a cluster."""
    sizes, means = np.bincount(labels), cluster_means(points, labels)
    groups = np.split(points[np.argsort(labels, kind="stable")], sizes.cumsum()[:-1])
    moments = np.array([(group.T @ group).ravel() / len(group) for group in groups])
    scatter = moments - outer_products(means)
    covariances = shrunken_covariances(scatter, sizes, 1.0, _min_variance(points, labels))
    solved = np.linalg.solve(covariances, scatter.reshape(covariances.shape))
    distances, shares = np.trace(solved, axis1=1, axis2=2), sizes / len(labels)
    return float(shares @ (np.log(shares) - (np.linalg.slogdet(covariances)[1] + distances) / 2))


def shared_log_likelihood(points: np.ndarray, labels: np.ndarray) -> float:
    """The same under one pooled covariance, which can be estimated for many columns."""
    covariance = _pooled_covariance(points - cluster_means(points, labels)[labels])
    entropy = entr(np.bincount(labels) / len(labels)).sum()
    return float(-np.linalg.slogdet(covariance)[1] / 2 - entropy)


def _pooled_covariance(residuals: np.ndarray) -> np.ndarray:
    return shrunken((residuals.T @ residuals).astype(np.float64) / len(residuals))


def _min_variance(points: np.ndarray, labels: np.ndarray) -> float:
    pooled = np.mean(np.square(points - cluster_means(points, labels)[labels]))
    return float(_RELATIVE_MIN_VARIANCE * pooled + 1e-10)
