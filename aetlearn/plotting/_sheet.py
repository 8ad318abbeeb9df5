"""Rows of pictures, drawn as one sheet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._data.containers import MixedImages, Paths, unpack
from .._data.torch_data import DatasetRows
from .._estimators.pretrained import PretrainedFeaturizer
from .._modalities.intake import Intake
from ._base import Display, steps_of

_MAX_SIDE = 128


@dataclass(repr=False, eq=False)
class Sheet(Display):
    images: Sequence[np.ndarray]
    row_labels: Sequence[Any]

    def _sheet(self) -> np.ndarray:
        """RGBA, transparent between the pictures and after the end of a short row."""
        values = np.concatenate(self.images).astype(np.float32)
        low, span = values.min(), np.ptp(values) or 1
        height, width, channels = values.shape[1:]
        margin = max(1, max(height, width) // 16)
        columns = max(map(len, self.images))
        sheet = np.zeros(
            (len(self.images), height + margin, columns, width + margin, 4), np.float32
        )
        for cells, row in zip(sheet, self.images, strict=True):
            shown = row if channels == 3 else np.mean(row, 3, keepdims=True)
            cells[:height, : len(row), :width, :3] = (shown.swapaxes(0, 1) - low) / span
            cells[:height, : len(row), :width, 3] = 1
        return sheet.reshape(len(sheet) * (height + margin), -1, 4).clip(0, 1)

    def _inches(self) -> tuple[float, float]:
        height, width = self._sheet().shape[:2]
        per_pixel = min(8 / width, 8 / height, 0.9 * len(self.images) / height)
        for_labels = 0.9 + 0.08 * max(len(str(label)) for label in self.row_labels)
        return for_labels + per_pixel * width, 0.4 + per_pixel * height

    def _draw(self, ax: Any) -> None:
        sheet = self._sheet()
        ax.imshow(sheet, interpolation="nearest")
        step = len(sheet) / len(self.images)
        places = (np.arange(len(self.images)) + 0.5) * step - 1
        ax.set_yticks(places, [str(label) for label in self.row_labels], parse_math=False)
        ax.set_xticks([])
        ax.tick_params(length=0)
        ax.set_frame_on(False)


def pictures(estimator: Any, X: Any, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Read groups of rows as the estimator does, but at a size for display."""
    steps = steps_of(estimator)
    reader = next(filter(reads_images, steps), None)
    if reader is None and len(getattr(unpack(X, images_only=False), "shape", ())) == 2:
        raise ValueError("This display needs images. For flat rows, set the model's image_shape.")
    images = read_pictures(reader, X, np.concatenate(rows), _MAX_SIDE)
    return np.split(images, np.cumsum([len(group) for group in rows])[:-1])


def reads_images(step: Any) -> bool:
    if isinstance(step, PretrainedFeaturizer):
        return hasattr(step, "value_range_")
    return getattr(getattr(step, "input_spec_", None), "kind", None) == "images"


def read_pictures(reader: Any, X: Any, rows: np.ndarray, size: int | tuple[int, int]) -> np.ndarray:
    """These rows as (n, height, width, channels), in the layout that the estimator ``reader`` has.

    An integer ``size`` is the approximate maximum of a side.
    """
    if isinstance(X, Sequence | DatasetRows):
        X = [X[int(row)] for row in rows]
    else:
        X = unpack(X, images_only=True)
        if isinstance(X, Paths | MixedImages):
            return read_pictures(reader, getattr(X, "images", X), rows, size)
        X = X[rows]
        spec = getattr(reader, "input_spec_", None)
        if spec and spec.image_shape and X.shape[1:] == (math.prod(spec.row_shape),):
            X = X.reshape(-1, *spec.row_shape)  # flat rows after a fit on folded ones
    # An estimator may leave the layout to the featurizer that it starts from.
    owners = reader, getattr(reader, "encoder", None), getattr(reader, "featurizer_", None)
    shapes = (getattr(owner, "image_shape", None) for owner in owners)
    axes = (getattr(owner, "channel_axis", "auto") for owner in owners)
    layout = next(filter(None, shapes), None), next((a for a in axes if a != "auto"), "auto")
    image_size, sides = ("auto", (1, size)) if isinstance(size, int) else (size, size)
    source, _ = Intake("aetlearn", True, *layout).for_fit(X, image_size, sides)
    return np.concatenate([channels_last(chunk) for chunk in source.chunks()])


def channels_last(images: Any) -> np.ndarray:
    return torch.permute(images, (0, 2, 3, 1)).cpu().numpy()
