from dataclasses import replace

import numpy as np
import torch
from torch import nn

from aetlearn import (
    AETFeaturizer,
    AutoEncoderFeaturizer,
    DisCoderClassifier,
    DisCoderClusterer,
    DisCoderFeaturizer,
    ProbeClassifier,
    RotNetFeaturizer,
)
from aetlearn._fitting import distillation
from aetlearn._modalities.images.modality import Images

QUICK = {"max_epochs": 2, "random_state": 0, "encoder": "strided"}


def shrink_fits(monkeypatch):
    """Narrow image networks and a short distillation, for tests that do not judge learning."""
    defaults = Images._cpu_defaults
    monkeypatch.setattr(Images, "_cpu_defaults", lambda *args: replace(defaults(*args), width=8))
    monkeypatch.setattr(distillation, "_MIN_STEPS", 5)


def quick_aet(**params):
    return AETFeaturizer(**{**QUICK, **params})


def untrained(**params):
    """Features that depend on the pixels and the fitted scaling alone."""
    return quick_aet(**{"max_epochs": 0, "layer": "block1", **params})


def one_of_each(**params):
    """A quick estimator of each class, for images."""
    own = {**QUICK, **params}
    shared = {name: value for name, value in own.items() if name != "encoder"}
    return [
        AETFeaturizer(**own),
        RotNetFeaturizer(**own),
        AutoEncoderFeaturizer(**own),
        DisCoderClusterer(3, **own),
        DisCoderClassifier(**own),
        DisCoderFeaturizer(8, **own),
        ProbeClassifier(quick_aet(), **shared),
    ]


def class_name(estimator):
    return type(estimator).__name__


def outputs(estimator, X):
    return estimator.transform(X) if hasattr(estimator, "transform") else estimator.predict_proba(X)


def wedges(turns):
    """Wedges in random colours. Classes are quarter turns: 0 and 2 are each other's mirror."""
    rng, y = np.random.RandomState(0), np.arange(160) % 2
    down, right = np.mgrid[-1:1:16j, -1:1:16j]
    shapes = [np.rot90(np.abs(down) < 0.45 * (right + 0.8), turn) for turn in turns]
    X = np.array(shapes)[y, :, :, None] * rng.uniform(0.4, 1, (160, 1, 1, 3))
    return (X + 0.1 * rng.rand(*X.shape)).astype(np.float32), y


def own_module():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return nn.Sequential(
            nn.Conv2d(1, 6, 3), nn.ReLU(inplace=True), nn.Dropout(0.1), nn.Conv2d(6, 5, 3)
        )


def assert_same_weights(first, second):
    pairs = zip(*(e.objective_.state_dict().items() for e in (first, second)), strict=True)
    for (name, one), (_, other) in pairs:
        np.testing.assert_array_equal(one, other, err_msg=name)
