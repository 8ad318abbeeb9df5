"""Repeatable draws that leave torch's global state as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_CPU = torch.device("cpu")
_lock = threading.RLock()


def derive_seed(seed: int, *purpose: int | str) -> int:
    """An independent seed for each purpose, so that no random state has to be carried along."""
    words = [int.from_bytes(word.encode()) if isinstance(word, str) else word for word in purpose]
    return int(np.random.SeedSequence([seed, *words]).generate_state(1)[0])


@contextmanager
def seeded(seed: int, device: torch.device = _CPU) -> Iterator[None]:
    """Seed torch's global generator, which dropout and user functions use, and restore it.

    A lock serialises fits in several threads of one process.
    """
    gpus, kind = ([device], device.type) if device.type in ("cuda", "mps") else ([], "cuda")
    with _lock, torch.random.fork_rng(gpus, device_type=kind):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield
