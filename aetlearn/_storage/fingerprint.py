"""A digest of parameters and data by value, the same in every process."""

import functools
import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType
from typing import Any

import joblib
import torch
from torch import Tensor, nn


def fingerprint(value: Any) -> str:
    digest = hashlib.sha256()
    for piece in _pieces(value, set()):
        digest.update(piece)
    return digest.hexdigest()[:32]


def _pieces(value: Any, functions_seen: set[int]) -> Iterator[bytes]:
    yield type(value).__qualname__.encode()
    if isinstance(value, Tensor):
        yield repr(tuple(value.shape)).encode()
        yield value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
    elif (parts := _parts(value, functions_seen)) is None:
        yield (value.__qualname__ if isinstance(value, type) else joblib.hash(value)).encode()
    else:
        for part in parts:
            yield from _pieces(part, functions_seen)
        yield b"end"


def _parts(value: Any, functions_seen: set[int]) -> Any:
    """What a value consists of, where joblib would hash its address or its name alone."""
    if isinstance(value, list | tuple | Iterator):
        return value
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, nn.Module):
        settings = {k: v for k, v in vars(value).items() if k[0] != "_" and k != "training"}
        own = [*value.parameters(recurse=False), *value.buffers(recurse=False)]
        weights = [tensor for tensor in own if not nn.parameter.is_lazy(tensor)]
        return getattr(type(value), "forward", None), settings, weights, list(value.children())
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        if id(value) in functions_seen:
            return ()
        functions_seen.add(id(value))
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        named = [value.__globals__.get(name) for name in value.__code__.co_names]
        constants = [item for item in named if isinstance(item, int | float | str | tuple)]
        return value.__code__, value.__defaults__, captured, constants
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if hasattr(value, "get_params") and not isinstance(value, type):
        return [value.get_params(deep=False)]
    return None
