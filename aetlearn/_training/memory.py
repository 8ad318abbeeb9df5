"""The largest batch that fits a GPU's memory, and the error when memory runs out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from .._networks.encoder import Encoder

# Of the card's memory. A quarter may go to the data, and the rest is for the backward pass's
# temporaries and the driver. More makes batches larger, and running out likelier.
_SHARE_FOR_TRAINING = 0.5
_COPIES_OF_A_WEIGHT = 5  # itself, its gradient, two moments, and an average or a cast
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


def rows_that_fit(encoder: Encoder, blank_rows: Tensor, passes: float, gpu: torch.device) -> int:
    """The largest batch, of rows that each go through the encoder ``passes`` times in a step.

    It depends on the total memory and not on the free memory, so that fits are reproducible.
    """
    if gpu.type == "mps":
        total = torch.mps.recommended_max_memory()
    else:
        total = torch.cuda.get_device_properties(gpu).total_memory
    weights = _COPIES_OF_A_WEIGHT * sum(weight.nbytes for weight in encoder.parameters())
    per_row = passes * activation_bytes(encoder, blank_rows) / len(blank_rows)
    rows = max(2, int((_SHARE_FOR_TRAINING * total - weights) / per_row))
    return rows // 8 * 8 or rows  # tensor cores prefer multiples of eight


def activation_bytes(encoder: Encoder, rows: Tensor) -> int:
    """What a forward pass in float32 keeps for the backward pass, beside the weights."""
    kept: dict[int, Tensor] = {}

    def keep(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.detach()
        return tensor.detach()

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(keep, lambda kept: kept):
        encoder.code(rows.clone().requires_grad_())  # so that frozen layers count too
    for weight in encoder.parameters():
        kept.pop(weight.untyped_storage().data_ptr(), None)
    return max(rows.nbytes, sum(tensor.untyped_storage().nbytes() for tensor in kept.values()))


@contextmanager
def advice_on_memory(config: Any) -> Iterator[None]:
    """Name the parameters that decide how much memory a step takes."""
    try:
        yield
    except RuntimeError as error:  # only CUDA raises a class of its own
        if not isinstance(error, torch.OutOfMemoryError) and not any(
            words in str(error) for words in _OUT_OF_MEMORY
        ):
            raise
        size = getattr(config, "image_size", None)
        raise torch.OutOfMemoryError(
            f"Training ran out of memory on {config.device}. Lower batch_size (it was "
            f"{config.batch_size}) or, for images, image_size{f' (it was {size})' if size else ''}"
            f", or use a smaller encoder.\n{error}"
        ) from error
