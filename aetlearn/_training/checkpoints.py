"""Checkpoints: the state of each stage after its last complete epoch, with the fit's config."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from .._config import Config, Defaults
from .._data.source import InputSpec
from .._storage import files, migrations
from .._storage.codec import Reader, Writer, left_out_of
from .._storage.fingerprint import fingerprint
from .._storage.limits import bytes_of, naming_the_file, networks_within_limits
from .._storage.models import TRANSFORMS, check_version

C = TypeVar("C", bound=Config)

# These depend on the hardware, so a resumed fit resolves them again.
_MACHINE_SETTINGS = ("device", "precision", "compile")
_SCALING = "encoder.rescale."


@dataclass
class Checkpoints:
    """The files of one fit, which ``key`` names."""

    folder: Path
    key: str
    spec: InputSpec
    settings: dict[str, Any] = field(default_factory=dict)  # of the config
    # Replaces the modality's defaults, for fields that ``settings`` lacks.
    defaults: Callable[..., Defaults] | None = None
    scaling: dict[str, Any] = field(default_factory=dict)  # the state of ``encoder.rescale``
    weight_bytes: int = 0  # of the largest stage
    changes_settings: bool = False  # whether the stored settings differ from those resolved here

    def exist(self) -> bool:
        return any(self._files())

    def open(self) -> "Checkpoints":
        """Read the settings under which the fit began, if it has."""
        opened = replace(self)
        for path in self._files():
            state = self.read(path.stem.partition("-")[2]) or {}
            weights = state.get("module", {})
            opened.settings = max(opened.settings, state.get("config", {}), key=len)
            opened.defaults = state.get("defaults", opened.defaults)
            opened.weight_bytes = max(opened.weight_bytes, bytes_of(weights))
            opened.scaling = opened.scaling | {
                name.removeprefix(_SCALING): tensor
                for name, tensor in weights.items()
                if name.startswith(_SCALING)
            }
        return opened

    def with_stored_settings(self, config: C) -> C:
        """The config to train under: the stored one, completed by the user's own objects."""
        resolved = vars(config)
        stored = {name: value for name, value in self.settings.items() if name in resolved}
        self.changes_settings |= fingerprint(stored) != fingerprint(
            {k: resolved[k] for k in stored}
        )
        config = replace(config, **stored)
        self.settings = {
            name: value
            for name, value in vars(config).items()
            if name not in _MACHINE_SETTINGS and not left_out_of(Writer(TRANSFORMS).encode(value))
        }
        return config

    @contextmanager
    def within_limits(self) -> Iterator[None]:
        """Bound the size of the networks by the stored weights, if a file changed the settings."""
        if not self.changes_settings:
            yield
            return
        limits = networks_within_limits(vars(self.spec), self.settings, self.weight_bytes)
        with naming_the_file(self._files()[0]), limits:
            yield

    def write(self, stage: str, state: dict[str, Any]) -> None:
        writer = Writer(TRANSFORMS)
        encoded = writer.encode({**state, "config": self.settings})
        content = {"checkpoint_version": migrations.FORMAT_VERSION, "state": encoded}
        self.folder.mkdir(parents=True, exist_ok=True)
        files.write(self._path(stage), content, writer.tensors)

    def read(self, stage: str) -> dict[str, Any] | None:
        path = self._path(stage)
        if not path.exists():
            return None
        content, tensors = files.read(path)
        check_version(content["checkpoint_version"], str(path))
        with naming_the_file(path):
            state = Reader(tensors, TRANSFORMS).decode(content["state"])
        return migrations.upgrade_checkpoint(content["checkpoint_version"], stage, state, self.spec)

    def _path(self, stage: str) -> Path:
        return self.folder / f"{self.key}-{stage}.safetensors"

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"{self.key}-*.safetensors"))
