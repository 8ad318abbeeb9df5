"""One versioned state of an estimator, behind both ``save`` and pickling."""

import copy
import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from torch import Tensor, nn

from .. import transforms
from .._data.source import InputSpec
from .._storage import files
from .._storage.codec import Reader, Writer, left_out_of

if TYPE_CHECKING:
    from .base import NeuralEstimator

FORMAT_VERSION = 1

_PRIVATE_STATE = ("_spec", "_blueprint", "_objective", "_optimizer_state")
_SET_BY_REBUILDING = ("encoder_", "transformation_")


def load(path: str | os.PathLike[str], **own_objects: Any) -> Any:
    """Read an estimator that its ``save`` method wrote. No code is run from the file.

    Parameters
    ----------
    path : str or path
        The file.
    **own_objects
        The modules, functions and transformations of your own that the estimator was given, each
        under its parameter's name, as in ``encoder=MyNetwork()``. The file holds a module's
        weights but not its code.

    Returns
    -------
    estimator : object
        Fitted, with its weights on the CPU and without callbacks.
    """
    content, tensors = files.read(Path(path))
    if "estimator" not in content:
        raise ValueError(f"{path} is a checkpoint, not a saved estimator.")
    _check_version(content["format_version"], str(path))
    needed = left_out_of(content["estimator"])
    if missing := [f"{name}=<{kind}>" for name, kind in needed.items() if name not in own_objects]:
        raise ValueError(
            f"{path} was saved with objects of your own, whose code it does not hold. Pass them "
            f"again: aetlearn.load(path, {', '.join(missing)})."
        )
    if unused := sorted(own_objects.keys() - needed.keys()):
        raise TypeError(f"{path} does not need {', '.join(unused)}.")
    try:
        return Reader(tensors, _storable_classes(), own_objects).decode(content["estimator"])
    except RuntimeError as error:
        raise ValueError(f"The weights in {path} do not fit the modules given: {error}") from error


def save(estimator: "NeuralEstimator", path: str | os.PathLike[str]) -> None:
    classes = _storable_classes()
    if type(estimator) not in classes.values():
        raise TypeError(f"save cannot store the subclass {type(estimator).__name__}. Use joblib.")
    writer = Writer(classes)
    content = {"format_version": FORMAT_VERSION, "estimator": writer.encode(estimator)}
    files.write(Path(path), content, writer.tensors)


def file_state(estimator: "NeuralEstimator") -> dict[str, Any]:
    state = _state(estimator)
    state["params"]["callbacks"] = None
    state["attributes"] = {
        name: value
        for name, value in state["attributes"].items()
        if name.endswith("_") or name == "_sklearn_output_config"
    }
    return state


def pickle_state(estimator: "NeuralEstimator") -> dict[str, Any]:
    """Tensors become arrays, which open without a GPU and which joblib hashes by value."""
    state = _state(estimator)
    for name, value in state["params"].items():
        if any(not w.is_cpu for m in _modules_in(value) for w in m.state_dict().values()):
            state["params"][name] = snapshot(value)
    if "weights" in state:
        state["weights"] = _map_leaves(_to_array, state["weights"])
        state["optimizer"] = _map_leaves(_to_array, state["optimizer"])
    return state


def restore(estimator: "NeuralEstimator", state: dict[str, Any]) -> None:
    _check_version(state["format_version"], f"This {type(estimator).__name__}")
    type(estimator).__init__(estimator, **state["params"])
    estimator.__dict__.update(state["attributes"])
    if "weights" in state:
        estimator._spec = InputSpec(**state["spec"])
        estimator._blueprint = state["blueprint"]
        estimator._optimizer_state = _map_leaves(_to_tensor, state["optimizer"])
        estimator._rebuild(_map_leaves(_to_tensor, state["weights"]))


def snapshot(value: Any) -> Any:
    """Copy settings against later changes, with any modules in them on the CPU."""
    value = copy.deepcopy(value)
    for module in _modules_in(value):
        module.cpu()
    return value


def _modules_in(value: Any) -> list[nn.Module]:
    if isinstance(value, nn.Module):
        return [value]
    if isinstance(value, transforms.Transformation):
        value = vars(value)
    items = value.values() if isinstance(value, dict) else value
    nested = isinstance(value, dict | list | tuple)
    return [module for item in items for module in _modules_in(item)] if nested else []


def fitted_names(estimator: "NeuralEstimator") -> list[str]:
    return [name for name in vars(estimator) if name.endswith("_") or name in _PRIVATE_STATE]


def _state(estimator: "NeuralEstimator") -> dict[str, Any]:
    params = estimator.get_params(deep=False)
    derived = {*params, *_PRIVATE_STATE, *_SET_BY_REBUILDING}
    attributes = {name: value for name, value in vars(estimator).items() if name not in derived}
    state = {"format_version": FORMAT_VERSION, "params": params, "attributes": attributes}
    if estimator.__sklearn_is_fitted__():
        state["spec"] = dataclasses.asdict(estimator._spec)
        state["blueprint"] = estimator._blueprint
        state["weights"] = dict(estimator._objective.state_dict())
        state["optimizer"] = estimator._optimizer_state
    return state


def _storable_classes() -> dict[str, type]:
    import aetlearn  # here, since the package imports this module

    public = [getattr(module, name) for module in (aetlearn, transforms) for name in module.__all__]
    return {cls.__name__: cls for cls in [*public, FrozenEstimator] if isinstance(cls, type)}


def _check_version(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was saved in format {version}, and this aetlearn reads up to format "
            f"{FORMAT_VERSION}. Upgrade aetlearn."
        )


def _map_leaves(function: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: _map_leaves(function, item) for key, item in value.items()}
    if type(value) is list:
        return [_map_leaves(function, item) for item in value]
    return function(value)


def _to_array(value: Any) -> Any:
    return value.detach().cpu().contiguous().numpy() if isinstance(value, Tensor) else value


def _to_tensor(value: Any) -> Any:
    return torch.tensor(value) if isinstance(value, np.ndarray) else value
