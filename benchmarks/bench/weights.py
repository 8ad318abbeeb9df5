"""Fitting the weights of a score, so that the candidate with the best score has little regret."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from aetlearn._clustering import counting, score

from . import stages
from .tasks import Task

# Real collections count most, and their many copies and the generated tasks least.
_IMPORTANCE = {"vectors": 3, "words": 2, "tables": 1.5, "shapes": 1, "lsa": 1, "images": 0.7}
_IMPORTANCE_OF_OTHERS = 0.5
_RIDGE = 2e-5
_FAR_BEHIND = 0.1  # regret beyond this counts twice, since the worst case matters most


class Candidates(NamedTuple):
    task: Task
    measures: np.ndarray  # (candidate, measure)
    accuracies: np.ndarray


@stages.cached
def for_the_choice(task: Task, seed: int) -> tuple[list[dict[str, float]], np.ndarray]:
    """The measures and the accuracy of each proposal that has all its clusters."""
    y, (geometry, proposals) = stages.represented(task, seed)[1], stages.proposed(task, seed)
    most = max(labels.max() for labels in proposals.values())
    complete = [labels for labels in proposals.values() if labels.max() == most]
    measured = [score.measures(geometry, labels) for labels in complete]
    return measured, np.array([task.score(y, labels) for labels in complete])


@stages.cached
def for_the_count(task: Task, seed: int) -> tuple[list[dict[str, float]], np.ndarray]:
    subsample, y = stages.represented(task, seed, "auto")
    geometry = counting.geometry_for_counting(subsample.points, seed)
    found = list(counting.candidates(geometry, 2, len(y) // 5))
    accuracies = [task.score(y, each.labels, number_given=False) for each in found]
    return [each.measures for each in found], np.array(accuracies)


RULES = {"choice": (for_the_choice, score.WEIGHTS), "count": (for_the_count, counting.WEIGHTS)}


def candidates(rule: str, task: Task, seed: int) -> Candidates:
    measure, weights = RULES[rule]
    measured, accuracies = measure(task, seed)
    return Candidates(task, np.array([[m[name] for name in weights] for m in measured]), accuracies)


def fit_weights(tasks: list[Candidates]) -> np.ndarray:
    """Minimise the expected regret of a choice that is drawn by the softmax of the scores."""
    most = max(len(each.accuracies) for each in tasks)
    measures = np.zeros((len(tasks), most, tasks[0].measures.shape[1]))
    absent, losses = np.full((len(tasks), most), -np.inf), np.zeros((len(tasks), most))
    for row, (_, measured, accuracies) in enumerate(tasks):
        count, regrets = len(accuracies), accuracies.max() - accuracies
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
        loss = importance @ expected + _RIDGE * weights @ weights
        return 100 * loss, 100 * (np.tensordot(slopes, measures) + 2 * _RIDGE * weights)

    return minimize(loss_and_gradient, 0 * units, jac=True, method="L-BFGS-B").x / units


def left_out_accuracies(tasks: list[Candidates]) -> dict[str, float]:
    """Of each task's choice, under weights that were fitted without its collection."""
    result = {}
    for collection in dict.fromkeys(each.task.collection for each in tasks):
        weights = fit_weights([each for each in tasks if each.task.collection != collection])
        for task, measures, accuracies in tasks:
            if task.collection == collection:
                result[task.name] = float(accuracies[(measures @ weights).argmax()])
    return result
