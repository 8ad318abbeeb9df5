"""lightly's SimCLR as a transformer that trains for a given time."""

import math
import time
from functools import partial

import torch
import torchvision
from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead
from lightly.transforms import SimCLRTransform
from lightly.transforms.utils import IMAGENET_NORMALIZE
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin
from torch import nn


class SimCLR(TransformerMixin, BaseEstimator):
    """Set as in lightly's example for CIFAR-10, with its tutorial's momentum and cosine decay."""

    def __init__(self, max_time, random_state=None):
        self.max_time = max_time
        self.random_state = random_state

    def fit(self, X, y=None):
        started = time.monotonic()
        torch.manual_seed(self.random_state)
        self.backbone_ = nn.Sequential(*list(torchvision.models.resnet18().children())[:-1])
        model = nn.Sequential(self.backbone_, nn.Flatten(), SimCLRProjectionHead(512, 512, 128))
        augment = SimCLRTransform(input_size=X.shape[1], gaussian_blur=0.0)
        optimizer = torch.optim.SGD(model.parameters(), 0.06, momentum=0.9, weight_decay=5e-4)
        criterion = NTXentLoss()

        loader = torch.utils.data.DataLoader(
            X,
            256,
            shuffle=True,
            drop_last=True,
            num_workers=2,
            persistent_workers=True,
            multiprocessing_context="fork",  # starting new interpreters would eat into its time
            collate_fn=partial(_augmented_batch, augment),
        )
        while True:
            for first, second in loader:
                done = (time.monotonic() - started) / self.max_time
                if done >= 1:
                    return self
                optimizer.param_groups[0]["lr"] = 0.03 * (1 + math.cos(math.pi * done))
                optimizer.zero_grad()
                criterion(model(first), model(second)).backward()
                optimizer.step()

    @torch.no_grad()
    def transform(self, X):
        standardize = torchvision.transforms.Normalize(**IMAGENET_NORMALIZE)
        parts = torch.tensor(X).permute(0, 3, 1, 2).split(500)
        codes = [self.backbone_.eval()(standardize(part / 255)).flatten(1) for part in parts]
        return nn.functional.normalize(torch.cat(codes)).numpy()


def _augmented_batch(augment, images):
    return torch.utils.data.default_collate([augment(Image.fromarray(x)) for x in images])
