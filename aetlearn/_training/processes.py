"""Several processes that train one model."""

import atexit
import inspect
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .._checks import check_choice
from .devices import pool_worker_number

T = TypeVar("T")

_SWITCH = "AETLEARN_DISTRIBUTED"
# Longer tolerates ranks that load their data slowly, and delays a fit on only one rank.
_BARRIER_SECONDS = 60.0


class _Launch:
    """What this process knows of the others that torchrun started."""

    def __init__(self) -> None:
        self.store: Any = None
        self.group: Any = None  # if it was started here, and not by the user's program
        self.n_fits = 0
        self.alone = False

    def all_are_fitting(self) -> bool:
        """Wait for all ranks. All get the same answer, and after one timeout none waits again."""
        if not self.alone and not self._barrier():
            self.alone = True
            warnings.warn(
                f"Not all of torchrun's processes reached fit within {_BARRIER_SECONDS:g} "
                f"seconds, so from now on each fits alone. Set the environment variable {_SWITCH} "
                "to 0 to fit alone at once, or to 1 to wait for all.",
                stacklevel=2,
            )
        return not self.alone

    def _barrier(self) -> bool:
        timeout, self.n_fits = timedelta(seconds=_BARRIER_SECONDS), self.n_fits + 1
        if self.store is None:
            try:
                self.store = next(dist.rendezvous("env://", timeout=timeout))[0]
            except RuntimeError:  # rank 0 hosts the store, and some ranks never connected
                return False
        # The store outlives a restart of the processes.
        key = f"aetlearn/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{self.n_fits}"
        complete = self.store.add(f"{key}/present", 1) == int(os.environ["WORLD_SIZE"])
        if not complete:
            with suppress(RuntimeError):  # raised on a timeout
                self.store.wait([f"{key}/answer"], timeout)
        # The first answer is final, so a late rank learns that the others timed out.
        return self.store.compare_set(f"{key}/answer", "", "yes" if complete else "no") == b"yes"

    def start_group(self, device: torch.device) -> None:
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
        self.group = dist.group.WORLD
        atexit.register(self._end_group)

    def _end_group(self) -> None:
        if dist.is_initialized():
            dist.destroy_process_group()
        self.group = None


_launch = _Launch()


def _meant_to_join() -> bool:
    switch = os.environ.get(_SWITCH) or "auto"
    check_choice(f"The environment variable {_SWITCH}", switch, ("auto", "0", "1"))
    # The workers of a search inherit torchrun's variables, but are not among its processes.
    if switch == "0" or not dist.is_available() or pool_worker_number() is not None:
        return False
    if dist.is_initialized() and dist.group.WORLD is not _launch.group:
        return switch == "1"
    if not dist.is_torchelastic_launched() or int(os.environ["WORLD_SIZE"]) == 1:
        return False
    return switch == "1" or _launch.all_are_fitting()


@dataclass(frozen=True)
class Processes:
    """This process's rank and the world size. With one process, every method is a no-op."""

    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Processes":
        """Join torchrun's processes if all of them fit, and the user's own group only if asked."""
        if not _meant_to_join():
            return cls()
        if device.type == "cuda":
            torch.cuda.set_device(device)  # where NCCL passes Python objects through
        if not dist.is_initialized():
            _launch.start_group(device)
        return cls(dist.get_rank(), dist.get_world_size())

    def share_gradients(self, module: nn.Module) -> nn.Module:
        if self.count == 1:
            return module
        # Buffers are shared when the epoch ends. torch 2.13 renamed the option for that.
        known = inspect.signature(DistributedDataParallel).parameters
        name = "forward_sync_buffers" if "forward_sync_buffers" in known else "broadcast_buffers"
        options: dict[str, Any] = {name: False}
        # Each phase leaves the other's parameters unused.
        return DistributedDataParallel(module, find_unused_parameters=True, **options)

    def all_gather(self, value: T) -> list[T]:
        values: list[Any] = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value)
        return values

    def broadcast(self, value: T) -> T:
        """The value of rank 0."""
        values = [value]
        if self.count > 1:
            dist.broadcast_object_list(values)
        return values[0]

    def mean(self, values: Tensor) -> Tensor:
        if self.count > 1:
            dist.all_reduce(values)
        return values / self.count

    def synchronize(self, module: nn.Module) -> None:
        """Broadcast the weights and buffers of rank 0."""
        if self.count > 1:
            for tensor in module.state_dict().values():
                shared = tensor.contiguous()
                dist.broadcast(shared, 0)
                tensor.copy_(shared)
