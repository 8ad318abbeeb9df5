"""What can be scored on a task. A new rule is one more function here."""

from collections.abc import Callable
from functools import cache, partial
from unittest.mock import patch

from aetlearn._clustering import score
from aetlearn._clustering.choice import best_partition

from . import stages
from .tasks import Task

Variant = Callable[[Task, int], float]


def choice(task: Task, seed: int, without: str = "") -> float:
    """The score's choice among the cached proposals, perhaps without one or without a measure."""
    y, (geometry, proposals) = stages.represented(task, seed)[1], stages.proposed(task, seed)
    proposals.pop(without, None)
    weights = {name: weight for name, weight in score.WEIGHTS.items() if name != without}
    with (
        patch("aetlearn._clustering.choice.propose", return_value=proposals),
        patch.object(score, "WEIGHTS", weights),
    ):
        return task.score(y, best_partition(geometry, geometry.n_clusters))


def best_proposal(task: Task, seed: int) -> float:
    """Chosen with the labels, so no rule can pass it."""
    y = stages.represented(task, seed)[1]
    return max(task.score(y, labels) for labels in stages.proposed(task, seed)[1].values())


@cache  # so that the variants that read one fit share it
def _scores(task: Task, seed: int, **params: object) -> dict[str, float]:
    model, y, given = stages.fit(task, seed, **params), task.load().y, "n_clusters" not in params
    return {
        name: task.score(y, getattr(model, name), given) for name in ("init_labels_", "labels_")
    }


def of_fit(attribute: str, **params: object) -> Variant:
    return lambda task, seed: _scores(task, seed, **params)[attribute]


VARIANTS: dict[str, Variant] = {
    "choice": choice,
    "best proposal": best_proposal,
    "init without restarts": of_fit("init_labels_", n_init=1, max_epochs=0),
    "init labels": of_fit("init_labels_"),
    "whole fit": of_fit("labels_"),
    "random init": of_fit("labels_", init="random"),
    "the paper's method": of_fit("labels_", init="random", view=None),
    "negative sampling off": of_fit("labels_", regularizer=None),
    "number not given": of_fit("labels_", n_clusters="auto"),
}


def variant(name: str) -> Variant:
    """Besides the named ones, "without X" drops a proposal or a measure from the choice."""
    if name.startswith("without "):
        return partial(choice, without=name.removeprefix("without "))
    return VARIANTS[name]
