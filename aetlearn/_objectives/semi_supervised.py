r"""Semi-supervised DisCoder: the categorical objective with one cluster for each class.

Labelled rows add :math:`-\log p(y_i|x_i)`, and fakes :math:`-\operatorname{mean}_k \log p_k`. The
generator matches batch means of the penultimate layer :math:`f`,

.. math:: L_G = \lVert \operatorname{mean} f(x) - \operatorname{mean} f(G(n, z)) \rVert^2

over the whole batch and again within each selected class, which makes it class-conditioned.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._data.batches import Batch
from .base import Losses
from .categorical import CategoricalDisCoder
from .fakes import feature_matching


class SemiSupervisedDisCoder(CategoricalDisCoder):
    energy_weight = 100.0  # feature matching is the larger loss

    def encoder_losses(self, batch: Batch) -> Losses:
        if batch.labeled is None or batch.y is None:  # a partial fit on unlabelled rows
            return super().encoder_losses(batch)
        with torch.no_grad():
            labeled = self.views.view(self.encoder.rescale(batch.labeled))
        supervised = F.nll_loss(self.log_p(self.code(labeled))[:, 0], batch.y)
        losses = super().encoder_losses(batch)
        return {**losses, "loss": losses["loss"] + supervised, "supervised_loss": supervised}

    def sureness(self, log_p: Tensor) -> Tensor:
        return -log_p.mean()

    def loss_on_fakes(self, batch: Batch, fake_code: Tensor) -> Tensor:
        with torch.no_grad():
            real_code = self.code_of_fakes(self.encoder.rescale(batch.X), frozen=True)
        return feature_matching(*map(self.gather, (real_code, fake_code, self.last_selected)))
