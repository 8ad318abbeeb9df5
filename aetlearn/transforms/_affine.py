"""Affine transformations."""

import torch
from torch import Tensor

from .._checks import check_choice, check_interval, check_number
from ._geometric import TARGETS, Geometric, constant, one_hot, regress_and_classify
from ._warps import matrices, uniform

_N_SECTORS = 8


class Affine(Geometric):
    """Shear, scale, rotate and shift. The default ranges are the AET paper's.

    The five parameters are the clockwise angle in degrees, the shifts right and down as shares
    of the width and the height, the scale factor, and the shear in degrees.

    Parameters
    ----------
    degrees : float, default=180
        The largest rotation either way.
    translate : float, default=0.2
        The largest shift, as a share of the width or height.
    scale : (float, float), default=(0.7, 1.3)
        The range of the scale factor.
    shear : float, default=30
        The largest shear either way, in degrees.
    target : {"auto", "matrix", "standardized"}, default="auto"
        What the decoder predicts, by mean squared error. "matrix" is the paper's text: the six
        entries of the matrix. "standardized" is its authors' program: the angle's cosine and
        sine and the other parameters scaled to -1..1, through tanh. "auto" regresses those
        without the tanh, and adds a cross-entropy over eight sectors of the angle.
    fill : {"edge", "reflect", "grey"}, default="edge"
        What shows where the warp reads outside the image.
    whole_pixels : bool, default=False
        Whether the shifts are rounded to whole pixels, as in the authors' program.

    References
    ----------
    L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
    auto-encoding transformations rather than data", 2019, arXiv:1901.04596: sections 3.2 and 4.1.1.
    """

    n_parameters = 5

    def __init__(
        self,
        degrees: float = 180.0,
        translate: float = 0.2,
        scale: tuple[float, float] = (0.7, 1.3),
        shear: float = 30.0,
        target: str = "auto",
        fill: str = "edge",
        whole_pixels: bool = False,
    ) -> None:
        self.degrees = degrees
        self.translate = translate
        self.scale = scale
        self.shear = shear
        self.target = target
        self.fill = fill
        self.whole_pixels = whole_pixels

    @property
    def n_outputs(self) -> int:
        return 6 + _N_SECTORS * (self.target == "auto")

    def sample(self, images: Tensor) -> Tensor:
        self._check()
        midpoint, half_range = self._ranges(images.device)
        parameters = midpoint + half_range * uniform(images, 5)
        if self.whole_pixels:
            sides = constant((images.shape[3], images.shape[2]), images.device)
            parameters[:, 1:3] = (parameters[:, 1:3] * sides).round() / sides
        return parameters

    def matrix(self, parameters: Tensor, aspect: float = 1.0) -> Tensor:
        angle, right, down, scale, shear = parameters.unbind(1)
        cos, sin = scale * angle.deg2rad().cos(), scale * angle.deg2rad().sin()
        slant = shear.deg2rad().tan()
        return matrices(
            *(cos, (cos * slant - sin) / aspect, 2 * right),
            *(sin * aspect, sin * slant + cos, 2 * down),
        )

    def encode(self, drawn: Tensor) -> Tensor:
        if self.target == "matrix":
            return self.matrix(drawn).flatten(1)[:, :6]
        midpoint, half_range = self._ranges(drawn.device)
        scaled, angle = (drawn - midpoint) / half_range.clamp_min(1e-12), drawn[:, :1].deg2rad()
        targets = [angle.cos(), angle.sin(), scaled[:, 1:]]
        if self.target == "auto":
            sector = ((scaled[:, 0] + 1) / 2 * _N_SECTORS).floor().clamp(0, _N_SECTORS - 1)
            targets.append(one_hot(sector, _N_SECTORS))
        return torch.cat(targets, dim=1)

    def decode(self, outputs: Tensor) -> Tensor:
        if self.target == "matrix":
            a, b, right, c, d, down = outputs.unbind(1)
            scale = torch.hypot(a, c)
            shear = torch.atan2(a * b + c * d, scale**2).rad2deg()
            return torch.stack([torch.atan2(c, a).rad2deg(), right / 2, down / 2, scale, shear], 1)
        outputs = outputs.tanh() if self.target == "standardized" else outputs
        midpoint, half_range = self._ranges(outputs.device)
        angle = torch.atan2(outputs[:, 1:2], outputs[:, :1]).rad2deg()
        return torch.cat([angle, midpoint[1:] + half_range[1:] * outputs[:, 2:6]], dim=1)

    def loss(self, outputs: Tensor, drawn: Tensor) -> Tensor:
        outputs = outputs.tanh() if self.target == "standardized" else outputs
        n_sectors = _N_SECTORS * (self.target == "auto")
        return regress_and_classify(outputs, self.encode(drawn), n_sectors)

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("target", self.target, TARGETS)
        check_number("degrees", self.degrees, 0, 180)
        check_number("translate", self.translate, 0, 1)
        check_number("shear", self.shear, 0, 80)
        check_interval("scale", self.scale)

    def _ranges(self, device: torch.device) -> tuple[Tensor, Tensor]:
        low, high = self.scale
        half_range = (self.degrees, self.translate, self.translate, (high - low) / 2, self.shear)
        return constant((0, 0, 0, (low + high) / 2, 0), device), constant(half_range, device)
