"""Starting a head of prototypes as a partition."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import nn

from .._clustering.graph import one_hot
from .._clustering.partition import Partition
from .._clustering.prototypes import PrototypeSet
from .._networks.prototypes import Prototypes
from .._sampling import Sample
from .._training.run import TrainingRun

_ROWS_TO_CALIBRATE = 2000
# The bounds of the inverse temperature. Below, a row that lies on a prototype would get a low
# probability. Above, training would have no gradient.
_SHARPNESS = 4.0, 100.0
_SMOOTHING = 1e-3  # of the votes, or a row midway between clear clusters would be certain of one


def start_prototypes(head: nn.Module, sample: Sample, first: Partition, run: TrainingRun) -> None:
    """``first`` covers the sample's regular rows, and perhaps its frequent ones."""
    assert isinstance(head, Prototypes) and isinstance(sample.descriptor, nn.Sequential)
    labels = np.pad(first.labels, (0, len(sample.whole) - len(first.labels)), constant_values=-1)
    found = run.processes.broadcast(sample.prototypes(labels))
    whitening = {"whitening": torch.from_numpy(found.whitening)}
    head.projection.load_state_dict(sample.descriptor[-1].state_dict() | whitening)
    graph = sample.geometry(first.n_clusters).plain
    votes = graph.transitions @ one_hot(labels[: len(graph)], first.n_clusters)
    place_prototypes(head, found, graph.points @ found.whitening, votes)


@torch.no_grad()
def place_prototypes(
    head: Prototypes, prototypes: PrototypeSet, points: np.ndarray, votes: sp.csr_array
) -> None:
    """Probabilities are calibrated to the neighbours' ``votes`` at the projected ``points``."""
    state = {
        "places": prototypes.centroids,
        "owners": prototypes.clusters,
        "counts": prototypes.counts,
        "moves": np.zeros_like(prototypes.centroids),
    }
    head.load_state_dict(head.state_dict() | {k: torch.as_tensor(v) for k, v in state.items()})

    rows = np.random.RandomState(0).permutation(len(points))[:_ROWS_TO_CALIBRATE]
    sample = torch.as_tensor(points[rows], device=head.places.device)
    squares = head.squared_distances(sample).cpu().double().numpy()
    # The second term is where float32 no longer tells distances apart.
    radius = np.sqrt(np.median(squares.min(1)) + 1e-6 * np.square(points).sum(1).mean() + 1e-20)
    logs, targets = np.log(squares + (radius / 2) ** 2), votes[rows].toarray()
    targets += _SMOOTHING / targets.shape[1]

    def cross_entropy(sharpness: float) -> float:
        return -float((targets * log_softmax(-sharpness * logs, axis=1)).sum())

    head.radius.fill_(radius)
    head.sharpness.fill_(
        minimize_scalar(cross_entropy, bounds=_SHARPNESS, options={"xatol": 0.5}).x
    )
