"""A digest of parameters and data by value, the same in every process."""

import dis
import functools
import hashlib
import pickle
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

# The kinds of global that count as part of a function that names them.
_CONSTANTS = (int, float, str, tuple, np.ndarray, Tensor, nn.Module, FunctionType)
_CONTAINERS = (dict, list, set, frozenset, SimpleNamespace, Namespace, functools.partial)
# Not every object: a random state, a clock or a figure differs in each run, and none would resume.
_SETTINGS = (*_CONSTANTS, *_CONTAINERS, Number, np.generic, range, Distribution)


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
        yield (value.__qualname__ if isinstance(value, type) else joblib.hash(value)).encode()
    else:
        for part in parts:
            yield from _pieces(part, seen, thorough)
        yield b"end"


def _parts(value: Any, seen: set[int], thorough: bool) -> Any:
    """What a value consists of, where joblib would hash its address or its name alone."""
    own_object = thorough and _is_own_object(value)
    if own_object or isinstance(value, nn.Module | FunctionType):  # these can refer to themselves
        if id(value) in seen:
            return ()
        seen.add(id(value))
    if isinstance(value, list | tuple) or (isinstance(value, Iterator) and not own_object):
        return value
    if isinstance(value, dict):
        return sorted(value.items(), key=lambda item: str(item[0]))
    if thorough and isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if thorough and isinstance(value, Distribution) and not own_object:
        return [vars(value)]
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
        code = type(value) if own_object else _own_methods(value)
        return code, value.get_params(deep=False), *(_fitted_arrays(value) if thorough else ())
    if not own_object:
        return None
    if isinstance(value, type):
        return value.__qualname__, _class_members(value)
    slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
    attributes = slots | getattr(value, "__dict__", {})
    return type(value), {name: _as_setting(item) for name, item in attributes.items()}


def _fitted_arrays(estimator: Any) -> list[np.ndarray]:
    """What one of scikit-learn's own estimators has learned, such as a scaler's scale."""
    if not type(estimator).__module__.startswith("sklearn."):
        return []
    return [item for item in vars(estimator).values() if isinstance(item, np.ndarray)]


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
        used = _settings_named(scope, code)
    else:
        used = [scope[name] for name in code.co_names if isinstance(scope.get(name), _CONSTANTS)]
    return code, function.__defaults__, function.__kwdefaults__, captured, used


def _names_in(code: CodeType, operations: tuple[str, ...]) -> list[str]:
    """The names that code loads by these operations, in its inner functions too."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*dict.fromkeys(own), *(name for each in inner for name in _names_in(each, operations))]


def _settings_named(scope: Mapping[str, Any], code: CodeType) -> list[Any]:
    """The globals that code reads, and what it reads from the user's own modules among them."""
    named = [scope.get(name) for name in _names_in(code, ("LOAD_GLOBAL", "LOAD_NAME"))]
    names = _names_in(code, ("LOAD_ATTR", "LOAD_METHOD"))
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


def _as_setting(attribute: Any) -> Any:
    try:
        return attribute if _is_setting(attribute) else joblib.hash(attribute)
    except (TypeError, pickle.PicklingError):  # such as an open file or a lock
        return None


def _is_setting(value: Any) -> bool:
    has_values = any(hasattr(type(value), method) for method in ("get_params", "to_numpy"))
    return isinstance(value, _SETTINGS) or has_values or _is_own_object(value)


def _is_own_object(value: Any) -> bool:
    """Whether it is a class of the user's, or an instance of one with attributes."""
    cls = value if isinstance(value, type) else type(value)
    return not _is_from_a_library(cls) and (
        hasattr(value, "__dict__") or hasattr(value, "__slots__")
    )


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
