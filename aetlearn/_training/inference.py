"""Running a fitted network over many rows."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from .._data.source import Source, send_rows
from .._sparse import Rows

# Fewer rows take other kernels on a CPU, whose rounding fails scikit-learn's check that a row
# gives the same alone as in a batch. More make the prediction of one row slower.
_MIN_ROWS = 4
# From 16 × 16, to which tiny images are enlarged, padding a row on its own would double its cost.
_TOO_LARGE_TO_PAD = 16 * 16


def chunk_size(source: Source, device: torch.device) -> int:
    """A power of two. The host waits for a GPU after each chunk, so a GPU gets few large ones."""
    values, max_rows = (2**22, 8192) if device.type == "cuda" else (2**18, 256)
    return int(np.clip(2 ** (values // source.values_per_row).bit_length() // 2, 8, max_rows))


def device_chunks(
    source: Source, device: torch.device, rows: np.ndarray | None = None, size: int | None = None
) -> Iterator[Rows]:
    chunks = source.chunks(rows, size or chunk_size(source, device))
    return (send_rows(chunk, device) for chunk in chunks)


@torch.no_grad()
def outputs_of(
    network: Callable[[Rows], Tensor],
    source: Source,
    device: torch.device,
    rows: np.ndarray | None = None,
) -> np.ndarray:
    """Stack the network's outputs, holding no more than them and one chunk in memory.

    Kernels round differently at different batch sizes, and duplicate rows must stay equal. So
    every chunk is padded to one size. For a whole source it is the smallest power of two that
    fits. For given ``rows`` it is fixed, since the random views behind a score depend on it.
    """
    if rows is None and len(source) == 1:  # a fast path for serving single rows
        size = _MIN_ROWS if source.values_per_row < _TOO_LARGE_TO_PAD else 1
        row = _padded(send_rows(source.read(np.arange(1)), device), size)
        return refuse_nan(network(row).cpu().numpy()[:1].copy())
    size = chunk_size(source, device)
    if rows is None:
        rows = np.arange(len(source))
        size = min(size, max(_MIN_ROWS, 2 ** (len(rows) - 1).bit_length()))
    result, start = np.empty(0), 0
    for chunk in device_chunks(source, device, rows, size):
        count = min(size, len(rows) - start)
        output = network(_padded(chunk, size))[:count].cpu().numpy()
        if not start:
            result = np.empty((len(rows), *output.shape[1:]), output.dtype)
        result[start : start + count] = output
        start += count
    return refuse_nan(result)


def _padded(chunk: Rows, size: int) -> Rows:
    if not isinstance(chunk, Tensor) or len(chunk) == size:
        return chunk
    if len(chunk) == 1:  # one call, for low latency
        return torch.cat([chunk] * size)
    return torch.cat([chunk, chunk[:1].expand(size - len(chunk), *chunk.shape[1:])])


def refuse_nan(result: np.ndarray) -> np.ndarray:
    if np.isnan(result.max(initial=0)):
        raise ValueError("The network gives NaN. Its weights are damaged, or X is far too large.")
    return result
