"""Learning-rate schedules: a factor as a function of the fraction of training done."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._checks import check_choice

Schedule = Callable[[float], float]

WARM_HOLD_DECAY = ((0.0, 0.0), (0.05, 1.0), (0.4, 1.0), (1.0, 0.0))

_NAMED: dict[str, Any] = {
    "auto": WARM_HOLD_DECAY,
    "constant": [(0.0, 1.0)],
    "linear": [(0.0, 1.0), (1.0, 0.0)],
    "cosine": lambda done: (1 + math.cos(math.pi * done)) / 2,
}


def make_schedule(schedule: Any) -> Schedule:
    """From a name, a function, or (share done, factor) points to join by straight lines."""
    if isinstance(schedule, str):
        check_choice("lr_schedule", schedule, tuple(_NAMED), "a list of points or a function")
        schedule = _NAMED[schedule]
    if callable(schedule):
        return schedule
    points = np.asarray(schedule, dtype=float)
    if points.shape[1:] != (2,) or not (points >= 0).all() or (np.diff(points[:, 0]) < 0).any():
        raise ValueError(
            "lr_schedule must be a name, a function, or (share done, factor) points in "
            f"increasing order; got {schedule!r}."
        )
    return lambda done: float(np.interp(done, points[:, 0], points[:, 1]))
