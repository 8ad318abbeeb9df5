"""Which columns of a table the steps of a model read."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from .._modalities.tables.schema import match_names
from ..plotting._base import steps_of


class FittedKind(NamedTuple):
    kind: str
    is_declared: bool  # by the user, and then the values are taken literally


Kinds = dict[Any, FittedKind]


def declared_kinds(step: Any) -> Mapping[Any, str]:
    kinds = getattr(step, "column_kinds", None)
    return kinds if isinstance(kinds, Mapping) else {}


def fitted_columns(step: Any) -> list[Any]:
    """The names of the columns at fit, or their positions. Empty if the step records neither."""
    for attribute in "column_kinds_", "feature_names_in_":
        if (names := getattr(step, attribute, None)) is not None:
            return list(names)
    return list(range(getattr(step, "n_features_in_", 0)))


def with_fitted_names(frame: pd.DataFrame, step: Any) -> pd.DataFrame:
    """Give the columns of an array the names that they had at fit."""
    names = fitted_columns(step)
    is_array = frame.columns.equals(pd.RangeIndex(len(names)))
    return frame.set_axis(names, axis=1) if is_array and {*names} != {*frame.columns} else frame


def columns_read(frame: pd.DataFrame, step: Any) -> tuple[pd.DataFrame, Kinds]:
    """Leave out the columns that ``step`` does not know or drops, since they may be private.

    Also return the kinds that the fit gave to the others, by their names in ``frame``.
    """
    if kinds := getattr(step, "column_kinds_", None):
        found = match_names(frame.columns.tolist(), list(kinds))
        if not found and frame.shape[1] == len(kinds):  # they are matched by position
            found = dict(zip(kinds, frame.columns, strict=True))
        declared = declared_kinds(step)
        read = {given: FittedKind(kinds[name], name in declared) for name, given in found.items()}
        return (frame.loc[:, [name in read for name in frame.columns]] if read else frame), read
    if not isinstance(step, ColumnTransformer):
        return frame, {}
    positions = _positions_read(step)
    if hasattr(step, "feature_names_in_"):  # whatever columns have been added or moved since
        return frame[list(step.feature_names_in_[positions])], {}
    return frame.iloc[:, positions], {}


def branches(columns: ColumnTransformer) -> Iterator[tuple[Any, np.ndarray]]:
    """Each fitted transformer, with the positions of its columns among those at fit."""
    names = getattr(columns, "feature_names_in_", None)
    positions = pd.Series(range(columns.n_features_in_), index=names)
    remaining = positions.to_numpy()
    for name, transformer, key in columns.transformers_:
        given = remaining
        if name != "remainder":
            parts = [key.start, key.stop] if isinstance(key, slice) else np.ravel(key)
            by_name = any(isinstance(part, str) for part in parts)
            given = np.ravel((positions.loc if by_name else positions.iloc)[key])
            remaining = np.setdiff1d(remaining, given)
        if transformer != "drop" and len(given):
            yield transformer, given


def _positions_read(columns: ColumnTransformer) -> list[int]:
    kept: set[int] = set()
    for transformer, given in branches(columns):
        inner = next(iter(steps_of(transformer)), None)
        kept.update(
            given[_positions_read(inner)] if isinstance(inner, ColumnTransformer) else given
        )
    return sorted(kept)
