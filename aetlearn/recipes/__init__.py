"""The papers' experiments as configured estimators.

A recipe has its paper's own objective and settings, without the contrastive term and the neighbours
that the defaults add. The AET recipes follow the program that gave the published figures, and the
DisCoder recipes their paper's text. :doc:`/papers` lists what differs from either.

Each function takes ``share``, the part of the published epochs to run with the whole schedule
compressed into it, and passes other keywords on to the estimator that it returns.

References
----------
L. Zhang, G.-J. Qi, L. Wang and J. Luo, "AET vs. AED: Unsupervised representation learning by
auto-encoding transformations rather than data", 2019, arXiv:1901.04596.

G. Pandey and A. Dukkipati, "Unsupervised feature learning with discriminative encoder", 2017,
arXiv:1709.00672.
"""

from ._aet import (
    cifar10_aet,
    cifar10_knn,
    cifar10_probe,
    cifar10_rotnet,
    cifar10_supervised,
    imagenet_aet,
    imagenet_linear_probe,
    imagenet_nonlinear_probe,
    places_linear_probe,
)
from ._discoder import (
    cifar10_discoder,
    mnist_discoder,
    newsgroups_discoder,
    stl10_classifier,
    stl10_discoder,
    svhn_discoder,
)

__all__ = [
    "cifar10_aet",
    "cifar10_discoder",
    "cifar10_knn",
    "cifar10_probe",
    "cifar10_rotnet",
    "cifar10_supervised",
    "imagenet_aet",
    "imagenet_linear_probe",
    "imagenet_nonlinear_probe",
    "mnist_discoder",
    "newsgroups_discoder",
    "places_linear_probe",
    "stl10_classifier",
    "stl10_discoder",
    "svhn_discoder",
]
