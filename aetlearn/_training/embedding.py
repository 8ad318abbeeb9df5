"""Running a pretrained model over many rows, with the next ones prepared in a thread."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from .._data.source import Source, read_ahead, send
from .._networks.sentence_models import SentenceModel
from .passages import Passage, Reading, read_texts
from .progress import Progress

# A CPU is quickest while a batch's activations fit its cache, and a GPU when it is kept full.
_IMAGES_PER_BATCH = {"cpu": 8, "cuda": 128, "mps": 32}
_TEXTS_PER_BATCH = {"cpu": 32, "cuda": 128, "mps": 32}
# How many batches are tokenized and sorted together. More pad less, and take more memory.
_BATCHES_PER_WINDOW = 32
_CHARACTERS_PER_WINDOW = 200_000
_MAX_TOKENS_AT_FULL_BATCH = 512  # longer passages get smaller batches
_MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Embedded = Iterator[tuple[np.ndarray, Tensor]]  # row numbers, and their vectors


def embed_images(
    backbone: Callable[[Tensor], Tensor],
    source: Source,
    batch_size: int | None,
    device: torch.device,
    rows: np.ndarray | None = None,
) -> Embedded:
    start = 0
    for pixels in source.chunks(rows, batch_size or _IMAGES_PER_BATCH[device.type]):
        assert isinstance(pixels, Tensor)
        pixels = send(pixels, device).contiguous(memory_format=torch.channels_last)
        yield np.arange(start, start + len(pixels)), backbone(pixels)
        start += len(pixels)


def embed_texts(
    model: SentenceModel,
    texts: list[str],
    prefix: str,
    batch_size: int | None,
    device: torch.device,
    whole: bool,
) -> Embedded:
    """Embed texts in batches of similar length, which need little padding.

    A long text gets the mean of its passages if ``whole``, and is otherwise truncated.
    """
    size = batch_size or _TEXTS_PER_BATCH[device.type]

    def tokenize(window: np.ndarray) -> tuple[Reading, list[dict[str, Any]]]:
        reading = read_texts(model, {row: texts[row] for row in window}, prefix, whole)
        reading.passages.sort(key=lambda passage: -passage.n_tokens)
        batches = _batches(reading.passages, size, model.max_tokens is not None)
        return reading, [model.tokenize(batch, prefix) for batch in batches]

    long, unreadable = [], []
    for reading, batches in read_ahead(tokenize, _windows(texts, size)):
        vectors = [
            model({k: send(v, device) if isinstance(v, Tensor) else v for k, v in tokens.items()})
            for tokens in batches
        ]
        long += reading.long
        unreadable += reading.unreadable
        yield _pooled(reading.passages, torch.cat(vectors).cpu())
    if long and not whole:
        warnings.warn(
            f"{len(long)} of {len(texts)} texts are longer than the {model.max_tokens} tokens "
            f"that the model reads, and were cut there. The first is row {min(long)}. After a "
            "fit with truncate=False, they are read whole.",
            stacklevel=2,
        )
    if unreadable:
        warnings.warn(
            f"{len(unreadable)} of {len(texts)} texts are in a script that the model's vocabulary "
            f"hardly knows, so their vectors say little. The first is row {min(unreadable)}. Use "
            f"a multilingual model, such as {_MULTILINGUAL!r}.",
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


def _windows(texts: list[str], batch_size: int) -> list[np.ndarray]:
    """Groups of rows to tokenize together. Longest first, to run out of memory early if ever."""
    lengths = np.array([len(text) for text in texts])
    order = np.argsort(-lengths, kind="stable")
    shares = np.maximum(
        lengths[order] / _CHARACTERS_PER_WINDOW, 1 / (_BATCHES_PER_WINDOW * batch_size)
    )
    return np.split(order, 1 + np.flatnonzero(np.diff(np.floor(shares.cumsum()))))


def _batches(passages: list[Passage], size: int, has_attention: bool) -> Iterator[list[str]]:
    """Attention's memory is quadratic in the length, so long passages get smaller batches."""
    start = 0
    while start < len(passages):
        excess = (
            max(1, passages[start].n_tokens / _MAX_TOKENS_AT_FULL_BATCH) if has_attention else 1
        )
        stop = start + max(1, int(size / excess**2))
        yield [passage.text for passage in passages[start:stop]]
        start = stop


def _pooled(passages: list[Passage], vectors: Tensor) -> tuple[np.ndarray, Tensor]:
    """The token-weighted mean of each row's passages, rescaled to their mean norm."""
    rows, row_index = np.unique([passage.row for passage in passages], return_inverse=True)
    if len(rows) == len(passages):
        return rows[row_index], vectors
    tokens = np.array([max(1, passage.n_tokens) for passage in passages])
    weights = torch.from_numpy(tokens / np.bincount(row_index, tokens)[row_index]).float()[:, None]
    parts = weights * torch.cat([vectors, vectors.norm(dim=1, keepdim=True)], dim=1)
    means = parts.new_zeros(len(rows), parts.shape[1]).index_add(
        0, torch.from_numpy(row_index), parts
    )
    return rows, F.normalize(means[:, :-1]) * means[:, -1:]
