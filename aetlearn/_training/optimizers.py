"""The optimisers that ``optimizer`` can name."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from .._networks.layers import ConvUnit, DenseUnit

OPTIMIZERS = ("muon", "adamw", "adam", "sgd")

_MUON_MOMENTUM = 0.8
_MUON_RATE_FACTOR = 30.0
_NEWTON_SCHULZ_STEPS = 3
# What a GPU is estimated to compute while Python launches the kernels of one more stack. Higher
# values trade launches for arithmetic on padding.
_FLOPS_WORTH_A_STACK = {torch.bfloat16: 2e10, torch.float32: 1e9}


class Muon(torch.optim.AdamW):
    """Orthogonalised momentum for groups marked "scale_free", and AdamW for the others.

    Batch norm makes such a weight's norm irrelevant, so the norm is fixed in place of weight decay.
    """

    half_precision = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            weights = [w for w in group["params"] if group.get("scale_free") and w.grad is not None]
            for stack in self._stacks_of(weights):
                self._update(stack, group["lr"] * _MUON_RATE_FACTOR)
        return super().step(closure)

    def _update(self, stack: "_Stack", rate: float) -> None:
        # A gradient scaler sets this on a fused optimiser. Branching on it would make a GPU wait.
        found_inf = getattr(self, "found_inf", None)
        overflow = None if found_inf is None else found_inf > 0
        for weight, slot in zip(stack.weights, stack.slots, strict=True):
            state, gradient = self.state[weight], weight.grad
            assert gradient is not None
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            if overflow is not None:
                gradient.masked_fill_(overflow, 0)
            momentum = state["momentum"]
            torch.add(gradient, momentum, alpha=_MUON_MOMENTUM, out=momentum)
            torch.add(gradient, momentum, alpha=_MUON_MOMENTUM, out=slot)
            weight.grad = None  # so that AdamW skips it
        if overflow is not None:
            stack.matrices.masked_fill_(overflow, 0)
        stack.matrices.copy_(_orthogonalize(stack.matrices))
        norms = torch.stack([weight.norm() for weight in stack.weights])
        for weight, slot, factor in zip(
            stack.weights, stack.slots, stack.norms / norms, strict=True
        ):
            weight.mul_(factor).sub_(slot, alpha=rate)

    def _stacks_of(self, weights: list[Tensor]) -> list["_Stack"]:
        key = tuple(map(id, weights))  # each phase of a step has weights of its own
        if key not in self._stacks:
            dtype = torch.bfloat16 if self.half_precision else torch.float32
            self._stacks[key] = [_Stack(group, dtype) for group in _group(weights, dtype)]
        return self._stacks[key]

    @cached_property
    def _stacks(self) -> dict[tuple[int, ...], list["_Stack"]]:
        return {}


class _Stack:
    """A buffer for the updates of several weights, as wide matrices zero-padded to one shape.

    The padding does not affect the orthogonalisation.
    """

    def __init__(self, weights: list[Tensor], dtype: torch.dtype) -> None:
        self.weights = weights
        self.norms = weights[0].new_tensor([len(weight) ** 0.5 for weight in weights])
        self.matrices = weights[0].new_zeros(len(weights), *_padded_shape(weights), dtype=dtype)
        self.slots = []  # views of the matrices, in the weights' shapes
        for weight, matrix in zip(weights, self.matrices, strict=True):
            short, long = _padded_shape([weight])
            slot = matrix[:short, :long] if len(weight) == short else matrix[:short, :long].T
            # Any order of the columns will do, and this is that of channels-last weights.
            self.slots.append(slot.unflatten(1, weight.movedim(1, -1).shape[1:]).movedim(-1, 1))


def _padded_shape(weights: list[Tensor]) -> tuple[int, int]:
    sides = [sorted((len(weight), weight.numel() // len(weight))) for weight in weights]
    return max(short for short, _ in sides), max(long for _, long in sides)


def _flops(weights: list[Tensor]) -> int:
    short, long = _padded_shape(weights)
    return len(weights) * _NEWTON_SCHULZ_STEPS * 2 * short**2 * (2 * long + short)


def _group(weights: list[Tensor], dtype: torch.dtype) -> list[list[Tensor]]:
    """Group weights of equal shape, and others if padding costs less than a separate stack."""
    groups: list[list[Tensor]] = []
    for weight in sorted(weights, key=lambda weight: _padded_shape([weight]), reverse=True):
        saved = 0 if weight.is_cpu else _FLOPS_WORTH_A_STACK[dtype]
        last = groups[-1] if groups else None
        if last and _flops([*last, weight]) <= _flops(last) + _flops([weight]) + saved:
            last.append(weight)
        else:
            groups.append([weight])
    return groups


def _orthogonalize(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring the singular values of each wide matrix near one."""
    matrices = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = torch.bmm(matrices, matrices.mT)
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def make_optimizer(
    optimizer: str | Callable[..., torch.optim.Optimizer],
    module: nn.Module,
    learning_rate: float,
    weight_decay: float,
    half_precision: bool,
) -> torch.optim.Optimizer:
    """``half_precision`` lets Muon use bfloat16. In float16 its gradients would underflow."""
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


def load_optimizers() -> None:
    """Make torch import its compiler, as it does for a process's first optimiser. That is slow."""
    torch.optim.SGD([torch.zeros(1)])
