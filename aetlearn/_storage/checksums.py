"""Checksums that detect a corrupted pickled state.

Only what every version of Python and NumPy restores exactly may count, or an intact file would be
refused. So the user's own objects do not, and an estimator inside another checks itself.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


def with_checksums(state: dict[str, Any]) -> dict[str, Any]:
    """One for each part, so that a subclass may add parts of its own."""
    return state | {"checksums": {name: _checksum(state, name) for name in state}}


def is_whole(state: dict[str, Any]) -> bool:
    checksums = state.get("checksums", {})
    return all(name in state and _checksum(state, name) == checksums[name] for name in checksums)


def _checksum(state: dict[str, Any], name: str) -> str:
    part = state[name]
    if name == "attributes":  # foreign attributes may refer back to the estimator
        part = {key: item for key, item in part.items() if "_" in (key[0], key[-1])}
    digest = hashlib.sha256()
    for piece in _pieces([name, part]):
        digest.update(piece)
    return digest.hexdigest()[:32]


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, BaseEstimator) and type(value).__module__.startswith("aetlearn.transf"):
        value = vars(value)
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
        if array.dtype.kind in "biufmM":
            array = array.astype(array.dtype.newbyteorder("<"), order="C", copy=False)
            yield f"{array.dtype.str}{array.shape}".encode()
            yield array.reshape(-1).view(np.uint8).data
        else:
            yield from _pieces(array.tolist())
    elif isinstance(value, dict):
        for key in sorted((key for key in value if isinstance(key, str | int)), key=str):
            yield from _pieces([key, value[key]])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _pieces(item)
    elif isinstance(value, str):
        yield value.encode(errors="surrogatepass") + b"\0"
    elif value is None or type(value) in (bool, int, float):
        yield f"{value!r}\0".encode()
