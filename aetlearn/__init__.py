"""Auto-encoding transformations and DisCoder as scikit-learn estimators."""

from . import datasets, metrics, plotting, recipes, transforms
from ._estimators.aet import AETFeaturizer
from ._estimators.baselines import AutoEncoderFeaturizer, RotNetFeaturizer
from ._estimators.classifier import DisCoderClassifier
from ._estimators.clusterer import DisCoderClusterer
from ._estimators.probe import ProbeClassifier
from ._estimators.saving import load
from ._estimators.sphere import DisCoderFeaturizer

__version__ = "0.1.0"

__all__ = [
    "AETFeaturizer",
    "AutoEncoderFeaturizer",
    "DisCoderClassifier",
    "DisCoderClusterer",
    "DisCoderFeaturizer",
    "ProbeClassifier",
    "RotNetFeaturizer",
    "datasets",
    "load",
    "metrics",
    "plotting",
    "recipes",
    "transforms",
]

# Pickles name a class by its module, and the public one is the name that will not change.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__
