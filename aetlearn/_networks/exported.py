"""Front ends that let a fitted network take plain tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._modalities.images.sizing import crop_box
from .._sparse import SparseRows


class Resize(nn.Module):
    def __init__(self, size: tuple[int, ...]) -> None:
        super().__init__()
        self.size = size

    def forward(self, images: Tensor) -> Tensor:
        """Nothing here branches on the size, so that an exported module can take any."""
        top, left, height, width = crop_box(images.shape[2:], self.size)
        for axis, start, kept in (2, top, height), (3, left, width):
            images = images.index_select(axis, start + torch.arange(kept, device=images.device))
        return F.interpolate(images, self.size, mode="bilinear", antialias=True)


class LessOffset(nn.Module):
    """Subtract in float64, so that rows in that type keep their digits."""

    offset: Tensor

    def __init__(self, offset: Tensor) -> None:
        super().__init__()
        self.register_buffer("offset", offset)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows.double() - self.offset).float()


class FromDenseRows(nn.Module):
    """Turn dense rows of a document matrix into sparse rows over the columns in use."""

    columns: Tensor

    def __init__(self, columns: Tensor) -> None:
        super().__init__()
        self.register_buffer("columns", columns)

    def forward(self, rows: Tensor) -> SparseRows:
        n_rows, width = rows.shape[0], len(self.columns)
        offsets = width * torch.arange(n_rows + 1, device=rows.device)
        columns = torch.arange(width, device=rows.device).repeat(n_rows)
        return SparseRows(offsets, columns, rows[:, self.columns].flatten())


class EncodeNumbers(nn.Module):
    """A table's numeric columns, unskewed, scaled and weighted as by ``TableEncoder``."""

    columns: Tensor
    settings: Tensor  # a row each of anchors, knees, centres and scales
    weights: Tensor

    def __init__(self, columns: Tensor, settings: Tensor, weights: Tensor, linear: float) -> None:
        super().__init__()
        self.register_buffer("columns", columns)
        self.register_buffer("settings", settings)
        self.register_buffer("weights", weights)
        self.linear = linear

    def forward(self, rows: Tensor) -> Tensor:
        values, (anchor, knee, centre, scale) = rows[:, self.columns].double(), self.settings
        values = (
            torch.where(knee > 0, ((values - anchor) / knee).asinh(), values) - centre
        ) / scale
        inner = values.clamp(-self.linear, self.linear)
        return (self.weights * (inner + (values - inner).asinh())).float()
