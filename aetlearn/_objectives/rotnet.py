r"""RotNet: tell by how many quarter turns :math:`k` an image was rotated.

.. math:: L = \operatorname{mean}_{x, k} -\log p(k \mid \operatorname{turn}_k(x))
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._config import Augmentation
from .._data.batches import Batch
from .._networks.encoder import Encoder
from .._networks.layers import enlarge
from .base import Losses, Objective


class RotNet(Objective):
    def __init__(
        self,
        encoder: Encoder,
        decoder: nn.Module,
        augmentation: Augmentation,
        view_scale: float = 1.0,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = decoder
        self.augmentation = augmentation
        self.view_scale = view_scale

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        views = self.augmentation(self.encoder.rescale(batch.X))
        return {"loss": self.loss(enlarge(views, self.view_scale))}

    def loss(self, images: Tensor) -> Tensor:
        # Crop to a square, or the aspect ratio would reveal the rotation.
        side = min(images.shape[2:])
        top, left = ((size - side) // 2 for size in images.shape[2:])
        square = images[:, :, top : top + side, left : left + side]
        turned = torch.cat([square.rot90(k, (2, 3)) for k in range(4)])
        if turned.shape[2:] != images.shape[2:]:
            turned = F.interpolate(turned, images.shape[2:], mode="bilinear")
        log_p = self.decoder(self.run(self.encoder.code, turned)).log_softmax(1)
        return -log_p.view(4, -1, 4).diagonal(dim1=0, dim2=2).mean()
