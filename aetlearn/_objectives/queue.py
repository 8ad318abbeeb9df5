"""A FIFO queue of an encoder's most recent outputs."""

import torch
from torch import Tensor, nn


class Queue(nn.Module):
    """Holds the last ``size`` rows, and for each a log-weight: 0, or -inf while it is empty."""

    rows: Tensor
    log_weights: Tensor

    def __init__(self, size: int, row_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(size, *row_shape))
        self.register_buffer("log_weights", torch.full((size,), -torch.inf))

    def push(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Add a batch. Return the rows to sum over, which include all of it, and their weights."""
        size = len(self.rows)
        kept = max(size, len(rows))
        rows_now = torch.cat([rows.detach(), self.rows])[:kept]
        weights_now = torch.cat([rows.new_zeros(len(rows)), self.log_weights])[:kept]
        self.rows.copy_(rows_now[:size])
        self.log_weights.copy_(weights_now[:size])
        return rows_now, weights_now
