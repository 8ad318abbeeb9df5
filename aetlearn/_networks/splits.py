"""A head that adds clusters to those of any other head."""

from typing import Any

import torch
from torch import Tensor, nn


class SplitHead(nn.Module):
    """A gate shares the rows of one cluster, or of all, between it and new clusters.

    The gate's first output stands for the old cluster. Its winner inherits the old logit, so no
    other row changes sides.
    """

    def __init__(
        self, head: nn.Module, gate: nn.Module, parent: int | None, n_old: int, n_new: int
    ) -> None:
        super().__init__()
        self.head, self.gate, self.parent = head, gate, parent
        self.bias = nn.Parameter(torch.zeros(n_old + n_new))

    def forward(self, code: Any) -> Tensor:
        logits, shares = self.head(code), self.gate(code)
        shares = shares - shares.amax(1, keepdim=True)
        start, stop = (0, None) if self.parent is None else (self.parent, self.parent + 1)
        parents = logits[:, start:stop]
        kept = logits.slice_scatter(parents + shares[:, :1], 1, start, stop)
        return torch.cat([kept, parents.amax(1, keepdim=True) + shares[:, 1:]], 1) + self.bias
