r"""A classifier on an encoder's layers.

.. math:: L = \operatorname{mean}_i -\log p(y_i \mid x_i)
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._config import Augmentation
from .._data.batches import Batch
from .._networks.encoder import Encoder
from .base import Losses, Objective

_CROP_SHARE = 224 / 256


class Probe(Objective):
    """``features`` holds ``encoder`` and reads rescaled images with it."""

    def __init__(
        self,
        features: nn.Module,
        head: nn.Sequential,
        augmentation: Augmentation,
        fine_tune: bool,
        shared_scale: bool,
    ) -> None:
        super().__init__()
        self.features = features if fine_tune else features.requires_grad_(False)
        self.head = head
        self.augmentation = augmentation
        self.fine_tune = fine_tune
        self.shared_scale = shared_scale

    @property
    def encoder(self) -> Encoder:
        return next(module for module in self.features.modules() if isinstance(module, Encoder))

    def train(self, mode: bool = True) -> "Probe":
        super().train(mode)
        self.features.train(mode and self.fine_tune)
        if self.shared_scale:
            self.head[0].eval()
        return self

    @torch.no_grad()
    def set_shared_scale(self, features: Tensor) -> None:
        """Use one variance for all features: batch norm would amplify the near-constant ones."""
        norm, linear = self.head
        variance, mean = torch.var_mean(features, 0, correction=0)
        norm.get_buffer("running_mean").copy_(mean)
        norm.get_buffer("running_var").fill_(variance.mean().item() or 1.0)
        linear.get_parameter("weight").zero_()

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        assert batch.y is not None
        raw = self.encoder.to_input_units(self.augmentation(self.encoder.rescale(batch.X)))
        logits = self.run(self.head, self.run(self.features, raw))
        return {"loss": F.cross_entropy(logits, batch.y)}


class TenCrops(nn.Module):
    """Average probabilities over the corners and the centre of an image and of its mirror image."""

    def __init__(self, classifier: nn.Module) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: Tensor) -> Tensor:
        size = images.shape[2:]
        height, width = (round(side * _CROP_SHARE) for side in size)
        down, right = size[0] - height, size[1] - width
        corners = [(0, 0), (0, right), (down, 0), (down, right), (down // 2, right // 2)]
        crops = [images[:, :, y : y + height, x : x + width] for y, x in corners]
        crops += [crop.flip(3) for crop in crops]
        results = [self.classifier(F.interpolate(crop, size, mode="bilinear")) for crop in crops]
        return torch.stack(results).mean(0)
