"""The columns that set each cluster's rows apart.

Every finding has an effect size from 0 to 1. For a category it is the difference between its
shares inside and outside the cluster. For a quantity it is Cliff's delta, which equals that
difference on two values, and does not depend on units or outliers.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import erf

from .._modalities.tables.cells import FLAGS, normalized
from ._content import Mark, Marks, sample_for_marks
from ._dependence import Redundancy
from ._formatting import format_distinctly, format_value, to_precision_of

N_COLUMNS, _N_VERSUS_NEAREST = 6, 4

_MIN_EFFECT = 0.25  # lower lists differences that a reader would not notice
_MIN_Z_SCORE = 3.0  # lower admits chance findings, and higher leaves small clusters without any
# "mid-range" and "≠" are less informative than "higher", "lower" and "=".
_WEAK_FINDING_WEIGHT = 0.6
_MAX_CATEGORIES = 1000
_EXACT_DIGITS = 15


class _Finding(NamedTuple):
    relation: str
    value: Any
    effects: Any = None  # for each cluster


def distinctive_columns(
    columns: dict[int, pd.Series], names: dict[int, str], labels: np.ndarray, nearest: np.ndarray
) -> tuple[Marks, Marks]:
    """Against all other clusters, and against the nearest.

    The former start with what also tells a cluster from its nearest, since two near clusters
    differ from the rest in the same ways.
    """
    are_redundant = Redundancy(columns)
    against_all = _strongest(
        columns, names, labels, len(nearest), None, 2 * N_COLUMNS, are_redundant
    )
    versus = _strongest(
        columns, names, labels, len(nearest), nearest, _N_VERSUS_NEAREST, are_redundant
    )
    for own, against_nearest in zip(against_all, versus, strict=True):
        ranks = {mark.label: rank for rank, mark in enumerate(against_nearest[:2])}
        own.sort(key=lambda mark: ranks.get(mark.label, len(ranks)))
    return [own[:N_COLUMNS] for own in against_all], versus


def profile_columns(
    columns: dict[int, pd.Series], names: dict[int, str], labels: np.ndarray, n_clusters: int
) -> Marks:
    """Every column in every cluster: first those that stand out, then the others.

    The others, and all flags, are described by the same level in every cluster.
    """
    marks = _strongest(columns, names, labels, n_clusters, None, len(columns), operator.eq)
    flags = {i: level for i in columns if (level := positive_level(columns[i])) is not None}
    levels = {i: own.mode() for i, own in columns.items() if not is_quantity(own)}
    for cluster in np.unique(labels):
        inside = labels == cluster
        outside = ~inside if not inside.all() else inside
        described = {mark.column: mark for mark in marks[cluster]}
        for position, column in columns.items():
            if column[inside].isna().all() or column[outside].isna().all():
                finding = _Finding("missing", None)
            elif position in flags:
                finding = _Finding("=", flags[position])
            elif position in levels:
                finding = _Finding("=", levels[position].iloc[0])
            else:
                finding = _Finding("median", None)
            stands_out = position in described
            if position in flags or not stands_out:
                values = _describe(column, inside, outside, finding)
                described[position] = Mark(names[position], *values, position, stands_out)
        marks[cluster] = list(described.values())
    return marks


def positive_level(column: pd.Series) -> Any:
    """A flag's level for yes, such as True, 1 or "Yes". None for any other column."""
    levels = column.dropna().unique()
    if len(levels) != 2:
        return None
    meanings = [FLAGS.get(normalized(format_value(level))) for level in levels]
    return levels[meanings.index("1")] if set(meanings) == {"0", "1"} else None


def _strongest(
    columns: dict[int, pd.Series],
    names: dict[int, str],
    labels: np.ndarray,
    n_clusters: int,
    versus: np.ndarray | None,
    n_marks: int,
    are_redundant: Callable[[int, int], bool],
) -> Marks:
    """Each cluster's findings with the largest effects, at most one for a fact."""
    marks: Marks = [[] for _ in range(n_clusters)]
    if len(np.unique(labels)) == 1:
        return marks
    rows, weights = sample_for_marks(labels, n_clusters)
    sample = _Sample(labels[rows], weights, n_clusters, versus)
    found = [
        (position, finding)
        for position, column in columns.items()
        for finding in _findings(column.iloc[rows], sample)
    ]
    effects = np.reshape([finding.effects for _, finding in found], (-1, n_clusters))
    for cluster, own in enumerate(marks):
        inside = labels == cluster
        outside = ~inside if versus is None else labels == versus[cluster]
        taken: list[int] = []
        for best in np.argsort(-effects[:, cluster], kind="stable"):
            if len(own) == n_marks or effects[best, cluster] <= 0:
                break
            position, finding = found[best]
            if not any(are_redundant(position, other) for other in taken):
                taken.append(position)
                described = _describe(columns[position], inside, outside, finding)
                own.append(Mark(names[position], *described, position))
    return marks


def is_quantity(column: pd.Series) -> bool:
    return column.dtype.kind in "iufmM"


class _Sample(NamedTuple):
    labels: np.ndarray
    weights: np.ndarray
    n_clusters: int
    versus: np.ndarray | None  # what each cluster is compared with, if not all other rows

    def contrast(self, values: np.ndarray, of_ranks: bool = False) -> np.ndarray:
        """Each cluster's mean minus that of the rows it is compared with, or 0 if insignificant.

        For ranks it is Cliff's delta, which between two clusters is a normal approximation.
        """
        known = ~np.isnan(values)
        labels, weights, values = self.labels[known], self.weights[known], values[known]
        counts, mass, sums, squares = (
            np.bincount(labels, w, self.n_clusters)
            for w in (None, weights, weights * values, weights * values**2)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            means = sums / mass
            if self.versus is None:
                difference = means - (sums.sum() - sums) / (mass.sum() - mass)
                delta = 2 * difference
                error = np.sqrt(squares.sum() / mass.sum() - (sums.sum() / mass.sum()) ** 2)
                error *= np.sqrt(1 / counts + 1 / (len(values) - counts))
            else:
                variances = (squares / mass - means**2).clip(1e-12)
                difference = (means - means[self.versus]) * (self.versus >= 0)
                both = variances + variances[self.versus]
                delta = erf(difference / np.sqrt(2 * both))
                error = np.sqrt(
                    (both / 2 + difference**2 / 4) * (1 / counts + 1 / counts[self.versus])
                )
            effects = delta if of_ranks else difference
            return np.where(abs(difference) > _MIN_Z_SCORE * error + 1e-9, effects, 0)

    def ranks(self, codes: np.ndarray) -> np.ndarray:
        """Turn sorted codes into mid-ranks from 0 to 1, and the code -1 into NaN."""
        mass = np.bincount(codes[codes >= 0], self.weights[codes >= 0])
        return np.append((mass.cumsum() - mass / 2) / mass.sum(), np.nan)[codes]


def _findings(column: pd.Series, sample: _Sample) -> Iterator[_Finding]:
    def strong(effects: np.ndarray) -> np.ndarray:
        return np.where(effects >= _MIN_EFFECT, effects, 0)

    codes, values = pd.factorize(column, sort=is_quantity(column))
    if (codes < 0).any():
        yield _Finding("missing", None, strong(sample.contrast(1.0 * (codes < 0))))
    if is_quantity(column) and len(values) > 2:
        ranks = sample.ranks(codes)
        delta = sample.contrast(ranks, of_ranks=True)
        yield _Finding("higher", None, strong(delta))
        yield _Finding("lower", None, strong(-delta))
        if sample.versus is None:
            central = -4 * _WEAK_FINDING_WEIGHT * sample.contrast(abs(ranks - 0.5))
            yield _Finding("mid-range", None, strong(central))
        return
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    for code in np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]:
        if counts[code] > 1:
            difference = sample.contrast(1.0 * (codes == code))
            yield _Finding("=", values[code], strong(difference))
            yield _Finding("≠", values[code], strong(-_WEAK_FINDING_WEIGHT * difference))


def _describe(
    column: pd.Series, inside: np.ndarray, outside: np.ndarray, finding: _Finding
) -> tuple[str, str, str]:
    """The relation in words, and the values of all rows inside and outside the cluster."""
    relation = finding.relation
    if relation in ("missing", "=", "≠"):
        if relation == "missing":
            holds = column.isna().to_numpy()
        else:
            holds = column.isin([finding.value]).to_numpy(bool) == (relation == "=")
            relation = f"{relation} {format_value(finding.value, _EXACT_DIGITS)}"
        return relation, f"{holds[inside].mean():.0%}", f"{holds[outside].mean():.0%}"
    sides = column[inside].dropna(), column[outside].dropna()
    if relation == "mid-range":
        quartiles = [side.quantile(q, "nearest") for side in sides for q in (0.25, 0.75)]
        shown = format_distinctly(quartiles[:2]) + format_distinctly(quartiles[2:])
        return relation, " to ".join(shown[:2]), " to ".join(shown[2:])
    is_date, is_higher = column.dtype.kind == "M", relation == "higher"
    for statistic in "median", "mean":  # the medians are equal when most values are zero
        own, others = to_precision_of(column, pd.Series([side.agg(statistic) for side in sides]))
        if relation == "median":
            return relation, format_value(own, 3), format_value(others, 3)
        if own > others if is_higher else own < others:
            word = ("later" if is_higher else "earlier") if is_date else relation
            shown = format_distinctly([own, others])
            return word, ("mean " if statistic == "mean" else "") + shown[0], shown[1]
    return _describe_by_threshold(*sides, is_higher)


def _describe_by_threshold(
    inside: pd.Series, outside: pd.Series, is_higher: bool
) -> tuple[str, str, str]:
    """The shares beyond the value where they differ most, since a few extremes decide the means."""
    values = pd.concat([inside, outside]).drop_duplicates().sort_values()
    sides = (side.sort_values() for side in (inside, outside))
    at_most = np.array([side.searchsorted(values, "right") / len(side) for side in sides])
    shares = 1 - at_most if is_higher else at_most
    best = np.argmax(shares[0] - shares[1])
    relation = f"{'>' if is_higher else '≤'} {format_value(values.iloc[best], _EXACT_DIGITS)}"
    return relation, f"{shares[0, best]:.0%}", f"{shares[1, best]:.0%}"
