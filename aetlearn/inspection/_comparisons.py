"""Figures from the context that mean the same in every cluster, so that clusters sort by them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ._columns import is_quantity, positive_level
from ._formatting import format_value, to_precision_of
from ._tables import Table
from ._timeline import Timeline

_MAX_LEVELS = 12  # of a category, the most frequent
_MAX_COLUMNS = 40  # more would make the page large, and the choice hard


class Comparison(NamedTuple):
    label: str
    texts: list[str]  # for each cluster
    ranks: list[int]  # to sort by; 0 for a cluster that has no value


def comparisons(
    context: Table, timeline: Timeline | None, labels: np.ndarray, n_clusters: int
) -> list[Comparison]:
    """Growth comes last, and dates before it: other columns are the likelier choice."""
    columns = sorted(context.columns.items(), key=lambda item: item[1].dtype.kind == "M")
    found = [
        _comparison(f"{context.names[position]} {relation}", values, texts, n_clusters)
        for position, column in columns[:_MAX_COLUMNS]
        for relation, values, texts in _figures(column, labels)
    ]
    if timeline and timeline.has_growth:
        growth = pd.Series(timeline.growth()).dropna()
        texts = growth.map(lambda change: "new" if np.isinf(change) else f"{change:+.0%}")
        found.append(_comparison("growth", growth, texts, n_clusters))
    return found


def _figures(column: pd.Series, labels: np.ndarray) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    """A name, and by cluster a value and its text."""
    if is_quantity(column) and column.nunique() > 2:
        groups = column.groupby(labels)
        # Where most values are alike, as when they are zero, so are the medians.
        statistic = "mean" if column.value_counts(normalize=True).max() > 0.5 else "median"
        values = groups.agg(statistic).dropna()
        rounded = to_precision_of(column, values)
        yield f"({statistic})", values, rounded.map(lambda value: format_value(value, 3))
        return
    counts = column.value_counts()
    levels = counts.index[counts > 0][:_MAX_LEVELS].tolist()
    if (positive := positive_level(column)) is not None:
        levels = [positive]
    for level in levels:
        shares = column.isin([level]).groupby(labels).mean()
        yield f"= {format_value(level, 15)}", shares, shares.map("{:.0%}".format)


def _comparison(label: str, values: pd.Series, texts: pd.Series, n_clusters: int) -> Comparison:
    clusters = pd.RangeIndex(n_clusters)
    ranks = values.rank(method="min").reindex(clusters, fill_value=0).astype(int)
    return Comparison(
        label, texts.astype(object).reindex(clusters).fillna("").tolist(), ranks.tolist()
    )
