"""Choosing the device and the precision."""

import multiprocessing
import os
import re
from typing import Any

import torch

# A GPU's budget, in multiples of the CPU's, by the least compute capability and number of
# multiprocessors of its class. Estimated from the cards' published throughput, for default fits
# of a few minutes: more trains for longer.
_CARD_CLASSES = (
    (8, 100, 200),  # A100, H100, RTX 4090
    (8, 60, 100),  # A10, RTX 3090
    (8, 0, 40),  # L4, RTX 3060
    (7, 60, 60),  # V100
    (7, 0, 20),  # T4, RTX 2060
)
_SLOWEST_CLASS = 10  # cards without tensor cores, and Apple's


def resolve_device(device: str | torch.device) -> torch.device:
    if device == "auto":
        return _own_gpu() if torch.cuda.is_available() else torch.device("cpu")
    if not isinstance(device, str | torch.device):
        raise TypeError(f'device must be "auto", a name or a torch.device; got {device!r}.')
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise ValueError(
            f'device must be "auto", "cpu", "cuda", "cuda:1" or "mps"; got {device!r}.'
        ) from error
    if chosen.type not in ("cpu", "cuda", "mps"):
        raise ValueError(f"device={device!r} is not supported. Use the CPU, CUDA or MPS.")
    if chosen.type == "mps":
        if not torch.backends.mps.is_available():
            raise ValueError(f'device={device!r}, but torch sees no MPS device. Use device="auto".')
        return torch.device("mps", 0)  # with the index that its tensors report
    if chosen.type == "cuda" and (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device={device!r}, but torch sees {torch.cuda.device_count()} CUDA devices. "
            'Use device="auto".'
        )
    return _own_gpu() if chosen.type == "cuda" and chosen.index is None else chosen


def prediction_device(device: str | torch.device) -> torch.device:
    """Like :func:`resolve_device`, but a model fitted on a GPU that is absent here still works."""
    try:
        return resolve_device(device)
    except ValueError:
        return resolve_device("auto")


def _own_gpu() -> torch.device:
    """The current GPU if one was set. Otherwise workers and ranks take the GPUs round-robin."""
    number = None
    if not (torch.cuda.is_initialized() and torch.cuda.current_device()):
        number = pool_worker_number()
        if number is None and "LOCAL_RANK" in os.environ:
            number = int(os.environ["LOCAL_RANK"])
    if number is None:
        number = torch.cuda.current_device()
    return torch.device("cuda", number % torch.cuda.device_count())


def pool_worker_number() -> int | None:
    """The number of this joblib, Dask or pool worker. None elsewhere, also under ``mp.spawn``."""
    name = multiprocessing.current_process().name
    if multiprocessing.parent_process() is None or not re.search("Loky|PoolWorker|Dask", name):
        return None
    counted = re.search(r"\d+$", name)
    return int(counted.group()) if counted else os.getpid()


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type == "mps":
        return False
    capabilities: Any = getattr(torch.cpu, "get_capabilities", dict)()  # absent from older torch
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def fastest_precision(gpu: torch.device) -> str:
    if gpu.type != "cuda":
        return "float32"
    return "bfloat16" if has_fast_bfloat16(gpu) else "float16"


def budget_factor(gpu: torch.device) -> int:
    """How many times the CPU's work a default fit does on this GPU."""
    if gpu.type == "cuda":
        card = torch.cuda.get_device_properties(gpu)
        for capability, n_multiprocessors, factor in _CARD_CLASSES:
            if card.major >= capability and card.multi_processor_count >= n_multiprocessors:
                return factor
    return _SLOWEST_CLASS
