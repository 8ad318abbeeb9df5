"""What affine and projective transformations share."""

from abc import abstractmethod
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from .._checks import check_choice
from ._base import Transformation
from ._warps import PADDING_MODES, invert, resample, source_grid

TARGETS = "auto", "matrix", "standardized"


class Geometric(Transformation):
    """A transformation that is a 3 x 3 matrix."""

    target: Any
    fill: str
    whole_pixels = False

    @abstractmethod
    def matrix(self, parameters: Tensor, aspect: float = 1.0) -> Tensor:
        """Return the ``(n, 3, 3)`` matrices that take input points to output points.

        Coordinates run from -1 to 1 across an image whose width is ``aspect`` times its height.
        """

    def apply(self, images: Tensor, parameters: Tensor) -> Tensor:
        matrix = self.matrix(parameters, images.shape[3] / images.shape[2])
        return resample(images, source_grid(images, invert(matrix)), self.fill)

    def _check_params(self) -> None:
        check_choice("fill", self.fill, tuple(PADDING_MODES))
        check_choice("whole_pixels", self.whole_pixels, (False, True))


def regress_and_classify(outputs: Tensor, targets: Tensor, n_classes: int) -> Tensor:
    """Mean squared error on the first columns, plus cross-entropy on the last ``n_classes``."""
    split = outputs.shape[1] - n_classes
    error = (outputs[:, :split] - targets[:, :split]).square().mean(1)
    return error - (targets[:, split:] * outputs[:, split:].log_softmax(1)).sum(1)


def one_hot(classes: Tensor, n_classes: int) -> Tensor:
    return (classes[:, None] == torch.arange(n_classes, device=classes.device)).float()


def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """Cached, since each copy to a GPU would wait for it. A compiled graph keeps its own."""
    return (_as_tensor if torch.compiler.is_compiling() else _cached)(values, device)


def _as_tensor(values: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=device)


_cached = lru_cache(maxsize=256)(_as_tensor)
