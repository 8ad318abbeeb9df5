"""Copies among points, which would be one another's nearest neighbours."""

import numpy as np


def first_of_each(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The position of each distinct point, in order, and for every point which of those it is."""
    as_bytes = np.ascontiguousarray(points).view(f"V{points[0].nbytes}").ravel()
    _, first, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return np.sort(first), first.argsort().argsort()[inverse]
