"""Affine and projective transformations."""

import math
from abc import abstractmethod
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from .._checks import check_choice, check_interval, check_number
from ._base import Transformation
from ._warps import (
    PADDING_MODES,
    invert,
    matrices,
    resample,
    source_grid,
    square_to_corners,
    uniform,
)

_CORNERS = (-1.0, -1.0, 1.0, -1.0, 1.0, 1.0, -1.0, 1.0)
_N_SECTORS = 8


class _Geometric(Transformation):
    """A transformation that is a 3 x 3 matrix."""

    target: str
    fill: str

    @abstractmethod
    def matrix(self, parameters: Tensor, aspect: float = 1.0) -> Tensor:
        """Return the ``(n, 3, 3)`` matrices that take input points to output points.

        Coordinates run from -1 to 1 across an image whose width is ``aspect`` times its height.
        """

    def apply(self, images: Tensor, parameters: Tensor) -> Tensor:
        matrix = self.matrix(parameters, images.shape[3] / images.shape[2])
        return resample(images, source_grid(images, invert(matrix)), self.fill)

    def _check(self) -> None:
        check_choice("target", self.target, ("auto", "matrix", "standardized"))
        check_choice("fill", self.fill, tuple(PADDING_MODES))


class Affine(_Geometric):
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
        What the decoder predicts. "matrix" is the paper's loss, half the squared distance
        between matrices. "standardized" is its authors' program: the angle's cosine and sine
        and the other parameters scaled to -1..1, through tanh, by mean squared error. "auto"
        regresses those without the tanh, and adds a cross-entropy over eight sectors of the angle.
    fill : {"edge", "reflect", "grey"}, default="edge"
        What shows where the warp reads outside the image.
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
    ) -> None:
        self.degrees = degrees
        self.translate = translate
        self.scale = scale
        self.shear = shear
        self.target = target
        self.fill = fill

    @property
    def n_outputs(self) -> int:
        return 6 + _N_SECTORS * (self.target == "auto")

    def sample(self, images: Tensor) -> Tensor:
        self._check()
        check_number("degrees", self.degrees, 0, 180)
        check_number("translate", self.translate, 0, 1)
        check_number("shear", self.shear, 0, 80)
        check_interval("scale", self.scale)
        centre, reach = self._ranges(images.device)
        return centre + reach * uniform(images, 5)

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
        centre, reach = self._ranges(drawn.device)
        scaled, angle = (drawn - centre) / reach.clamp_min(1e-12), drawn[:, :1].deg2rad()
        targets = [angle.cos(), angle.sin(), scaled[:, 1:]]
        if self.target == "auto":
            sector = ((scaled[:, 0] + 1) / 2 * _N_SECTORS).floor().clamp(0, _N_SECTORS - 1)
            targets.append(_one_hot(sector, _N_SECTORS))
        return torch.cat(targets, dim=1)

    def decode(self, outputs: Tensor) -> Tensor:
        if self.target == "matrix":
            a, b, right, c, d, down = outputs.unbind(1)
            scale = torch.hypot(a, c)
            shear = torch.atan2(a * b + c * d, scale**2).rad2deg()
            return torch.stack([torch.atan2(c, a).rad2deg(), right / 2, down / 2, scale, shear], 1)
        outputs = outputs.tanh() if self.target == "standardized" else outputs
        centre, reach = self._ranges(outputs.device)
        angle = torch.atan2(outputs[:, 1:2], outputs[:, :1]).rad2deg()
        return torch.cat([angle, centre[1:] + reach[1:] * outputs[:, 2:6]], dim=1)

    def loss(self, outputs: Tensor, drawn: Tensor) -> Tensor:
        if self.target == "matrix":
            return super().loss(outputs, drawn)
        if self.target == "standardized":
            return (outputs.tanh() - self.encode(drawn)).square().mean(1)
        return _regress_and_classify(outputs, self.encode(drawn), _N_SECTORS)

    def _ranges(self, device: torch.device) -> tuple[Tensor, Tensor]:
        low, high = self.scale
        reach = (self.degrees, self.translate, self.translate, (high - low) / 2, self.shear)
        return _constant((0, 0, 0, (low + high) / 2, 0), device), _constant(reach, device)


class Projective(_Geometric):
    """Scale, turn by quarter turns, then move the four corners. The ranges are the AET paper's.

    The ten parameters are the number of clockwise quarter turns, the scale factor, and then the
    shifts right and down of the top-left, top-right, bottom-right and bottom-left corners, as
    shares of the width and the height.

    Parameters
    ----------
    shift : float, default=0.125
        The largest shift of a corner, as a share of the width or height.
    scale : (float, float), default=(0.8, 1.2)
        The range of the scale factor.
    quarter_turns : bool, default=True
        Whether to turn the image by 0, 90, 180 or 270 degrees.
    target : {"auto", "matrix", "standardized"}, default="auto"
        What the decoder predicts. "matrix" is the paper's loss, half the squared distance
        between matrices. "standardized" is its authors' program: the mean squared error of the
        inverse matrix's eight free entries, each standardised. "auto" tells the turn by
        cross-entropy and regresses the other parameters.
    fill : {"edge", "reflect", "grey"}, default="edge"
        What shows where the warp reads outside the image.

    Examples
    --------
    >>> import torch
    >>> from aetlearn.transforms import Projective
    >>> warped, parameters = Projective()(torch.rand(4, 3, 32, 32))
    >>> warped.shape, parameters.shape
    (torch.Size([4, 3, 32, 32]), torch.Size([4, 10]))
    """

    n_parameters = 10

    def __init__(
        self,
        shift: float = 0.125,
        scale: tuple[float, float] = (0.8, 1.2),
        quarter_turns: bool = True,
        target: str = "auto",
        fill: str = "edge",
    ) -> None:
        self.shift = shift
        self.scale = scale
        self.quarter_turns = quarter_turns
        self.target = target
        self.fill = fill

    @property
    def n_outputs(self) -> int:
        return 9 + 4 if self.target == "auto" else 8

    def sample(self, images: Tensor) -> Tensor:
        self._check()
        check_number("shift", self.shift, 0, 0.2)
        check_interval("scale", self.scale)
        return self._from_uniform(uniform(images, 10))

    def matrix(self, parameters: Tensor, aspect: float = 1.0) -> Tensor:
        corners = _constant(_CORNERS, parameters.device) + 2 * parameters[:, 2:]
        turn = _scaled_turn(parameters[:, 0], parameters[:, 1], aspect)
        return square_to_corners(corners.view(-1, 4, 2)) @ turn

    def encode(self, drawn: Tensor) -> Tensor:
        if self.target == "matrix":
            return self.matrix(drawn).flatten(1)[:, :8]
        if self.target == "standardized":
            mean, std = self._inverse_moments(drawn.device)
            return (invert(self.matrix(drawn)).flatten(1)[:, :8] - mean) / std
        centre, reach = self._ranges(drawn.device)
        scaled = (drawn[:, 1:] - centre) / reach.clamp_min(1e-12)
        return torch.cat([scaled, _one_hot(drawn[:, 0], 4)], dim=1)

    def decode(self, outputs: Tensor) -> Tensor:
        if self.target == "matrix":
            return self._factor(matrices(*outputs.unbind(1)))
        if self.target == "standardized":
            mean, std = self._inverse_moments(outputs.device)
            return self._factor(invert(matrices(*(mean + std * outputs).unbind(1))))
        centre, reach = self._ranges(outputs.device)
        turns = outputs[:, 9:].argmax(1, keepdim=True) * bool(self.quarter_turns)
        return torch.cat([turns, centre + reach * outputs[:, :9]], dim=1)

    def loss(self, outputs: Tensor, drawn: Tensor) -> Tensor:
        if self.target == "matrix":
            return super().loss(outputs, drawn)
        if self.target == "standardized":
            return (outputs - self.encode(drawn)).square().mean(1)
        return _regress_and_classify(outputs, self.encode(drawn), 4 * bool(self.quarter_turns))

    def _ranges(self, device: torch.device) -> tuple[Tensor, Tensor]:
        low, high = self.scale
        centre, reach = ((low + high) / 2, *[0] * 8), ((high - low) / 2, *[self.shift] * 8)
        return _constant(centre, device), _constant(reach, device)

    def _from_uniform(self, draws: Tensor) -> Tensor:
        centre, reach = self._ranges(draws.device)
        turns = (2 * draws[:, :1] + 2).floor().clamp_max(3) * bool(self.quarter_turns)
        return torch.cat([turns, centre + reach * draws[:, 1:]], dim=1)

    def _inverse_moments(self, device: torch.device) -> tuple[Tensor, Tensor]:
        entries = invert(self.matrix(self._from_uniform(_even_draws(device)))).flatten(1)[:, :8]
        return entries.mean(0), entries.std(0).clamp_min(1e-3)

    def _factor(self, matrix: Tensor) -> Tensor:
        """Find parameters with this matrix: the nearest turn and scale, and shifts for the rest."""
        cos, sin = (matrix[:, 0, 0] + matrix[:, 1, 1]) / 2, (matrix[:, 1, 0] - matrix[:, 0, 1]) / 2
        turns = (torch.atan2(sin, cos) / (math.pi / 2)).round() % 4 * bool(self.quarter_turns)
        scale = torch.hypot(cos, sin).clamp_min(1e-6)
        corners = _constant(_CORNERS, matrix.device).view(4, 2)
        rest = matrix @ invert(_scaled_turn(turns, scale, 1.0))
        moved = F.pad(corners, (0, 1), value=1.0) @ rest.mT
        shifts = (moved[:, :, :2] / moved[:, :, 2:] - corners).flatten(1) / 2
        return torch.cat([turns[:, None], scale[:, None], shifts], dim=1)


def _scaled_turn(turns: Tensor, scale: Tensor, aspect: float) -> Tensor:
    cos, sin = scale * (turns * math.pi / 2).cos(), scale * (turns * math.pi / 2).sin()
    return matrices(cos, -sin / aspect, 0.0, sin * aspect, cos, 0.0)


def _regress_and_classify(outputs: Tensor, targets: Tensor, n_classes: int) -> Tensor:
    """Mean squared error on the first columns, plus cross-entropy on the last ``n_classes``."""
    split = outputs.shape[1] - n_classes
    error = (outputs[:, :split] - targets[:, :split]).square().mean(1)
    return error - (targets[:, split:] * outputs[:, split:].log_softmax(1)).sum(1)


def _one_hot(classes: Tensor, n_classes: int) -> Tensor:
    return (classes[:, None] == torch.arange(n_classes, device=classes.device)).float()


@lru_cache(maxsize=256)
def _constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Cached, since each copy to a GPU would wait for it."""
    return torch.tensor(values, dtype=torch.float32, device=device)


@lru_cache
def _even_draws(device: torch.device) -> Tensor:
    return (2 * torch.quasirandom.SobolEngine(10).draw(4096) - 1).to(device)
