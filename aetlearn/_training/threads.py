"""Limiting the BLAS threads during a fit on the CPU."""

import functools
from contextlib import AbstractContextManager, nullcontext

import torch
from threadpoolctl import ThreadpoolController

from .global_state import SharedContext

_controller = functools.cache(ThreadpoolController)  # creating one costs more than a partial_fit
_one_blas_thread = SharedContext(
    lambda: _controller().select(threading_layer="pthreads").limit(limits=1)
)


def sharing_cores(device: torch.device) -> AbstractContextManager[None]:
    """Limit OpenBLAS to one thread, since its idle threads busy-wait on the cores that torch needs.

    A fit on a GPU keeps them all, for its neighbour search and k-means.
    """
    return _one_blas_thread if device.type == "cpu" else nullcontext()
