"""One score for partitions of the same points, whoever proposed them.

It is a weighted sum of five measures: the graph's ``modularity``, the log of its ``cut`` ratio, the
``valley`` of density along the borders, and the likelihood under Gaussians with their ``own``
covariances and under Gaussians with a ``shared`` one. Each is corrected for chance, so one large
cluster with tiny ones beside it gains nothing. ``python -m benchmarks.bench fit choice`` fits the
weights.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from .gaussians import log_likelihood, shared_log_likelihood
from .geometry import Geometry
from .graph import Graph

WEIGHTS = {"modularity": 65.0, "cut": -9.0, "valley": 53.0, "own": 25.8, "shared": 3.0}

# A cut below this share of a random one counts as none. Less lets a single edge decide.
_NEGLIGIBLE_CUT = 0.02
_NEIGHBORS_FOR_RADIUS = 4
_WEIGHT_OF_GIVEN_SHARES = 200.0  # so high that the sizes that a user asks for outweigh all else


def scores(
    geometry: Geometry, partitions: Sequence[np.ndarray], shares: np.ndarray | None = None
) -> np.ndarray:
    """Higher is better. ``shares`` are the sizes that the clusters should have, in any order."""
    result = np.array([weighted_sum(measures(geometry, each), WEIGHTS) for each in partitions])
    if shares is not None:
        result -= [_WEIGHT_OF_GIVEN_SHARES * _divergence(each, shares) for each in partitions]
    return result


def weighted_sum(measured: dict[str, float], weights: dict[str, float]) -> float:
    return sum(weight * measured[name] for name, weight in weights.items())


def measures(geometry: Geometry, labels: np.ndarray) -> dict[str, float]:
    """The labels are numbered consecutively."""
    shared = shared_log_likelihood(geometry.plain.points, labels)
    return graph_measures(geometry, labels) | {"shared": shared}


def graph_measures(geometry: Geometry, labels: np.ndarray) -> dict[str, float]:
    """Those that are cheap however many columns there are."""
    inside, by_chance = _weight_inside(geometry.plain, labels)
    gain = log_likelihood(geometry.components, labels) - geometry.log_likelihood
    return {
        "modularity": inside - by_chance,
        "cut": float(np.log(cut_ratio(geometry.whitened, labels) + _NEGLIGIBLE_CUT)),
        "valley": _valley(geometry.plain, labels),
        # Compressed, since the likelihood of clusters with a singular covariance has no bound.
        "own": float(np.arcsinh(gain)),
    }


def cut_ratio(graph: Graph, labels: np.ndarray) -> float:
    """The weight between the clusters, over that between random ones of the same sizes."""
    inside, by_chance = _weight_inside(graph, labels)
    return (1 - inside + 1e-9) / (1 - by_chance + 1e-9)


def _weight_inside(graph: Graph, labels: np.ndarray) -> tuple[float, float]:
    edges = graph.edges
    inside = edges.data @ (labels[edges.row] == labels[edges.col])
    return float(inside), float(np.square(np.bincount(labels[edges.row], edges.data)).sum())


def _valley(graph: Graph, labels: np.ndarray) -> float:
    """The mean log distance to neighbours along the borders, less that of all points."""
    radii = graph.distances[:, :_NEIGHBORS_FOR_RADIUS].mean(1, dtype=np.float64)
    log_radii = np.log(radii + np.median(radii) / 10 + 1e-12)
    log_radii -= log_radii.mean()
    edges = graph.edges
    cut = edges.data * (labels[edges.row] != labels[edges.col])
    # With a pseudo-edge at a low density, since no edge joins well separated clusters.
    return float((cut @ log_radii[edges.row] + 2e-4 * log_radii.std()) / (cut.sum() + 1e-4))


def _divergence(labels: np.ndarray, shares: np.ndarray) -> float:
    sizes = np.bincount(labels, minlength=len(shares)) + 0.5
    return float(rel_entr(np.sort(shares) / shares.sum(), np.sort(sizes) / sizes.sum()).sum())
