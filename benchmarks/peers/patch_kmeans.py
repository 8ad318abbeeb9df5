"""Single-layer features after Coates, Lee and Ng: whitened patches against k-means centres."""

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cluster import MiniBatchKMeans
from sklearn.decomposition import PCA


class PatchKMeans(TransformerMixin, BaseEstimator):
    """6 x 6 patches at every pixel, the "triangle" activation, and a mean over each quadrant."""

    def __init__(self, n_centres=1600, random_state=None):
        self.n_centres = n_centres
        self.random_state = random_state

    def fit(self, X, y=None):
        rng = np.random.RandomState(self.random_state)
        patches = _patches(X[rng.permutation(len(X))[:2000]]).flatten(0, 1).numpy()
        patches = patches[rng.permutation(len(patches))[:200_000]]
        pca = PCA().fit(patches)
        self.mean_ = torch.tensor(pca.mean_)
        self.whiten_ = torch.tensor(pca.components_.T / np.sqrt(pca.explained_variance_ + 0.1))
        kmeans = MiniBatchKMeans(self.n_centres, batch_size=4096, random_state=self.random_state)
        kmeans.fit(self._whitened(patches).numpy())
        self.centres_ = torch.tensor(kmeans.cluster_centers_)
        return self

    def transform(self, X):
        features = torch.empty(len(X), 4 * self.n_centres)
        for start in range(0, len(X), 2):  # few enough to stay in the processor's cache
            distances = torch.cdist(self._whitened(_patches(X[start : start + 2])), self.centres_)
            active = distances.neg_().sub_(distances.mean(2, keepdim=True)).relu_()
            maps = active.unflatten(1, (X.shape[1] - 5, -1)).permute(0, 3, 1, 2)
            features[start : start + 2] = F.adaptive_avg_pool2d(maps, 2).flatten(1)
        return features.numpy()

    def _whitened(self, patches):
        return (torch.as_tensor(patches) - self.mean_) @ self.whiten_


def _patches(images):
    patches = F.unfold(torch.tensor(images).permute(0, 3, 1, 2).float(), 6).mT
    return (patches - patches.mean(2, keepdim=True)) / (patches.var(2, keepdim=True) + 10).sqrt()
