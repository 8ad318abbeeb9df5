"""The columns that set each cluster's rows apart.

Every finding has an effect size from 0 to 1. For a category it is the difference between its
shares inside and outside the cluster. For a quantity it is Cliff's delta, which equals that
difference on two values, and does not depend on units or outliers.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import erf

from ._content import Mark, Marks, sample_for_marks, shorten

N_COLUMNS, _N_VERSUS_NEAREST = 6, 4

_MIN_EFFECT = 0.25  # lower lists differences that a reader would not notice
_MIN_Z_SCORE = 3.0  # lower admits chance findings, and higher leaves small clusters without any
# "mid-range" and "≠" are less informative than "higher", "lower" and "=".
_WEAK_FINDING_WEIGHT = 0.6
_MAX_CATEGORIES = 1000
_DIGITS_FOR_MINUTES = 4  # with more digits, a time shows its seconds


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
    marks = _strongest(columns, names, labels, len(nearest), None, 2 * N_COLUMNS)
    versus = _strongest(columns, names, labels, len(nearest), nearest, _N_VERSUS_NEAREST)
    for own, against_nearest in zip(marks, versus, strict=True):
        ranks = {mark.label: rank for rank, mark in enumerate(against_nearest[:2])}
        own.sort(key=lambda mark: ranks.get(mark.label, len(ranks)))
    return [own[:N_COLUMNS] for own in marks], versus


def profile_columns(
    columns: dict[int, pd.Series], names: dict[int, str], labels: np.ndarray, n_clusters: int
) -> Marks:
    """Every column in every cluster: first those that stand out, then the others' usual values."""
    marks = _strongest(columns, names, labels, n_clusters, None, len(columns))
    for cluster in np.unique(labels):
        inside, described = labels == cluster, {mark.column for mark in marks[cluster]}
        outside = ~inside if not inside.all() else inside
        for position in sorted(columns.keys() - described):
            column, finding = columns[position], _Finding("median", None)
            if column[inside].isna().all() or column[outside].isna().all():
                finding = _Finding("missing", None)
            elif not is_quantity(column):
                finding = _Finding("=", column[inside].mode().iloc[0])
            values = _describe(column, inside, outside, finding)
            marks[cluster].append(Mark(names[position], *values, position, stands_out=False))
    return marks


def _strongest(
    columns: dict[int, pd.Series],
    names: dict[int, str],
    labels: np.ndarray,
    n_clusters: int,
    versus: np.ndarray | None,
    n_marks: int,
) -> Marks:
    """Each cluster's findings with the largest effects, at most one for a column."""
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
        for best in np.argsort(-effects[:, cluster], kind="stable"):
            if len(own) == n_marks or effects[best, cluster] <= 0:
                break
            position, finding = found[best]
            if all(mark.column != position for mark in own):
                described = _describe(columns[position], inside, outside, finding)
                own.append(Mark(names[position], *described, position))
    return marks


def is_quantity(column: pd.Series) -> bool:
    return column.dtype.kind in "iufmM"


def format_value(value: Any, digits: int = 4, length: int = 40) -> str:
    if pd.isna(value) is True:
        return "missing"
    if isinstance(value, pd.Timestamp):
        if digits > _DIGITS_FOR_MINUTES and (value.second or value.microsecond):
            return str(value.round("s") if digits == _DIGITS_FOR_MINUTES + 1 else value)
        return value.strftime("%Y-%m-%d %H:%M").removesuffix(" 00:00")
    if isinstance(value, pd.Timedelta):
        return str(value).removeprefix("0 days ")
    if isinstance(value, bool | np.bool_) or not isinstance(value, int | float | np.number):
        return shorten(value, length)
    if isinstance(value, int | np.integer):  # perhaps an id, which people search for
        return str(value)
    if 10 ** (digits - 1) <= (size := abs(float(value))) < 1e15:
        return f"{value:,.0f}" if size >= 10_000 else f"{value:.0f}"  # no comma in a year
    return f"{value:.{digits}g}"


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
            relation = f"{relation} {format_value(finding.value)}"
        return relation, f"{holds[inside].mean():.0%}", f"{holds[outside].mean():.0%}"
    sides = column[inside].dropna(), column[outside].dropna()
    if relation == "mid-range":
        quartiles = [side.quantile(q, "nearest") for side in sides for q in (0.25, 0.75)]
        shown = _format_distinctly(quartiles[:2]) + _format_distinctly(quartiles[2:])
        return relation, " to ".join(shown[:2]), " to ".join(shown[2:])
    own, others = (side.median() for side in sides)
    if relation == "median":
        return relation, format_value(own, 3), format_value(others, 3)
    prefix = ""
    if not (own > others if relation == "higher" else own < others):  # as when most are zero
        prefix, (own, others) = "mean ", (side.mean() for side in sides)
    if column.dtype.kind == "M":
        relation = "later" if relation == "higher" else "earlier"
    shown = _format_distinctly([own, others])
    return relation, prefix + shown[0], shown[1]


def _format_distinctly(values: Sequence[Any]) -> list[str]:
    """Format with three digits, or as many more as it takes to show the difference."""
    for digits in range(3, 18):
        shown = [format_value(value, digits) for value in values]
        if len(set(shown)) == len(set(values)):
            break
    return shown
