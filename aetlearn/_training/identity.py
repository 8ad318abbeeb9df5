"""What makes two fits the same, so that the second finds the first one's checkpoints."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from .._checks import is_one_of
from .._data.source import InputSpec, Source
from .._storage import migrations
from .._storage.fingerprint import fingerprint
from .checkpoints import Checkpoints

_NOT_IN_KEY = ("verbose", "callbacks", "checkpoint_dir", "random_state")


@dataclass
class FitIdentity:
    estimator_class: type
    params: dict[str, Any]
    default_params: dict[str, Any]
    start: Any  # whatever else the result depends on
    warm_start: Any  # the fitted weights and their number of epochs, or None
    spec: InputSpec
    source: Source
    y: Any  # labels or hints

    def find_checkpoints(self, folder: Path, seed: int | None, device: torch.device) -> Checkpoints:
        # Without those at their defaults, so that a new parameter keeps the old keys valid.
        params = {
            name: value
            for name, value in self.params.items()
            if name not in _NOT_IN_KEY
            and not _is_default(value, self.default_params.get(name, ...))
        }
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()  # an unwritable folder fails before the training
        start = seed, self.start, self.warm_start
        portable = {name: value for name, value in params.items() if name != "device"}
        fit = self.estimator_class, portable, start, self.source.chunks(), self.y
        checkpoints = Checkpoints(folder, fingerprint(fit), self.spec)
        if not checkpoints.exist() and any(folder.glob("*.safetensors")):
            named = migrations.Fit(self.estimator_class, params, start, device, self.source, self.y)
            earlier = (replace(checkpoints, key=key) for key in migrations.checkpoint_keys(named))
            checkpoints = next(filter(Checkpoints.exist, earlier), checkpoints)
        return checkpoints.open()


def _is_default(value: Any, default: Any) -> bool:
    if isinstance(default, tuple):
        return isinstance(value, tuple | list) and tuple(value) == default
    return is_one_of(value, [default])
