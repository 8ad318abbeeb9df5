"""Projective transformations."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._checks import check_choice, check_interval, check_number
from ._geometric import TARGETS, Geometric, constant, one_hot, regress_and_classify
from ._warps import invert, matrices, square_to_corners, uniform

_CORNERS = (-1.0, -1.0, 1.0, -1.0, 1.0, 1.0, -1.0, 1.0)
# Between coordinates from -1 to 1 and coordinates from 0 to 1.
_TO_UNIT_SQUARE = (0.5, 0.0, 0.5, 0.0, 0.5, 0.5, 0.0, 0.0, 1.0)
_FROM_UNIT_SQUARE = (2.0, 0.0, -1.0, 0.0, 2.0, -1.0, 0.0, 0.0, 1.0)
_SOBOL_DRAWS = 2 * torch.quasirandom.SobolEngine(10).draw(4096, dtype=torch.float32) - 1


class Projective(Geometric):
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
    target : {"auto", "matrix", "standardized"} or (mean, std), default="auto"
        What the decoder predicts, by mean squared error. "auto" regresses the parameters, but
        classifies the turn by cross-entropy. "matrix" is the paper's text: the matrix's eight
        free entries, in coordinates from -1 to 1. "standardized" is those of its inverse, each
        with unit variance. A pair of eight numbers each is the authors' program: it standardises
        the coefficients of Pillow's perspective transform, which takes output points to input
        points, for an image from (0, 0) to (1, 1). :mod:`aetlearn.recipes` has their constants.
    fill : {"edge", "reflect", "grey"}, default="edge"
        What shows where the warp reads outside the image.
    whole_pixels : bool, default=False
        Whether the corners of the scaled image move by whole pixels, as in the authors' program.
        The parameters still give the shifts of the corners before scaling.

    References
    ----------
    L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
    auto-encoding transformations rather than data", 2019, arXiv:1901.04596: sections 3.2 and 4.1.1.

    S. Gidaris, P. Singh and N. Komodakis, "Unsupervised representation learning by predicting image
    rotations", 2018, arXiv:1803.07728: classifying the quarter turn.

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
        target: str | tuple[Sequence[float], Sequence[float]] = "auto",
        fill: str = "edge",
        whole_pixels: bool = False,
    ) -> None:
        self.shift = shift
        self.scale = scale
        self.quarter_turns = quarter_turns
        self.target = target
        self.fill = fill
        self.whole_pixels = whole_pixels

    @property
    def n_outputs(self) -> int:
        return 9 + 4 if self.target == "auto" else 8

    def sample(self, images: Tensor) -> Tensor:
        self._check()
        draws = uniform(images, 10)
        parameters = self._from_uniform(draws)
        if not self.whole_pixels:
            return parameters
        sides = constant(4 * (images.shape[3], images.shape[2]), images.device)
        max_shift = (self.shift * sides).floor()
        pixels = ((max_shift + 0.5) * draws[:, 2:]).round().clamp(-max_shift, max_shift)
        scale = parameters[:, 1]
        corners = scale[:, None] * constant(_CORNERS, images.device) + 2 * pixels / sides
        unscale = matrices(1 / scale, 0.0, 0.0, 0.0, 1 / scale, 0.0)
        shifts = _corner_shifts(square_to_corners(corners.view(-1, 4, 2)) @ unscale)
        return torch.cat([parameters[:, :2], shifts], dim=1)

    def matrix(self, parameters: Tensor, aspect: float = 1.0) -> Tensor:
        corners = constant(_CORNERS, parameters.device) + 2 * parameters[:, 2:]
        turn = _scaled_turn(parameters[:, 0], parameters[:, 1], aspect)
        return square_to_corners(corners.view(-1, 4, 2)) @ turn

    def encode(self, drawn: Tensor) -> Tensor:
        if self.target == "matrix":
            return self.matrix(drawn).flatten(1)[:, :8]
        if self.target != "auto":
            mean, std = self._moments(drawn.device)
            inverse = invert(self._change_coordinates(self.matrix(drawn)))
            return (inverse.flatten(1)[:, :8] - mean) / std
        midpoint, half_range = self._ranges(drawn.device)
        scaled = (drawn[:, 1:] - midpoint) / half_range.clamp_min(1e-12)
        return torch.cat([scaled, one_hot(drawn[:, 0], 4)], dim=1)

    def decode(self, outputs: Tensor) -> Tensor:
        if self.target == "matrix":
            return self._factor(matrices(*outputs.unbind(1)))
        if self.target != "auto":
            mean, std = self._moments(outputs.device)
            inverse = matrices(*(mean + std * outputs).unbind(1))
            return self._factor(invert(self._change_coordinates(inverse, back=True)))
        midpoint, half_range = self._ranges(outputs.device)
        turns = outputs[:, 9:].argmax(1, keepdim=True) * bool(self.quarter_turns)
        return torch.cat([turns, midpoint + half_range * outputs[:, :9]], dim=1)

    def loss(self, outputs: Tensor, drawn: Tensor) -> Tensor:
        n_turns = 4 if self.target == "auto" and self.quarter_turns else 0
        return regress_and_classify(outputs, self.encode(drawn), n_turns)

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.target, tuple | list):
            check_choice("target", self.target, TARGETS, "or (mean, std)")
        elif [np.shape(part) for part in self.target] != [(8,), (8,)] or min(self.target[1]) <= 0:
            raise ValueError(
                "As (mean, std), target needs eight numbers each, with std above zero; got "
                f"{self.target!r}."
            )
        check_number("shift", self.shift, 0, 0.2)
        check_interval("scale", self.scale)

    def _ranges(self, device: torch.device) -> tuple[Tensor, Tensor]:
        low, high = self.scale
        midpoint, half_range = ((low + high) / 2, *[0] * 8), ((high - low) / 2, *[self.shift] * 8)
        return constant(midpoint, device), constant(half_range, device)

    def _from_uniform(self, draws: Tensor) -> Tensor:
        midpoint, half_range = self._ranges(draws.device)
        turns = (2 * draws[:, :1] + 2).floor().clamp_max(3) * bool(self.quarter_turns)
        return torch.cat([turns, midpoint + half_range * draws[:, 1:]], dim=1)

    def _change_coordinates(self, matrix: Tensor, back: bool = False) -> Tensor:
        """Express matrices in the coordinates of the target, or back in those from -1 to 1."""
        if isinstance(self.target, str):
            return matrix
        to_unit, from_unit = (
            constant(entries, matrix.device).view(3, 3)
            for entries in (_TO_UNIT_SQUARE, _FROM_UNIT_SQUARE)
        )
        return from_unit @ matrix @ to_unit if back else to_unit @ matrix @ from_unit

    def _moments(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation by which the inverse's entries are standardised."""
        if not isinstance(self.target, str):
            return constant(tuple(self.target[0]), device), constant(tuple(self.target[1]), device)
        draws = _SOBOL_DRAWS.to(device) if torch.compiler.is_compiling() else _sobol_draws(device)
        entries = invert(self.matrix(self._from_uniform(draws))).flatten(1)[:, :8]
        return entries.mean(0), entries.std(0).clamp_min(1e-3)

    def _factor(self, matrix: Tensor) -> Tensor:
        """Find parameters with this matrix: the nearest turn and scale, and shifts for the rest."""
        cos, sin = (matrix[:, 0, 0] + matrix[:, 1, 1]) / 2, (matrix[:, 1, 0] - matrix[:, 0, 1]) / 2
        turns = (torch.atan2(sin, cos) / (math.pi / 2)).round() % 4 * bool(self.quarter_turns)
        scale = torch.hypot(cos, sin).clamp_min(1e-6)
        shifts = _corner_shifts(matrix @ invert(_scaled_turn(turns, scale, 1.0)))
        return torch.cat([turns[:, None], scale[:, None], shifts], dim=1)


def _corner_shifts(matrix: Tensor) -> Tensor:
    """How far each matrix moves the four corners, as shares of the width and the height."""
    corners = constant(_CORNERS, matrix.device).view(4, 2)
    moved = F.pad(corners, (0, 1), value=1.0) @ matrix.mT
    return (moved[:, :, :2] / moved[:, :, 2:] - corners).flatten(1) / 2


def _scaled_turn(turns: Tensor, scale: Tensor, aspect: float) -> Tensor:
    cos, sin = scale * (turns * math.pi / 2).cos(), scale * (turns * math.pi / 2).sin()
    return matrices(cos, -sin / aspect, 0.0, sin * aspect, cos, 0.0)


@lru_cache
def _sobol_draws(device: torch.device) -> Tensor:
    return _SOBOL_DRAWS.to(device)
