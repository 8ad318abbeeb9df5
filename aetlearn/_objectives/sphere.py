r"""DisCoder with real-valued codes.

:math:`z` is uniform on a sphere, and :math:`p(z|x) = N(\phi(x), \lambda I)`.

Each step selects, without gradient, the :math:`z_i` that maximises

.. math::
    -\lVert z - \phi_i \rVert^2 / 2\lambda
    - \log \sum_j \exp(-\lVert z - \phi_j \rVert^2 / 2\lambda)

with :math:`j` over a queue, and then minimises the negative of it with :math:`j` over the batch.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from .._data.batches import Batch
from .._networks.encoder import Encoder
from .._sparse import Rows
from ..losses import _log_density, gaussian_discoder_loss
from .base import Losses, Objective
from .queue import Queue
from .views import TwoViews

QUEUE_SIZE = 1000
_SELECTION_STEPS = 3
_SELECTION_RATE = 0.5


def select_codes(means: Tensor, others: Tensor, log_weights: Tensor, variance: float) -> Tensor:
    """Projected gradient ascent from each mean's own direction."""
    codes = F.normalize(means)
    for _ in range(_SELECTION_STEPS):
        responsibilities = (_log_density(codes, others, variance) + log_weights).softmax(1)
        codes = F.normalize(codes + _SELECTION_RATE * (means - responsibilities @ others))
    return codes


class SphereDisCoder(Objective):
    def __init__(self, encoder: Encoder, views: TwoViews, n_components: int, variance: float):
        super().__init__()
        self.encoder = encoder
        self.views = views
        self.variance = variance
        self.queue = Queue(QUEUE_SIZE, (n_components,))

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        view, target_view = self.views(batch, self.encoder.rescale)
        means = target_means = self.means(view)
        if target_view is not None:
            with torch.set_grad_enabled(self.views.symmetric):
                target_means = self.means(target_view)
        queued = self.queue.push(target_means)

        def loss_towards(source: Tensor, trained: Tensor) -> Tensor:
            codes = select_codes(source.detach(), *queued, self.variance)
            return gaussian_discoder_loss(trained, codes, self.variance)

        loss = loss_towards(target_means, means)
        if self.views.symmetric:
            loss = (loss + loss_towards(means, target_means)) / 2
        return {"loss": loss}

    def means(self, rescaled: Rows) -> Tensor:
        return self.gather(self.encoder.head(self.run(self.encoder.code, rescaled)))
