"""A head of prototypes: it starts as a partition, and keeps what training gains on that."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import nn

from .._clustering.components import whitening_axes
from .._clustering.geometry import Geometry
from .._clustering.graph import one_hot
from .._clustering.partition import Partition
from .._clustering.prototypes import Centres, prototypes_of
from .._config import ClustererConfig
from .._data.batches import Batches
from .._networks.prototypes import Prototypes
from .._objectives.categorical import CategoricalDisCoder
from .._training.run import TrainingRun
from .keeping import undone_if_worse
from .sampling import Sample

_ROWS_TO_CALIBRATE = 2000
# The least keeps a row that lies on a prototype sure of it. Beyond the most, training has no
# gradient.
_SHARPNESS = 4.0, 100.0
_DOUBT = 1e-3  # in unanimous votes, or a row midway between clear groups would be sure of one


def fit_prototypes(
    objective: CategoricalDisCoder,
    config: ClustererConfig,
    batches: Batches,
    sample: Sample,
    geometry: Geometry,
    first: Partition,
    run: TrainingRun,
) -> None:
    """``first`` covers the points of the geometry, and after them any piles."""
    encoder, n_points = objective.encoder, len(geometry)
    head, descriptor = encoder.head, sample.representation.descriptor
    assert isinstance(head, Prototypes) and isinstance(descriptor, nn.Sequential)
    points = np.concatenate([geometry.plain.points, sample.piles.points])[: len(first.rows)]
    whitening = run.processes.broadcast(whitening_axes(points, first.labels))
    head.projection.load_state_dict(
        descriptor[-1].state_dict() | {"whitening": torch.from_numpy(whitening)}
    )
    points = points @ whitening
    centres = run.processes.broadcast(prototypes_of(points, first.labels, first.weights, run.seed))
    members = one_hot(first.labels[:n_points], first.n_clusters)
    place_prototypes(head, centres, points[:n_points], geometry.plain.transitions @ members)
    with undone_if_worse(encoder, geometry, batches.source, first.rows, run):
        run.train(objective, batches, config)


@torch.no_grad()
def place_prototypes(
    head: Prototypes, centres: Centres, points: np.ndarray, votes: sp.csr_array
) -> None:
    """The head becomes as sure of the projected ``points`` as their neighbours' ``votes`` are."""
    parts = dict(zip(Centres._fields, map(torch.as_tensor, centres), strict=True))
    head.load_state_dict(head.state_dict() | parts | {"moves": torch.zeros(centres.places.shape)})

    rows = np.random.RandomState(0).permutation(len(points))[:_ROWS_TO_CALIBRATE]
    sample = torch.as_tensor(points[rows], device=head.places.device)
    squares = head.squared_distances(sample).cpu().double().numpy()
    # The second term is where float32 no longer tells distances apart.
    radius = np.sqrt(np.median(squares.min(1)) + 1e-6 * np.square(points).sum(1).mean() + 1e-20)
    logs, targets = np.log(squares + (radius / 2) ** 2), votes[rows].toarray()
    targets += _DOUBT / targets.shape[1]

    def cross_entropy(sharpness: float) -> float:
        return -float((targets * log_softmax(-sharpness * logs, axis=1)).sum())

    head.radius.fill_(radius)
    head.sharpness.fill_(
        minimize_scalar(cross_entropy, bounds=_SHARPNESS, options={"xatol": 0.5}).x
    )
