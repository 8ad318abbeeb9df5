"""Torch's tensors and data sets as NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from PIL import Image
from torch.utils.data import Dataset

from .._modalities.images.decoding import decode_opened


def from_tensor(tensor: torch.Tensor) -> np.ndarray | sp.coo_array:
    tensor = tensor.detach().cpu()
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy()
    entries = tensor.to_sparse_coo().coalesce()
    return sp.coo_array((entries.values().numpy(), entries.indices().numpy()), tensor.shape)


class DatasetRows:
    """The items of a data set as arrays, without the labels that come with them."""

    def __init__(
        self, dataset: Dataset | Sequence[Any], pillow_channels: int | None = None
    ) -> None:
        self.dataset: Any = dataset
        self.pillow_channels = pillow_channels

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, row: int) -> np.ndarray:
        item = self.dataset[int(row)]
        if isinstance(item, tuple | list) and item:
            item = item[0]
        if isinstance(item, Image.Image):
            pixels = decode_opened(item, self.pillow_channels)
            return pixels[0] if len(pixels) == 1 else pixels.transpose(1, 2, 0)
        if isinstance(item, torch.Tensor):
            item = from_tensor(item)
        if not (isinstance(item, np.ndarray) and item.ndim and item.dtype.kind in "biuf"):
            raise TypeError(
                "Each row of X must be a tensor, an array or a Pillow image, or a tuple that "
                f"starts with one, but row {row} gives {item!r:.80}."
            )
        if np.ma.is_masked(item):
            raise ValueError(f"Row {row} is a masked array with masked values. Fill them first.")
        return item
