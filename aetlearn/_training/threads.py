"""Sharing the cores with other programs.

The threads of a pool spin while they wait for each other. When another program holds a core, they
spin through the very time that the awaited thread needs, in each of a step's many small
operations. Fewer threads would cure that, but would also change the rounding and so the result.
"""

import ctypes
import functools
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from .global_state import SharedContext

_SECONDS_BETWEEN_LOOKS = 0.05  # longer lets a fit crawl for longer before it notices
# The share of the time that threads may queue for a core. Less stops the spinning on a quiet
# machine too, where waking a thread for each operation costs more than it saves.
_MOST_QUEUEING = 0.2
# Or as many as the pool has. One that would need more leaves most cores to other programs anyway.
_MOST_IDLE_THREADS = 64


def sharing_cores(device: torch.device) -> AbstractContextManager[None]:
    """Keep thread pools from spinning against other programs, and then leave them as they were.

    A fit on a GPU leaves them alone: its steps use none, and its graph and k-means want them all.
    """
    return _considerate_pools if device.type == "cpu" else nullcontext()


@SharedContext
@contextmanager
def _considerate_pools() -> Iterator[None]:
    controller, done = _controller(), threading.Event()
    watchers = [
        threading.Thread(target=_watch, args=(pool.dynlib, pool.num_threads, done), daemon=True)
        for pool in controller.select(prefix="libgomp").lib_controllers
        if pool.num_threads > 1
    ]
    # OpenBLAS has no way to stop spinning. It gets one thread whatever the load, for equal results.
    with controller.select(threading_layer="pthreads").limit(limits=1):
        for watcher in watchers:
            watcher.start()
        try:
            yield
        finally:
            done.set()
            for watcher in watchers:
                watcher.join()


@functools.cache  # finding the libraries takes longer than a small partial_fit
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def _watch(openmp: Any, n_threads: int, done: threading.Event) -> None:
    """Once cores are scarce, make GNU OpenMP's threads sleep when they wait, until ``done``.

    It reads OMP_WAIT_POLICY only as it is loaded. But, as its manual says under GOMP_SPINCOUNT, it
    hardly spins while it has more threads than there are CPUs. So this thread starts an idle team,
    which ends with it.
    """
    team = openmp.omp_get_num_procs() - n_threads + 2
    if 1 < team <= max(n_threads, _MOST_IDLE_THREADS) and _wait_for_scarce_cores(done):
        nothing = ctypes.cast(openmp.omp_get_thread_num, ctypes.c_void_p)
        openmp.GOMP_parallel(nothing, None, team, 0)
        done.wait()


def _wait_for_scarce_cores(done: threading.Event) -> bool:
    queued, began = _seconds_queued(), time.monotonic()
    while queued is not None and not done.wait(_SECONDS_BETWEEN_LOOKS):
        before, queued, now = queued, _seconds_queued(), time.monotonic()
        if queued is not None and queued - before > _MOST_QUEUEING * (now - began):
            break
        began = now
    return not done.is_set()


def _seconds_queued() -> float | None:
    """How long this process's threads have waited for a core. None if the system does not say."""
    nanoseconds = []
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # the thread has ended
            nanoseconds.append(int(path.read_text().split()[1]))
    return sum(nanoseconds) / 1e9 if nanoseconds else None
