"""A neighbour embedding in few dimensions, where curved groups become compact."""

import numpy as np
import scipy.sparse as sp
import torch

_N_DIMENSIONS = 8  # two would force unrelated groups to touch
_N_STEPS = 100  # more gain nothing on the benchmarks
_N_ATTRACTING, _N_REPELLING = 4, 8  # points drawn for each point in a step
_REPULSION = 2.5  # more splits large clusters, and less merges near ones
_DRAWS_KEPT = 64


def neighbor_layout(weights: sp.csr_array, points: np.ndarray, seed: int) -> np.ndarray:
    """UMAP's forces under a Cauchy kernel, on all points at once, from principal components."""
    n_rows, rng = len(points), np.random.default_rng(seed)
    centred = points - points.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_N_DIMENSIONS]
    start = 0.01 * rng.standard_normal((n_rows, _N_DIMENSIONS))
    start[:, : axes.shape[1]] += 3 * centred @ axes / max((centred @ axes[:, 0]).std(), 1e-30)
    positions, neighbors = torch.tensor(start, dtype=torch.float32), _draw_neighbors(weights, rng)

    def offsets_from(rows: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        offsets = positions - positions.index_select(0, torch.from_numpy(rows.ravel())).view(
            *rows.shape, _N_DIMENSIONS
        )
        return offsets, offsets.square().sum(2, keepdim=True)

    for step in range(_N_STEPS):
        offsets, squares = offsets_from(neighbors[rng.integers(_DRAWS_KEPT, size=_N_ATTRACTING)])
        pull = (offsets / (1 + squares)).sum(0)
        offsets, squares = offsets_from(rng.integers(n_rows, size=(_N_REPELLING, n_rows)))
        push = (offsets / ((1 + squares) * (0.01 + squares))).clamp(-2, 2).sum(0)
        positions += 0.5 * (1 - step / _N_STEPS) * (_REPULSION * push - pull)
    return positions.numpy()


def _draw_neighbors(weights: sp.csr_array, rng: np.random.Generator) -> np.ndarray:
    """(draws, points): neighbours in proportion to their weights, one from each quantile."""
    totals = np.concatenate([[0], np.cumsum(weights.data, dtype=np.float64)])
    starts, degrees = totals[weights.indptr[:-1]], np.diff(totals[weights.indptr])
    quantiles = (np.arange(_DRAWS_KEPT)[:, None] + rng.random((1, len(starts)))) / _DRAWS_KEPT
    entries = np.searchsorted(totals[1:], starts + degrees * quantiles)
    return weights.indices[entries.clip(max=weights.nnz - 1)].astype(np.int64)
