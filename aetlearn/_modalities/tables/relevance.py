"""Weighting each column of a table by its mutual information with the other facts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy
from scipy.stats import chi2

from ..._data.source import spread_rows

# The probability that a column of noise gets a weight. Less misses weak columns of small tables.
_ALPHA = 0.002
_MAX_PARTNERS = 128  # the columns that each is compared with
_ROWS_PER_CELL, _MIN_BINS, _MAX_BINS, _MAX_LEVELS = 10, 3, 8, 32
# A column repeats another that leaves less than this share of its variance unexplained. More
# takes the columns of well separated clusters for copies.
_MAX_UNEXPLAINED = 0.1
_ROWS_PER_FINE_BIN = 5
_SHARE_OF_STRONGEST_LINK = 0.1  # less loses groups that show in two columns only
# A column loses weight only if another nearly determines it, as a city does its country.
_REDUNDANCY_EXPONENT = 4
_BINS_FOR_MODES, _DEPTH_OF_A_VALLEY, _ERRORS_OF_A_VALLEY = 24, 3, 3.5


class Weights(NamedTuple):
    weights: np.ndarray  # from 0 to 1, and already multiplied by the shares
    shares: np.ndarray  # below 1 where other columns state the same fact
    is_repeated: np.ndarray


def column_weights(
    points: list[np.ndarray],
    codes: list[np.ndarray | None],
    is_date: np.ndarray,
    is_time: np.ndarray,
) -> Weights:
    """For columns given as encoded values and, where discrete, as codes too.

    Columns that state one fact do not raise each other's weight, and they share it. A fact that is
    independent of all others gets 0, unless its distribution is multimodal. ``is_time`` marks the
    dates, the intervals, and the times of day at their ends.
    """
    measured = np.array([own is None for own in codes])
    partners, n_rows = spread_rows(len(codes), _MAX_PARTNERS), len(points[0])
    n_bins = int(np.clip(np.sqrt(n_rows / _ROWS_PER_CELL), _MIN_BINS, _MAX_BINS))
    cells = _binned(points, codes, n_bins, min(4 * n_bins, _MAX_LEVELS))
    information, entropies = _mutual_information(cells, partners, _ALPHA / len(partners))
    # Binning hides a weak linear dependence, which the correlation still shows.
    numbers = np.column_stack([own[:, 0] for own in points]) * measured
    trends = _linear_information(numbers, partners, _ALPHA / len(partners))

    n_fine = int(np.clip(n_rows // _ROWS_PER_FINE_BIN, _MIN_BINS, _MAX_LEVELS))
    is_ordered = measured & [own.shape[1] == 1 for own in points]
    fine = _binned(points, codes, n_fine, _MAX_LEVELS + 1)
    repeats = _repeats(fine, is_ordered, partners) & (information > 0)
    # The times of a row move together, and an interval is computed from them.
    same_time = np.outer(is_time, is_time[partners])

    both_measured = np.outer(measured, measured[partners])
    # Coarse bins understate what a number shares with a category that it determines.
    shared = np.where(repeats, np.minimum(entropies[:, None], entropies[partners]), information)
    overlap = shared / entropies[:, None].clip(1e-9)
    # Correlated continuous columns are not redundant: a cluster's covariance accounts for them.
    redundancy = 1 + (np.where(both_measured, 0, overlap) ** _REDUNDANCY_EXPONENT).sum(1)
    n_copies = 1 + (repeats & both_measured).sum(1)
    shares = 1 / (redundancy * np.sqrt(n_copies))  # squared distances add up

    # On the scale of a squared correlation.
    explained = -np.expm1(-2 * np.maximum(information, trends)) * ~(repeats | same_time)
    # A column's strongest link may be a rough copy, so it counts little more than the second.
    second = np.sort(explained, axis=1)[:, -2:].min(1)
    limit = np.minimum(second[:, None], second[partners]) + _SHARE_OF_STRONGEST_LINK * explained
    explained = np.minimum(explained, limit)
    explained /= 1 + repeats.sum(1)[partners]
    # A partner counts by its own dependence on others, which keeps an isolated pair low.
    weights = (explained @ explained.sum(1)[partners]) ** 0.25
    weights /= weights.max() or 1
    # Dates come in bursts whatever the rows are.
    for column in np.flatnonzero(is_ordered & ~is_date):
        weights[column] = max(weights[column], _is_multimodal(points[column][:, 0]))
    weights = np.maximum(weights, (repeats * weights[partners]).max(1))
    return Weights(weights * shares, shares, repeats.any(1))


def _binned(
    points: list[np.ndarray], codes: list[np.ndarray | None], n_bins: int, max_levels: int
) -> np.ndarray:
    """Discretise the columns for contingency tables. A missing value is -1."""
    cells = np.full((len(points[0]), len(points)), -1)
    for column, (own, levels) in enumerate(zip(points, codes, strict=True)):
        if not len(rows := np.flatnonzero(~np.isnan(own[:, 0]))):
            continue
        if levels is None and own.shape[1] == 1:
            values = own[rows, 0]
            edges = np.quantile(values, np.arange(1, n_bins) / n_bins, method="lower")
            # A value that fills several bins, such as zero, gets one to itself.
            ties = edges[:-1][np.diff(edges) == 0]
            bins = np.searchsorted(edges, values) + np.searchsorted(ties, values, "right")
            cells[rows, column] = np.unique(bins, return_inverse=True)[1]
            continue
        if levels is None:  # by the largest coordinate and its sign
            axes = abs(np.nan_to_num(own)).argmax(1)
            levels = 2 * axes + (own[np.arange(len(own)), axes] > 0)
        _, places, uses = np.unique(levels[rows], return_inverse=True, return_counts=True)
        ranks = np.argsort(np.argsort(-uses, kind="stable"))
        cells[rows, column] = ranks[places].clip(max=max_levels - 1)
    return cells


def _contingency_tables(cells: np.ndarray, partners: np.ndarray) -> Iterator[np.ndarray]:
    """For each column, counts by (partner, own bin, partner's bin) of the rows that have both."""
    size, others = cells.max() + 2, cells[:, partners] + 1
    for own in cells.T + 1:
        height = own.max() + 1
        places = others + size * (own[:, None] + height * np.arange(len(partners)))
        counts = np.bincount(places.ravel(), minlength=size * height * len(partners))
        yield counts.reshape(-1, height, size)[:, 1:, 1:]


def _mutual_information(
    cells: np.ndarray, partners: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each column and partner, the nats beyond significance at ``alpha``; and the entropies."""
    information, entropies = np.zeros((cells.shape[1], len(partners))), np.zeros(cells.shape[1])
    for column, counts in enumerate(_contingency_tables(cells, partners)):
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
        uses = np.bincount(cells[:, column] + 1)[1:]
        entropies[column] = -xlogy(uses, uses / max(uses.sum(), 1)).sum() / len(cells)
    return information, entropies


def _repeats(cells: np.ndarray, is_ordered: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """For each column and partner, whether one of the two nearly determines the other."""
    repeats = np.zeros((cells.shape[1], len(partners)), bool)
    # The last bin of a category pools its rare levels, and so determines nothing.
    tables = _contingency_tables(np.where(cells < _MAX_LEVELS, cells, -1), partners)
    for column, counts in enumerate(tables):
        of_partners = _unexplained(counts, is_ordered[partners])
        of_column = _unexplained(counts.swapaxes(1, 2), is_ordered[column])
        repeats[column] = np.minimum(of_partners, of_column) < _MAX_UNEXPLAINED
    return repeats


def _unexplained(counts: np.ndarray, is_ordered: np.ndarray) -> np.ndarray:
    """The share of the variance along each table's last axis that remains within its rows.

    For a category the variance is the Gini impurity, as in Goodman and Kruskal's tau.
    """
    ranks = np.arange(counts.shape[2])

    def variance(counts: np.ndarray) -> np.ndarray:
        sizes = counts.sum(2)
        of_ranks = (counts @ ranks**2 - (counts @ ranks) ** 2 / sizes.clip(1)).sum(1)
        of_levels = (sizes - np.square(counts).sum(2) / sizes.clip(1)).sum(1)
        freedom = (sizes - 1).clip(0).sum(1)
        return (np.where(is_ordered, of_ranks, of_levels) + 1e-6) / (freedom + 1e-9)

    return variance(counts) / variance(counts.sum(1, keepdims=True))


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
