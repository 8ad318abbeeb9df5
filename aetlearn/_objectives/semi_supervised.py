r"""Semi-supervised DisCoder: the categorical objective with one cluster for each class.

Labelled rows add :math:`-\log p(y_i|x_i)`, and negative or generated samples
:math:`-\operatorname{mean}_k \log p_k`. The generator matches batch means of the penultimate layer
:math:`f`,

.. math:: L_G = \lVert \operatorname{mean} f(x) - \operatorname{mean} f(G(n, z)) \rVert^2

over the whole batch. To be class-conditional, it matches them again within each pseudo-label.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._data.batches import Batch
from .base import Losses
from .categorical import CategoricalDisCoder
from .regularizers import feature_matching


class SemiSupervisedDisCoder(CategoricalDisCoder):
    chamfer_weight = 100.0  # feature matching is the larger loss
    label_smoothing = 0.0
    class_conditional = True

    def encoder_terms(self, batch: Batch) -> Losses:
        if batch.labeled is None or batch.y is None:  # a partial fit on unlabelled rows
            return super().encoder_terms(batch)
        with torch.no_grad():
            labeled = self.views.augmentation(self.encoder.rescale(batch.labeled))
        log_p = self.log_p(self.code(labeled))[:, 0]
        supervised = F.cross_entropy(log_p, batch.y, label_smoothing=self.label_smoothing)
        return {**super().encoder_terms(batch), "supervised_loss": supervised}

    def negative_entropy(self, log_p: Tensor) -> Tensor:
        """The paper's other form: the cross-entropy from the uniform distribution."""
        return -log_p.mean()

    def loss_of_generated(self, batch: Batch, code: Tensor) -> Tensor:
        with torch.no_grad():
            real_code = self.code_of_generated(self.encoder.rescale(batch.X), frozen=True)
        labels = self.gather(self.last_labels) if self.class_conditional else None
        return feature_matching(self.gather(real_code), self.gather(code), labels)
