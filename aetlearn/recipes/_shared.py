"""What the recipes have in common."""

import copy
import math
from collections.abc import Sequence
from typing import Any

from sklearn.frozen import FrozenEstimator

from .._checks import check_number


def epochs(published: int, share: float) -> int:
    check_number("share", share, 0)
    return math.ceil(published * share)


def stepped_sgd(
    rate: float, factor: float, drops: Sequence[int], published: int, share: float
) -> dict[str, Any]:
    """Nesterov SGD whose rate is multiplied by ``factor`` at each of the epochs in ``drops``."""
    points = [(0.0, 1.0)]
    for count, epoch in enumerate(drops):
        points += [(epoch / published, factor**count), (epoch / published, factor ** (count + 1))]
    return {
        "optimizer": "sgd",
        "learning_rate": rate,
        "weight_decay": 5e-4,
        "lr_schedule": points,
        "max_epochs": epochs(published, share),
    }


def reading(featurizer: Any, **params: Any) -> Any:
    """A copy of a featurizer, frozen or not, that reads other layers."""
    if isinstance(featurizer, FrozenEstimator):
        return FrozenEstimator(reading(featurizer.estimator, **params))
    return copy.deepcopy(featurizer).set_params(**params)
