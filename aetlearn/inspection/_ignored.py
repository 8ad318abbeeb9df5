"""Keeping the columns that the user set to "ignore" out of the report.

They are recognised by their names and also by their values, since the same cells can come back
under another name: in the context, in the index, or before a step that renames them.
"""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer

from .._modalities.tables.schema import normalized_name
from ..plotting._base import steps_of
from ._frames import as_table
from ._pipelines import branches, declared_kinds, fitted_columns, with_fitted_names

Key = Any  # a column's name, or its position


@dataclass(frozen=True)
class Ignored:
    names: set[str]  # normalised
    columns: list[pd.Series]
    weighted: set[str]  # the columns that the model uses, which stay even if they repeat one

    @classmethod
    def of(cls, steps: Sequence[Any], inputs: Sequence[Any], X: Any) -> Self:
        """``inputs`` has the input of each step, and X is what the report is to show."""
        keys_by_step = _keys_by_step(steps)
        tables = list(zip(steps, keys_by_step, inputs, strict=False))
        if steps and X is not inputs[0]:
            tables.append((steps[0], keys_by_step[0], X))
        columns = [column for table in tables for column in _columns_at(*table)]
        names = {key for keys in keys_by_step for key in keys}
        names |= {column.name for column in columns}
        weights = (getattr(step, "column_weights_", {}) for step in steps)
        weighted = {name for own in weights for name in own if own[name] and isinstance(name, str)}
        normalized = {normalized_name(name) for name in names if not _is_position(name)}
        return cls(normalized, columns, weighted - names)

    def __bool__(self) -> bool:
        return bool(self.names or self.columns)

    def includes(self, name: Any, values: Iterable[Any]) -> bool:
        if name in self.weighted:
            return False
        if name is not None and normalized_name(name) in self.names:
            return True
        return any(_have_same_cells(values, column) for column in self.columns)

    def drop_columns(self, frame: pd.DataFrame, warn_as: str | None = None) -> pd.DataFrame:
        if not self:
            return frame
        is_ignored = np.array([self.includes(*column) for column in frame.items()], bool)
        if warn_as and is_ignored.any():
            warn_of_ignored(f"{warn_as} has {frame.columns[is_ignored].tolist()}")
        return frame.loc[:, ~is_ignored]

    def drop_levels(self, index: pd.Index | None) -> pd.Index | None:
        if index is None:
            return None
        levels = map(index.get_level_values, range(index.nlevels))
        found = [i for i, level in enumerate(levels) if self.includes(level.name, level)]
        if not found:
            return index
        warn_of_ignored("The index has a column")
        return index.droplevel(found) if len(found) < index.nlevels else None


def warn_of_ignored(subject: str) -> None:
    warnings.warn(
        f'{subject}, which the model\'s column_kinds sets to "ignore", so the report leaves it '
        "out. To show a column without clustering on it, give it 0 in column_weights instead.",
        stacklevel=4,
    )


def _keys_by_step(steps: Sequence[Any]) -> list[set[Key]]:
    """For each step, the columns of its input that it or a later step ignores."""
    found: list[set[Key]] = [set()]
    for step in reversed(steps):
        inherited = {source for key in found[0] for source in _sources(step, key)}
        found.insert(0, inherited | _declared_keys(step))
    return found


def _declared_keys(step: Any) -> set[Key]:
    """The columns that an estimator ignores, itself or in any estimator that it holds."""
    keys = {key for key, kind in declared_kinds(step).items() if kind == "ignore"}
    if isinstance(step, ColumnTransformer) and hasattr(step, "transformers_"):
        names = fitted_columns(step)
        for transformer, positions in branches(step):
            inner = _keys_by_step(steps_of(transformer))[0]
            keys |= {names[positions[key]] if _is_position(key) else key for key in inner}
        return keys
    for inner_step in _estimators_in(getattr(step, "__dict__", {}).values()):
        keys |= _keys_by_step(steps_of(inner_step))[0]
    return keys


def _estimators_in(values: Iterable[Any]) -> Iterator[Any]:
    """Meta-estimators hold theirs alone, in lists, or in lists of pairs with their names."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from _estimators_in(value)
        elif hasattr(value, "get_params") and not isinstance(value, type):
            yield value


def _sources(step: Any, key: Key) -> set[Key]:
    """The input columns of a transformer from which its output column ``key`` may come."""
    if _is_position(key):
        with suppress(AttributeError, IndexError, ValueError):  # then it is taken to keep its place
            key = step.get_feature_names_out()[key]
    if not isinstance(key, str):
        return {key}
    # scikit-learn writes "branch__name" after a union, and "x4" for a column without a name.
    names = fitted_columns(step)
    unprefixed = key if key in names else key.split("__", 1)[-1]
    if re.fullmatch(r"x\d+", unprefixed) and unprefixed not in names:
        return {int(unprefixed[1:])}
    return {key, unprefixed}


def _columns_at(step: Any, keys: set[Key], X: Any) -> Iterator[pd.Series]:
    if not keys or (frame := as_table(X)) is None:
        return
    frame = with_fitted_names(frame, step)
    names = {normalized_name(key) for key in keys}
    n_fitted = len(fitted_columns(step)) or frame.shape[1]
    by_position = keys - set(frame.columns) if frame.shape[1] == n_fitted else set()
    for position, (name, column) in enumerate(frame.items()):
        is_other_spelling = normalized_name(name) in names and name not in fitted_columns(step)
        if name in keys or is_other_spelling or position in by_position:
            yield column


def _is_position(key: Key) -> bool:
    return isinstance(key, int | np.integer)


def _have_same_cells(one: Iterable[Any], other: Iterable[Any]) -> bool:
    """Also after a conversion between integers, floats and strings."""

    def text(cell: Any) -> str:
        return "" if pd.isna(cell) is True else str(cell).strip().casefold().removesuffix(".0")

    return all(text(a) == text(b) for a, b in zip(one, other, strict=False))
