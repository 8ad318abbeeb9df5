"""``partial_fit`` after a whole fit, on chunks that may lack some of the groups."""

from dataclasses import replace
from typing import Any, TypeVar

from .._checks import unless_auto
from .._config import CategoricalConfig
from .._objectives.categorical import CategoricalDisCoder

C = TypeVar("C", bound=CategoricalConfig)

_GENTLE_RATE = 0.25  # a higher share follows a stream sooner, and forgets the groups it lacks
_REMEMBERED_BATCHES = 20  # fewer let a chunk fill all groups; more let a stream empty some


def gentle(config: C, params: Any) -> C:
    rate = unless_auto(params.learning_rate, _GENTLE_RATE * (config.learning_rate or 0))
    return replace(config, learning_rate=rate, weight_decay=unless_auto(params.weight_decay, 0.0))


def remember_earlier_rows(objective: CategoricalDisCoder) -> None:
    objective.remembered_batches = _REMEMBERED_BATCHES
    objective.encoder.freeze_statistics()
