r"""Auto-encoding transformations.

.. math:: L = \mathbb{E}_{t, x}\, \ell\big(t, D[E(x), E(t(x))]\big) + w L_\text{InfoNCE}
"""

import torch
from torch import Tensor, nn

from .._config import Augmentation
from .._data.batches import Batch
from .._networks.encoder import Encoder
from .._networks.layers import enlarge
from ..losses import info_nce_loss
from ..transforms import Transformation
from .base import Losses, Objective


class AET(Objective):
    """Without the contrastive term this is the paper's objective, on one ``t`` for each image."""

    separate_passes = False  # of the views, each of which then has its own batch statistics

    def __init__(
        self,
        encoder: Encoder,
        decoder: nn.Module,
        transformation: Transformation,
        generators: list[nn.Module],
        augmentation: Augmentation,
        projector: nn.Module | None,
        contrastive_weight: float,
        view_scale: float = 1.0,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.transformation = transformation
        self.augmentation = augmentation
        self.projector = projector
        self.contrastive_weight = contrastive_weight
        self.view_scale = view_scale
        # The transformation's modules, registered to be moved and saved but not trained.
        self.generators = nn.ModuleList(generators).requires_grad_(False)

    def train(self, mode: bool = True) -> "AET":
        super().train(mode)
        self.generators.eval()
        return self

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        images = self.encoder.rescale(batch.X)
        with torch.no_grad():
            original = self.augmentation(images)
            pairs = [self.transformation(original)]
            if self.projector is not None:
                # A second view: without its own crop and colours, matching would be too easy.
                pairs.append(self.transformation(self.augmentation(images)))
            views = enlarge(torch.cat([original, *(pair[0] for pair in pairs)]), self.view_scale)
        passes = views.split(len(images)) if self.separate_passes else [views]
        joined = torch.cat([self.run(self.encoder.code, part) for part in passes])
        codes = joined.split(len(images))
        errors = [
            self.transformation.loss(self.decode(codes[0], code), drawn).mean()
            for code, (_, drawn) in zip(codes[1:], pairs, strict=True)
        ]
        losses = {"aet_loss": errors[0], "guess_loss": self.guess_loss(pairs[0][1])}
        loss = torch.stack(errors).mean()
        if self.projector is not None:
            projected = self.run(self.projector, joined).split(len(images))
            losses["contrastive_loss"] = info_nce_loss([self.gather(z) for z in projected])
            loss = loss + self.contrastive_weight * losses["contrastive_loss"]
        return {"loss": loss, **losses}

    def decode(self, original_code: Tensor, transformed_code: Tensor) -> Tensor:
        return self.decoder(torch.cat([original_code, transformed_code], dim=1))

    def guess_loss(self, drawn: object) -> Tensor:
        """The baseline loss of always predicting the mean target."""
        targets = self.transformation.encode(drawn)
        return self.transformation.loss(targets.mean(0).expand_as(targets), drawn).mean()
