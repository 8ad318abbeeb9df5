"""Weighting each column of a table by its mutual information with the others."""

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from ..._data.source import spread_rows

# The probability that a column of noise gets a weight. Less misses weak columns of small tables.
_ALPHA = 0.002
_MAX_PARTNERS = 128  # the columns that each is compared with
_ROWS_PER_CELL, _MIN_BINS, _MAX_BINS, _MAX_LEVELS = 10, 3, 8, 32
# Two columns share a weight only if one nearly determines the other, as a city does its country.
_REDUNDANCY_EXPONENT = 4
_BINS_FOR_MODES, _DEPTH_OF_A_VALLEY, _ERRORS_OF_A_VALLEY = 24, 3, 3.5


def column_weights(points: list[np.ndarray], codes: list[np.ndarray | None]) -> np.ndarray:
    """From 0 to 1, for columns given as encoded values and, where discrete, as codes too.

    A column that is independent of all others gets 0, unless its distribution is multimodal.
    """
    measured = np.array([own is None for own in codes])
    cells = np.column_stack([_binned(*pair) for pair in zip(points, codes, strict=True)])
    partners = spread_rows(len(codes), _MAX_PARTNERS)
    information, entropies = _mutual_information(cells, partners, _ALPHA / len(partners))

    overlap = information / np.minimum(entropies[:, None], entropies[partners]).clip(1e-9)
    # Correlated continuous columns are not redundant: a cluster's covariance accounts for them.
    overlap[measured[:, None] & measured[partners]] = 0
    redundancy = 1 + (overlap**_REDUNDANCY_EXPONENT).sum(1)

    # Binning hides a weak linear dependence, which the correlation still shows.
    numbers = np.column_stack([own[:, 0] for own in points]) * measured
    trends = _linear_information(numbers, partners, _ALPHA / len(partners))
    # On the scale of a squared correlation.
    explained = -np.expm1(-2 * np.maximum(information, trends))
    weights = explained.sum(1) ** 0.25
    weights /= weights.max() or 1
    multimodal = [own.shape[1] == 1 and _is_multimodal(own[:, 0]) for own in points]
    weights[measured & multimodal] = 1
    return weights / redundancy


def _binned(points: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """Discretise coarsely enough to fill a contingency table. A missing value is -1."""
    is_missing = np.isnan(points[:, 0])
    if is_missing.all():
        return np.full(len(points), -1)
    count = int(np.clip(np.sqrt(len(points) / _ROWS_PER_CELL), _MIN_BINS, _MAX_BINS))
    if codes is None and points.shape[1] == 1:
        values = points[:, 0]
        edges = np.quantile(values[~is_missing], np.arange(1, count) / count, method="lower")
        # A value that fills several bins, such as zero, gets one to itself.
        codes = np.searchsorted(edges, values) + np.searchsorted(
            edges[:-1][np.diff(edges) == 0], values, "right"
        )
    elif codes is None:
        axes = abs(np.nan_to_num(points)).argmax(1)
        codes = 2 * axes + (points[np.arange(len(points)), axes] > 0)
    _, places, uses = np.unique(codes[~is_missing], return_inverse=True, return_counts=True)
    ranks = np.argsort(np.argsort(-uses, kind="stable"))
    cells = np.full(len(points), -1)
    cells[~is_missing] = ranks[places].clip(max=min(4 * count, _MAX_LEVELS) - 1)
    return cells


def _mutual_information(
    cells: np.ndarray, partners: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each column and partner, the nats beyond significance at ``alpha``; and the entropies."""
    size, others = cells.max() + 2, cells[:, partners] + 1
    others += size * size * np.arange(len(partners))
    information, entropies = np.zeros((cells.shape[1], len(partners))), np.zeros(cells.shape[1])
    for column, own in enumerate(cells.T + 1):
        counts = np.bincount(
            (others + size * own[:, None]).ravel(), minlength=size * size * len(partners)
        )
        counts = counts.reshape(-1, size, size)[:, 1:, 1:]  # the rows in which both are observed
        across, down = counts.sum(2, keepdims=True), counts.sum(1, keepdims=True)
        expected = (across * down / counts.sum((1, 2), keepdims=True).clip(1)).clip(1e-9)
        # The lesser of the G and chi-squared statistics, since sparse cells inflate either.
        statistic = np.minimum(
            2 * xlogy(counts, counts / expected).sum((1, 2)),
            ((counts - expected) ** 2 / expected).sum((1, 2)),
        )
        freedom = ((across > 0).sum((1, 2)) - 1) * ((down > 0).sum((1, 2)) - 1)
        beyond = (statistic - chi2.isf(alpha, freedom.clip(1))).clip(0)
        information[column] = beyond * (partners != column) / (2 * len(cells))
        uses = np.bincount(own)[1:]
        entropies[column] = -xlogy(uses, uses / max(uses.sum(), 1)).sum() / len(cells)
    return information, entropies


def _linear_information(numbers: np.ndarray, partners: np.ndarray, alpha: float) -> np.ndarray:
    filled = np.nan_to_num(numbers).clip(-3, 3)  # or two outliers in one row would make a trend
    filled -= filled.mean(0)
    filled /= np.linalg.norm(filled, axis=0).clip(1e-9)
    squares = (filled.T @ filled[:, partners]).clip(-0.999, 0.999) ** 2
    squares[partners, np.arange(len(partners))] = 0
    return (-np.log1p(-squares) - chi2.isf(alpha, 1) / len(numbers)).clip(0) / 2


def _is_multimodal(values: np.ndarray) -> bool:
    """Judged on the distinct values, since rounding and default values also make peaks."""
    counts = np.histogram(np.unique(values[~np.isnan(values)]), _BINS_FOR_MODES)[0]
    counts = counts[1:] + counts[:-1]
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    deep = peaks > _DEPTH_OF_A_VALLEY * counts
    return bool(np.any(deep & (peaks - counts > _ERRORS_OF_A_VALLEY * np.sqrt(peaks + counts))))


def one_hot_blocks(codes: list[np.ndarray | None]) -> list[list[int]]:
    """Group adjacent, mutually exclusive binary columns: a category that is one-hot already.

    Taken separately, they would have high mutual information with each other.
    """
    blocks: list[list[int]] = []
    taken = None
    for column, own in enumerate(codes):
        is_on = own == 1 if own is not None and own.max() == 1 else None
        if is_on is not None and taken is not None and not (is_on & taken).any():
            blocks[-1].append(column)
            taken = taken | is_on
        else:
            blocks.append([column])
            taken = is_on
    return blocks


def merged_codes(codes: list[np.ndarray | None], block: list[int]) -> np.ndarray | None:
    """The codes of one of the ``one_hot_blocks``, as a single category."""
    if len(block) == 1:
        return codes[block[0]]
    flags = np.array([codes[column] for column in block])
    return np.where(flags.max(0) > 0, flags.argmax(0) + 1, flags.min(0))
