"""The state of each stage of a fit after its last whole epoch, with the fit's config."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from .._config import Config
from .._storage import files, format1
from .._storage.codec import Reader, Writer, left_out_of
from .._storage.models import TRANSFORMS

FORMAT_VERSION = 2
C = TypeVar("C", bound=Config)

# These say how a step is computed and not what it is, so each machine settles them itself.
_MACHINE_SETTINGS = ("device", "precision", "compile")


@dataclass
class Checkpoints:
    """The files of one fit, which ``key`` names."""

    folder: Path
    key: str
    settings: dict[str, Any] = field(default_factory=dict)  # of the config
    scaling: dict[str, Any] = field(default_factory=dict)  # the state of ``encoder.rescale``
    from_format1: bool = False  # whose files hold no settings

    def exist(self) -> bool:
        return any(self._files())

    def open(self) -> "Checkpoints":
        """Read the settings under which the fit began, if it has."""
        states = [self.read(path.stem.partition("-")[2]) or {} for path in self._files()]
        settings: dict[str, Any] = next(
            (state["config"] for state in states if "config" in state), {}
        )
        scaling = {
            name.removeprefix("encoder.rescale."): tensor
            for state in states
            for name, tensor in state.get("module", {}).items()
            if name.startswith("encoder.rescale.")
        }
        return replace(
            self, settings=settings, scaling=scaling, from_format1=bool(states) and not settings
        )

    def settle(self, config: C) -> C:
        """The config to train under: the stored one, completed by the user's own objects."""
        config = replace(config, **self.settings)
        self.settings = {
            name: value
            for name, value in vars(config).items()
            if name not in _MACHINE_SETTINGS and not left_out_of(Writer(TRANSFORMS).encode(value))
        }
        return config

    def write(self, stage: str, state: dict[str, Any]) -> None:
        writer = Writer(TRANSFORMS)
        encoded = writer.encode({**state, "config": self.settings})
        content = {"checkpoint_version": FORMAT_VERSION, "state": encoded}
        self.folder.mkdir(parents=True, exist_ok=True)
        files.write(self._path(stage), content, writer.tensors)

    def read(self, stage: str) -> dict[str, Any] | None:
        path = self._path(stage)
        if not path.exists():
            return None
        content, tensors = files.read(path)
        if content["checkpoint_version"] > FORMAT_VERSION:
            raise ValueError(
                f"{path} was written by a later aetlearn. Upgrade, or delete the file."
            )
        state = Reader(tensors, TRANSFORMS).decode(content["state"])
        if content["checkpoint_version"] == 1:
            state["module"] = format1.upgrade_weights(state["module"])
        return state

    def _path(self, stage: str) -> Path:
        return self.folder / f"{self.key}-{stage}.safetensors"

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.key}-*.safetensors"))
