"""A digest of parameters and data by value, the same in every process."""

import functools
import hashlib
import random
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn

# The kinds of global that count as part of a function that names them.
_CONSTANTS = (int, float, str, tuple, np.ndarray, Tensor, nn.Module, FunctionType)
# With ``thorough`` all others count too, but for these, whose state changes as they are used.
_RANDOM_STATES = (random.Random, np.random.RandomState, np.random.Generator, torch.Generator)
_NO_SETTINGS = (NoneType, ModuleType, Iterator, *_RANDOM_STATES)


def fingerprint(value: Any, thorough: bool = False) -> str:
    """``thorough`` adds the settings that the user's code reads, and which layers are frozen.

    Without it the digest is that of release 0.1, which its stored files depend on.
    """
    digest = hashlib.sha256()
    for piece in _pieces(value, set(), thorough):
        digest.update(piece)
    return digest.hexdigest()[:32]


def _pieces(value: Any, seen: set[int], thorough: bool) -> Iterator[bytes]:
    yield type(value).__qualname__.encode()
    if isinstance(value, Tensor):
        yield repr(tuple(value.shape)).encode()
        yield value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
    elif (parts := _parts(value, seen, thorough)) is None:
        yield (value.__qualname__ if isinstance(value, type) else _hash(value, thorough)).encode()
    else:
        for part in parts:
            yield from _pieces(part, seen, thorough)
        yield b"end"


def _hash(value: Any, thorough: bool) -> str:
    try:
        return str(joblib.hash(value))
    except Exception:  # a lock or a connection has no value, and refuses pickling in its own way
        if not thorough:
            raise
        return ""


def _parts(value: Any, seen: set[int], thorough: bool) -> Any:
    """What a value consists of, where joblib would hash its address or its name alone."""
    own_object = thorough and _is_own_object(value)
    by_attributes = own_object or (thorough and _may_hold_tensors(value))
    if by_attributes or isinstance(value, nn.Module | FunctionType):  # can refer to themselves
        if id(value) in seen:
            return ()
        seen.add(id(value))
    if isinstance(value, list | tuple) or (isinstance(value, Iterator) and not own_object):
        return value
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, nn.Module):
        return _parts_of_module(value, thorough)
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, FunctionType):
        return _parts_of_function(value, thorough)
    if isinstance(value, CodeType):
        return value.co_code, value.co_consts, value.co_names
    if hasattr(value, "get_params") and not isinstance(value, type):
        return type(value) if own_object else _own_methods(value), value.get_params(deep=False)
    if not by_attributes:
        return None
    if isinstance(value, type):
        return value.__qualname__, _class_members(value)
    slots = getattr(value, "__slots__", ())
    attributes = {**getattr(value, "__dict__", {}), **{s: getattr(value, s, None) for s in slots}}
    return type(value), {name: item for name, item in attributes.items() if _is_setting(item)}


def _parts_of_module(module: nn.Module, thorough: bool) -> tuple[Any, ...]:
    settings = {k: v for k, v in vars(module).items() if k[0] != "_" and k != "training"}
    learning = [weight.requires_grad for weight in module.parameters(recurse=False)]
    if thorough and not (module.training and all(learning)):
        settings["training"] = module.training, learning
    own = [*module.parameters(recurse=False), *module.buffers(recurse=False)]
    weights = [tensor for tensor in own if not nn.parameter.is_lazy(tensor)]
    code = type(module) if thorough and _is_own_object(module) else _own_methods(module)
    return code, settings, weights, list(module.children())


def _parts_of_function(function: FunctionType, thorough: bool) -> Any:
    if _is_from_a_library(function):
        return [function.__qualname__]
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    code, scope = function.__code__, function.__globals__
    if thorough:
        used = _settings_named(scope, _names_in(code))
    else:
        used = [scope[name] for name in code.co_names if isinstance(scope.get(name), _CONSTANTS)]
    return code, function.__defaults__, function.__kwdefaults__, captured, used


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that code names, in its inner functions too."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


def _settings_named(scope: Mapping[str, Any], names: list[str]) -> list[Any]:
    """Also those in the user's modules, as in ``config.NOISE``."""
    named = [scope.get(name) for name in names]
    modules = (item for item in named if isinstance(item, ModuleType))
    for module in [module for module in modules if not _is_a_library(module.__name__)]:
        named += [vars(module).get(name) for name in names]
    return [item for item in named if _is_setting(item)]


def _class_members(cls: type) -> list[Any]:
    """The methods and the class attributes that the user wrote."""
    members = [
        item.fget if isinstance(item, property) else getattr(item, "__func__", item)
        for base in cls.__mro__
        if not _is_from_a_library(base)
        for name, item in vars(base).items()
        if not name.startswith("__") or isinstance(item, FunctionType)
    ]
    return [item for item in members if _is_setting(item)]


def _is_setting(value: Any) -> bool:
    return not isinstance(value, _NO_SETTINGS) or _is_own_object(value)


def _is_own_object(value: Any) -> bool:
    """Whether it is a class of the user's, or an instance of one with attributes."""
    cls = value if isinstance(value, type) else type(value)
    has_attributes = hasattr(value, "__dict__") or hasattr(value, "__slots__")
    return not _is_from_a_library(cls) and has_attributes


def _may_hold_tensors(value: Any) -> bool:
    """Such as a distribution. Pickled for joblib's hash, its tensors would bring their address."""
    is_torchs = type(value).__module__.startswith("torch") and hasattr(value, "__dict__")
    return is_torchs or isinstance(value, SimpleNamespace | Namespace)


def _own_methods(value: Any) -> list[FunctionType]:
    """The methods that the user wrote, and may have edited since the last run."""
    classes = [cls for cls in type(value).__mro__ if not _is_from_a_library(cls)]
    return [
        item for cls in classes for item in vars(cls).values() if isinstance(item, FunctionType)
    ]


def _is_from_a_library(definition: Any) -> bool:
    return _is_a_library(definition.__module__ or "")


def _is_a_library(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in {"aetlearn", *sys.stdlib_module_names} or "-packages" in file
