"""A nearest-prototype head for vectors, with several prototypes for each cluster."""

from typing import Any

import torch
from torch import Tensor, nn


class SizedByState(nn.Module):
    """A module whose sizes come from the data, and so are taken from the state that it loads."""

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_take_sizes)


def _take_sizes(module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name, own in (
        *module.named_buffers(recurse=False),
        *module.named_parameters(recurse=False),
    ):
        shape = state.get(prefix + name, own).shape
        if shape != own.shape and len(shape) == own.ndim:
            own.data = own.new_empty(shape)


class Projection(SizedByState):
    """Subtract the mean, ``centre``, and project onto ``axes``. ``power`` 1 L2-normalises.

    ``whitening`` is applied last, and is the identity until it is set.
    """

    centre: Tensor
    axes: Tensor
    power: Tensor
    whitening: Tensor

    def __init__(self, centre: Tensor, axes: Tensor, power: float) -> None:
        super().__init__()
        self.register_buffer("centre", centre)
        self.register_buffer("axes", axes)
        self.register_buffer("power", torch.tensor(power))
        self.register_buffer("whitening", torch.eye(axes.shape[1]))

    def forward(self, rows: Tensor) -> Tensor:
        points = (rows - self.centre) @ self.axes
        norms = points.norm(dim=1, keepdim=True).clamp_min(1e-12)
        return points / norms**self.power @ self.whitening


class Prototypes(SizedByState):
    """A cluster's logit falls with the log of the distance to its nearest prototype.

    Only ratios of distances count, so tight and wide clusters are separated equally well, and a
    row far from all clusters gets nearly uniform probabilities.
    """

    places: Tensor  # the initial position of each prototype
    owners: Tensor  # the cluster of each prototype
    counts: Tensor  # how many rows each stands for
    radius: Tensor  # the typical distance from a row to its prototype
    sharpness: Tensor  # the inverse temperature

    def __init__(self, n_columns: int, n_clusters: int) -> None:
        super().__init__()
        self.projection = Projection(torch.zeros(n_columns), torch.zeros(n_columns, 1), 0.0)
        self.register_buffer("places", torch.zeros(n_clusters, 1))
        self.register_buffer("owners", torch.arange(n_clusters))
        self.register_buffer("counts", torch.ones(n_clusters))
        self.register_buffer("radius", torch.ones(()))
        self.register_buffer("sharpness", torch.ones(()))
        self.moves = nn.Parameter(torch.zeros(n_clusters, 1))  # learned offsets, in radii
        self.bias = nn.Parameter(torch.zeros(n_clusters))

    def positions(self) -> Tensor:
        return self.places + self.moves * self.radius / self.places.shape[1] ** 0.5

    def squared_distances(self, points: Tensor) -> Tensor:
        """From projected rows to each cluster's nearest prototype."""
        positions = self.positions()
        # A row for each prototype, since the CPU reduces whole rows several times faster.
        partial = torch.addmm(positions.square().sum(1, True), positions, points.T, alpha=-2)
        empty = partial.new_full((self.bias.shape[0], points.shape[0]), 1e30)  # if no prototype
        nearest = empty.scatter_reduce(0, self.owners[:, None].expand_as(partial), partial, "amin")
        return (nearest.T + points.square().sum(1, keepdim=True)).contiguous().clamp_min(0)

    def forward(self, rows: Tensor) -> Tensor:
        squares = self.squared_distances(self.projection(rows)) + (self.radius / 2) ** 2
        return self.bias - self.sharpness * squares.log()
