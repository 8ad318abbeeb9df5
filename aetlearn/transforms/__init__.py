"""Transformations that AET decodes, and random views. All work on plain torch batches."""

from .._sparse import SparseRows
from ._affine import Affine
from ._base import Compose, Transformation
from ._color import Color
from ._generated import GANInduced
from ._nonparametric import ElasticWarp, NonParametric
from ._projective import Projective
from ._views import CropAndFlip, ImageView, VectorNoise, WordSample

__all__ = [
    "Affine",
    "Color",
    "Compose",
    "CropAndFlip",
    "ElasticWarp",
    "GANInduced",
    "ImageView",
    "NonParametric",
    "Projective",
    "SparseRows",
    "Transformation",
    "VectorNoise",
    "WordSample",
]

# Pickles name a class by its module, and the public one is the name that will not change.
for _name in __all__:
    globals()[_name].__module__ = __name__
