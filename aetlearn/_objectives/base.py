"""What the training loop asks of a method."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from .._data.batches import Batch
from .._sparse import Rows, SparseRows

Losses = dict[str, Tensor]
View = Callable[[Any], Any]


class Objective(nn.Module):
    """The networks of one method, and its loss.

    Each batch gets one optimiser step for each of the ``n_phases``. A phase returns what it
    minimises as "loss", and other figures for the history beside it. It changes only the
    parameters that its loss has a gradient for.
    """

    n_phases = 1
    # Set by the loop.
    half_precision = False
    n_processes = 1

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        raise NotImplementedError

    def run(self, network: Callable[..., Any], rows: Rows) -> Any:
        """Call a network in the loop's precision. Warps and losses stay in float32."""
        context: AbstractContextManager[Any] = nullcontext()
        if self.half_precision and isinstance(rows, Tensor):
            context = torch.autocast(rows.device.type, torch.bfloat16)
        with context:
            output = network(rows)
        return output if isinstance(output, SparseRows) else output.float()

    def gather(self, rows: Tensor) -> Tensor:
        """Join the rows of all processes, for a sum over the whole batch."""
        if self.n_processes == 1:
            return rows
        parts = [torch.empty_like(rows.contiguous()) for _ in range(self.n_processes)]
        dist.all_gather(parts, rows.detach().contiguous())
        # Every process computes the same loss and differentiates it by its own rows only, so
        # the gradients should be added. The factor undoes their being averaged.
        parts[dist.get_rank()] = rows.detach() + self.n_processes * (rows - rows.detach())
        return torch.cat(parts)

    def own_rows(self, gathered: Tensor) -> Tensor:
        """This process's part of what :meth:`gather` joined."""
        return gathered.chunk(self.n_processes)[dist.get_rank() if self.n_processes > 1 else 0]


@contextmanager
def statistics_for_fakes(module: nn.Module, images: bool) -> Iterator[None]:
    """Keep a batch of fakes out of batch norm's running statistics.

    Images are normalised by their own batch, or their contrast alone would give them away.
    Vectors are normalised as real ones, since nothing else bounds their scale.
    """
    kinds = nn.BatchNorm1d, nn.BatchNorm2d
    switch = "track_running_stats" if images else "training"
    norms = [m for m in module.modules() if isinstance(m, kinds) and getattr(m, switch)]
    for norm in norms:
        setattr(norm, switch, False)
    try:
        yield
    finally:
        for norm in norms:
            setattr(norm, switch, True)


def with_frozen_weights(module: nn.Module) -> Callable[[Any], Any]:
    """Call a module so that gradients pass through it but not into it."""
    state = {name: weight.detach() for name, weight in module.named_parameters()}
    return lambda rows: torch.func.functional_call(module, state, (rows,))
