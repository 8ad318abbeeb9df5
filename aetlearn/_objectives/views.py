"""Which version of a sample DisCoder selects its code on, and which it trains on."""

from collections.abc import Callable

import torch
from torch import nn

from .._data.batches import Batch
from .._sparse import Rows
from .base import View


class TwoViews(nn.Module):
    """``select_on`` is "same" (the paper), "clean", or "random" for a second random view.

    Where the batch has neighbours, they stand in for the samples in the selection.
    """

    def __init__(self, view: View, select_on: str, symmetric: bool) -> None:
        super().__init__()
        self.view = view
        self.select_on = select_on
        self.symmetric = symmetric  # each view also trains on the other's codes

    @torch.no_grad()
    def forward(self, batch: Batch, rescale: Callable[[Rows], Rows]) -> tuple[Rows | None, Rows]:
        """Return the rows to select on, or None for the same, and the rows to train on."""
        rows = rescale(batch.X)
        to_train = self.view(rows)
        if self.select_on == "same":
            return None, to_train
        partners = rows if batch.neighbors is None else rescale(batch.neighbors)
        return self.view(partners) if self.select_on == "random" else partners, to_train
