"""The names of clusters, which are kept when the clusters are renumbered."""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from .._checks import check_number


def is_given(name: str | None) -> bool:
    """Whether the user chose the name."""
    return name is not None and not re.fullmatch(r"Cluster \d+", name)


def with_default_names(names: Sequence[str | None]) -> list[str]:
    """Name each unnamed cluster "Cluster n", by its own number or the next free one."""
    result, taken = [], set(names)
    for number, name in enumerate(names):
        if name is None:
            name = next(free for n in count(number) if (free := f"Cluster {n}") not in taken)
            taken.add(name)
        result.append(name)
    return result


def renamed(names: Sequence[str], changes: Any) -> list[str]:
    if not isinstance(changes, Mapping):
        raise TypeError(
            f'rename takes a dict from numbers to names, as in {{0: "Fees"}}; got {changes!r}.'
        )
    result = list(names)
    for number, name in changes.items():
        check_number("Each cluster to rename", number, 0, len(names) - 1, integer=True)
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"The name of cluster {number} must be some text; got {name!r}.")
        result[number] = str(name)
    return result
