"""What "auto" meant in release 0.1, whose checkpoints hold no settings. Never tune this."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..._config import Defaults, Task
from ..._data.source import InputSpec, Source, spread_rows
from ...transforms import ImageView, VectorNoise, WordSample


def format1_defaults(
    task: Task, spec: InputSpec, source: Source, encoder: Any, on_gpu: bool, bfloat16: bool
) -> Defaults:
    n_rows = len(source)
    if spec.kind == "vectors":
        return _for_vectors(task, source, encoder)
    if spec.kind == "documents":
        return Defaults(
            encoder="linear",
            view=WordSample(30, 0.5),
            batch_size=min(n_rows, int(np.clip(n_rows // 100, 1000, 4000))),
            steps=700,
            max_epochs=300,
            learning_rate=0.01 if encoder == "mlp" else 0.1,
            weight_decay=float(np.clip(2000 / n_rows, 0.1, 1)),
            regularizer="negative_sampling",
        )
    return _for_images(task, spec.shape, n_rows, on_gpu, bfloat16)


def _for_images(
    task: Task, shape: tuple[int, ...], n_rows: int, on_gpu: bool, bfloat16: bool
) -> Defaults:
    pixels, bend = shape[1] * shape[2], ImageView(0, 0.6, 0.2)
    epochs = min(60, round(2 * math.sqrt(pixels)))
    if task == "probe":
        row: Any = "", 0, None, 1500, 20, 1e13
    elif shape[0] > 1:
        row = "compact", 48, ImageView(0.45, 0.0, 0.4), 4000, epochs, 2e13
    elif task == "features":
        row = "compact", 32, bend, 4000, epochs, 5e12
    else:
        row = "strided", 48, bend, *((1600, 40, 1e13) if task == "classes" else (900, 40, 4e12))
    encoder, width, view, steps, epochs, flops = row
    largest = 512 if on_gpu else 128 if task == "probe" else 256
    batch_size = int(np.clip(2 ** round(math.log2(n_rows / 12)), 32, largest))
    defaults = Defaults(
        encoder=encoder,
        width=width * 8 // 3 // 32 * 32 if on_gpu else width,
        view=view,
        batch_size=min(batch_size, max(16, 2 ** (22 if on_gpu else 20) // pixels)),
        steps=4 * steps if on_gpu else steps,
        max_epochs=4 * epochs if on_gpu else epochs,
        flops=200 * flops if on_gpu else min(flops, math.inf if bfloat16 else 1.2e13),
        optimizer="adamw" if task == "probe" else "muon",
        precision="bfloat16" if bfloat16 else "float32",
        symmetric=shape[0] > 1,
    )
    if encoder == "strided":
        return replace(defaults, learning_rate=2e-3, target_view="clean", n_neighbors=5)
    return defaults


def _for_vectors(task: Task, source: Source, encoder: Any) -> Defaults:
    dimension = _effective_dimension(source)
    flat = dimension > 40
    name = encoder if encoder in ("linear", "mlp") else "linear" if flat else "mlp"
    decay = min(12.0, 25 * math.sqrt(dimension / len(source)))
    return Defaults(
        encoder=name,
        width=256,
        view=VectorNoise(0.75 * math.sqrt(source.values_per_row / dimension) if flat else 0.5),
        batch_size=min(len(source), 500),
        steps=800,
        max_epochs=200,
        learning_rate=0.03 if name == "linear" else 3e-3,
        weight_decay=decay if flat and (task, name) == ("clusters", "linear") else 0.05,
        target_view="augmented" if flat else "clean",
        n_neighbors=0 if flat else 10,
    )


def _effective_dimension(source: Source) -> float:
    rows = torch.as_tensor(source.read(spread_rows(len(source), 1000))).double()
    lengths, spans = rows.norm(dim=1), rows.amax(0) - rows.amin(0)
    rows, spans = (rows - rows.mean(0))[:, spans > 0], spans[spans > 0]
    if not len(spans):
        return 1.0
    std = rows.std(0, correction=0)
    orders = torch.stack([std.argsort(descending=True), torch.arange(len(std))]).double()
    one_unit = (
        spans.max() <= 5 * spans.quantile(0.1, interpolation="lower")
        or (len(std) >= 8 and orders.corrcoef()[0, 1] > 0.9)
        or lengths.std(correction=0) < 0.002 * lengths.mean() < 0.02 * std.norm()
    )
    rows = rows if one_unit else rows / std
    gram = rows @ rows.T
    return max(1.0, float(gram.trace() ** 2 / gram.square().sum()))
