"""Auto-encoding transformations and DisCoder as scikit-learn estimators."""

from . import (
    base,
    cluster,
    datasets,
    inspection,
    labeling,
    losses,
    metrics,
    plotting,
    preprocessing,
    recipes,
    transforms,
)
from ._estimators.aet import AETFeaturizer
from ._estimators.autoencoder import AutoEncoderFeaturizer
from ._estimators.classifier import DisCoderClassifier
from ._estimators.clusterer import DisCoderClusterer
from ._estimators.pretrained import PretrainedFeaturizer
from ._estimators.probe import ProbeClassifier
from ._estimators.rotnet import RotNetFeaturizer
from ._estimators.sphere import DisCoderFeaturizer
from ._storage.models import load

__version__ = "0.4.0"

__all__ = [
    "AETFeaturizer",
    "AutoEncoderFeaturizer",
    "DisCoderClassifier",
    "DisCoderClusterer",
    "DisCoderFeaturizer",
    "PretrainedFeaturizer",
    "ProbeClassifier",
    "RotNetFeaturizer",
    "base",
    "cluster",
    "datasets",
    "inspection",
    "labeling",
    "load",
    "losses",
    "metrics",
    "plotting",
    "preprocessing",
    "recipes",
    "transforms",
]
