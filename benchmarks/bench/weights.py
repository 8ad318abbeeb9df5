"""Fitting the weights of a score, so that the candidate with the best score has little regret."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from aetlearn._clustering import counting, score
from aetlearn._clustering.count_evidence import Candidate

from . import stages
from .tasks import Task

# Real collections count most, and their many copies and the generated tasks least.
_IMPORTANCE = {"vectors": 3, "raw tables": 3, "words": 2, "tables": 1.5, "images": 0.7}
_IMPORTANCE |= {"shapes": 1, "lsa": 1}
_IMPORTANCE_OF_OTHERS = 0.5
_FAR_BEHIND = 0.1  # regret beyond this counts twice, since the worst case matters most
# Where a candidate is nearly perfect, users notice one cluster too many, so small regrets count
# several times, up to a bound.
_NEARLY_PERFECT, _FACTOR_IF_NEARLY_PERFECT, _MAX_ADDED_REGRET = 0.95, 3, 0.15


class Candidates(NamedTuple):
    task: Task
    measures: np.ndarray  # (candidate, measure)
    accuracies: np.ndarray
    similarities: np.ndarray | None  # between the candidates, where a consensus chooses

    def accuracy(self, weights: np.ndarray) -> float:
        values = self.measures @ weights
        if self.similarities is None:
            return float(self.accuracies[values.argmax()])
        return float(self.accuracies[counting.consensus(values, self.similarities)])


class Measured(NamedTuple):
    rule: str  # that chooses on this task
    measures: list[dict[str, float]]
    accuracies: list[float]
    similarities: np.ndarray | None = None


@stages.cached
def for_the_choice(task: Task, seed: int) -> Measured:
    """Each proposal that has all its clusters."""
    y, (geometry, proposals) = stages.represented(task, seed)[1], stages.proposed(task, seed)
    most = max(labels.max() for labels in proposals.values())
    complete = [labels for labels in proposals.values() if labels.max() == most]
    measured = [score.measures(geometry, labels) for labels in complete]
    return Measured("choice", measured, [task.score(y, labels) for labels in complete])


@stages.cached
def for_the_count(task: Task, seed: int) -> Measured:
    search, y = stages.counted(task, seed)
    by_classes = search.evidence.weights is counting.WEIGHTS_FOR_CLASSES

    def accuracy(found: Candidate) -> float:
        """Of the partition that is most like that of a fit with this number."""
        partitions = found.partitions[:1] if found.methods[0].gain else found.partitions
        return max(task.score(y, labels, number_given=False) for labels in partitions)

    found = search.candidates
    return Measured(
        "count of classes" if by_classes else "count",
        [each.measures for each in found],
        [accuracy(each) for each in found],
        search.evidence.similarities(found) if found else None,
    )


class Rule(NamedTuple):
    measure: Callable[[Task, int], Measured]
    weights: dict[str, float]
    ridge: float  # more for rules with fewer tasks, or noisier ones


RULES = {
    "choice": Rule(for_the_choice, score.WEIGHTS, 2e-5),
    "count": Rule(for_the_count, counting.WEIGHTS, 2e-4),
    "count of classes": Rule(for_the_count, counting.WEIGHTS_FOR_CLASSES, 5e-4),
}


def candidates(rule: str, tasks: list[Task], seed: int) -> list[Candidates]:
    """Of the tasks on which this rule chooses."""
    result, names = [], RULES[rule].weights
    for task in tasks:
        found = RULES[rule].measure(task, seed)
        if found.rule == rule and found.measures:
            measures = np.array([[each[name] for name in names] for each in found.measures])
            result.append(
                Candidates(task, measures, np.array(found.accuracies), found.similarities)
            )
    return result


def fit_weights(tasks: list[Candidates], ridge: float) -> np.ndarray:
    """Minimise the expected regret of a choice that is drawn by the softmax of the scores."""
    most = max(len(each.accuracies) for each in tasks)
    measures = np.zeros((len(tasks), most, tasks[0].measures.shape[1]))
    absent, losses = np.full((len(tasks), most), -np.inf), np.zeros((len(tasks), most))
    for row, (_, measured, accuracies, similarities) in enumerate(tasks):
        count, regrets = len(accuracies), accuracies.max() - accuracies
        if similarities is not None and accuracies.max() > _NEARLY_PERFECT:  # a count
            regrets = np.minimum(_FACTOR_IF_NEARLY_PERFECT * regrets, regrets + _MAX_ADDED_REGRET)
        measures[row, :count], absent[row, :count] = measured - measured.mean(0), 0
        losses[row, :count] = regrets + (regrets - _FAR_BEHIND).clip(min=0)
    units = measures[absent == 0].std(0) + 1e-9
    measures /= units
    importance = np.array([_IMPORTANCE.get(t.task.group, _IMPORTANCE_OF_OTHERS) for t in tasks])
    importance = importance / importance.sum()

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(measures @ weights + absent, axis=1)
        expected = (shares * losses).sum(1)
        slopes = importance[:, None] * shares * (losses - expected[:, None])
        loss = importance @ expected + ridge * weights @ weights
        return 100 * loss, 100 * (np.tensordot(slopes, measures) + 2 * ridge * weights)

    return minimize(loss_and_gradient, 0 * units, jac=True, method="L-BFGS-B").x / units


def left_out_weights(tasks: list[Candidates], ridge: float) -> dict[str, np.ndarray]:
    """For each collection, those that are fitted without it."""
    return {
        collection: fit_weights([t for t in tasks if t.task.collection != collection], ridge)
        for collection in dict.fromkeys(each.task.collection for each in tasks)
    }
