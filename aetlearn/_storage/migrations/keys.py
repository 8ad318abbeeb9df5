"""The digests by which earlier releases named a fit's checkpoints."""

from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from ..._data.source import Source
from ..fingerprint import Fingerprinter, fingerprint, is_from_a_library

_DEFAULTS_SINCE_FORMAT3 = {"whole_pixels": False, "column_weights": "auto"}
_PARAMETERS_SINCE_FORMAT2 = ("column_kinds", "regularizer_weight")
_FORMAT1_GLOBALS = (int, float, str, tuple, np.ndarray, Tensor, nn.Module, FunctionType)


class Fit(NamedTuple):
    """What a key is made from."""

    estimator_class: type
    params: dict[str, Any]  # those that differ from today's defaults
    start: tuple[Any, ...]
    device: torch.device
    source: Source
    y: np.ndarray | None


def without_defaults(params: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A key has never held a parameter that was at its default."""
    return {
        name: value
        for name, value in params.items()
        if name not in defaults
        or fingerprint(tuple(value) if isinstance(value, list) else value)
        != fingerprint(defaults[name])
    }


class Format3Fingerprinter(Fingerprinter):
    def params_of(self, estimator: Any) -> dict[str, Any]:
        """Without those that came later, unless one is set: no old fit is then the same."""
        return without_defaults(super().params_of(estimator), _DEFAULTS_SINCE_FORMAT3)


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
        classes = [cls for cls in type(instance).__mro__ if not is_from_a_library(cls)]
        members = [item for cls in classes for item in vars(cls).values()]
        return [item for item in members if isinstance(item, FunctionType)]

    def fitted_arrays(self, estimator: Any) -> list[np.ndarray]:
        return []

    def module_settings(self, module: nn.Module) -> dict[str, Any]:
        return {k: v for k, v in super().module_settings(module).items() if k != "training"}

    def globals_read(self, function: FunctionType) -> list[Any]:
        named = map(function.__globals__.get, function.__code__.co_names)
        return [item for item in named if isinstance(item, _FORMAT1_GLOBALS)]
