"""Images."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from ..._config import Augmentation, Defaults, Task
from ..._data.source import Source, spread_rows
from ..._data.statistics import Statistics, channel_statistics
from ..._networks import catalog
from ..._networks.encoder import ChannelScale, Encoder
from ..._networks.exported import Resize
from ..._networks.generators import image_generator
from ..._networks.layers import initialize_from_data
from ..._sparse import Rows
from ..._training.devices import budget_factor, fastest_precision, has_fast_bfloat16
from ..._training.inference import device_chunks
from ..._training.memory import rows_that_fit
from ..._training.randomness import seeded
from ...transforms import ImageView
from ..base import Descriptor, Modality, Preprocessing, given_scaling
from ..vectors.units import warn_if_rescaled
from .descriptors import shape_and_texture
from .sizing import resize

# Trades accuracy on colour images for a fit of under five minutes on two such cores.
_MAX_FLOPS_WITHOUT_BFLOAT16 = 1.2e13
# What the warps, norms and pooling cost for each input value, in a convolution's operations.
_FLOPS_PER_VALUE = 2000
# From a few hundred images AET learns neighbours no better than fixed filters', at twice the time.
_MIN_TO_PRETRAIN_ON = 1000
_MIN_GREY_TO_PRETRAIN_ON = 20  # pixels a side; below, the cells of HOG miss nothing
# Beyond, AET has time for few epochs, and DisCoder learns more from the rows outside its sample.
_MAX_GREY_TO_PRETRAIN_ON = 20_000
_VALUES_TO_INITIALIZE_FROM = 2**21
_FAINTEST_CONTRAST = 0.05  # in deviations of all pixels; more takes dark photos for blank ones


def auto_sides(encoder: str | nn.Module, device: torch.device) -> tuple[int, int]:
    """The least and the most pixels a side that ``image_size="auto"`` trains at."""
    if encoder in ("auto", "normalized", "compact", "strided"):
        return 16, 96 if device.type == "cuda" else 48
    return 1, catalog.IMAGE_ARCHITECTURES.get(str(encoder), catalog.USER_MODULE).largest_side


def default_augmentation(channels: int) -> ImageView:
    """Warps for grey images, which tend to show one centred object, and crops for colour photos."""
    return ImageView(crop=0.45) if channels > 1 else ImageView(crop=0, warp=0.6, color=0.2)


class Images(Modality):
    architectures = catalog.IMAGE_ARCHITECTURES
    regularizers = ("generator",)
    descriptor_name = "hog+texture"
    has_cheap_descriptor = False

    def defaults(
        self, task: Task, source: Source, encoder: Any, device: torch.device, n_groups: int = 1
    ) -> Defaults:
        defaults = self._cpu_defaults(task, len(source))
        if device.type == "cpu":
            fast = has_fast_bfloat16(device)
            # Large images make small batches, or a backbone's activations would not fit.
            max_rows = max(16, 2**20 // math.prod(self.spec.shape[1:]))
            return replace(
                defaults,
                precision="bfloat16" if fast else "float32",
                batch_size=min(defaults.batch_size, max_rows),
                flops=min(defaults.flops, math.inf if fast else _MAX_FLOPS_WITHOUT_BFLOAT16),
            )
        width = defaults.width * 8 // 3 // 32 * 32
        # The most passes that a step keeps for a row: RotNet's four turns, or two views beside
        # labelled or generated rows. A probe names no encoder, so a costly one stands in.
        passes, chosen = (2, "resnet18") if encoder is None else (4, encoder)
        chosen = defaults.encoder if chosen == "auto" else chosen
        with seeded(0):
            dry_run = self.build_encoder(chosen, self.architecture(chosen).width or width, None)
            self.code_size(dry_run)  # for its error, and to set up lazy layers
            max_rows = rows_that_fit(dry_run, torch.zeros(2, *self.spec.shape), passes, device)
        return replace(
            defaults,
            precision=fastest_precision(device),
            width=width,
            batch_size=min(_batch_size(len(source), 512), max_rows),
            steps=4 * defaults.steps,
            max_epochs=4 * defaults.max_epochs,
            flops=budget_factor(device) * defaults.flops,
        )

    def _cpu_defaults(self, task: Task, n_rows: int) -> Defaults:
        """Steps and operations trade accuracy for time: see the MNIST and CIFAR-10 benchmarks."""
        if task == "probe":
            batch_size = _batch_size(n_rows, 128)
            return Defaults(batch_size=batch_size, steps=1500, max_epochs=20, flops=1e13)
        channels, height, width = self.spec.shape
        max_epochs = 60 if task == "classes" else 28 if channels > 1 else 36  # more gain little
        colour = Defaults(
            encoder="normalized",
            width=48,
            view=default_augmentation(channels),
            batch_size=_batch_size(n_rows // 2 if task == "features" else n_rows, 256),
            steps=4000,
            max_epochs=min(max_epochs, round(2 * math.sqrt(height * width))),
            flops=2e13,
            optimizer="muon",
            symmetric=True,
            init="graph" if task == "clusters" else "random",
            anchor_weight=0.5 if task == "clusters" else 0.1,
        )
        grey = replace(colour, width=32, flops=5e12, symmetric=False)
        if self.spec.pretrained:
            # Beside a pretrained network it has a small weight in the features, so few epochs.
            return replace(grey, encoder="compact", max_epochs=20, flops=3e12)
        if channels > 1:
            return colour
        if task == "features":
            return grey
        # A classifier needs more steps than a clusterer.
        steps, flops = (1600, 1e13) if task == "classes" else (900, 4e12)
        return replace(
            grey,
            encoder="strided",
            width=48,
            steps=steps,
            max_epochs=40,
            flops=flops,
            learning_rate=2e-3,
            target_view="clean",
            n_neighbors=5,
        )

    def wants_pretraining(self, task: Task, n_rows: int) -> bool:
        channels, *sides = self.spec.shape
        if channels > 1:
            return n_rows >= _MIN_TO_PRETRAIN_ON
        # A few labels do as well on fixed features, in far less time.
        suits = task == "clusters" and min(sides) >= _MIN_GREY_TO_PRETRAIN_ON
        return suits and _MIN_TO_PRETRAIN_ON <= n_rows <= _MAX_GREY_TO_PRETRAIN_ON

    def scale_augmentation(self, default: Any, strength: float) -> Augmentation:
        return ImageView(**{**default.get_params(), "strength": strength})

    def image_settings(self) -> dict[str, Any]:
        channel_axis = -1 if self.spec.channels_last else 1
        size = self.spec.pretrained["size"] if self.spec.pretrained else self.spec.shape[1:]
        return {"image_size": size, "channel_axis": channel_axis}

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        return Preprocessing(ChannelScale(self.spec.shape), ChannelScale(self.spec.shape))

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        statistics = channel_statistics(source)
        low, high = statistics.low, statistics.high
        span = torch.where(high > low, high - low, 1.0)
        shift, scale = _backbone_scaling(statistics, normalize)
        rescale = ChannelScale(self.spec.shape).set(low, span)
        standardize = ChannelScale(self.spec.shape).set((shift - low) / span, scale / span)
        return Preprocessing(rescale, standardize, (float(low.min()), float(high.max())))

    def initialize(self, encoder: Encoder, preprocessing: Preprocessing, source: Source) -> None:
        super().initialize(encoder, preprocessing, source)
        if preprocessing.backbone_weights is not None:
            encoder.backbone.load_state_dict(preprocessing.backbone_weights)
        elif encoder.built_in:
            count = int(np.clip(_VALUES_TO_INITIALIZE_FROM // source.values_per_row, 8, 500))
            rows = next(device_chunks(source, encoder.device, spread_rows(len(source), count), 500))
            initialize_from_data(encoder.backbone, encoder.standardize(encoder.rescale(rows)))

    def check_units(self, source: Source) -> None:
        assert self.spec.value_range is not None
        warn_if_rescaled(source, self.spec.value_range)

    def build_encoder(self, encoder: str | nn.Module, width: int, normalize: Any) -> Encoder:
        side, smallest = min(self.spec.shape[1:]), self.architecture(encoder).smallest_side
        if side < smallest:
            fitting = [name for name, it in self.architectures.items() if it.smallest_side <= side]
            raise ValueError(
                f"Images of {self.spec.shape[1]} x {self.spec.shape[2]} are too small for "
                f"encoder={encoder!r}. Set image_size={smallest} or more, or use one of "
                f"{['auto', *fitting]}."
            )
        return super().build_encoder(encoder, width, normalize)

    @torch.no_grad()
    def flops_per_row(self, encoder: Encoder) -> float:
        self.code_size(encoder)  # for its error, and to set up lazy layers
        with FlopCounterMode(display=False) as counter:
            encoder.code(self.blank_rows(encoder.device))
        return counter.get_total_flops() / 2 + _FLOPS_PER_VALUE * math.prod(self.spec.shape)

    def build_generator(self, n_inputs: int, encoder: str | nn.Module) -> nn.Module:
        width = self.architecture(encoder).generator_width
        return image_generator(n_inputs, self.spec.shape, width)

    def export_front_end(self) -> nn.Module:
        return Resize(self.spec.shape[1:])

    def descriptor(
        self, name: str, rescale: nn.Module, source: Source, n_groups: int, device: torch.device
    ) -> Descriptor:
        return shape_and_texture(rescale, default_augmentation(self.spec.shape[0]), source, device)

    def typicality_features(self, encoder: Encoder) -> Callable[[Rows], Rows]:
        """The learned code, since distances between pixels say little.

        A blank image has an ordinary code, so it is shifted far from the others.
        """

        def features(rows: Rows) -> Rows:
            images = encoder.rescale(rows)
            contrast = encoder.standardize(images).flatten(2).std(2, correction=0).amax(1, True)
            return encoder.code(images) + (_FAINTEST_CONTRAST / contrast - 1).clamp(0, 10)

        return features

    def as_input(self, generated: Tensor) -> Tensor:
        spec = self.spec
        images = resize(generated, (spec.image_shape or spec.shape)[1:])
        images = images.permute(0, 2, 3, 1).squeeze(3) if spec.channels_last else images.squeeze(1)
        return images.reshape(len(images), *spec.row_shape or images.shape[1:])


def _batch_size(n_rows: int, largest: int) -> int:
    """About twelve steps an epoch: fewer learn too little from a small collection."""
    return int(np.clip(2 ** round(math.log2(n_rows / 12)), 32, largest))


def _backbone_scaling(statistics: Statistics, normalize: Any) -> tuple[Tensor, Tensor]:
    """The shift and the scale from raw values to the backbone's input."""
    if normalize is None:
        return torch.zeros_like(statistics.mean), torch.ones_like(statistics.mean)
    if isinstance(normalize, str):
        return statistics.mean, torch.where(statistics.high > statistics.low, statistics.std, 1.0)
    mean, std = given_scaling(normalize, statistics)
    peak = statistics.high.max()
    # Published constants are for pixels in 0..1. Others are in the data's own units.
    if max(mean.abs().max(), std.max()) > 1 or peak < 2 or statistics.low.min() < 0:
        return mean, std
    white = 255 if peak < 256 else 65535
    return white * mean, white * std
