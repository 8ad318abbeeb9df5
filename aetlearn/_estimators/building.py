"""Building the networks that a kind of input needs."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from .._checks import check_choice
from .._data.source import InputSpec
from .._networks import catalog
from .._networks.encoder import ChannelScale, Encoder, WordWeighting
from .._networks.generators import image_generator, vector_generator
from .._networks.layers import SparseLinear
from .._sparse import Rows, SparseRows

Blueprint = Mapping[str, Any]

_ARCHITECTURES = {
    "images": catalog.IMAGE_ARCHITECTURES,
    "vectors": catalog.VECTOR_ARCHITECTURES,
    "documents": catalog.DOCUMENT_ARCHITECTURES,
}
# What the warps, norms and pooling cost for each input value, in a convolution's operations.
_FLOPS_PER_VALUE = 2000


def architecture_of(encoder: str | nn.Module, spec: InputSpec) -> catalog.Architecture:
    if isinstance(encoder, nn.Module) and spec.kind != "documents":
        return catalog.USER_MODULE
    table = _ARCHITECTURES[spec.kind]
    own = "" if spec.kind == "documents" else "or a torch module"
    check_choice(f"For {spec.kind}, encoder", encoder, ("auto", *table), own)
    return table[str(encoder)]


def build_encoder(spec: InputSpec, blueprint: Blueprint) -> Encoder:
    """An encoder without a head, its scaling not yet fitted."""
    choice = blueprint["backbone"]
    architecture = architecture_of(choice, spec)
    built_in = isinstance(choice, str)
    if built_in:
        _check_size(choice, spec)
        backbone: nn.Module = architecture.build(spec.shape, blueprint["width"])
    else:
        backbone = copy.deepcopy(choice).to("cpu", torch.float32)
    rescale: nn.Module = ChannelScale(spec.shape)
    if spec.kind == "documents":
        rescale = WordWeighting(spec.shape[0], blueprint["counts"])
    standardize = ChannelScale(spec.shape) if spec.kind == "images" else nn.Identity()
    return Encoder(rescale, standardize, backbone, architecture.code_grid, built_in)


def _check_size(name: str, spec: InputSpec) -> None:
    if spec.kind != "images":
        return
    table, side = catalog.IMAGE_ARCHITECTURES, min(spec.shape[1:])
    if side < table[name].smallest_side:
        fitting = [other for other in table if table[other].smallest_side <= side]
        raise ValueError(
            f"Images of {spec.shape[1]} x {spec.shape[2]} are too small for encoder={name!r}. Set "
            f"image_size={table[name].smallest_side} or more, or use one of {['auto', *fitting]}."
        )


def blank_rows(spec: InputSpec, device: torch.device | str = "cpu") -> Rows:
    """Two rows for a dry run."""
    if spec.kind != "documents":
        return torch.zeros(2, *spec.shape, device=device)
    places = torch.zeros(3, dtype=torch.long, device=device)
    return SparseRows(places, places[:0], torch.zeros(0, device=device))


@torch.no_grad()
def code_size(encoder: Encoder, spec: InputSpec) -> int:
    try:
        code = encoder.eval().code(blank_rows(spec))
    except (RuntimeError, AssertionError) as error:
        raise ValueError(
            f"The encoder fails on a batch of shape {(2, *spec.shape)}: {error}\nFor images, set "
            "image_size to a size that it accepts and check its number of channels, or use "
            'encoder="auto".'
        ) from error
    return code.shape[1] if isinstance(code, Tensor) else spec.shape[0]


def linear_head(encoder: Encoder, spec: InputSpec, n_outputs: int) -> nn.Module:
    reads_sparse_rows = spec.kind == "documents" and not encoder.layer_names()
    return (SparseLinear if reads_sparse_rows else nn.Linear)(code_size(encoder, spec), n_outputs)


def build_generator(n_inputs: int, spec: InputSpec, blueprint: Blueprint) -> nn.Module:
    width = architecture_of(blueprint["backbone"], spec).generator_width
    build = image_generator if spec.kind == "images" else vector_generator
    return build(n_inputs, spec.shape, width)


@torch.no_grad()
def flops_per_row(encoder: Encoder, spec: InputSpec) -> float:
    """The cost of one forward pass. Only images are costly enough to need it."""
    if spec.kind != "images":
        return 0.0
    rows = blank_rows(spec, next(encoder.buffers()).device)
    assert isinstance(rows, Tensor)
    with FlopCounterMode(display=False) as counter:
        encoder.eval().code(rows)
    return (counter.get_total_flops() + _FLOPS_PER_VALUE * rows.numel()) / len(rows)
