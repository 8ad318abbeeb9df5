"""What earlier releases made a checkpoint's key from."""

from typing import Any, NamedTuple

import numpy as np
import torch

from ..._data.source import Source
from ..fingerprint import fingerprint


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
