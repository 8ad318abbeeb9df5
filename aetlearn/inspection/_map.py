"""A sample of the rows in two dimensions."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.manifold import TSNE
from sklearn.utils.extmath import randomized_svd

from .._data.containers import unpack
from ._content import sample_rows, take
from ._images import read_pixels

# t-SNE takes most of the report's time, about in proportion to the points and the steps.
_N_POINTS, _FEWEST_OF_A_CLUSTER, _N_STEPS = 1500, 5, 400
_N_COMPONENTS = 30
# The outputs keep a cluster together. The input spreads it out where they say little, as with
# one or two clusters.
_WEIGHT_OF_INPUT = 0.7


def sample_for_map(
    clusterer: Any, features: Any, log_p: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of every cluster, as vectors of the clusterer's input and output, and their labels."""
    shares = np.bincount(labels) / len(labels)
    rows = sample_rows(labels, np.ceil(_N_POINTS * shares).clip(_FEWEST_OF_A_CLUSTER).astype(int))
    if clusterer.input_spec_.kind == "images":
        inputs = read_pixels(take(features, rows), clusterer, 16).reshape(len(rows), -1)
    elif sp.issparse(features):
        matrix = sp.csr_array(features)[rows].astype(float)
        used, columns = np.unique(matrix.indices, return_inverse=True)
        inputs = sp.csr_array((matrix.data, columns, matrix.indptr), (len(rows), len(used) + 1))
    else:
        inputs = np.asarray(unpack(take(features, rows), images_only=False), dtype=float)
    outputs = log_p[rows].clip(-100).astype(float)
    logits = outputs - outputs.mean(1, keepdims=True)
    return np.hstack([_reduce(logits), _WEIGHT_OF_INPUT * _reduce(inputs)]), labels[rows]


def embed(vectors: np.ndarray) -> np.ndarray:
    """Place the vectors in the unit square."""
    points = np.pad(_reduce(vectors), ((0, 0), (0, 1)))[:, :2]
    if len(vectors) > 10 and np.ptp(vectors, axis=0).any():
        perplexity = min(25, (len(vectors) - 1) / 3)
        tsne = TSNE(
            perplexity=perplexity, init=1e-4 * points, max_iter=_N_STEPS, angle=0.7, random_state=0
        )
        points = tsne.fit_transform(vectors)
    span = np.ptp(points, axis=0)
    return 0.5 + (points - points.min(0) - span / 2) / np.where(span > 0, span, 1)


def _reduce(matrix: Any) -> np.ndarray:
    """The leading components, centred and scaled to a total variance of one."""
    if not sp.issparse(matrix):
        matrix = matrix - matrix.mean(0)
    left, lengths, _ = randomized_svd(matrix, min(_N_COMPONENTS, *matrix.shape), random_state=0)
    components = (left - left.mean(0)) * lengths
    return components / (np.sqrt(components.var(0).sum()) or 1)
