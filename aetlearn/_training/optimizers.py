"""The optimisers that have names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .._networks.layers import ConvUnit, DenseUnit

OPTIMIZERS = ("muon", "adamw", "adam", "sgd")

_MUON_MOMENTUM = 0.8
_MUON_RATE_FACTOR = 30.0


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for groups marked "scale_free", and AdamW for the others.

    Batch norm makes such a weight's length irrelevant, so it is held fixed in place of decay.
    """

    half_precision = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"] if group.get("scale_free") else ():
                if weight.grad is not None:
                    self._turn(weight, weight.grad, group["lr"] * _MUON_RATE_FACTOR)
                    weight.grad = None  # so that AdamW passes it over
        return super().step(closure)

    def _turn(self, weight: Tensor, gradient: Tensor, rate: float) -> None:
        state = self.state[weight]
        if not state:
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        momentum = state["momentum"].mul_(_MUON_MOMENTUM).add_(gradient)
        direction = gradient.add(momentum, alpha=_MUON_MOMENTUM).flatten(1)
        direction = _orthogonalize(direction.bfloat16() if self.half_precision else direction)
        weight.mul_(len(weight) ** 0.5 / weight.norm())
        weight.sub_(direction.reshape(weight.shape), alpha=rate)


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Three Newton-Schulz steps, which bring the singular values near one."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


def make_optimizer(
    optimizer: str | Callable[..., torch.optim.Optimizer],
    module: nn.Module,
    learning_rate: float,
    weight_decay: float,
    half_precision: bool,
) -> torch.optim.Optimizer:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    options: dict[str, Any] = {"lr": learning_rate, "weight_decay": weight_decay}
    if callable(optimizer):
        return optimizer(weights, **options)
    if optimizer == "sgd":
        return torch.optim.SGD(weights, momentum=0.9, nesterov=True, **options)
    options["fused"] = True
    if optimizer != "muon":
        return (torch.optim.Adam if optimizer == "adam" else torch.optim.AdamW)(weights, **options)
    units = [unit for unit in module.modules() if isinstance(unit, ConvUnit | DenseUnit)]
    scale_free = {id(unit[0].weight) for unit in units}
    groups = [
        {"params": [w for w in weights if (id(w) in scale_free) == flag], "scale_free": flag}
        for flag in (False, True)
    ]
    muon = Muon(groups, **options)
    muon.half_precision = half_precision
    return muon
