"""Clusters as Gaussians: with one covariance for all, or each with its own."""

import numpy as np
from scipy.special import entr, softmax

from .components import shrunken
from .graph import Graph, cluster_means, one_hot, renumber

_ROUNDS_OF_REASSIGNMENT, _ROUNDS_OF_EM = 5, 20
_WEIGHT_OF_VOTES = 2.0  # more keeps curved borders, and less mends what the graph got wrong


def reassigned(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Move points by a shared covariance and their neighbours' votes, emptying no cluster."""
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
    centres = cluster_means(points, labels)
    covariance = _shared_covariance(points - centres[labels])
    slopes = np.linalg.solve(covariance, centres.T).astype(np.float32)
    return points @ slopes - (centres * slopes.T).sum(1) / 2


def mixture_from(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The labels of a Gaussian mixture that starts as the given ones. Points are centred."""
    products = _products(points)
    shares = one_hot(labels).toarray()
    for _ in range(_ROUNDS_OF_EM):
        sizes = shares.sum(0) + 1e-6
        means, moments = (shares.T @ each / sizes[:, None] for each in (points, products))
        covariances = _covariances(sizes, means, moments)
        precisions = np.linalg.inv(covariances)
        slopes = np.einsum("kij,kj->ki", precisions, means)
        offsets = np.log(sizes) - ((slopes * means).sum(1) + np.linalg.slogdet(covariances)[1]) / 2
        logits = points @ slopes.T - products @ precisions.reshape(len(sizes), -1).T / 2 + offsets
        shares = softmax(logits, axis=1)
    return renumber(shares.argmax(1))


def log_likelihood(points: np.ndarray, labels: np.ndarray) -> float:
    """Of a point with its label, on average and up to a constant, under a Gaussian a cluster."""
    sizes = np.bincount(labels)
    groups = np.split(points[np.argsort(labels, kind="stable")], sizes.cumsum()[:-1])
    means = cluster_means(points, labels)
    moments = np.array([group.T @ group / len(group) for group in groups])
    covariances = _covariances(sizes, means, moments)
    scatter = moments - means[:, :, None] * means[:, None]
    distances = np.trace(np.linalg.solve(covariances, scatter), axis1=1, axis2=2)
    shares = sizes / len(labels)
    return float(shares @ (np.log(shares) - (np.linalg.slogdet(covariances)[1] + distances) / 2))


def shared_log_likelihood(points: np.ndarray, labels: np.ndarray) -> float:
    """The same under one covariance for all clusters, which many columns can afford."""
    covariance = _shared_covariance(points - cluster_means(points, labels)[labels])
    return float(
        -np.linalg.slogdet(covariance)[1] / 2 - entr(np.bincount(labels) / len(labels)).sum()
    )


def _shared_covariance(residuals: np.ndarray) -> np.ndarray:
    return shrunken((residuals.T @ residuals).astype(np.float64) / len(residuals))


def _covariances(sizes: np.ndarray, means: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """Each is drawn towards the shared one, as by a few more rows, so a small cluster has one."""
    n_columns = means.shape[1]
    own = moments.reshape(-1, n_columns, n_columns) - means[:, :, None] * means[:, None]
    shared = np.average(own, 0, sizes)
    floor = (1e-3 * np.trace(shared) / n_columns + 1e-10) * np.eye(n_columns)
    trust = (sizes / (sizes + n_columns + 2))[:, None, None]
    return trust * own + (1 - trust) * (shared + 10 * floor) + floor


def _products(points: np.ndarray) -> np.ndarray:
    return (points[:, :, None] * points[:, None]).reshape(len(points), -1)
