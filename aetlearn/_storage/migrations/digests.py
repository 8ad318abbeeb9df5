"""The digests by which releases 0.1 to 0.3 named checkpoints and optimisers.

They must match files that exist, so they share no rule with today's ``fingerprint``. Only
``_DEFAULTS_SINCE_FORMAT3`` may change.
"""

import dis
import functools
import hashlib
import pickle
import sys
from argparse import Namespace
from collections.abc import Iterator
from numbers import Number
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import joblib
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from .keys import without_defaults

# The parameters that aetlearn's estimators and transforms have gained, with their defaults.
_DEFAULTS_SINCE_FORMAT3 = {
    "as_published": False,
    "column_weights": "auto",
    "init": "auto",
    "whole_pixels": False,
}
_PARAMETERS_SINCE_FORMAT2 = ("column_kinds", "regularizer_weight")
_FORMAT1_GLOBALS = (int, float, str, tuple, np.ndarray, Tensor, nn.Module, FunctionType)
# The kinds of value that count as part of the code that names them. Not every object does: a
# random state, a clock or a figure differs in each run, and no fit would resume.
_SETTINGS = (
    *(Number, str, range, np.generic, np.ndarray, Tensor, nn.Module, Distribution),
    *(tuple, list, dict, set, frozenset, SimpleNamespace, Namespace),
    *(FunctionType, functools.partial),
)


class Format3Fingerprinter:
    """Takes a value apart, down to what joblib hashes by value."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def digest(self, value: Any) -> str:
        digest = hashlib.sha256()
        for piece in self._pieces(value):
            digest.update(piece)
        return digest.hexdigest()[:32]

    def _pieces(self, value: Any) -> Iterator[bytes]:
        yield type(value).__qualname__.encode()
        if isinstance(value, Tensor):
            yield repr(tuple(value.shape)).encode()
            yield value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().tobytes()
        elif (parts := self.parts(value)) is None:
            yield (value.__qualname__ if isinstance(value, type) else joblib.hash(value)).encode()
        else:
            for part in parts:
                yield from self._pieces(part)
            yield b"end"

    def parts(self, value: Any) -> Any:
        """What a value consists of, where joblib would hash its address or its name alone."""
        own_object = self.is_own_object(value)
        if own_object or isinstance(value, nn.Module | FunctionType):  # may refer to themselves
            if id(value) in self._seen:
                return ()
            self._seen.add(id(value))
        if isinstance(value, list | tuple) or (isinstance(value, Iterator) and not own_object):
            return value
        if isinstance(value, dict):
            return sorted(value.items(), key=lambda item: str(item[0]))
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, Distribution) and not own_object:
            return [vars(value)]
        if isinstance(value, nn.Module):
            own = [*value.parameters(recurse=False), *value.buffers(recurse=False)]
            weights = [tensor for tensor in own if not nn.parameter.is_lazy(tensor)]
            return self.code_of(value), self.module_settings(value), weights, [*value.children()]
        if isinstance(value, functools.partial):
            return value.func, value.args, value.keywords
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, FunctionType):
            if _is_from_a_library(value):
                return [value.__qualname__]
            captured = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return value.__code__, *defaults, captured, self.globals_read(value)
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if hasattr(value, "get_params") and not isinstance(value, type):
            return self.code_of(value), self.params_of(value), *self.fitted_arrays(value)
        if not own_object:
            return None
        if isinstance(value, type):
            return value.__qualname__, _class_members(value)
        slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ())}
        attributes = slots | getattr(value, "__dict__", {})
        return type(value), {name: _as_setting(item) for name, item in attributes.items()}

    def is_own_object(self, value: Any) -> bool:
        return _is_own_object(value)

    def code_of(self, instance: Any) -> Any:
        return type(instance) if _is_own_object(instance) else []

    def params_of(self, estimator: Any) -> dict[str, Any]:
        """Without those that came later, unless one is set: no old fit is then the same."""
        params = estimator.get_params(deep=False)
        ours = any(cls.__module__.startswith("aetlearn.") for cls in type(estimator).__mro__)
        return without_defaults(params, _DEFAULTS_SINCE_FORMAT3) if ours else params

    def fitted_arrays(self, estimator: Any) -> list[np.ndarray]:
        """What one of scikit-learn's own estimators has learned, such as a scaler's scale."""
        if not type(estimator).__module__.startswith("sklearn."):
            return []
        return [item for item in vars(estimator).values() if isinstance(item, np.ndarray)]

    def module_settings(self, module: nn.Module) -> dict[str, Any]:
        settings = {k: v for k, v in vars(module).items() if k[0] != "_" and k != "training"}
        learning = [weight.requires_grad for weight in module.parameters(recurse=False)]
        if not (module.training and all(learning)):
            settings["training"] = module.training, learning
        return settings

    def globals_read(self, function: FunctionType) -> list[Any]:
        """With what it reads from the user's own modules among them."""
        code, scope = function.__code__, function.__globals__
        named = [scope.get(name) for name in _names_in(code, ("LOAD_GLOBAL", "LOAD_NAME"))]
        names = _names_in(code, ("LOAD_ATTR", "LOAD_METHOD"))
        modules = (item for item in named if isinstance(item, ModuleType))
        for module in [module for module in modules if not _is_a_library(module.__name__)]:
            named += [vars(module).get(name) for name in names]
        return [item for item in named if _is_setting(item)]


class Format2Fingerprinter(Format3Fingerprinter):
    def params_of(self, estimator: Any) -> dict[str, Any]:
        """A featurizer inside another estimator counts with all the parameters that it had."""
        params = super().params_of(estimator)
        if "checkpoint_dir" in params and params.get("verbose") == "auto":
            params["verbose"] = 0
        return {k: v for k, v in params.items() if k not in _PARAMETERS_SINCE_FORMAT2}


class Format1Fingerprinter(Format2Fingerprinter):
    """It saw less of the user's code, and not which layers were frozen."""

    def parts(self, value: Any) -> Any:
        return None if isinstance(value, set | frozenset | Distribution) else super().parts(value)

    def is_own_object(self, value: Any) -> bool:
        return False

    def code_of(self, instance: Any) -> Any:
        classes = [cls for cls in type(instance).__mro__ if not _is_from_a_library(cls)]
        members = [item for cls in classes for item in vars(cls).values()]
        return [item for item in members if isinstance(item, FunctionType)]

    def fitted_arrays(self, estimator: Any) -> list[np.ndarray]:
        return []

    def module_settings(self, module: nn.Module) -> dict[str, Any]:
        return {k: v for k, v in super().module_settings(module).items() if k != "training"}

    def globals_read(self, function: FunctionType) -> list[Any]:
        named = map(function.__globals__.get, function.__code__.co_names)
        return [item for item in named if isinstance(item, _FORMAT1_GLOBALS)]


def _names_in(code: CodeType, operations: tuple[str, ...]) -> list[str]:
    """The names that code loads by these operations, in its inner functions too."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname in operations]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*dict.fromkeys(own), *(name for each in inner for name in _names_in(each, operations))]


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


def _is_from_a_library(definition: Any) -> bool:
    return _is_a_library(definition.__module__ or "")


def _is_a_library(module_name: str) -> bool:
    package = module_name.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in {"aetlearn", *sys.stdlib_module_names} or "-packages" in file
