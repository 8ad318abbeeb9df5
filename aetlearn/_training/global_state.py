"""Process-wide torch settings, changed only while a fit or a prediction runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Any

import torch


class SharedContext:
    """A reference-counted context: the first thread enters it, and the last one exits it."""

    def __init__(self, make: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make, self._lock, self._undo = make, threading.Lock(), ExitStack()
        self._n_users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._n_users:
                self._undo.enter_context(self._make())
            self._n_users += 1

    def __exit__(self, *_: Any) -> None:
        with self._lock:
            self._n_users -= 1
            if not self._n_users:
                self._undo.close()


@SharedContext
@contextmanager
def _float32_by_default() -> Iterator[None]:
    found = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        yield
    finally:
        torch.set_default_dtype(found)


@SharedContext
@contextmanager
def exact_matmul() -> Iterator[None]:
    """Switch off TF32 and bfloat16 in float32 products, which are too coarse for distances."""
    # From torch 2.9 each backend has its own fp32_precision. If the user has set one,
    # get_float32_matmul_precision() raises.
    backends: list[Any] = [torch.backends.cuda.matmul, getattr(torch.backends.mkldnn, "matmul", 0)]
    found = [(each, each.fp32_precision) for each in backends if hasattr(each, "fp32_precision")]
    precision = "highest"
    with suppress(RuntimeError):
        precision = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(precision)
        for backend, own in found:
            backend.fp32_precision = own


@contextmanager
def plain_torch(device: torch.device | None = None) -> Iterator[None]:
    """Disable the caller's inference mode, autocast, TF32, default dtype and default device."""
    kind = "cpu" if device is None else device.type
    # Only where needed, since the context intercepts every call to torch. A tensor shows that
    # better than get_default_device, which in torch 2.6 overlooks a `with torch.device(...)`.
    host = nullcontext() if torch.empty(0).is_cpu else torch.device("cpu")
    # torch empties its cache of cast weights only when the outermost autocast ends. With the
    # cache on, every step in mixed precision would see the weights of the first.
    no_autocast = torch.autocast(kind, enabled=False, cache_enabled=False)
    with _float32_by_default, exact_matmul, host, torch.inference_mode(False), no_autocast:
        yield
