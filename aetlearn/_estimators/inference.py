"""Running a fitted network over many rows."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from .._data.source import Source, send_rows
from .._networks.encoder import Encoder
from .._sparse import Rows, SparseRows


def chunk_size(source: Source, device: torch.device) -> int:
    values = 2**22 if device.type == "cuda" else 2**18
    return int(np.clip(2 ** (values // source.values_per_row).bit_length() // 2, 8, 256))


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
    """Stack the network's outputs, holding no more than them and one chunk in memory."""
    total = len(source) if rows is None else len(rows)
    size, start = chunk_size(source, device), 0
    result = np.empty(0)
    for chunk in device_chunks(source, device, rows, size):
        count = min(size, total - start)
        if isinstance(chunk, Tensor):
            # Kernels round differently at different batch sizes, so every chunk has the same.
            chunk = torch.cat([chunk, chunk[:1].expand(size - count, *chunk.shape[1:])])
        output = network(chunk)[:count].cpu().numpy()
        if not start:
            result = np.empty((total, *output.shape[1:]), output.dtype)
        result[start : start + count] = output
        start += count
    return result


def scaled_rows(encoder: Encoder, source: Source, rows: np.ndarray) -> np.ndarray | sp.csr_array:
    """Flat points in the units that views work in."""
    points = encoder.rescale(send_rows(source.read(rows), next(encoder.buffers()).device))
    if not isinstance(points, SparseRows):
        return points.flatten(1).cpu().numpy()
    offsets, columns, values = (part.cpu().numpy() for part in points)
    return sp.csr_array((values, columns, offsets), (len(rows), columns.max(initial=0) + 1))
