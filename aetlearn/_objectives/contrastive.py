r"""The contrastive term.

For unit vectors :math:`u_i` and :math:`v_i` from two views of sample :math:`i`,

.. math:: L = \operatorname{mean}_i -\log \frac{\exp(u_i v_i / \tau)}{\sum_j \exp(u_i v_j / \tau)}

averaged over all ordered pairs of views.
"""

from collections.abc import Sequence
from itertools import permutations

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURE = 0.2


def contrastive_loss(views: Sequence[Tensor]) -> Tensor:
    units = [F.normalize(view) for view in views]
    terms = [(u @ v.T / TEMPERATURE).log_softmax(1).diagonal() for u, v in permutations(units, 2)]
    return -torch.cat(terms).mean()
