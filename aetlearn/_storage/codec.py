"""Python values as JSON beside a table of tensors. Decoding runs no code from the file."""

import functools
import os
from collections.abc import Iterator, Mapping
from pickle import PicklingError
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .fingerprint import fingerprint
from .limits import check_bytes


class Writer:
    """Turns values into JSON. ``classes`` names the types whose state may be stored.

    Any other object is left out under the name of the parameter that holds it.
    """

    def __init__(self, classes: Mapping[str, type] | None = None) -> None:
        self.class_names = {cls: name for name, cls in (classes or {}).items()}
        self.tensors: dict[str, Tensor] = {}
        self.left_out: dict[int | str, str] = {}

    def encode(self, value: Any, name: str = "") -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.encode(item, name) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value), name)}
        if isinstance(value, dict):
            return {"dict": [[key, self.encode(item, str(key))] for key, item in value.items()]}
        if isinstance(value, Tensor):
            key = str(len(self.tensors))
            self.tensors[key] = value
            return {"tensor": key}
        if isinstance(value, os.PathLike | torch.device):
            return str(value)
        if isinstance(value, np.random.RandomState):
            return {"random_state": self.encode(value.get_state())}
        if hasattr(value, "__array__"):
            return self._array(np.asarray(value))
        if isinstance(value, functools.partial) and _is_torch_optimizer(value.func):
            return {"optimizer": value.func.__name__, "keywords": self.encode(value.keywords)}
        if _is_torch_optimizer(value):
            return {"optimizer": value.__name__}
        if type(value) in self.class_names:
            state = value._state() if hasattr(type(value), "_state") else value.get_params(False)
            return {"object": self.class_names[type(value)], "state": self.encode(state)}
        return self._leave_out(value, name)

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype.kind in "OU":
            return {"strings": self.encode(array.tolist()), "dtype": array.dtype.str}
        raw = torch.from_numpy(np.frombuffer(array.tobytes(), np.uint8).copy())
        return {"array": self.encode(raw), "dtype": array.dtype.str, "shape": array.shape}

    def _leave_out(self, value: Any, name: str) -> Any:
        try:
            key: int | str = fingerprint(value)  # so that load() asks once for copies of one object
        except (PicklingError, TypeError):
            key = id(value)
        if key not in self.left_out:
            count = sum(
                name in (other, other.rpartition("_")[0]) for other in self.left_out.values()
            )
            self.left_out[key] = f"{name}_{count + 1}" if count else name
        kind = getattr(value, "__name__", type(value).__name__)
        return {"left_out": self.left_out[key], "was": kind}


class Reader:
    """Undoes a :class:`Writer`. ``given`` supplies by name the objects that it left out."""

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        classes: Mapping[str, Any] | None = None,
        given: Mapping[str, Any] | None = None,
    ) -> None:
        self.tensors = tensors
        self.classes = classes or {}
        self.given = given or {}

    def decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return {key: self.decode(item) for key, item in pairs}
            case {"tensor": key}:
                return self.tensors[key]
            case {"strings": items, "dtype": dtype}:
                objects = np.array(items, dtype=object)
                held = 4 * sum(len(str(item)) for item in objects.flat)
                check_bytes(objects.size * np.dtype(dtype).itemsize - held, "strings")
                return np.array(items, dtype=dtype)
            case {"array": raw, "dtype": dtype, "shape": shape}:
                return (
                    np.frombuffer(self.decode(raw).numpy().tobytes(), dtype).reshape(shape).copy()
                )
            case {"random_state": state}:
                random_state = np.random.RandomState()
                random_state.set_state(self.decode(state))
                return random_state
            case {"optimizer": name, **rest} if _is_torch_optimizer(
                cls := getattr(torch.optim, name)
            ):
                return functools.partial(cls, **self.decode(rest["keywords"])) if rest else cls
            case {"object": name, "state": state}:
                cls = self.classes[name]
                return getattr(cls, "_from_state", lambda params: cls(**params))(self.decode(state))
            case {"left_out": name}:
                return self.given[name]
        return value


def left_out_of(encoded: Any) -> dict[str, str]:
    """The name and the type of each object that a :class:`Writer` left out."""
    return {node["left_out"]: node["was"] for node in _nodes(encoded) if "left_out" in node}


def classes_in(encoded: Any) -> set[str]:
    return {node["object"] for node in _nodes(encoded) if "object" in node}


def _nodes(encoded: Any) -> Iterator[dict[str, Any]]:
    if isinstance(encoded, dict):
        yield encoded
    if isinstance(encoded, dict | list):
        for item in encoded.values() if isinstance(encoded, dict) else encoded:
            yield from _nodes(item)


def _is_torch_optimizer(value: Any) -> bool:
    is_optimizer = isinstance(value, type) and issubclass(value, torch.optim.Optimizer)
    return is_optimizer and getattr(torch.optim, value.__name__, None) is value
