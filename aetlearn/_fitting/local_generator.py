"""Training the generator behind AET's GAN-induced transformation."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import nn

from .._config import Config
from .._data.batches import Batches
from .._networks.generators import LocalGenerator, small_discriminator
from .._objectives.local_gan import LocalGAN
from .._training.randomness import derive_seed, seeded
from .._training.run import TrainingRun

_STEPS = 200


def train_local_generator(
    generator: LocalGenerator,
    rescale: nn.Module,
    n_channels: int,
    config: Config,
    batches: Batches,
    name: str,
    run: TrainingRun,
) -> None:
    """``name`` is the stage's. The history does not count it, and the generator ends frozen."""
    with seeded(derive_seed(run.seed, name)):
        discriminator = small_discriminator(n_channels)
    gan = LocalGAN(rescale, generator.requires_grad_(True), discriminator)
    stage = replace(
        config,
        max_epochs=min(20, math.ceil(_STEPS / len(batches))),
        optimizer=partial(torch.optim.Adam, betas=(0.5, 0.999)),
        learning_rate=1e-3,
        weight_decay=0.0,
        lr_schedule="constant",
    )
    run.aside().train(gan, batches, stage, name, time_share=0.15)
    generator.requires_grad_(False)
