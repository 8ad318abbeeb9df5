"""An encoder: fitted preprocessing, a backbone and perhaps a head."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from .._sparse import Rows, SparseRows
from .layers import enlarge, pool


class ChannelScale(nn.Module):
    """``(x - shift) / scale`` with one value for each channel or column."""

    shift: Tensor
    scale: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        size = (shape[0], *[1] * (len(shape) - 1))
        self.register_buffer("shift", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def set(self, shift: Tensor, scale: Tensor) -> "ChannelScale":
        self.shift.copy_(shift.reshape(self.shift.shape))
        self.scale.copy_(scale.reshape(self.scale.shape))
        return self

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.shift) / self.scale

    def inverse(self, values: Tensor) -> Tensor:
        return values * self.scale + self.shift


class ClippedScale(ChannelScale):
    """Standardise and clip, so that an outlier cannot dominate the statistics of its batch."""

    limit = 12.0  # standard deviations; stored models are rebuilt with this

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values).clamp(-self.limit, self.limit)


class CompressedScale(ChannelScale):
    """Log-transform skewed columns, standardise, and compress outliers monotonically."""

    limit = 12.0  # standard deviations, up to which it is linear; stored models rely on it

    total: Tensor  # above zero, rows are counts, and are scaled to this sum
    knee: Tensor  # above zero, where a column turns from linear to logarithmic

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__(shape)
        self.register_buffer("total", torch.zeros(()))
        self.register_buffer("knee", torch.zeros(shape))

    def unskewed(self, values: Tensor) -> Tensor:
        sums = values.abs().sum(1, keepdim=True).clamp_min(1e-30)
        values = values * torch.where(self.total > 0, self.total / sums, 1.0)
        logs = (values.abs() / self.knee.clamp_min(2e-38)).clamp_max(1e30).log1p()
        return torch.where(self.knee > 0, logs * values.sign(), values)

    def forward(self, values: Tensor) -> Tensor:
        scaled = super().forward(self.unskewed(values))
        excess = (scaled.abs() / self.limit).clamp(1.0, 1e30).log()
        return scaled.clamp(-self.limit, self.limit) * (1 + excess)

    def inverse(self, values: Tensor) -> Tensor:
        excess = (values.abs() / self.limit - 1).clamp(0, 20).exp()
        values = super().inverse(values.clamp(-self.limit, self.limit) * excess)
        powers = self.knee * values.abs().clamp_max(60).expm1() * values.sign()
        return torch.where(self.knee > 0, powers, values)


class WordWeighting(nn.Module):
    """Turn counts into sublinear tf-idf, and L2-normalise each document."""

    idf: Tensor

    def __init__(self, n_columns: int, counts: bool) -> None:
        super().__init__()
        self.counts = counts
        self.register_buffer("idf", torch.ones(n_columns))

    def forward(self, rows: SparseRows) -> SparseRows:
        values = rows.values
        if self.counts:
            # A root, unlike a logarithm, gives the same row whatever the counts were divided by.
            values = values.sign() * values.abs().sqrt() * self.idf[rows.columns]
        return rows._replace(values=values).with_unit_norm()


class LinearWordWeighting(WordWeighting):
    """Tf-idf with linear tf, for short texts, in which a repeated word is usually the topic."""

    def forward(self, rows: SparseRows) -> SparseRows:
        values = rows.values * self.idf[rows.columns] if self.counts else rows.values
        return rows._replace(values=values).with_unit_norm()


class Encoder(nn.Module):
    """Maps raw rows to the head's outputs, or without a head to the backbone's code.

    ``rescale`` gives the units that augmentations and transformations work in, 0..1 for images, and
    ``standardize`` goes on to the units that the backbone expects.
    """

    frozen: tuple[str, ...] = ()  # the backbone's submodules that stay in evaluation mode

    def __init__(
        self,
        rescale: nn.Module,
        standardize: nn.Module,
        backbone: nn.Module,
        code_grid: int,
        built_in: bool,
    ) -> None:
        super().__init__()
        self.rescale = rescale
        self.standardize = standardize
        self.backbone = backbone
        self.head: nn.Module = nn.Identity()
        self.code_grid = code_grid
        self.built_in = built_in
        if not built_in:
            self.frozen = _frozen_parts(backbone)

    def train(self, mode: bool = True) -> "Encoder":
        super().train(mode)
        if self.frozen:
            parts = dict(self.backbone.named_modules())  # TorchScript has no get_submodule
            for name in self.frozen:
                parts[name].training = False
        return self

    def freeze_statistics(self) -> None:
        """Freeze batch norm's running statistics, for batches that may be atypical."""
        norms = nn.BatchNorm1d, nn.BatchNorm2d
        parts = self.backbone.named_modules()
        self.frozen += tuple(name for name, part in parts if isinstance(part, norms))

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    def forward(self, raw: Rows) -> Tensor:
        return self.head(self.code(self.rescale(raw)))

    def to_input_units(self, rescaled: Tensor) -> Tensor:
        assert isinstance(self.rescale, ChannelScale)
        return self.rescale.inverse(rescaled)

    def code(self, rescaled: Rows, backbone: Callable[[Rows], Any] | None = None) -> Rows:
        """The flat output of the backbone, or of a stand-in for it."""
        output = (self.backbone if backbone is None else backbone)(self.backbone_input(rescaled))
        if isinstance(output, SparseRows):
            return output
        return pool(_main_tensor(output), self.code_grid)

    def backbone_input(self, rescaled: Rows) -> Rows:
        rows = self.standardize(rescaled)
        # A user's module may call view(), which fails on channels-last input.
        if isinstance(rows, Tensor) and rows.ndim == 4 and self.built_in:
            return rows.contiguous(memory_format=torch.channels_last)
        return rows.contiguous() if isinstance(rows, Tensor) else rows

    def layer_names(self) -> list[str]:
        return [name for name, _ in self.backbone.named_modules() if name]

    def layer_outputs(self, rescaled: Rows, names: Sequence[str]) -> list[Tensor]:
        """The outputs of the backbone's named submodules. The empty name is its own output."""
        outputs: dict[str, Any] = {}
        rows = self.backbone_input(rescaled)
        blocks = dict(self.backbone.named_children())
        if self.built_in and all(name in blocks for name in names):
            for name, block in blocks.items():  # our blocks run in order, so this can stop early
                if all(name in outputs for name in names):
                    break
                rows = outputs[name] = block(rows)
        else:
            outputs = _hooked_outputs(self.backbone, rows, names)
        return [outputs[name] for name in names]


class TwoViewLogits(nn.Module):
    """Test-time augmentation: the mean output for an image and its zoomed or mirrored copy."""

    def __init__(self, encoder: Encoder, zoom: float, mirror: bool) -> None:
        super().__init__()
        self.encoder, self.zoom, self.mirror = encoder, zoom, mirror

    def forward(self, raw: Tensor) -> Tensor:
        return (self.encoder(raw) + self.of_second_view(raw)) / 2

    def of_second_view(self, raw: Tensor) -> Tensor:
        return self.encoder(enlarge(raw.flip(3) if self.mirror else raw, self.zoom))


def _frozen_parts(module: nn.Module) -> tuple[str, ...]:
    """What the user put in evaluation mode, and all that is inside a part with frozen weights."""
    frozen = {name for name, part in module.named_modules() if not part.training}
    for name, part in module.named_modules():
        if {weight.requires_grad for weight in part.parameters()} == {False}:
            frozen.update(inner for inner, _ in part.named_modules(prefix=name))
    return tuple(sorted(frozen))


def _hooked_outputs(module: nn.Module, rows: Rows, names: Sequence[str]) -> dict[str, Tensor]:
    outputs: dict[str, Tensor] = {}
    thread = threading.get_ident()

    def make_hook(name: str) -> Any:
        def keep(_module: nn.Module, _inputs: Any, output: Any) -> None:
            if threading.get_ident() == thread:
                outputs[name] = _main_tensor(output).clone()  # the next layer may work in place

        return keep

    hooks = [module.get_submodule(name).register_forward_hook(make_hook(name)) for name in names]
    try:
        module(rows)
    finally:
        for hook in hooks:
            hook.remove()
    if uncalled := [name for name in names if name not in outputs]:
        raise ValueError(f"The encoder never calls layer {uncalled[0]!r}. Name one that it calls.")
    return outputs


def _main_tensor(output: Any) -> Tensor:
    """Some backbones return a tuple or a mapping whose first value is the features."""
    if isinstance(output, Tensor):
        return output
    return next(iter(output.values() if isinstance(output, dict) else output))
