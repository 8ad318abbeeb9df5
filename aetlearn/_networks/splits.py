"""A head that adds clusters to those of any other head."""

from typing import Any

import torch
from torch import Tensor, nn


class SplitHead(nn.Module):
    """Sends rows of the ``parent`` cluster, or with None of all clusters, to new clusters.

    ``gate`` is a classifier whose output 0 keeps a row's cluster, and whose other outputs are the
    new clusters. Its best output gets the parent's logit, so rows of other clusters do not move.
    """

    def __init__(
        self, head: nn.Module, gate: nn.Module, parent: int | None, n_old: int, n_new: int
    ) -> None:
        super().__init__()
        self.head, self.gate, self.parent = head, gate, parent
        self.bias = nn.Parameter(torch.zeros(n_old + n_new))

    def forward(self, code: Any) -> Tensor:
        logits, offsets = self.head(code), self.gate(code)
        offsets = offsets - offsets.amax(1, keepdim=True)
        start, stop = (0, None) if self.parent is None else (self.parent, self.parent + 1)
        parents = logits[:, start:stop]
        kept = logits.slice_scatter(parents + offsets[:, :1], 1, start, stop)
        return torch.cat([kept, parents.amax(1, keepdim=True) + offsets[:, 1:]], 1) + self.bias
