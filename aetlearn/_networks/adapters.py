"""What adapts a frozen, pretrained model to a collection."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._modalities.images.framing import Framing

# Less helps images unlike the pretraining data, and costs accuracy on everyday photos.
_SHRINKAGE = 1.5
_MAX_AXES = 128  # more change nothing on the image sets, and enlarge a saved model


class ViewWhitening(nn.Module):
    """Shrink the directions in which two views of an image differ, and L2-normalise."""

    mean: Tensor
    axes: Tensor

    def __init__(self, mean: Tensor, axes: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("axes", axes)  # each scaled by the root of its shrinkage

    @classmethod
    def of(cls, vectors: Tensor, of_views: Tensor) -> "ViewWhitening":
        differences = (vectors - of_views).double()
        _, values, axes = torch.linalg.svd(differences, full_matrices=False)
        variances = values[:_MAX_AXES].square() / len(vectors)
        # The second term takes over when the augmentation changes little or nothing.
        floor = _SHRINKAGE * differences.square().mean() + 1e-3 * vectors.var(0).mean() + 1e-12
        lost = 1 - (floor / (variances + floor)).sqrt()
        return cls(vectors.mean(0), (axes[:_MAX_AXES].T * lost.sqrt()).float().contiguous())

    def forward(self, vectors: Tensor) -> Tensor:
        centred = vectors - self.mean
        return F.normalize(centred - centred @ self.axes @ self.axes.T)


class Frame(nn.Module):
    """A pretrained model's resize and centre crop for tensors, with values scaled to 0..1."""

    rounds_to_even = False

    def __init__(self, framing: Framing, value_range: tuple[float, float]) -> None:
        super().__init__()
        self.resize, self.crop, self.value_range = framing.resize, framing.crop, value_range
        self.mode = "bilinear" if framing.resample == 2 else "bicubic"  # Pillow's numbers
        self.rounds_to_even = framing.rounding is round

    def forward(self, images: Tensor) -> Tensor:
        """Nothing here branches on the size, so that an exported module can take any."""
        (black, white), (height, width) = self.value_range, images.shape[2:]
        images, resized = (images - black) / (white - black), self.resize
        if isinstance(resized, int):
            shorter = torch.sym_min(height, width)
            resized = resized * height // shorter, resized * width // shorter
        framed = F.interpolate(images, resized, mode=self.mode, antialias=True)
        for axis, side, kept in zip((2, 3), resized, self.crop, strict=True):
            margin = side - kept
            start = (margin + margin // 2 % 2) // 2 if self.rounds_to_even else margin // 2
            framed = framed.index_select(axis, start + torch.arange(kept, device=images.device))
        # Clip the filter's overshoot as uint8 would, but keep inputs that were out of range.
        low = images.amin((1, 2, 3), keepdim=True).clamp(max=0)
        high = images.amax((1, 2, 3), keepdim=True).clamp(min=1)
        return framed.maximum(low).minimum(high)


def join(pretrained: Tensor, side: Tensor, side_share: float) -> Tensor:
    """Concatenate, keeping the norms of ``side``, which gets ``side_share`` of the squared norm."""
    scaled = side.norm(dim=1, keepdim=True) * F.normalize(pretrained)
    return torch.cat([math.sqrt(1 - side_share) * scaled, math.sqrt(side_share) * side], dim=1)


class Joined(nn.Module):
    def __init__(self, pretrained: nn.Module, side: nn.Module, side_share: float) -> None:
        super().__init__()
        self.pretrained, self.side, self.side_share = pretrained, side, side_share

    def forward(self, images: Tensor) -> Tensor:
        return join(self.pretrained(images), self.side(images), self.side_share)
