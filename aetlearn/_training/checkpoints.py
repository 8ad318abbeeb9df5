"""The state of a training run after its last whole epoch."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from .._storage import files
from .._storage.codec import Reader, Writer

FORMAT_VERSION = 1


def write_checkpoint(path: Path, state: dict[str, Any]) -> None:
    writer = Writer()
    content = {"checkpoint_version": FORMAT_VERSION, "state": writer.encode(state)}
    path.parent.mkdir(parents=True, exist_ok=True)
    # A twin of this fit in a search, which writes the same, may have cleared the partial file.
    with suppress(FileNotFoundError):
        files.write(path, content, writer.tensors)


def read_checkpoint(path: Path) -> dict[str, Any] | None:
    files.remove_leftovers(path)
    if not path.exists():
        return None
    content, tensors = files.read(path)
    if content["checkpoint_version"] > FORMAT_VERSION:
        raise ValueError(f"{path} was written by a later aetlearn. Upgrade, or delete the file.")
    return Reader(tensors).decode(content["state"])
