"""The batches of an epoch."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._sparse import Rows
from .source import Source, read_ahead, send, send_rows


class Batch(NamedTuple):
    """The input of one training step. Which parts are present depends on the method."""

    X: Rows
    y: Tensor | None = None  # the classes of ``labeled`` if that is present, and else of X
    labeled: Rows | None = None
    neighbors: Rows | None = None  # for each row of X, one of its nearest neighbours
    initial_labels: Tensor | None = None  # for each row of X, its initial pseudo-label, or -1


@dataclass
class Batches:
    """Shuffled batches of nearly equal size that cover every row."""

    source: Source
    batch_size: int
    device: torch.device
    y: np.ndarray | None = None
    labeled_rows: np.ndarray | None = None  # a sample of them joins each batch
    neighbor_rows: np.ndarray | None = None  # (n_rows, n_neighbors)
    initial_labels: np.ndarray | None = None
    rows: np.ndarray | None = None  # those to cover, if not all

    def __len__(self) -> int:
        n_rows = len(self.source if self.rows is None else self.rows)
        # Batch norm needs two rows, so three rows at batch_size=2 make one batch.
        return max(1, min(-(-n_rows // self.batch_size), n_rows // 2))

    def epoch(self, seed: int, rank: int = 0, n_processes: int = 1) -> Iterator[Batch]:
        """Yield this process's shard of each batch. The seed fixes the order."""
        order = np.random.default_rng(seed).permutation(
            np.arange(len(self.source)) if self.rows is None else self.rows
        )
        rng = np.random.default_rng([seed, rank])

        def shard(rows: np.ndarray) -> np.ndarray:
            # All processes need equally many rows, so the first few may come twice.
            each = max(2, -(-len(rows) // n_processes))
            return np.resize(rows, (n_processes, each))[rank]

        shards = map(shard, np.array_split(order, len(self)))
        if self.device.type == "cpu":  # a reading thread would only take a core from training
            return (self._read(rows, rng) for rows in shards)
        return read_ahead(lambda rows: self._read(rows, rng), shards)

    def _read(self, rows: np.ndarray, rng: np.random.Generator) -> Batch:
        def read(rows: np.ndarray) -> Rows:
            return send_rows(self.source.read(rows), self.device)

        def labels(values: np.ndarray) -> Tensor:
            # torch's losses refuse int32, which is the default of NumPy 1 on Windows.
            return send(torch.from_numpy(values).long(), self.device)

        batch = Batch(read(rows))
        if self.neighbor_rows is not None:
            picks = rng.integers(self.neighbor_rows.shape[1], size=len(rows))
            batch = batch._replace(neighbors=read(self.neighbor_rows[rows, picks]))
        if self.initial_labels is not None:
            batch = batch._replace(initial_labels=labels(self.initial_labels[rows]))
        if self.labeled_rows is not None:
            count = max(2, min(len(rows) // 2, len(self.labeled_rows)))
            rows = rng.choice(self.labeled_rows, count, replace=count > len(self.labeled_rows))
            batch = batch._replace(labeled=read(rows))
        if self.y is not None:
            batch = batch._replace(y=labels(self.y[rows]))
        return batch
