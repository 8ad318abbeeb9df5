"""
A transformation of your own
============================

A :class:`~aetlearn.transforms.Transformation` draws parameters and applies them to a batch. This
one bends an image sideways along a wave.
"""

import matplotlib.pyplot as plt
import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits

from aetlearn import AETFeaturizer
from aetlearn.plotting import TransformationDisplay
from aetlearn.transforms import Transformation


class Wave(Transformation):
    n_parameters = 2  # the strengths of a sine and of a cosine, each in -1..1

    def __init__(self, reach=0.3):
        self.reach = reach

    def sample(self, images):
        return 2 * torch.rand(len(images), 2, device=images.device) - 1

    def apply(self, images, parameters):
        identity = torch.eye(2, 3, device=images.device).expand(len(images), 2, 3)
        x, y = F.affine_grid(identity, images.shape, align_corners=False).unbind(3)
        sine, cosine = self.reach * parameters.T[:, :, None, None]
        x = x + sine * (torch.pi * y).sin() + cosine * (torch.pi * y).cos()
        return F.grid_sample(images, torch.stack([x, y], 3), align_corners=False)


X = load_digits().images
aet = AETFeaturizer(Wave(), contrastive_weight=0, max_epochs=10, random_state=0).fit(X[:1000])
print(f"Share of the wave that is decoded on new images: {aet.score(X[1000:]):.2f}")

TransformationDisplay.from_estimator(aet, X[1000:])
plt.show()
