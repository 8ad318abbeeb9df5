"""An old model, pickle or checkpoint becomes a current one as it is opened.

The step ``formatN.py`` takes format N to the next. It describes files that exist, so it does not
follow today's code. Each step has:

``upgrade_model(state)``
    For saved models and pickles alike. A fitted state has "params", "attributes", "spec", "config",
    "fitted_params", "weights" (tensors by name) and "optimizer".
``upgrade_checkpoint(stage, state, spec)``
    For one file of a fit. None drops it, and that stage runs again.
``checkpoint_key(fit)``
    The name that the release gave to the fit's files.
``MOVED_MODULES``
    Today's module for each that the release's pickles name and that is gone.
"""

import importlib
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from ..._data.source import InputSpec
from . import format1, format2, format3
from .format3_centroids import estimate_centroids as estimate_centroids
from .keys import Fit

_STEPS = (format1, format2, format3)
FORMAT_VERSION = len(_STEPS) + 1


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    # In 0.2 a PretrainedFeaturizer had a version of its own.
    version = 2 if "pretrained_version" in state else state["format_version"]
    for step in _STEPS[version - 1 :]:
        state = step.upgrade_model(state)
    return state


def upgrade_checkpoint(
    version: int, stage: str, state: Any, spec: InputSpec
) -> dict[str, Any] | None:
    for step in _STEPS[version - 1 :]:
        state = state and step.upgrade_checkpoint(stage, state, spec)
    return state


def checkpoint_keys(fit: Fit) -> Iterator[str]:
    """Those of earlier releases, the latest first. Each costs a pass over the data."""
    return (step.checkpoint_key(fit) for step in reversed(_STEPS))


def _alias(old: str, new: str) -> ModuleType:
    """It imports the new module only when asked, since that may be one that imports this."""

    def look_up(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(importlib.import_module(new), name)

    module = ModuleType(old)
    vars(module)["__getattr__"] = look_up
    return module


sys.modules.update(
    {old: _alias(old, new) for step in _STEPS for old, new in step.MOVED_MODULES.items()}
)
