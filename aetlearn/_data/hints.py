"""Validating the seed labels and the pairwise constraints of a clusterer's fit."""

import warnings
from typing import Any

import numpy as np

from .labels import split_labels
from .spelling import usual_spellings


def read_seeds(seeds: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """The rows that have a name, which name each has, and the names in sorted order."""
    if seeds is None:
        return np.empty(0, np.intp), np.empty(0, np.intp), ()
    if isinstance(seeds, dict | str) or not hasattr(seeds, "__len__"):
        raise TypeError(
            "seeds must have an entry for each row of X: a name, or None or -1 where it has none; "
            f"got a {type(seeds).__name__}."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "The number of unique classes"
        )  # one seed per name is valid
        warnings.filterwarnings("ignore", "seeds holds the string ''")
        named, values = split_labels(seeds, n_rows, "fit", allow_unlabeled=True, argument="seeds")
    rows = np.flatnonzero(named)
    if values.dtype.kind == "f":  # a column of integers with missing values
        values = values.astype(np.int64)
    elif values.dtype.kind in "OU":  # an empty cell of a spreadsheet
        filled = np.array([bool(value.strip()) for value in values], dtype=bool)
        usual = usual_spellings(values)
        rows, values = rows[filled], np.array([usual[value] for value in values[filled]], object)
    names, which = np.unique(values, return_inverse=True)
    return rows, which, tuple(map(str, names))


def read_links(links: Any, n_rows: int, name: str) -> np.ndarray:
    pairs = np.asarray([] if links is None else list(links) if isinstance(links, set) else links)
    if not pairs.size:
        return np.empty((0, 2), np.intp)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must hold pairs of positions in X, as in [(0, 5), (2, 9)]; got an array of "
            f"shape {pairs.shape} and dtype {pairs.dtype}."
        )
    if len(outside := pairs[(pairs < 0) | (pairs >= n_rows)]):
        raise ValueError(
            f"{name} names row {outside[0]}, but the positions in X are 0 to {n_rows - 1}. They "
            "are not a frame's index, and cross-validation does not adjust them."
        )
    return pairs.astype(np.intp)
