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
        # onnxruntime has asinh in float32 only.
        unskewed = ((values - anchor) / knee).float().asinh().double()
        values = ((torch.where(knee > 0, unskewed, values) - centre) / scale).float()
        inner = values.clamp(-self.linear, self.linear)
        return self.weights.float() * (inner + (values - inner).asinh())


class MaskCodes(nn.Module):
    """Select a table's columns, and replace what ``TableEncoder`` reads as missing by NaN."""

    columns: Tensor
    codes: Tensor  # a row for each column, padded with NaN
    limits: Tensor  # values of this size or more are codes too
    is_flag: Tensor

    def __init__(self, columns: Tensor, codes: Tensor, limits: Tensor, is_flag: Tensor) -> None:
        super().__init__()
        self.register_buffer("columns", columns)
        self.register_buffer("codes", codes)
        self.register_buffer("limits", limits)
        self.register_buffer("is_flag", is_flag)

    def forward(self, rows: Tensor) -> Tensor:
        values = rows[:, self.columns].double()
        # In float32, to which a code such as 99.9 may have been rounded.
        is_code = (values.float()[:, :, None] == self.codes.float()).any(2)
        is_code = is_code | (values.abs() >= self.limits)
        is_code = is_code | (self.is_flag & (values != 0) & (values != 1))
        return values.masked_fill(is_code, torch.nan)


class ImputingTableModel(nn.Module):
    """Encode a table's rows, impute them as ``TableEncoder`` does, and apply the network."""

    means: Tensor
    log_weights: Tensor
    variances: Tensor
    of_empty_row: Tensor | None  # the output for a row without any value, if it has its own

    def __init__(
        self,
        encode: nn.Module,
        mixture: dict[str, Tensor],
        gain: float,
        network: nn.Module,
        of_empty_row: Tensor | None,
    ) -> None:
        super().__init__()
        self.encode, self.gain, self.network = encode, gain, network
        for name, tensor in (*mixture.items(), ("of_empty_row", of_empty_row)):
            self.register_buffer(name, tensor)

    def forward(self, rows: Tensor) -> Tensor:
        points = self.encode(rows)
        is_missing = points.isnan()
        values, scaled = points.masked_fill(is_missing, 0), (self.means / self.variances).T
        scores = values @ scaled - (~is_missing).float() @ (self.means.T * scaled) / 2
        expected = (scores + self.log_weights).softmax(1) @ self.means
        outputs = self.network(self.gain * torch.where(is_missing, expected, values))
        if self.of_empty_row is None:
            return outputs
        return torch.where(is_missing.all(1, keepdim=True), self.of_empty_row, outputs)
