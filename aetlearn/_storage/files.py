"""Atomic writes of safetensors files, with a checksum."""

import errno
import glob
import hashlib
import json
import os
import stat
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

# With the rest of a partial file's name, this stays within the 143 bytes that eCryptfs allows.
_MAX_STEM_BYTES = 100


def write(path: Path, content: Any, tensors: dict[str, Tensor]) -> None:
    """Write JSON and tensors with their checksum, for :func:`read`."""
    tensors = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    text = json.dumps(content)
    metadata = {"aetlearn": text, "sha256": _digest(text, tensors)}
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Replace ``path``. If this fails or is killed, whatever was there is untouched.

    A link is written through, and a file that exists keeps its permissions. The partial files
    of earlier writes that were killed are deleted.
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    partial = target.parent / f".{_stem(target)}.{uuid.uuid4().hex}.partial"
    try:
        old = target.stat() if target.exists() else None
        if old and not (stat.S_ISREG(old.st_mode) or stat.S_ISDIR(old.st_mode)):
            raise OSError(errno.EINVAL, "Not a regular file")
        # Owner-only until the old file's permissions are copied.
        mode = 0o600 if old else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old:
            _copy_permissions(old, partial)
        try:
            partial.replace(target)
        except FileNotFoundError:
            # A concurrent write of this path finished and deleted our partial file. It wins.
            if not target.exists():
                raise
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()
    for leftover in target.parent.glob(f".{glob.escape(_stem(target))}.{'?' * 32}.partial"):
        with suppress(OSError):
            leftover.unlink()


def read(path: Path) -> tuple[Any, dict[str, Tensor]]:
    path = path.expanduser()
    path.open("rb").close()  # for Python's own errors about a missing file or a folder
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged, or was not written by aetlearn: {error}") from error
    if "aetlearn" not in metadata:
        raise ValueError(f"{path} is damaged, or was not written by aetlearn.")
    if metadata.get("sha256") != _digest(metadata["aetlearn"], tensors):
        raise ValueError(f"{path} is damaged: its checksum does not match its content.")
    return json.loads(metadata["aetlearn"]), tensors


def _stem(path: Path) -> str:
    name = os.fsencode(path.name)
    return path.name if len(name) <= _MAX_STEM_BYTES else hashlib.sha256(name).hexdigest()


def _copy_permissions(old: os.stat_result, path: Path) -> None:
    """As far as the user and the file system allow."""
    if hasattr(os, "chown"):
        for owner in (-1, old.st_uid):  # anyone may set a group of theirs, only root the owner
            with suppress(OSError):
                os.chown(path, owner, old.st_gid)
    with suppress(OSError):
        path.chmod(stat.S_IMODE(old.st_mode))


def _digest(text: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
