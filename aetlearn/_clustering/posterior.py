"""The partitions that are likely after some hints, drawn from a Potts model on micro-clusters.

A hint speaks for the micro-clusters of its rows, and so spreads to the rows around them. It is
evidence and no law: the graph, the first partition and the other hints can outweigh a wrong one.
"""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances

from .graph import Graph, cluster_means, one_hot, renumber
from .hints import Hints
from .kmeans import kmeans
from .tree import Tree

# More micro-clusters let hints mend smaller mistakes, and each hint then reaches fewer rows.
_PER_CLUSTER, _FEWEST, _MOST = 5, 24, 1000
_FEWEST_POINTS = 5  # in an average one
# In nats: what holds a micro-cluster to its neighbours and to its first cluster, and what joining
# two clusters costs. With more, wrong hints do less harm and true ones less good.
_NEIGHBORS, _LOYALTY, _JOINING = 6.5, 1.5, 2.5
_TOO_FEW = 4.0  # for each cluster that is lacking; with more, the chains hardly move
_TRUST = 5.0  # in one hint, while none seems wrong
_SWEEPS, _CHAINS, _MOST_STATES = 16, 48, 2**20  # more lessen the chance in the result
_FIXED = 1e4


class Posterior(NamedTuple):
    micro_clusters: np.ndarray  # of each point
    draws: np.ndarray  # (micro-clusters, draws): labels, of which the first are the names'
    homes: np.ndarray  # for each name, a micro-cluster that always has it

    def together(self) -> np.ndarray:
        """The probability that each two micro-clusters are in one cluster."""
        return np.array([(self.draws == own).mean(1) for own in self.draws])


def draw_partitions(graph: Graph, labels: np.ndarray, hints: Hints, fewest: int) -> Posterior:
    """By Gibbs sampling, from ``labels`` in which each name has the cluster of its number.

    Fewer clusters than ``fewest`` are unlikely, so that joining two calls for dividing another.
    """
    cells = _micro_clusters(graph, labels)
    owners, n_names = labels[np.unique(cells, return_index=True)[1]], len(hints.names)
    count, n_clusters = len(owners), labels.max() + 1
    prior = _prior_couplings(graph, cells, owners)
    pairs, signs = hints.links()
    apart = cells[pairs[:, 0]] != cells[pairs[:, 1]]
    (left, right), signs = cells[pairs[apart]].T, signs[apart]
    votes = np.bincount(left * count + right, signs, count**2).reshape(count, count)
    seeds = np.zeros((count, n_clusters + 1 + n_clusters // 3))  # with labels for new clusters
    np.add.at(seeds, (cells[hints.seed_rows], hints.seed_labels), 1)
    homes = np.array([np.where(owners == n, seeds[:, n], -1).argmax() for n in range(n_names)], int)
    seeds[homes, np.arange(n_names)] = _FIXED

    # Moves of single micro-clusters would hardly ever carry a whole group across.
    tree = Tree.along_graph(graph, cells, count)
    parts = [renumber(tree.cut(n * n_clusters) * n_clusters + owners) for n in (2, 3)]
    n_chains = int(np.clip(_MOST_STATES // seeds.size, 2, _CHAINS))
    state, rng = np.repeat(owners[:, None], n_chains, 1), np.random.default_rng(graph.seed)
    draws, trust = [], _TRUST
    for sweep in range(_SWEEPS):
        if sweep >= _SWEEPS // 3:  # the hints that are still broken show how far to trust them
            broken = ((state[left] == state[right]) != (signs[:, None] > 0)).mean(1).sum()
            odds = (len(signs) - broken + 15) / (broken + 0.3)
            trust = float(np.clip(1.3 * np.log(odds), 0, _TRUST))
        heat = max(1, 1.5 - sweep / _SWEEPS)
        couplings, fields = (prior + trust * (votes + votes.T)) / heat, _TRUST * seeds / heat
        for units in (owners, parts[sweep % 2], np.arange(count)):
            state = _swept(state, units, couplings, fields, fewest, rng)
        if sweep >= _SWEEPS // 2:
            draws.append(state)
    return Posterior(cells, np.hstack(draws), homes)


def _micro_clusters(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Cells of the layout, cut along the clusters' borders. Slivers join a cell of their side."""
    n_clusters = labels.max() + 1
    count = np.clip(_PER_CLUSTER * n_clusters, _FEWEST, _MOST)
    count = int(min(count, max(len(graph) // _FEWEST_POINTS, min(len(graph), _FEWEST // 2))))
    cells = renumber(kmeans(graph.layout, count, graph.seed, n_init=1) * n_clusters + labels)
    sizes, owners = np.bincount(cells), labels[np.unique(cells, return_index=True)[1]]
    kept = sizes >= 0.3 * len(graph) / count
    kept[one_hot(owners).multiply(sizes[:, None]).argmax(0)] = True
    if len(loose := np.flatnonzero(~kept[cells])):
        distances = euclidean_distances(graph.layout[loose], cluster_means(graph.layout, cells))
        cells[loose] = np.where(kept & (owners == labels[loose, None]), distances, np.inf).argmin(1)
    return renumber(cells)


def _prior_couplings(graph: Graph, cells: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """What each two micro-clusters gain by being in one cluster."""
    weights = graph.cut_weights(cells)
    squares = euclidean_distances(cluster_means(graph.points, cells), squared=True).astype(float)
    np.fill_diagonal(squares, np.inf)
    nearness = (squares + 1e-30) ** -2  # for those that no edge joins
    weights += 0.05 * weights.sum(1, keepdims=True) * _shares(nearness)
    np.fill_diagonal(weights, 0)
    attraction = _NEIGHBORS * (_shares(weights) + _shares(weights).T) / 2
    members, sizes = one_hot(owners), np.bincount(owners)[owners]
    between = (members.T @ attraction @ members)[np.ix_(owners, owners)]
    repulsion = (_JOINING + between) / np.outer(sizes, sizes)
    same = owners[:, None] == owners
    return attraction + np.where(same, _LOYALTY / (sizes - 1).clip(min=1), -repulsion)


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(1, keepdims=True).clip(min=1e-300)


def _swept(
    state: np.ndarray,
    units: np.ndarray,
    couplings: np.ndarray,
    fields: np.ndarray,
    fewest: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draw a label for each unit of micro-clusters, in the chains in which it has only one."""
    members, choices = one_hot(units).T, np.arange(fields.shape[1])[:, None]
    pulls = (members @ (couplings * (units[:, None] != units))).astype(np.float32)
    fields, members = (members @ fields).astype(np.float32), members.toarray()
    state, has = state.copy(), (state[:, None] == choices).astype(np.float32)
    # Several units move at once, which is inexact and far faster.
    for block in np.array_split(rng.permutation(len(pulls)), min(6, len(pulls))):
        own = np.tensordot(members[block], has, 1)
        logits = np.tensordot(pulls[block], has, 1) + fields[block, :, None]
        unused = has.sum(0) == own  # together these labels count as one
        logits += np.float32(_TOO_FEW) * (unused & ((~unused).sum(1, keepdims=True) < fewest))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        odds /= np.where(unused, unused.sum(1, keepdims=True, dtype=np.float32), 1)
        totals = odds.cumsum(1)
        drawn = (totals < rng.random(totals[:, :1].shape, np.float32) * totals[:, -1:]).sum(1)
        whole = own.max(1) == own.sum(1)
        unit, cell = members[block].nonzero()
        state[cell] = np.where(whole[unit], drawn[unit], state[cell])
        has[cell] = state[cell, None] == choices
    return state
