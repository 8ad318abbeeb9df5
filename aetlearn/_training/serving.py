"""Helpers for low-latency, thread-safe prediction."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import nn

from .global_state import exact_matmul, plain_torch

# Held while networks change their device, so that no thread predicts with half of them moved.
moving = threading.Lock()
# Not in the estimators, whose attributes a prediction must not change.
_networks: WeakKeyDictionary[nn.Module, tuple[list[Any], nn.Module]] = WeakKeyDictionary()


def kept_network(
    objective: nn.Module, settings: list[Any], assemble: Callable[[], nn.Module]
) -> nn.Module:
    """Assemble a network from an objective's parts once, and again when the settings change.

    Constructing a module takes longer than a small network's forward pass.
    """
    settings = [_cache_key(value) for value in settings]
    kept = _networks.get(objective)
    if kept is None or kept[0] != settings:
        kept = _networks[objective] = settings, assemble()
    return kept[1]


@contextmanager
def in_float32(device: torch.device, built_in: bool) -> Iterator[None]:
    """Undo the caller's autocast and TF32, and for a user's module the default dtype too.

    That dtype is shared by all threads, and our own networks do not depend on it.
    """
    context: AbstractContextManager[Any] = nullcontext()
    if not built_in:
        context = plain_torch(device)
    elif torch.is_autocast_enabled(device.type):
        context = torch.autocast(device.type, enabled=False)
    with exact_matmul, context:
        yield


def _cache_key(value: Any) -> Any:
    """A cache key: it copies a list, and tells the invalid 1.0 from 1."""
    return [*value] if isinstance(value, list) else (type(value), value)
