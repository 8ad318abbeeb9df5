"""A hash of parameters and data by value, the same in every process.

It is ``joblib.hash``, after unpacking what pickle does not store by value: a tensor is pickled
with its address, and a function or a class by its name, so that an edit would go unnoticed.

Fingerprints name checkpoints and are stored in models, so a change here needs a migration.
"""

import copy
import functools
import pickle
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from numbers import Number
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

# A global or class attribute enters the fingerprint only if it has one of these types. Others, such
# as a random state or a figure, differ in each run, so no checkpoint would ever match.
_SETTING_TYPES = (
    *(Number, str, range, np.generic, np.ndarray, Tensor, nn.Module, Distribution),
    *(tuple, list, dict, set, frozenset, SimpleNamespace, Namespace),
    *(FunctionType, functools.partial),
)


def fingerprint(value: Any) -> str:
    """User-defined functions and classes count with their code and the settings that they read."""
    visited: set[int] = set()

    def hash_of(value: Any) -> str:
        if isinstance(value, nn.Module | FunctionType) or _is_user_defined(value):
            if id(value) in visited:  # these may refer to themselves
                return ""
            visited.add(id(value))
        parts = _parts(value)
        content = value if parts is None else [type(value).__qualname__, *map(hash_of, parts)]
        return joblib.hash(content)

    return hash_of(value)


def _parts(value: Any) -> Iterable[Any] | None:
    """What to hash in place of a value, or None if joblib can hash the value itself."""
    match value:
        case list() | tuple():
            return value
        case dict():
            return sorted(value.items(), key=lambda item: str(item[0]))
        case set() | frozenset():
            return sorted(value, key=repr)
        case Tensor():
            data = value.detach().cpu().contiguous().flatten().view(torch.uint8)
            return tuple(value.shape), data.numpy()
        case nn.Module():
            return _module_parts(value)
        case functools.partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return value.__func__, value.__self__
        case type() | FunctionType() if _is_library(value.__module__):
            return [value.__qualname__]
        case type():
            return value.__qualname__, _class_members(value)
        case FunctionType():
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return value.__code__, defaults, captured, _global_settings(value)
        case CodeType():  # not the source, which a REPL lacks and an edit on disk may have changed
            return value.co_code, value.co_consts, value.co_names
    if hasattr(value, "get_params"):
        # With what a scikit-learn estimator has learned, such as a scaler's mean.
        learned = vars(value).values() if type(value).__module__.startswith("sklearn.") else ()
        arrays = [item for item in learned if isinstance(item, np.ndarray)]
        return type(value), value.get_params(deep=False), arrays
    if _is_user_defined(value) or isinstance(value, Distribution):
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        attributes = slots | getattr(value, "__dict__", {})
        return type(value), {name: _hashable(item) for name, item in attributes.items()}
    return value if isinstance(value, Iterator) else None


def _module_parts(module: nn.Module) -> Iterable[Any]:
    public = {name: item for name, item in vars(module).items() if not name.startswith("_")}
    parameters = list(module.parameters(recurse=False))
    tensors = [*parameters, *module.buffers(recurse=False)]
    weights = [tensor for tensor in tensors if not nn.parameter.is_lazy(tensor)]
    trainable = [parameter.requires_grad for parameter in parameters]
    return type(module), public, weights, trainable, list(module.children())


def _class_members(cls: type) -> list[Any]:
    """The methods and class attributes that the user wrote."""
    members = [
        item.fget if isinstance(item, property) else getattr(item, "__func__", item)
        for base in cls.__mro__
        if not _is_library(base.__module__)
        for name, item in vars(base).items()
        if not name.startswith("__") or isinstance(item, FunctionType)
    ]
    return [item for item in members if _is_setting(item)]


def _global_settings(function: FunctionType) -> list[Any]:
    """The settings among the globals that it uses, and in the user's modules among those."""
    used = [function.__globals__.get(name) for name in _global_names(function)]
    modules = [m for m in used if isinstance(m, ModuleType) and not _is_library(m.__name__)]
    used += [vars(m).get(name) for m in modules for name in _all_names(function.__code__)]
    return [item for item in used if _is_setting(item)]


def _global_names(function: FunctionType) -> list[str]:
    """A copy by joblib's cloudpickle keeps only the globals that a function uses.

    ``inspect.getclosurevars`` misses those of inner functions, and takes attributes for globals.
    """
    placeholders = dict.fromkeys(function.__globals__, "")  # the values may not be picklable
    cells = tuple(CellType() for _ in function.__closure__ or ())
    bare = FunctionType(function.__code__, placeholders, closure=cells)
    copied = copy.copy(joblib.wrap_non_picklable_objects(bare, keep_wrapper=False))
    return sorted(name for name in copied.__globals__ if not name.startswith("__"))


def _all_names(code: CodeType) -> Iterator[str]:
    yield from (name for name in code.co_names if not name.startswith("__"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _all_names(constant)


def _hashable(attribute: Any) -> Any:
    try:
        return attribute if _is_setting(attribute) else joblib.hash(attribute)
    except (TypeError, pickle.PicklingError):  # such as an open file or a lock
        return None


def _is_setting(value: Any) -> bool:
    is_estimator_or_frame = any(hasattr(type(value), name) for name in ("get_params", "to_numpy"))
    return isinstance(value, _SETTING_TYPES) or is_estimator_or_frame or _is_user_defined(value)


def _is_user_defined(value: Any) -> bool:
    """Whether it is a class of the user's, or an instance of one that has attributes."""
    cls = value if isinstance(value, type) else type(value)
    has_attributes = hasattr(value, "__dict__") or hasattr(value, "__slots__")
    return has_attributes and not _is_library(cls.__module__)


def _is_library(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "aetlearn" or package in sys.stdlib_module_names or "-packages" in file
