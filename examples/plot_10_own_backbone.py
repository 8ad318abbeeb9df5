"""
A backbone of your own
======================

``encoder`` takes any torch module, and ``layer`` any name among its ``named_modules()``. The module
is copied, never changed. For a pretrained one from timm or torchvision, see :doc:`/aet`.
"""

from collections import OrderedDict

import matplotlib.pyplot as plt
import torch
from sklearn.datasets import load_digits
from torch import nn

from aetlearn import AETFeaturizer
from aetlearn.plotting import TrainingCurveDisplay


def block(n_in, n_out, stride):
    return nn.Sequential(nn.Conv2d(n_in, n_out, 3, stride, 1), nn.BatchNorm2d(n_out), nn.GELU())


torch.manual_seed(0)
backbone = nn.Sequential(
    OrderedDict(early=block(1, 32, 1), middle=block(32, 64, 2), late=block(64, 128, 1))
)

# %%
# A falling loss does not prove that the features improve, so probe them after each epoch. Only the
# probe sees the labels. The default rate is low in case a module is pretrained; this one is not.

digits = load_digits()
aet = AETFeaturizer(
    encoder=backbone, layer="late", pool_size=1, learning_rate=0.01, max_epochs=12, random_state=0
)
TrainingCurveDisplay.from_estimator(aet, digits.images, digits.target)
plt.show()
