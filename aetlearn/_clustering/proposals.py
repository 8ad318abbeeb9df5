"""The partition that a clusterer starts from: the best, on the graph, of several proposals.

k-means proposes groups of like size. Trees propose groups of any size, and can also be fooled
into one large group and crumbs. The graph judges between them.
"""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin
from sklearn.preprocessing import normalize

from .consensus import agree, with_votes
from .graph import NEGLIGIBLE_CUT, Graph, cluster_means, quality, renumber
from .kmeans import kmeans
from .prior import unevenness
from .tree import Tree

# The weight of even sizes against a small cut. More suits even groups that overlap, such as
# the newsgroups, and less suits very unequal ones, such as the tweets.
OPEN_BALANCE = 0.8
EVEN_BALANCE = 3.0
# Beyond this many clusters, one start of k-means is as good as several, and far costlier.
MANY_CLUSTERS = 200
# What k-means, the tree, average linkage and the consensus get on top of their quality. A proposal
# built from the graph scores higher on it, and average linkage errs badly when it wins narrowly.
# Larger differences help even groups that overlap, and cost the very unequal ones.
_LEADS = 0.0, 0.0, -0.03, 0.02
_MOST_CLUSTERS_FOR_A_TREE = 2000  # its memory grows with their square, to a gigabyte here
# More rows show smaller groups to average linkage, whose time and memory grow with their square.
_FEWEST_ROWS_TO_LINK, _ROWS_TO_LINK_PER_CLUSTER, _MOST_ROWS_TO_LINK = 1500, 100, 3000
_SMALLEST_SHARE_OF_AVERAGE = 0.1  # a smaller branch of that tree is taken for outliers


def best_proposal(
    graph: Graph,
    n_clusters: int,
    balance: float,
    logits: np.ndarray | None = None,
    trust: float = 0.5,
    smallest: float = 0,
) -> np.ndarray:
    """Labels for the graph's points.

    ``logits`` are those of the restarts, if there were any. If the groups turn out even, ``trust``
    is the restarts' share in the consensus. Clusters should have more than the share ``smallest``.
    """
    if len(graph) <= n_clusters:
        return np.arange(len(graph))
    if n_clusters > _MOST_CLUSTERS_FOR_A_TREE:
        return renumber(kmeans(graph.points, n_clusters, graph.seed))
    seed, (micro_clusters, tree) = graph.seed, tree_of_micro_clusters(graph, 3 * n_clusters)
    proposals = [kmeans(graph.points, n_clusters, seed), tree.cut(n_clusters)[micro_clusters]]
    if n_clusters > MANY_CLUSTERS:
        return _best(graph, proposals, balance, smallest)
    smoothed = normalize(graph.transitions @ (graph.transitions @ graph.points))
    proposals.append(_by_average_linkage(smoothed, n_clusters, seed))
    voters = [*proposals, *(kmeans(each, n_clusters, seed) for each in (smoothed, graph.layout))]
    votes = normalize(np.hstack([graph.votes(labels) for labels in voters]))
    joined = votes if logits is None else with_votes(votes, logits, 0.5)
    consensus = renumber(kmeans(joined, n_clusters, seed, n_init=3))
    best = _best(graph, [*proposals, consensus], balance, smallest)
    even = np.array_equal(best, consensus) and unevenness(np.bincount(best)) < 1
    if even and logits is not None and trust > 0.5:
        return renumber(agree(with_votes(votes, logits, trust), n_clusters, seed))
    return best


def _best(graph: Graph, proposals: list[np.ndarray], balance: float, smallest: float) -> np.ndarray:
    """Among the proposals that use the most clusters. They come in the order of their leads."""
    # Smoothed, so that partitions that were not made on the graph can compete.
    cut_weights = [graph.cut_weights(graph.smooth(labels)) for labels in proposals]
    # In two or three dimensions every cut is small, even that of k-means through a group.
    negligible = float(np.clip(2 * (1 - cut_weights[0].trace()), 0.01, NEGLIGIBLE_CUT))
    qualities = np.array([quality(each, balance, negligible) for each in cut_weights])
    qualities += _LEADS[: len(proposals)]
    counts = np.array([np.sum(np.bincount(labels) > smallest * len(graph)) for labels in proposals])
    return renumber(proposals[np.where(counts == counts.max(), qualities, -np.inf).argmax()])


def tree_of_micro_clusters(graph: Graph, n_wanted: int) -> tuple[np.ndarray, Tree]:
    """Cut the layout into many micro-clusters, and join them along the graph."""
    count = max(n_wanted, min(150, 3 * int(len(graph) ** 0.5)))
    count = min(len(graph), max(n_wanted // 3 + 1, min(count, len(graph) // 4)))
    start = "k-means++" if count <= 3 * MANY_CLUSTERS else "random"
    micro_clusters = renumber(
        kmeans(graph.layout, count, graph.seed, n_init=1, max_iter=10, init=start)
    )
    return micro_clusters, Tree.along_graph(graph, micro_clusters, micro_clusters.max() + 1)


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
