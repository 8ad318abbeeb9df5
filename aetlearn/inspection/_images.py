"""Images in the report."""

import base64
import io
import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from .._data.decoding import decode_opened
from .._data.intake import Intake
from ._content import Content, Example, Mark, common_start, shorten, take

# The page is to stay under 10 MB, so thumbnails get smaller where there are many.
_BYTES_OF_ALL_THUMBNAILS = 7_500_000
_SIDES = (160, 128, 96, 80, 64, 48, 32, 16)
_BYTES_PER_PIXEL = 0.25  # of a photo, to guess the first side that may fit
_MOST_VALUES_KEPT_EXACTLY = 1024


class Images(Content):
    kind = "images"
    n_typical, n_borderline = 8, 4

    def __init__(self, X: Any, reader: Any, index: pd.Index | None) -> None:
        super().__init__(index)
        self.X, self.reader = X, reader

    def marks(self, labels: np.ndarray, n_clusters: int) -> list[list[Mark]]:
        return [[] for _ in range(n_clusters)]

    def examples(self, rows: dict[int, int], marks: list[list[Mark]]) -> dict[int, Example]:
        chosen = take(self.X, list(rows))
        names = [self.name(row) for row in rows]
        if isinstance(chosen, list) and isinstance(chosen[0], str | os.PathLike):
            names = _short_paths(chosen)
        counts = np.unique(list(rows.values()), return_counts=True)[1]
        on_the_map = 1
        repeats = (*n_repeated(len(counts)), on_the_map)
        n_uses = len(rows) + sum(np.minimum(counts, n).sum() for n in repeats)
        bytes_each = _BYTES_OF_ALL_THUMBNAILS / n_uses
        sides = [side for side in _SIDES if side**2 * _BYTES_PER_PIXEL <= bytes_each] or [
            _SIDES[-1]
        ]
        pictures = _as_pictures(read_pixels(chosen, self.reader, sides[0]))
        for side in sides:
            urls = [_data_url(picture, side) for picture in pictures]
            if sum(map(len, urls)) <= len(urls) * bytes_each:
                break
        shown = zip(rows, names, urls, strict=True)
        return {row: Example(name, image=url) for row, name, url in shown}


def n_repeated(n_clusters: int) -> tuple[int, int]:
    """How many of a cluster's typical images the page shows again in the table and in the tree."""
    return (8, 4) if n_clusters <= 30 else (4, 2)


def read_pixels(X: Any, reader: Any, side: int) -> np.ndarray:
    """Read images as the step ``reader`` does, to (n, c, h, w) of about ``side`` at most."""
    if isinstance(X, list) and isinstance(X[0], Image.Image):
        X = [decode_opened(image, 3).transpose(1, 2, 0) for image in X]
    spec = getattr(reader, "input_spec_", None)
    if spec and spec.image_shape and getattr(X, "shape", ())[1:] == (math.prod(spec.row_shape),):
        X = np.asarray(X).reshape(-1, *spec.row_shape)  # flat rows after a fit on folded ones
    layout = getattr(reader, "image_shape", None), getattr(reader, "channel_axis", "auto")
    source, _ = Intake("describe_clusters", True, *layout).for_fit(X, "auto", (1, side))
    return np.concatenate([np.asarray(chunk) for chunk in source.chunks()])


def _as_pictures(pixels: np.ndarray) -> list[Image.Image]:
    """All on one scale, so that a darker image stays darker."""
    low, span = pixels.min(), np.ptp(pixels) or 1
    shown = np.moveaxis(pixels[:, :3], 1, -1) if pixels.shape[1] in (3, 4) else pixels.mean(1)
    return [Image.fromarray(np.uint8(np.rint((one - low) * (255 / span)))) for one in shown]


def _data_url(picture: Image.Image, side: int) -> str:
    small, buffer = picture.copy(), io.BytesIO()
    small.thumbnail((side, side))
    n_values = small.width * small.height * len(small.getbands())
    small.save(buffer, "WEBP", quality=70, method=2, lossless=n_values <= _MOST_VALUES_KEPT_EXACTLY)
    return "data:image/webp;base64," + base64.b64encode(buffer.getvalue()).decode()


def _short_paths(paths: list[Any]) -> list[str]:
    """Without the folders that all share, which say nothing and may name their owner."""
    parts = [Path(path).parts for path in paths]
    shared = common_start([own[:-1] for own in parts])
    names = ["/".join(own[shared:]) for own in parts]
    return [shorten(name if len(name) <= 80 else "…" + name[-79:], 80) for name in names]
