"""What the training loop asks of a method."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from .._data.batches import Batch
from .._sparse import Rows, SparseRows

Losses = dict[str, Tensor]


class Objective(nn.Module):
    """The networks of one method, and its loss.

    A subclass keeps the encoder that it is given as ``self.encoder``, adds networks of its own,
    and writes :meth:`forward`. All their weights are trained, saved and checkpointed.

    Attributes
    ----------
    n_phases : int
        How many optimiser steps a batch gets: 1, or 2 for a method with an adversary. A phase
        changes only the weights that its loss has a gradient for.
    """

    n_phases = 1
    # Set by the loop.
    half_precision = False
    half_dtype = torch.bfloat16
    n_processes = 1

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        """Compute the loss of a batch.

        Parameters
        ----------
        batch : named tuple
            ``batch.X`` holds the rows on the training device, in the input's units. Images are
            ``(n, channels, height, width)``, and ``self.encoder.rescale`` brings them to 0..1.
        phase : int, default=0
            Which of the ``n_phases`` steps this is.

        Returns
        -------
        losses : dict of scalar Tensors
            "loss" is minimised. Any others are recorded in ``history_``.
        """
        raise NotImplementedError

    def run(self, network: Callable[..., Any], rows: Rows) -> Any:
        """Call a network in the fit's precision, and return float32 for the loss."""
        context: AbstractContextManager[Any] = nullcontext()
        if self.half_precision and isinstance(rows, Tensor):
            context = torch.autocast(rows.device.type, self.half_dtype)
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
        """Return this process's shard of what :meth:`gather` joined."""
        return gathered.chunk(self.n_processes)[dist.get_rank() if self.n_processes > 1 else 0]


def with_frozen_weights(module: nn.Module) -> Callable[[Any], Any]:
    """Call a module so that gradients pass through it but not into it."""
    state = {name: weight.detach() for name, weight in module.named_parameters()}
    return lambda rows: torch.func.functional_call(module, state, (rows,))
