r"""Auto-encoding data: reconstruct the image from its code.

.. math:: L = \operatorname{mean} \big(x - D(E(x))\big)^2
"""

from torch import Tensor, nn

from .._config import Augmentation
from .._data.batches import Batch
from .._networks.encoder import Encoder
from .base import Losses, Objective


class AutoEncoder(Objective):
    def __init__(self, encoder: Encoder, decoder: nn.Module, augmentation: Augmentation) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.augmentation = augmentation

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        return {"loss": self.loss(self.augmentation(self.encoder.rescale(batch.X)))}

    def loss(self, images: Tensor) -> Tensor:
        reconstruction = self.run(self.decoder, self.run(self.encoder.code, images))
        return (reconstruction - images).square().mean()
