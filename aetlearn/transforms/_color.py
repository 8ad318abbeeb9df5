"""Colour jitter as a transformation to predict."""

import torch
from torch import Tensor

from .._checks import check_number
from ._base import Transformation
from ._warps import uniform


class Color(Transformation):
    """Scale brightness, contrast and saturation, in that order.

    The three parameters are those factors; 1 changes nothing. Values are not clipped. Grey is
    the mean over the channels, so grey images keep a saturation of 1.

    Parameters
    ----------
    brightness, contrast, saturation : float, default=0.4
        Each factor is drawn between one minus and one plus this.

    References
    ----------
    L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
    auto-encoding transformations rather than data", 2019, arXiv:1901.04596: the loss on parameters,
    in section 3.2. Decoding colour is not in the paper.
    """

    n_parameters = 3

    def __init__(
        self, brightness: float = 0.4, contrast: float = 0.4, saturation: float = 0.4
    ) -> None:
        self.brightness = brightness
        self.contrast = contrast
        self.saturation = saturation

    def sample(self, images: Tensor) -> Tensor:
        self._check()
        factors = self.decode(uniform(images, 3))
        if images.shape[1] == 1:
            factors[:, 2] = 1
        return factors

    def apply(self, images: Tensor, parameters: Tensor) -> Tensor:
        brightness, contrast, saturation = parameters[:, :, None, None].split(1, dim=1)
        return recolor(images, brightness, contrast, saturation)

    def encode(self, drawn: Tensor) -> Tensor:
        pairs = zip(drawn.unbind(1), self._half_ranges(), strict=True)
        return torch.stack(
            [(factor - 1) / max(half_range, 1e-12) for factor, half_range in pairs], dim=1
        )

    def decode(self, outputs: Tensor) -> Tensor:
        pairs = zip(outputs.unbind(1), self._half_ranges(), strict=True)
        return torch.stack([1 + output * half_range for output, half_range in pairs], dim=1)

    def _check_params(self) -> None:
        for name in ("brightness", "contrast", "saturation"):
            check_number(name, getattr(self, name), 0, 1)

    def _half_ranges(self) -> tuple[float, float, float]:
        return self.brightness, self.contrast, self.saturation


def recolor(images: Tensor, brightness: Tensor, contrast: Tensor, saturation: Tensor) -> Tensor:
    """Apply factors of shape (n, 1, 1, 1)."""
    grey = images.mean(1, keepdim=True)
    level = grey.mean((2, 3), keepdim=True)
    gain = brightness * contrast
    rest = gain * (1 - saturation) * grey + brightness * (1 - contrast) * level
    return torch.addcmul(rest, images, gain * saturation)
