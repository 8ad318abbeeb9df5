"""Partitions into a given number of clusters, each by another idea of what a cluster is."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from .geometry import MANY_CLUSTERS, Geometry
from .graph import Graph, cluster_means, one_hot, renumber
from .kmeans import kmeans
from .micro_clusters import MicroTree
from .mixtures import mixture_from, reassigned
from .tree import Tree

Proposals = dict[str, np.ndarray]

_MOST_GAUSSIANS = 40  # more have too few rows each for their covariances
_STEPS_OF_DIFFUSION = 30
# More rows show smaller groups to average linkage, whose time and memory grow with their square.
_FEWEST_ROWS_TO_LINK, _ROWS_TO_LINK_PER_CLUSTER, _MOST_ROWS_TO_LINK = 1500, 100, 3000
_SMALLEST_SHARE_OF_AVERAGE = 0.1  # a smaller branch of that tree is taken for outliers


def propose(geometry: Geometry, n_clusters: int) -> Proposals:
    plain, graph, seed = geometry.plain, geometry.whitened, geometry.plain.seed
    tree = geometry.whitened_tree
    found = {
        "k-means": reassigned(plain, kmeans(plain.points, n_clusters, seed)),
        "tree": tree.cut(n_clusters),
        "plain tree": geometry.plain_tree.cut(n_clusters),
        "deepest gaps": geometry.density_trees[0].cut(n_clusters, size_power=0.5),
        "densest groups": geometry.density_trees[1].cut(n_clusters),
    }
    if n_clusters > MANY_CLUSTERS:
        return found
    smoothed = normalize(graph.transitions @ (graph.transitions @ graph.points))
    found |= {
        "whitened k-means": kmeans(graph.points, n_clusters, seed),
        "plain layout": kmeans(plain.layout, n_clusters, seed),
        "layout": kmeans(graph.layout, n_clusters, seed),
        "spectral": kmeans(_eigenvectors(graph, tree, n_clusters), n_clusters, seed),
        "average linkage": renumber(_by_average_linkage(smoothed, n_clusters, seed)),
    }

    def consensus(*names: str) -> np.ndarray:
        votes = normalize(np.hstack([graph.votes(found[name]) for name in names]))
        return kmeans(votes, n_clusters, seed)

    found["graph consensus"] = consensus("tree", "plain tree", "layout", "plain layout", "spectral")
    found["consensus"] = reassigned(
        plain,
        consensus("k-means", "whitened k-means", "tree", "plain tree", "layout", "plain layout"),
    )
    if n_clusters <= _MOST_GAUSSIANS:
        for start in ("k-means", "tree"):
            found[f"mixture from {start}"] = mixture_from(geometry.components, found[start])
    return found


def _eigenvectors(graph: Graph, tree: MicroTree, n_clusters: int) -> np.ndarray:
    """Those of spectral clustering, roughly: by diffusion from twice as many groups."""
    roots = np.sqrt(graph.weights.sum(1))[:, None]
    step = (graph.weights / roots / roots.T).tocsr()
    vectors = one_hot(tree.cut(2 * n_clusters + 4)).toarray() * roots
    for _ in range(_STEPS_OF_DIFFUSION):
        vectors = 0.3 * vectors + 0.7 * (step @ vectors)
    basis = np.linalg.qr(vectors)[0]
    return normalize(basis @ np.linalg.eigh(basis.T @ (step @ basis))[1][:, -n_clusters:])


def _by_average_linkage(units: np.ndarray, n_clusters: int, seed: int) -> np.ndarray:
    """Cut the tree deeper until enough branches are more than a few outliers."""
    count = np.clip(
        _ROWS_TO_LINK_PER_CLUSTER * n_clusters, _FEWEST_ROWS_TO_LINK, _MOST_ROWS_TO_LINK
    )
    rows = np.random.RandomState(seed).permutation(len(units))[:count]
    sample = units[rows]
    tree = Tree.by_average_linkage((1 - sample @ sample.T).clip(min=0))
    sizes = [1] * len(rows)
    for left, right in tree.children:
        sizes.append(sizes[left] + sizes[right])
    large = np.array(sizes) >= _SMALLEST_SHARE_OF_AVERAGE * len(rows) / n_clusters
    gains = large[tree.children].sum(1) - large[len(rows) :]  # of undoing each merge
    n_large = np.concatenate([[1], 1 + np.cumsum(gains[::-1])]).clip(max=n_clusters)
    branches = tree.cut(max(n_clusters, int(n_large.argmax()) + 1))
    largest = np.argsort(-np.bincount(branches), kind="stable")[:n_clusters]
    labels = pairwise_distances_argmin(units, cluster_means(sample, branches)[largest])
    for label, branch in enumerate(largest):
        labels[rows[branches == branch]] = label
    return labels
