"""The experiments of Zhang, Qi, Wang and Luo, "AET vs. AED" (2019)."""

from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from .._checks import check_choice
from .._estimators.aet import AETFeaturizer
from .._estimators.probe import ProbeClassifier
from .._estimators.rotnet import RotNetFeaturizer
from ..transforms import Affine, CropAndFlip, Projective
from ._shared import reading, stepped_sgd

# The authors' mean and deviation of the homography's coefficients, here for a side of one.
_CIFAR10_TARGET = (0, 0, 0.5, 0, 0, 0.5, 0, 0), (1, 1, 0.625, 1, 1, 0.625, 0.48, 0.48)
_IMAGENET_TARGET = (
    (0, 0, 0.5, 0, 0, 0.5, 6.4e-5 * 224, 6.4e-5 * 224),
    (0.75, 0.75, 118 / 224, 0.75, 0.75, 118 / 224, 7.75e-4 * 224, 7.75e-4 * 224),
)
# Their mean and deviation of the pixels, averaged over the channels so that any images will do.
_CIFAR10_PIXELS, _IMAGENET_PIXELS = (0.473, 0.201), (0.449, 0.226)


def cifar10_aet(
    transformation: str = "projective",
    share: float = 1.0,
    *,
    follow: str = "program",
    **params: Any,
) -> AETFeaturizer:
    """AET-affine or AET-project with the four-block NIN, for 1,500 epochs.

    ``follow="program"`` is the authors' program, which gave the published figures.
    ``follow="paper"`` is their text where that differs: the target is the matrix, shifts are not
    rounded, and the rate drops once more at epoch 1,000 where the program lets it fall linearly.
    """
    check_choice("transformation", transformation, ("affine", "projective"))
    family = _family(transformation, follow, _CIFAR10_TARGET)
    schedule = stepped_sgd(0.1, 0.2, (240, 480, 640, 800, 1000), 1500, share)
    if follow == "program":
        schedule["lr_schedule"][-1] = (1.0, 1e-4)
    return AETFeaturizer(
        family,
        contrastive_weight=0.0,
        batch_size=512,
        normalize=_CIFAR10_PIXELS,
        **_nin(),
        **schedule,
    ).set_params(**params)


def cifar10_rotnet(share: float = 1.0, **params: Any) -> RotNetFeaturizer:
    """RotNet with the same NIN, for 200 epochs."""
    schedule = stepped_sgd(0.1, 0.2, (60, 120, 160), 200, share)
    return RotNetFeaturizer(batch_size=128, **_nin(), **schedule).set_params(**params)


def cifar10_probe(
    featurizer: Any, head: str = "conv", share: float = 1.0, **params: Any
) -> ProbeClassifier:
    """A "1fc", "2fc", "3fc" or "conv" head on the whole map of block 2, for 200 epochs.

    It ends with the last epoch's weights, where the authors' script reports the best test epoch.
    """
    return ProbeClassifier(
        reading(featurizer, layer="block2", pool_size=None),
        head,
        view=CropAndFlip(4),
        as_published=True,
        batch_size=128,
        **stepped_sgd(0.1, 0.1, (100, 150), 200, share),
    ).set_params(**params)


def cifar10_knn(featurizer: Any, **params: Any) -> Pipeline:
    """Ten nearest neighbours on block 2. Its map is averaged to 4 x 4, as the authors do."""
    features = reading(featurizer, layer="block2", pool_size=4)
    return Pipeline([("aet", features), ("clf", KNeighborsClassifier(10))]).set_params(**params)


def cifar10_supervised(share: float = 1.0, **params: Any) -> ProbeClassifier:
    """The supervised bound: three NIN blocks, end to end. Our guess: the probes' schedule."""
    return cifar10_probe(cifar10_aet(share=0), "conv", share, **{"fine_tune": True, **params})


def imagenet_aet(share: float = 1.0, *, follow: str = "program", **params: Any) -> AETFeaturizer:
    """AET-project with AlexNet, for 200 epochs. ``follow`` is as in :func:`cifar10_aet`.

    Images are kept as their central 224 x 224 square, and a shift of up to 16 pixels with a flip
    stands in for the authors' random crops from a shorter side of 256.
    """
    return AETFeaturizer(
        _family("projective", follow, _IMAGENET_TARGET),
        contrastive_weight=0.0,
        encoder="alexnet",
        image_size=224,
        normalize=_IMAGENET_PIXELS,
        view=CropAndFlip(16),
        batch_size=768,
        **stepped_sgd(0.01, 0.1, (100, 150), 200, share),
    ).set_params(**params)


def imagenet_linear_probe(
    featurizer: Any, layer: str = "conv4", share: float = 1.0, **params: Any
) -> ProbeClassifier:
    """A linear classifier on "conv1" to "conv5", pooled to about 9,000 values, for 65 epochs.

    Pass ``n_crops=10`` for the paper's starred row.
    """
    schedule = stepped_sgd(0.01, 0.2, (5, 25, 45), 65, share)
    return _alexnet_probe(featurizer, layer, "1fc", schedule).set_params(**params)


def imagenet_nonlinear_probe(
    featurizer: Any, layer: str = "conv4", share: float = 1.0, **params: Any
) -> ProbeClassifier:
    """The rest of AlexNet above "conv4" or "conv5", for 50 epochs."""
    schedule = stepped_sgd(0.01, 0.2, (20, 30, 40), 50, share)
    return _alexnet_probe(featurizer, layer, "alexnet", schedule).set_params(**params)


def places_linear_probe(
    featurizer: Any, layer: str = "conv4", share: float = 1.0, **params: Any
) -> ProbeClassifier:
    """The linear probe for Places, on a ``FrozenEstimator`` of a featurizer fitted on ImageNet."""
    if not isinstance(featurizer, FrozenEstimator):
        raise TypeError(
            "Transfer needs FrozenEstimator(featurizer), or it would be fitted again on Places."
        )
    return imagenet_linear_probe(featurizer, layer, share, **params)


def _family(name: str, follow: str, coefficient_moments: Any) -> Affine | Projective:
    check_choice("follow", follow, ("program", "paper"))
    family, target = (
        (Affine, "standardized") if name == "affine" else (Projective, coefficient_moments)
    )
    if follow == "paper":
        return family(target="matrix", fill="grey")
    return family(target=target, fill="grey", whole_pixels=True)


def _nin() -> dict[str, Any]:
    return {"encoder": "nin", "view": CropAndFlip(4), "layer": "block2"}


def _alexnet_probe(
    featurizer: Any, layer: str, head: str, schedule: dict[str, Any]
) -> ProbeClassifier:
    features = reading(featurizer, layer=layer, pool_size="auto")
    return ProbeClassifier(
        features, head, view=CropAndFlip(16), as_published=True, batch_size=192, **schedule
    )
