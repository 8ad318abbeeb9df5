"""Rows of pictures, drawn as one sheet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils.validation import check_is_fitted

from .._estimators.encoder import EncoderEstimator
from .._validation import intake_of
from ._base import Display, steps_of

_LARGEST_SIDE = 128


@dataclass(repr=False, eq=False)
class Sheet(Display):
    images: Sequence[np.ndarray]
    row_labels: Sequence[Any]

    def _sheet(self) -> np.ndarray:
        """RGBA, clear between the pictures and after the end of a short row."""
        values = np.concatenate(self.images).astype(np.float32)
        low, span = values.min(), np.ptp(values) or 1
        height, width, channels = values.shape[1:]
        gap = max(1, max(height, width) // 16)
        columns = max(map(len, self.images))
        sheet = np.zeros((len(self.images), height + gap, columns, width + gap, 4), np.float32)
        for cells, row in zip(sheet, self.images, strict=True):
            shown = row if channels == 3 else np.mean(row, 3, keepdims=True)
            cells[:height, : len(row), :width, :3] = (shown.swapaxes(0, 1) - low) / span
            cells[:height, : len(row), :width, 3] = 1
        return sheet.reshape(len(sheet) * (height + gap), -1, 4).clip(0, 1)

    def _inches(self) -> tuple[float, float]:
        height, width = self._sheet().shape[:2]
        per_pixel = min(8 / width, 8 / height, 0.9 * len(self.images) / height)
        return 1 + per_pixel * width, 0.4 + per_pixel * height

    def _draw(self, ax: Any) -> None:
        sheet = self._sheet()
        ax.imshow(sheet, interpolation="nearest")
        step = len(sheet) / len(self.images)
        ax.set_yticks((np.arange(len(self.images)) + 0.5) * step - 1, map(str, self.row_labels))
        ax.set_xticks([])
        ax.tick_params(length=0)
        ax.set_frame_on(False)


def pictures(estimator: Any, X: Any, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Read groups of rows as the estimator's first step does, but at a size for looking at."""
    first = steps_of(estimator)[0]
    check_is_fitted(first)
    if not isinstance(first, EncoderEstimator) or first.input_spec_.kind != "images":
        raise ValueError(
            "This display needs an estimator of aetlearn that was fitted on images, or a pipeline "
            "that starts with one. For flat rows, set its image_shape."
        )
    source, _ = intake_of(first).for_fit(X, "auto", (1, _LARGEST_SIDE))
    images = channels_last(source.read(np.concatenate(rows)))
    return np.split(images, np.cumsum([len(group) for group in rows])[:-1])


def channels_last(images: Any) -> np.ndarray:
    return torch.permute(images, (0, 2, 3, 1)).cpu().numpy()
