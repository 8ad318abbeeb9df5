r"""Adversarial training of a local generator :math:`G(x, z)`.

.. math::
    L_D = \operatorname{softplus}(-D(x)) + \operatorname{softplus}(D(G(x, z))), \quad
    L_G = \operatorname{softplus}(-D(G(x, z))) + \lVert T T^\top - I \rVert^2

The rows of :math:`T` are the generator's tangents at :math:`x`. Were they not kept orthogonal,
different :math:`z` would give the same image and could not be decoded.
"""

import torch
import torch.nn.functional as F
from torch import nn

from .._data.batches import Batch
from .._networks.generators import LocalGenerator
from ..transforms import ImageView
from .base import Losses, Objective, with_frozen_weights


class LocalGAN(Objective):
    n_phases = 2

    def __init__(
        self, rescale: nn.Module, generator: LocalGenerator, discriminator: nn.Module
    ) -> None:
        super().__init__()
        self.rescale = rescale
        self.generator = generator
        self.discriminator = discriminator

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        images = self.rescale(batch.X)
        noise = torch.randn(len(images), self.generator.n_latent, device=images.device)
        if phase == 0:
            with torch.no_grad():
                generated = self.generator(images, noise)
            # Resampled too, or the discriminator could rely on the blur of interpolation.
            real = ImageView(crop=0.1, color=0)(images)
            on_real, on_generated = self.run(
                self.discriminator, torch.cat([real, generated])
            ).chunk(2)
            return {"loss": (F.softplus(-on_real) + F.softplus(on_generated)).mean()}
        discriminator = with_frozen_weights(self.discriminator)
        adversarial = F.softplus(-self.run(discriminator, self.generator(images, noise))).mean()
        tangents = self.generator.tangents(images)
        overlap = tangents @ tangents.mT - torch.eye(noise.shape[1], device=images.device)
        return {"loss": adversarial + overlap.square().sum((1, 2)).mean()}
