"""``partial_fit`` after a whole fit, on chunks that may lack some of the groups."""

from dataclasses import replace
from typing import TypeVar

from .._checks import unless_auto
from .._config import CategoricalConfig
from .requests import TrainingRequest

C = TypeVar("C", bound=CategoricalConfig)

_GENTLE_RATE = 0.25  # a higher share follows a stream sooner, and forgets the groups it lacks


def gentle(config: C, request: TrainingRequest) -> C:
    rate = unless_auto(request.learning_rate, _GENTLE_RATE * (config.learning_rate or 0))
    return replace(config, learning_rate=rate, weight_decay=unless_auto(request.weight_decay, 0.0))
