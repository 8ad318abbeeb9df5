"""Running a pretrained model over many rows, with the next ones prepared in a thread."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._data.source import Source, read_ahead, send
from .._networks.sentence_models import SentenceModel
from .progress import Progress

# A CPU is quickest while a batch's activations fit its cache, and a GPU when it is kept full.
IMAGES_PER_BATCH = {"cpu": 8, "cuda": 128, "mps": 32}
TEXTS_PER_BATCH = {"cpu": 32, "cuda": 128, "mps": 32}
# How many batches are tokenized and sorted together. More pad less, and take more memory.
_BATCHES_PER_WINDOW = 32

Embedded = Iterator[tuple[np.ndarray, Tensor]]  # row numbers, and their vectors


def embed_images(
    backbone: Callable[[Tensor], Tensor],
    source: Source,
    batch_size: int,
    device: torch.device,
    rows: np.ndarray | None = None,
) -> Embedded:
    start = 0
    for pixels in source.chunks(rows, batch_size):
        assert isinstance(pixels, Tensor)
        pixels = send(pixels, device).contiguous(memory_format=torch.channels_last)
        yield np.arange(start, start + len(pixels)), backbone(pixels)
        start += len(pixels)


def embed_texts(
    model: SentenceModel, texts: list[str], prefix: str, batch_size: int, device: torch.device
) -> Embedded:
    """Batch texts of like length, so that little is spent on padding."""
    was_cut = np.zeros(len(texts), dtype=bool)

    def tokenize(window: np.ndarray) -> list[tuple[np.ndarray, dict[str, Any]]]:
        lengths = model.lengths([texts[row] for row in window], prefix)
        was_cut[window] = lengths > (model.max_tokens or np.inf)
        batches = _split(window[np.argsort(-lengths, kind="stable")], batch_size)
        return [(rows, model.tokenize([texts[row] for row in rows], prefix)) for rows in batches]

    # The longest first, so that a lack of memory shows at once.
    order = np.argsort([-len(text) for text in texts], kind="stable")
    for batches in read_ahead(tokenize, _split(order, _BATCHES_PER_WINDOW * batch_size)):
        for rows, tokens in batches:
            sent = {k: send(v, device) if isinstance(v, Tensor) else v for k, v in tokens.items()}
            yield rows, model(sent)
    if was_cut.any():
        warnings.warn(
            f"{was_cut.sum()} of {len(texts)} texts are longer than the {model.max_tokens} tokens "
            f"that the model reads, and were cut there. The first is row {was_cut.argmax()}. To "
            "keep all their words, split them or use a model that reads more.",
            stacklevel=2,
        )


def collect(
    batches: Embedded, shape: tuple[int, int], device: torch.device, progress: Progress
) -> np.ndarray:
    """Compute the batches in float32."""
    result = np.empty(shape, np.float32)
    bar = progress.bar("embedding", len(result), unit=" rows")
    with bar, torch.inference_mode(), torch.autocast(device.type, enabled=False):
        for rows, vectors in batches:
            result[rows] = vectors.cpu().numpy()
            bar.update(len(rows))
    return result


def _split(rows: np.ndarray, size: int) -> Iterable[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
