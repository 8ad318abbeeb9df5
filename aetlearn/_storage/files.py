"""Writing a file whole or not at all, and noticing when one is damaged."""

import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor


def write(path: Path, content: Any, tensors: dict[str, Tensor]) -> None:
    """Replace ``path`` atomically. If this fails, whatever was there is untouched."""
    tensors = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in tensors.items()
    }
    text = json.dumps(content)
    data = safetensors.torch.save(tensors, {"aetlearn": text, "sha256": _digest(text, tensors)})
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """Delete what a killed process left while it wrote ``path``."""
    for partial in path.parent.glob(f".{path.name}.*.partial"):
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[Any, dict[str, Tensor]]:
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


def _digest(text: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
        digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
