"""A sample in which duplicates of a few rows do not take up most of the places."""

import numpy as np
from torch import Tensor

from .._sparse import Rows
from .source import Source, spread_rows

_ROWS_TO_LOOK_FOR_DUPLICATES = 300
_TOLERATED_SHARE_OF_DUPLICATES = 0.2  # less reads all rows once more for a slightly fuller sample


def distinct_sample(source: Source, size: int) -> tuple[np.ndarray, np.ndarray]:
    """At most ``size`` rows, and how many rows of such a sample each stands for."""
    rows = spread_rows(len(source), size)
    some = _hashes(source, rows[spread_rows(len(rows), _ROWS_TO_LOOK_FOR_DUPLICATES)])
    if len(np.unique(some)) >= (1 - _TOLERATED_SHARE_OF_DUPLICATES) * len(some):
        return rows, np.ones(len(rows))
    _, first, counts = np.unique(_hashes(source, None), return_index=True, return_counts=True)
    # Rows are drawn in proportion to their duplicates, so the frequent ones are all among them.
    priorities = counts / np.random.RandomState(0).uniform(1e-9, 1, len(first))
    order = np.argsort(-priorities, kind="stable")
    threshold = priorities[order[size]] if len(first) > size else 1.0
    chosen = order[:size][first[order[:size]].argsort()]
    return first[chosen], np.maximum(counts[chosen] / threshold, 1.0)


def _hashes(source: Source, rows: np.ndarray | None) -> np.ndarray:
    return np.concatenate([_hash_rows(chunk) for chunk in source.chunks(rows)])


def _hash_rows(rows: Rows) -> np.ndarray:
    """In integers, since sums of floats depend on a row's place in its chunk."""
    if isinstance(rows, Tensor):
        values = rows.flatten(1).cpu().numpy()
        return _mixed(values, np.arange(values.shape[1])).sum(1)
    totals = np.cumsum(_mixed(rows.values.numpy(), rows.columns.numpy()))
    return np.diff(np.append(np.uint64(0), totals)[rows.offsets.numpy()])


def _mixed(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64, on each value with its column."""
    keys = columns.astype(np.uint64) << 32 | values.view(np.uint32)
    keys = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
    keys = (keys ^ keys >> 27) * 0x94D049BB133111EB
    return keys ^ keys >> 31
