r"""Distillation of given pseudo-labels into the encoder, as DisCoder's initialisation.

.. math:: L = \operatorname{mean}_i -\log p(\hat y_i \mid \operatorname{augment}(x_i))
"""

import torch
import torch.nn.functional as F

from .._config import Augmentation
from .._data.batches import Batch
from .._networks.encoder import Encoder
from .base import Losses, Objective


class Distillation(Objective):
    def __init__(
        self, encoder: Encoder, augmentation: Augmentation, smoothing: float = 0.0
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.augmentation = augmentation
        self.smoothing = smoothing

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        assert batch.y is not None
        with torch.no_grad():
            view = self.augmentation(self.encoder.rescale(batch.X))
        logits = self.encoder.head(self.run(self.encoder.code, view))
        return {"loss": F.cross_entropy(logits, batch.y, label_smoothing=self.smoothing)}
