"""The posterior over partitions given the hints, sampled from a Potts model on micro-clusters.

A hint applies to the micro-clusters of its rows, and so reaches the rows around them. It is a soft
constraint: the graph, the initial partition and the other hints can outweigh a wrong one.
"""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances

from .graph import Graph, cluster_means, one_hot, renumber
from .hints import Hints
from .kmeans import kmeans
from .tree import Tree

# More micro-clusters let hints correct smaller mistakes, and each hint then reaches fewer rows.
_MICRO_CLUSTERS_PER_CLUSTER, _MIN_MICRO_CLUSTERS, _MAX_MICRO_CLUSTERS = 5, 24, 1000
_MIN_MEAN_SIZE = 5  # of a micro-cluster, in points
# The prior, in nats: what ties a micro-cluster to its neighbours and to its initial cluster, and
# what merging two clusters costs. With more, wrong hints do less harm and true ones less good.
_NEIGHBOR_COUPLING, _INITIAL_COUPLING, _MERGE_PENALTY = 6.5, 1.5, 2.5
_MISSING_CLUSTER_PENALTY = 4.0  # for each cluster below the minimum; with more, chains mix slowly
_MAX_HINT_WEIGHT = 5.0  # the log-odds that a hint is right, while none seems wrong
_PINNED_WEIGHT = 1e4
_N_SWEEPS, _MAX_CHAINS, _MAX_STATES = 16, 48, 2**20  # more lower the variance, and take longer


class Posterior(NamedTuple):
    micro_clusters: np.ndarray  # of each point
    draws: np.ndarray  # (n_micro_clusters, n_draws) labels, the seeded clusters numbered first
    pinned: np.ndarray  # for each seeded cluster, a micro-cluster that is in it in every draw

    def coassociation(self) -> np.ndarray:
        """For each pair of micro-clusters, the probability that they are in one cluster."""
        return np.array([(self.draws == own).mean(1) for own in self.draws])


def draw_partitions(graph: Graph, labels: np.ndarray, hints: Hints, min_clusters: int) -> Posterior:
    """Gibbs sampling, from ``labels`` in which the seeded clusters are numbered first.

    Fewer than ``min_clusters`` are penalised, so that merging two clusters splits another.
    """
    micro = _micro_clusters(graph, labels)
    initial, n_names = labels[np.unique(micro, return_index=True)[1]], len(hints.names)
    n_micro, n_clusters = len(initial), labels.max() + 1
    prior = _prior_couplings(graph, micro, initial)
    pairs, signs = hints.links()
    across = micro[pairs[:, 0]] != micro[pairs[:, 1]]
    (left, right), signs = micro[pairs[across]].T, signs[across]
    links = np.bincount(left * n_micro + right, signs, n_micro**2).reshape(n_micro, n_micro)
    seeds = np.zeros((n_micro, n_clusters + 1 + n_clusters // 3))  # spare labels for new clusters
    np.add.at(seeds, (micro[hints.seed_rows], hints.seed_labels), 1)
    pinned = [np.where(initial == name, seeds[:, name], -1).argmax() for name in range(n_names)]
    seeds[pinned, range(n_names)] = _PINNED_WEIGHT

    # Moves of single micro-clusters would hardly ever move a whole group, so blocks move too.
    tree = Tree.along_graph(graph, micro, n_micro)
    subclusters = [renumber(tree.cut(n * n_clusters) * n_clusters + initial) for n in (2, 3)]
    n_chains = int(np.clip(_MAX_STATES // seeds.size, 2, _MAX_CHAINS))
    state, rng = np.repeat(initial[:, None], n_chains, 1), np.random.default_rng(graph.seed)
    draws, link_weight = [], _MAX_HINT_WEIGHT
    for sweep in range(_N_SWEEPS):
        if sweep >= _N_SWEEPS // 3:  # estimate the links' error rate from those still violated
            n_violated = ((state[left] == state[right]) != (signs[:, None] > 0)).mean(1).sum()
            odds = (len(signs) - n_violated + 15) / (n_violated + 0.3)  # with pseudo-counts
            link_weight = float(np.clip(1.3 * np.log(odds), 0, _MAX_HINT_WEIGHT))
        couplings = prior + link_weight * (links + links.T)
        for blocks in (initial, subclusters[sweep % 2], np.arange(n_micro)):
            state = _sweep(state, blocks, couplings, _MAX_HINT_WEIGHT * seeds, min_clusters, rng)
        if sweep >= _N_SWEEPS // 2:  # after the burn-in
            draws.append(state)
    return Posterior(micro, np.hstack(draws), np.array(pinned, np.intp))


def _micro_clusters(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """k-means on the graph's layout within each cluster, in proportion to the cluster's size."""
    total = _MICRO_CLUSTERS_PER_CLUSTER * (labels.max() + 1)
    total = np.clip(total, _MIN_MICRO_CLUSTERS, _MAX_MICRO_CLUSTERS)
    total = min(total, max(len(graph) // _MIN_MEAN_SIZE, min(len(graph), _MIN_MICRO_CLUSTERS // 2)))
    micro = np.empty_like(labels)
    for cluster in np.unique(labels):
        inside = labels == cluster
        count = max(1, round(total * inside.mean()))
        micro[inside] = cluster * total + kmeans(graph.layout[inside], count, graph.seed, n_init=1)
    return renumber(micro)


def _prior_couplings(graph: Graph, micro: np.ndarray, initial: np.ndarray) -> np.ndarray:
    """The log-probability that each pair of micro-clusters gains by being in one cluster."""
    weights = graph.cut_weights(micro)
    squares = euclidean_distances(cluster_means(graph.points, micro), squared=True).astype(float)
    np.fill_diagonal(squares, np.inf)
    affinities = (squares + 1e-30) ** -2  # a small term for pairs without an edge
    weights += 0.05 * weights.sum(1, keepdims=True) * _normalize_rows(affinities)
    np.fill_diagonal(weights, 0)
    attraction = _NEIGHBOR_COUPLING * (_normalize_rows(weights) + _normalize_rows(weights).T) / 2
    members, sizes = one_hot(initial), np.bincount(initial)[initial]
    between = (members.T @ attraction @ members)[np.ix_(initial, initial)]
    repulsion = (_MERGE_PENALTY + between) / np.outer(sizes, sizes)
    same = initial[:, None] == initial
    return attraction + np.where(same, _INITIAL_COUPLING / (sizes - 1).clip(min=1), -repulsion)


def _normalize_rows(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(1, keepdims=True).clip(min=1e-300)


def _sweep(
    state: np.ndarray,
    blocks: np.ndarray,
    couplings: np.ndarray,
    fields: np.ndarray,
    min_clusters: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Resample the label of each block of micro-clusters, in the chains where they share one.

    ``state`` has a column for each chain, and ``fields`` each micro-cluster's logit for each label.
    """
    members, choices = one_hot(blocks).T, np.arange(fields.shape[1])[:, None]
    external = (members @ (couplings * (blocks[:, None] != blocks))).astype(np.float32)
    fields, members = (members @ fields).astype(np.float32), members.toarray()
    state, indicators = state.copy(), (state[:, None] == choices).astype(np.float32)
    # Several blocks move at once, which is inexact and far faster.
    for batch in np.array_split(rng.permutation(len(external)), min(6, len(external))):
        own = np.tensordot(members[batch], indicators, 1)
        logits = np.tensordot(external[batch], indicators, 1) + fields[batch, :, None]
        unused = indicators.sum(0) == own  # by the other blocks
        too_few = (~unused).sum(1, keepdims=True) < min_clusters
        logits += np.float32(_MISSING_CLUSTER_PENALTY) * (unused & too_few)
        odds = np.exp(logits - logits.max(1, keepdims=True))
        # All unused labels give the same partition, so together they count as one.
        odds /= np.where(unused, unused.sum(1, keepdims=True, dtype=np.float32), 1)
        totals = odds.cumsum(1)
        drawn = (totals < rng.random(totals[:, :1].shape, np.float32) * totals[:, -1:]).sum(1)
        has_one_label = own.max(1) == own.sum(1)
        block, micro = members[batch].nonzero()
        state[micro] = np.where(has_one_label[block], drawn[block], state[micro])
        indicators[micro] = state[micro, None] == choices
    return state
