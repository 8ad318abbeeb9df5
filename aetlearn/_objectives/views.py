"""Which version of a sample DisCoder selects its code on, and which it trains on."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from .._data.batches import Batch
from .._sparse import Rows
from .base import View


@dataclass
class TwoViews:
    """``select_on`` is "same" (the paper), "clean", or "random" for a second random view.

    Where the batch has neighbours, they stand in for the samples in the selection.
    """

    view: View
    select_on: str
    symmetric: bool = False  # each view also trains on the other's codes

    @torch.no_grad()
    def __call__(self, batch: Batch, rescale: Callable[[Rows], Rows]) -> tuple[Rows | None, Rows]:
        """Return the rows to select on, or None for the same, and the rows to train on."""
        rows = rescale(batch.X)
        to_train = self.view(rows)
        if self.select_on == "same":
            return None, to_train
        partners = rows if batch.neighbors is None else rescale(batch.neighbors)
        return self.view(partners) if self.select_on == "random" else partners, to_train
