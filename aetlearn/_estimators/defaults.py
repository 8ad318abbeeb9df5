"""What "auto" means. It follows from the data's shape and the device, never from the clock."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch

from .._data.source import InputSpec, Source
from .._training.devices import has_fast_bfloat16
from ..transforms import ImageView, VectorNoise, WordSample
from .preprocessing import effective_dimension

Task = Literal["features", "clusters", "classes", "codes", "probe"]
_MOST_DIRECTIONS_FOR_NEIGHBORS = 40
_MOST_FLOPS_WITHOUT_BFLOAT16 = 1.2e13  # under five minutes on two such cores


@dataclass(frozen=True)
class Defaults:
    encoder: str
    width: int
    view: Any
    batch_size: int
    steps: int  # wanted, within the next two limits
    most_epochs: int
    flops: float = math.inf  # of the forward passes of a whole fit
    optimizer: str = "muon"
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    # DisCoder alone.
    regularizer: str | None = None
    select_on: str = "random"
    symmetric: bool = False
    n_neighbors: int = 0

    def epochs(self, n_rows: int, batch_size: int, flops_per_row: float) -> int:
        by_steps = math.ceil(self.steps / math.ceil(n_rows / batch_size))
        by_flops = self.flops / (n_rows * max(flops_per_row, 1))
        return max(1, round(min(by_steps, self.most_epochs, by_flops)))


def auto_sides(device: torch.device) -> tuple[int, int]:
    """The least and the most pixels a side that the default encoders train at."""
    return 16, 96 if device.type == "cuda" else 48


def choose_defaults(
    task: Task, spec: InputSpec, source: Source, encoder: Any, device: torch.device
) -> Defaults:
    """``encoder`` is the one that was asked for, or that is already fitted."""
    n_rows = len(source)
    if spec.kind == "documents":
        return _for_documents(n_rows, encoder)
    if spec.kind == "vectors":
        return _for_vectors(task, source, encoder)
    defaults = _for_images(task, spec.shape, n_rows)
    on_gpu = device.type == "cuda"
    # Large images make small batches, or a backbone's activations would not fit into memory.
    most_rows = max(16, 2 ** (22 if on_gpu else 20) // math.prod(spec.shape[1:]))
    if not on_gpu:
        most_flops = math.inf if has_fast_bfloat16(device) else _MOST_FLOPS_WITHOUT_BFLOAT16
        return replace(
            defaults,
            batch_size=min(defaults.batch_size, most_rows),
            flops=min(defaults.flops, most_flops),
        )
    return replace(
        defaults,
        width=defaults.width * 8 // 3 // 32 * 32,
        batch_size=min(_batch_size(n_rows, 512), most_rows),
        steps=4 * defaults.steps,
        most_epochs=4 * defaults.most_epochs,
        flops=200 * defaults.flops,
    )


def _for_images(task: Task, shape: tuple[int, ...], n_rows: int) -> Defaults:
    grey, side = shape[0] == 1, math.sqrt(shape[1] * shape[2])
    batch_size = _batch_size(n_rows, 256)
    if task == "probe":
        return Defaults("", 0, None, _batch_size(n_rows, 128), 1500, 20, 1e13, "adamw")
    # Grey collections tend to be centred objects, which bend; colour ones scenes, which crop.
    epochs = min(60, round(2 * side))
    if grey:
        view = ImageView(crop=0, warp=0.6, color=0.2)
        if task == "features":
            return Defaults("compact", 32, view, batch_size, 4000, epochs, 5e12)
        selection: dict[str, Any] = {"select_on": "clean", "n_neighbors": 5}
        # A few labels take longer to spread than clusters take to form.
        steps, flops = (1600, 1e13) if task == "classes" else (900, 4e12)
        return Defaults(
            "strided", 48, view, batch_size, steps, 40, flops, "muon", 2e-3, **selection
        )
    return Defaults(
        "compact", 48, ImageView(crop=0.45), batch_size, 4000, epochs, 2e13, symmetric=True
    )


def _for_documents(n_rows: int, encoder: Any) -> Defaults:
    return Defaults(
        "linear",
        0,
        WordSample(),
        # Every step updates every word, which larger batches repay on a large collection.
        batch_size=min(n_rows, int(np.clip(n_rows // 100, 1000, 4000))),
        steps=700,
        most_epochs=300,
        optimizer="adamw",
        learning_rate=0.01 if encoder == "mlp" else 0.1,
        # A few documents are soon learned by heart, rare word by rare word.
        weight_decay=float(np.clip(2000 / n_rows, 0.1, 1)),
        regularizer="negative_sampling",
    )


def _for_vectors(task: Task, source: Source, encoder: Any) -> Defaults:
    """Few directions suggest curved groups, which neighbours trace. Among many, they mislead."""
    directions = effective_dimension(source)
    flat = directions > _MOST_DIRECTIONS_FOR_NEIGHBORS
    name = encoder if encoder in ("linear", "mlp") else "linear" if flat else "mlp"
    spread = math.sqrt(source.values_per_row / directions)  # along a typical direction
    # With few rows for each direction, a free linear head can learn any partition by heart.
    decay = min(12.0, 25 * math.sqrt(directions / len(source)))
    return Defaults(
        name,
        256,
        VectorNoise(0.75 * spread if flat else 0.5),
        batch_size=min(len(source), 500),
        steps=800,
        most_epochs=200,
        optimizer="adamw",
        learning_rate=0.03 if name == "linear" else 3e-3,
        weight_decay=decay if flat and (task, name) == ("clusters", "linear") else 0.05,
        select_on="random" if flat else "clean",
        n_neighbors=0 if flat else 10,
    )


def _batch_size(n_rows: int, largest: int) -> int:
    return int(np.clip(2 ** round(math.log2(n_rows / 12)), 32, largest))


def resolve_view(view: Any, default: Any) -> Any:
    """Turn the ``view`` parameter into a callable, or None for no view."""
    if view is None or callable(view):
        return view
    if view == "auto":
        return default
    if view == 0 or default is None:
        return None
    if isinstance(default, WordSample):
        return WordSample(math.ceil(default.n_words / view), default.max_share**view)
    if isinstance(default, VectorNoise):
        return VectorNoise(default.std * view)
    return ImageView(**{**default.get_params(), "strength": view})
