"""The versioned state of an estimator, behind both ``save`` and pickling."""

import copy
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.frozen import FrozenEstimator
from torch import Tensor, nn

from .. import transforms
from . import files, migrations
from .checksums import is_whole, with_checksums
from .codec import Reader, Writer, classes_in, left_out_of
from .limits import naming_the_file
from .migrations import FORMAT_VERSION

TRANSFORMS: dict[str, type] = {name: getattr(transforms, name) for name in transforms.__all__}
_CLASSES: dict[str, type] = {**TRANSFORMS, "FrozenEstimator": FrozenEstimator}


def register(cls: type) -> None:
    """Let files name an estimator's class. A user's class is named with its module."""
    _CLASSES[_stored_name(cls)] = cls


def load(path: str | os.PathLike[str], **own_objects: Any) -> Any:
    """Read an estimator that its ``save`` method wrote. No code is run from the file.

    Parameters
    ----------
    path : str or path
        The file.
    **own_objects
        The modules, functions and transformations of your own that the estimator was given, each
        under its parameter's name, as in ``encoder=MyNetwork()``. The file holds a module's
        weights but not its code. An estimator class of your own need only be imported; if it has
        moved to another module, pass it under its name, as in ``Jigsaw=Jigsaw``.

    Returns
    -------
    estimator : object
        Fitted, with its weights on the CPU and without callbacks.
    """
    content, tensors = files.read(Path(path))
    if "estimator" not in content:
        raise ValueError(f"{path} is a checkpoint, not a saved estimator.")
    check_version(content["format_version"], str(path))
    needed = left_out_of(content["estimator"])
    classes = dict(_CLASSES)
    for name in classes_in(content["estimator"]):
        short = name.rpartition(".")[2]
        if short in own_objects or name not in classes:
            needed[short], classes[name] = f"the class {name}", own_objects.get(short, object)
    if missing := [f"{name}=<{kind}>" for name, kind in needed.items() if name not in own_objects]:
        raise ValueError(
            f"{path} was saved with objects of your own, whose code it does not hold. Pass them "
            f"again: aetlearn.load(path, {', '.join(missing)})."
        )
    if unused := sorted(own_objects.keys() - needed.keys()):
        raise TypeError(f"{path} does not need {', '.join(unused)}.")
    try:
        with naming_the_file(path):
            return Reader(tensors, classes, own_objects).decode(content["estimator"])
    except RuntimeError as error:
        raise ValueError(f"The weights in {path} do not fit the modules given: {error}") from error


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    # A notebook may have defined the class again since this estimator was made.
    writer = Writer({**_CLASSES, _stored_name(type(estimator)): type(estimator)})
    content = {"format_version": FORMAT_VERSION, "estimator": writer.encode(estimator)}
    files.write(Path(path), content, writer.tensors)


def for_pickle(state: dict[str, Any]) -> dict[str, Any]:
    """Tensors become arrays, which open without a GPU and which joblib hashes by value."""
    for name, value in state["params"].items():
        if any(not w.is_cpu for m in _modules_in(value) for w in m.state_dict().values()):
            state["params"][name] = snapshot(value)
    return with_checksums(_map_tensors(_to_array, state))


def from_pickle(state: dict[str, Any], what: str) -> dict[str, Any]:
    """Undo :func:`for_pickle`, of this release or an earlier one."""
    check_version(state.get("format_version", 0), what)
    if is_whole(state):
        state = migrations.upgrade_model(_map_tensors(_to_tensor, state))
        if "checksums" in state:
            return state
    raise ValueError(f"{what} was stored in a file that is damaged: a checksum does not match.")


def snapshot(value: Any) -> Any:
    """Copy settings against later changes, with any modules in them on the CPU."""
    value = copy.deepcopy(value)
    for module in _modules_in(value):
        module.cpu()
    return value


def _stored_name(cls: type) -> str:
    ours = cls.__module__.partition(".")[0] == "aetlearn"
    return cls.__name__ if ours else f"{cls.__module__}.{cls.__name__}"


def _modules_in(value: Any) -> list[nn.Module]:
    if isinstance(value, nn.Module):
        return [value]
    if isinstance(value, transforms.Transformation):
        value = vars(value)
    items = value.values() if isinstance(value, dict) else value
    nested = isinstance(value, dict | list | tuple)
    return [module for item in items for module in _modules_in(item)] if nested else []


def check_version(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{what} was saved in format {version}, and this aetlearn reads up to format "
            f"{FORMAT_VERSION}. Upgrade aetlearn."
        )


def _map_tensors(function: Any, state: dict[str, Any]) -> dict[str, Any]:
    def convert(value: Any) -> Any:
        if type(value) is dict:
            return {key: convert(item) for key, item in value.items()}
        return [convert(item) for item in value] if type(value) is list else function(value)

    return state | {
        name: convert(state[name]) for name in ("weights", "optimizer") if name in state
    }


def _to_array(value: Any) -> Any:
    return value.detach().cpu().contiguous().numpy() if isinstance(value, Tensor) else value


def _to_tensor(value: Any) -> Any:
    return torch.tensor(value) if isinstance(value, np.ndarray) else value
