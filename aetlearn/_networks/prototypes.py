"""A head for vectors in which the nearest of many prototypes decides the cluster."""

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
    """Onto axes through a centre. With ``power`` one, only the direction is kept.

    ``whitening`` follows, and changes nothing until it is set.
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
        lengths = points.norm(dim=1, keepdim=True).clamp_min(1e-12)
        return points / lengths**self.power @ self.whitening


class Prototypes(SizedByState):
    """A cluster's logit falls with the log of the distance to its nearest prototype.

    Only ratios of distances count, so tight and wide groups are told apart alike, and a row that
    is far from all clusters is sure of none.
    """

    places: Tensor
    owners: Tensor  # the cluster of each prototype
    counts: Tensor  # how many rows each stands for
    radius: Tensor  # the usual distance from a row to its prototype
    sharpness: Tensor

    def __init__(self, n_columns: int, n_clusters: int) -> None:
        super().__init__()
        self.projection = Projection(torch.zeros(n_columns), torch.zeros(n_columns, 1), 0.0)
        self.register_buffer("places", torch.zeros(n_clusters, 1))
        self.register_buffer("owners", torch.arange(n_clusters))
        self.register_buffer("counts", torch.ones(n_clusters))
        self.register_buffer("radius", torch.ones(()))
        self.register_buffer("sharpness", torch.ones(()))
        self.moves = nn.Parameter(torch.zeros(n_clusters, 1))  # in radii, so one rate suits all
        self.bias = nn.Parameter(torch.zeros(n_clusters))

    def positions(self) -> Tensor:
        return self.places + self.moves * self.radius / self.places.shape[1] ** 0.5

    def squared_distances(self, points: Tensor) -> Tensor:
        """From projected rows to each cluster's nearest prototype."""
        positions = self.positions()
        # A row for each prototype, since the CPU reduces whole rows several times faster.
        less_own = torch.addmm(positions.square().sum(1, True), positions, points.T, alpha=-2)
        far = less_own.new_full((self.bias.shape[0], points.shape[0]), 1e30)  # for an empty cluster
        least = far.scatter_reduce(0, self.owners[:, None].expand_as(less_own), less_own, "amin")
        return (least.T + points.square().sum(1, keepdim=True)).contiguous().clamp_min(0)

    def forward(self, rows: Tensor) -> Tensor:
        squares = self.squared_distances(self.projection(rows)) + (self.radius / 2) ** 2
        return self.bias - self.sharpness * squares.log()
