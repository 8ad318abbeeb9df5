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
from .base import Losses, Objective
from .queue import Queue
from .views import TwoViews

QUEUE_SIZE = 1000
_SELECTION_STEPS = 3
_SELECTION_RATE = 0.5


def log_density(codes: Tensor, means: Tensor, variance: float) -> Tensor:
    """log p(z_i | x_j), up to a term that depends on z_i alone."""
    return (codes @ means.T - 0.5 * means.square().sum(1)) / variance


def sphere_loss(codes: Tensor, means: Tensor, variance: float) -> Tensor:
    return -log_density(codes, means, variance).log_softmax(1).diagonal().mean()


def select_codes(means: Tensor, others: Tensor, log_weights: Tensor, variance: float) -> Tensor:
    """Projected gradient ascent from each mean's own direction."""
    codes = F.normalize(means)
    for _ in range(_SELECTION_STEPS):
        shares = (log_density(codes, others, variance) + log_weights).softmax(1)
        codes = F.normalize(codes + _SELECTION_RATE * (means - shares @ others))
    return codes


class SphereDisCoder(Objective):
    def __init__(self, encoder: Encoder, views: TwoViews, n_components: int, variance: float):
        super().__init__()
        self.encoder = encoder
        self.views = views
        self.variance = variance
        self.queue = Queue(QUEUE_SIZE, (n_components,))

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        to_select, to_train = self.views(batch, self.encoder.rescale)
        means = [self.means(to_train)]
        if to_select is not None:
            with torch.set_grad_enabled(self.views.symmetric):
                means.append(self.means(to_select))
        with torch.no_grad():
            queued = self.queue.push(means[-1])
            codes = [select_codes(other, *queued, self.variance) for other in reversed(means)]
        pairs = list(zip(codes, means, strict=True))[: 1 + self.views.symmetric]
        return {"loss": torch.stack([sphere_loss(*pair, self.variance) for pair in pairs]).mean()}

    def means(self, rescaled: Rows) -> Tensor:
        return self.gather(self.encoder.head(self.run(self.encoder.code, rescaled)))
