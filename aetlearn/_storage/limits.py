"""Refusing a file whose header describes far more than its tensors hold.

A model is built from its header before it is given its weights. Pickles are not checked, since
they can run any code.
"""

import math
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .._modalities.images.sizing import MAX_TRAINING_PIXELS

# For tensors that a module creates but does not store. More lets a forged header allocate more.
MAX_UNSTORED_BYTES = 2**27
_MAX_ZOOM = 2
_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.full, torch.eye, torch.rand, torch.randn)


class OverLimit(ValueError):
    """Says what a header claims. The caller names the file."""


@contextmanager
def within_limits(state: Mapping[str, Any]) -> Iterator[None]:
    """Check a state in today's format, and then the networks that this thread builds for it."""
    if "weights" not in state:
        yield
        return
    shape, weights = _row_shape(state["spec"]), state["weights"]
    _check_input(shape, weights)
    with networks_within_limits(state["spec"], state["config"], bytes_of(weights)):
        yield


@contextmanager
def networks_within_limits(
    spec: Mapping[str, Any], config: Mapping[str, Any], stored_bytes: int
) -> Iterator[None]:
    """The networks that this thread builds may hold little more than the stored weights."""
    if (zoom := config.get("zoom", 1)) > _MAX_ZOOM:
        raise OverLimit(f"a zoom of {zoom}, over the limit of {_MAX_ZOOM}")
    # A merged head has a table of clusters by members.
    merges = filter(None, [config.get("groups"), *(each[0] for each in config.get("splits", ()))])
    cells = sum((max(groups) + 1) * max(Counter(groups).values()) for groups in merges)
    check_bytes(8 * cells, "merged clusters")
    with _AllocationLimit(stored_bytes, _row_shape(spec)):
        yield


@contextmanager
def naming_the_file(path: Any) -> Iterator[None]:
    try:
        yield
    except OverLimit as error:
        raise ValueError(f"{path} is refused: its header claims {error}.") from None


def bytes_of(weights: Mapping[str, Tensor]) -> int:
    return sum(tensor.nbytes for tensor in weights.values())


def check_bytes(count: int, what: str) -> None:
    if count > MAX_UNSTORED_BYTES:
        raise OverLimit(
            f"{what} that take over {MAX_UNSTORED_BYTES // 2**20} MiB more than the file holds"
        )


def _row_shape(spec: Mapping[str, Any]) -> tuple[int, ...]:
    return (spec["pretrained"]["n_features"],) if spec.get("embedded") else tuple(spec["shape"])


def _check_input(shape: tuple[int, ...], weights: Mapping[str, Tensor]) -> None:
    """Check the input's shape, which the weights of a convolutional network do not bound."""
    # The scaling has a value for each channel or column.
    scaled = {
        len(tensor) for name, tensor in weights.items() if ".rescale." in name and tensor.ndim
    }
    if shape[0] not in scaled:
        raise OverLimit(f"{shape[0]:,} channels or columns, which its tensors do not have")
    if math.prod(shape[1:]) > MAX_TRAINING_PIXELS:
        raise OverLimit(f"images of {shape[1:]}, over the limit of {MAX_TRAINING_PIXELS:,} pixels")


class _AllocationLimit(TorchFunctionMode):
    """Counts the bytes of each new tensor before it is allocated, and raises over the limit.

    A trial on the meta device would need no list of functions, but a user's module may not run
    there.
    """

    def __init__(self, stored_bytes: int, row_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.stored_bytes = stored_bytes
        self.row_shape = row_shape
        self.made: list[tuple[weakref.ref[Any], int]] = []

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if function not in _FACTORIES:
            return function(*args, **kwargs)
        shape = _shape_asked(function, args, kwargs)
        count = math.prod(shape) * (kwargs.get("dtype") or torch.float32).itemsize
        if shape == (2, *self.row_shape):
            count = 0  # the rows of a dry run, which have their own limits
        alive = sum(size for storage, size in self.made if storage() is not None)
        check_bytes(alive + count - self.stored_bytes, "layers")
        tensor = function(*args, **kwargs)
        # The storage, since a Parameter keeps that and drops the tensor.
        self.made.append((weakref.ref(tensor.untyped_storage()), count))
        return tensor


def _shape_asked(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[int, ...]:
    if function is torch.eye:
        args = [*args, *(kwargs[name] for name in "nm" if name in kwargs)]
        return int(args[0]), int(args[-1])
    size = kwargs["size"] if "size" in kwargs else args[0]
    return tuple(map(int, args if isinstance(size, Integral | Tensor) else size))
