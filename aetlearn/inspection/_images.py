"""Images in the report."""

import base64
import io
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from .._data.torch_data import DatasetRows
from ..plotting._sheet import read_pictures
from ._content import Content, Example, FitInput, Mark, Marks, by_chunks, common_start
from ._formatting import shorten

# For the examples, each of which the page holds twice. Thumbnails get smaller where there are many.
_MAX_EXAMPLE_BYTES = 3_000_000
_SIDES = (160, 128, 96, 80, 64, 48, 32, 16)
_SIDE_IN_LISTS, _SIDE_TO_COMPARE = 96, 12
_BYTES_PER_PIXEL = 0.25  # of a photo, to guess the first side that may fit
_MAX_VALUES_FOR_LOSSLESS = 1024
_MAX_PATH_LENGTH = 4096
_MIN_CONTRAST = 0.05  # relative to the mean; lower amplifies the noise of blank images


class Images(Content):
    kind = "images"
    n_typical, n_borderline = 8, 4
    max_listed = 3000  # each takes milliseconds to read and to compress

    def __init__(self, X: Any, reader: Any) -> None:
        self.X, self.reader = X, reader

    def marks(self, labels: np.ndarray, nearest: np.ndarray) -> tuple[Marks, Marks]:
        nothing: list[list[Mark]] = [[] for _ in nearest]
        return nothing, nothing

    def examples(
        self, rows: np.ndarray, labels: np.ndarray, marks: Marks, atypical: list[int]
    ) -> list[Example]:
        bytes_each = _MAX_EXAMPLE_BYTES / len(rows)
        sides = [side for side in _SIDES if side**2 * _BYTES_PER_PIXEL <= bytes_each or side == 16]
        pictures = self._pictures(rows, sides[0])
        for side in sides:
            urls = [_data_url(picture, side) for picture in pictures]
            if sum(map(len, urls)) <= _MAX_EXAMPLE_BYTES:
                break
        shown = zip(self.captions(rows), urls, strict=True)
        return [Example(name, image=url) for name, url in shown]

    def bodies(self, rows: np.ndarray) -> list[str]:
        return [_data_url(one, _SIDE_IN_LISTS) for one in self._pictures(rows, _SIDE_IN_LISTS)]

    def as_columns(self) -> pd.DataFrame:
        if self._shared_folders is None:
            return super().as_columns()
        return pd.DataFrame({"file": self.ids(np.arange(len(self.X)))})

    @property
    def id_name(self) -> str:
        return super().id_name if self._shared_folders is None else "file"

    def ids(self, rows: np.ndarray) -> list[str]:
        if self._shared_folders is None:
            return super().ids(rows)
        names = ("/".join(Path(self.X[row]).parts[self._shared_folders :]) for row in rows)
        return [shorten(name, _MAX_PATH_LENGTH) for name in names]

    def captions(self, rows: np.ndarray) -> list[str]:
        return super().captions(rows) if self._shared_folders is None else self.ids(rows)

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self._thumbnails[rows]

    def fit_input(self) -> FitInput:
        return self._thumbnails, None

    @cached_property
    def _thumbnails(self) -> np.ndarray:
        def read(rows: np.ndarray) -> np.ndarray:
            pixels = _displayable(read_pictures(self.reader, self.X, rows, (_SIDE_TO_COMPARE,) * 2))
            return np.broadcast_to(pixels, (*pixels.shape[:3], 3)).reshape(len(rows), -1)

        pixels = by_chunks(read, np.arange(len(self.X)), 1000)
        # Normalise the contrast, or all dark images would be near. Brightness is a last column.
        means, contrasts = pixels.mean(1, keepdims=True), pixels.std(1, keepdims=True)
        pixels -= means
        pixels /= contrasts + (_MIN_CONTRAST * contrasts.mean() or 1)
        return np.hstack([pixels, means / (means.std() or 1)])

    @cached_property
    def _shared_folders(self) -> int | None:
        """How many leading folders all paths share. They are left out, as they may name a user."""
        if not (isinstance(self.X, list) and isinstance(self.X[0], str | os.PathLike)):
            return None
        folders = {os.path.split(path)[0] for path in self.X}
        return common_start([Path(folder).parts for folder in folders])

    def _pictures(self, rows: np.ndarray, side: int) -> list[Image.Image]:
        """All on one scale, so that a darker image stays darker."""
        # Pictures that are read together are cropped to one shape, so those of a list are not.
        groups = rows[:, None] if isinstance(self.X, Sequence | DatasetRows) else [rows]
        batches = [_displayable(read_pictures(self.reader, self.X, own, side)) for own in groups]
        low, high = min(map(np.min, batches)), max(map(np.max, batches))
        scale = 255 / ((high - low) or 1)
        levels = (np.rint((one - low) * scale).astype(np.uint8) for own in batches for one in own)
        return [Image.fromarray(one if one.shape[2] == 3 else one[..., 0]) for one in levels]


def _displayable(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., :3] if pixels.shape[3] in (3, 4) else pixels.mean(3, keepdims=True)


def _data_url(picture: Image.Image, side: int) -> str:
    small, buffer = picture.copy(), io.BytesIO()
    small.thumbnail((side, side))
    n_values = small.width * small.height * len(small.getbands())
    small.save(buffer, "WEBP", quality=70, method=2, lossless=n_values <= _MAX_VALUES_FOR_LOSSLESS)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()
