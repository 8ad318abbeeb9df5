"""A batch of sparse rows, as the data layer hands it to the networks."""

from typing import NamedTuple

import torch
from torch import Tensor


class SparseRows(NamedTuple):
    """Row ``i`` holds the entries ``offsets[i]:offsets[i + 1]`` of ``columns`` and ``values``."""

    offsets: Tensor
    columns: Tensor
    values: Tensor

    @property
    def n_rows(self) -> int:
        return len(self.offsets) - 1

    def with_unit_norm(self) -> "SparseRows":
        """Scale each row to length one. An empty row stays empty."""
        # output_size spares a GPU the wait for the sum of the lengths.
        rows = torch.repeat_interleave(self.offsets.diff(), output_size=len(self.values))
        squares = self.values.new_zeros(self.n_rows).index_add_(0, rows, self.values.square())
        return self._replace(values=self.values * squares.clamp_min(1e-30).rsqrt()[rows])


Rows = Tensor | SparseRows


def concatenate(first: Rows, second: Rows) -> Rows:
    """Put the rows of one batch after those of another of the same kind."""
    if isinstance(first, Tensor):
        assert isinstance(second, Tensor)
        return torch.cat([first, second])
    assert isinstance(second, SparseRows)
    return SparseRows(
        torch.cat([first.offsets, second.offsets[1:] + len(first.values)]),
        torch.cat([first.columns, second.columns]),
        torch.cat([first.values, second.values]),
    )
