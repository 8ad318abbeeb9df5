"""What can be scored on a task. A new rule is one more function here."""

from collections.abc import Callable
from functools import partial
from unittest.mock import patch

from aetlearn._clustering import score
from aetlearn._clustering.choice import best_partition

from . import stages
from .tasks import Task

Variant = Callable[[Task, int], float]


def choice(task: Task, seed: int, without: str = "") -> float:
    """The score's choice among the cached proposals, perhaps without one or without a measure."""
    found, (geometry, proposals) = stages.represented(task, seed), stages.proposed(task, seed)
    proposals.pop(without, None)
    weights = {name: weight for name, weight in score.WEIGHTS.items() if name != without}
    with (
        patch("aetlearn._clustering.choice.propose", return_value=proposals),
        patch.object(score, "WEIGHTS", weights),
    ):
        return task.score(found.y, best_partition(geometry, found.n_classes))


def best_proposal(task: Task, seed: int) -> float:
    """Chosen with the labels, so no rule can pass it."""
    y = stages.represented(task, seed).y
    return max(task.score(y, labels) for labels in stages.proposed(task, seed)[1].values())


def first_partition(task: Task, seed: int, **params: object) -> float:
    """Before the encoder learns it."""
    partition = stages.first_partition(task, seed, **params)
    return task.score(task.load().y[partition.rows], partition.labels)


def whole_fit(task: Task, seed: int, **params: object) -> float:
    labels = stages.fit(task, seed, **params)
    return task.score(task.load().y, labels, number_given="n_clusters" not in params)


VARIANTS: dict[str, Variant] = {
    "choice": choice,
    "best proposal": best_proposal,
    "graph alone": partial(first_partition, n_init=1),
    "first partition": first_partition,
    "whole fit": whole_fit,
    "negative sampling off": partial(whole_fit, regularizer=None),
    "negative sampling on": partial(whole_fit, regularizer="negative_sampling"),
    "number not given": partial(whole_fit, n_clusters="auto"),
}


def variant(name: str) -> Variant:
    """Besides the named ones, "without X" drops a proposal or a measure from the choice."""
    if name.startswith("without "):
        return partial(choice, without=name.removeprefix("without "))
    return VARIANTS[name]
