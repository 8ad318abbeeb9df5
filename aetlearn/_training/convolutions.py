"""A workaround for wrong results of half-precision convolutions on the CPU."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def narrow_convolutions_in_float32(network: nn.Module, device: torch.device) -> Iterator[None]:
    """On a CPU, redo in float32 each strided convolution from or to a map one pixel wide.

    There, torch's bfloat16 kernels for AMX give arbitrary outputs and gradients, often finite
    ones (seen in torch 2.13). Narrow images reach such maps, as do small ones in a deep network.
    """
    with ExitStack() as hooks:
        for layer in network.modules() if device.type == "cpu" else ():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) and max(layer.stride) > 1:
                hooks.enter_context(layer.register_forward_hook(_redo_if_narrow, prepend=True))
        yield


def _redo_if_narrow(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    is_half = output.dtype in (torch.bfloat16, torch.float16)
    if not (is_half and inputs and 1 in (inputs[0].shape[-1], output.shape[-1])):
        return output
    with torch.autocast("cpu", enabled=False):
        return layer.forward(inputs[0].float(), *inputs[1:]).to(output.dtype)
