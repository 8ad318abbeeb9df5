"""Partitions into a given number of clusters, each by another clustering algorithm."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from .gaussians import mixture_from, reassigned
from .geometry import MANY_CLUSTERS, Geometry
from .graph import Graph, cluster_means, one_hot, renumber
from .kmeans import kmeans
from .micro_clusters import MicroTree
from .tree import Tree

Proposals = dict[str, np.ndarray]

_MAX_GAUSSIANS = 40  # more have too few rows each for their covariances
_STEPS_OF_DIFFUSION = 30
# More rows show smaller groups to average linkage, whose time and memory grow with their square.
_MIN_ROWS_TO_LINK, _ROWS_TO_LINK_PER_CLUSTER, _MAX_ROWS_TO_LINK = 1500, 100, 3000
_MIN_SHARE_OF_AVERAGE = 0.1  # a smaller branch of that tree is taken for outliers


def propose(geometry: Geometry, n_clusters: int) -> Proposals:
    """The bench is worse on some task without any one of these."""
    plain, whitened, seed = geometry.plain, geometry.whitened, geometry.plain.seed
    found = {
        "k-means": kmeans(whitened.points, n_clusters, seed),
        "tree": geometry.whitened_tree.cut(n_clusters),
        "deepest valleys": geometry.density_trees[0].cut(n_clusters, size_power=0.5),
        "densest groups": geometry.density_trees[1].cut(n_clusters),
    }
    if n_clusters > MANY_CLUSTERS:
        return found
    smoothed = normalize(whitened.transitions @ (whitened.transitions @ whitened.points))
    found["average linkage"] = renumber(_by_average_linkage(smoothed, n_clusters, seed))
    found["layout"] = kmeans(plain.layout, n_clusters, seed)

    def consensus(*partitions: np.ndarray) -> np.ndarray:
        votes = np.hstack([whitened.votes(labels) for labels in partitions])
        return kmeans(normalize(votes), n_clusters, seed)

    # The tree and the layout of each graph vote, with spectral clustering or with k-means.
    voters = (
        found["tree"],
        geometry.plain_tree.cut(n_clusters),
        kmeans(whitened.layout, n_clusters, seed),
        found["layout"],
    )
    spectral = kmeans(_eigenvectors(whitened, geometry.whitened_tree, n_clusters), n_clusters, seed)
    unwhitened = reassigned(plain, kmeans(plain.points, n_clusters, seed))
    found["graph consensus"] = consensus(*voters, spectral)
    found["consensus"] = reassigned(plain, consensus(unwhitened, found["k-means"], *voters))
    if n_clusters <= _MAX_GAUSSIANS:
        found["mixture"] = mixture_from(geometry.components, unwhitened)
    return found


def _eigenvectors(graph: Graph, tree: MicroTree, n_clusters: int) -> np.ndarray:
    """Approximate those of spectral clustering, by subspace iteration from an over-clustering."""
    roots = np.sqrt(graph.weights.sum(1))[:, None]
    step = (graph.weights / roots / roots.T).tocsr()
    vectors = one_hot(tree.cut(2 * n_clusters + 4)).toarray() * roots
    for _ in range(_STEPS_OF_DIFFUSION):
        vectors = 0.3 * vectors + 0.7 * (step @ vectors)
    basis = np.linalg.qr(vectors)[0]
    return normalize(basis @ np.linalg.eigh(basis.T @ (step @ basis))[1][:, -n_clusters:])


def _by_average_linkage(units: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """Cut the tree deeper until enough branches are large. Small ones join the nearest."""
    count = np.clip(_ROWS_TO_LINK_PER_CLUSTER * n_clusters, _MIN_ROWS_TO_LINK, _MAX_ROWS_TO_LINK)
    rows = np.random.RandomState(seed).permutation(len(units))[:count]
    sample = units[rows]
    tree = Tree.by_average_linkage((1 - sample @ sample.T).clip(min=0))
    sizes = [1] * len(rows)
    for left, right in tree.children:
        sizes.append(sizes[left] + sizes[right])
    large = np.array(sizes) >= _MIN_SHARE_OF_AVERAGE * len(rows) / n_clusters
    gains = large[tree.children].sum(1) - large[len(rows) :]  # of undoing each merge
    n_large = np.concatenate([[1], 1 + np.cumsum(gains[::-1])]).clip(max=n_clusters)
    branches = tree.cut(max(n_clusters, int(n_large.argmax()) + 1))
    largest = np.argsort(-np.bincount(branches), kind="stable")[:n_clusters]
    labels = pairwise_distances_argmin(units, cluster_means(sample, branches)[largest])
    for label, branch in enumerate(largest):
        labels[rows[branches == branch]] = label
    return labels
