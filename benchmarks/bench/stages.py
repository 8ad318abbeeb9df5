"""The stages of a fit, each cached, so that a trial of one repeats none before it."""

import pickle
import shutil
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn
from unittest.mock import patch

import numpy as np

from aetlearn import DisCoderClusterer
from aetlearn._clustering import counting
from aetlearn._clustering.geometry import Geometry
from aetlearn._clustering.proposals import Proposals, propose
from aetlearn._clustering.subsample import Subsample
from aetlearn.cluster import GraphClustering, LatentClassClustering
from aetlearn.cluster._base import SampleClusterer

from ..data import CACHE
from .tasks import Task

FOLDER = CACHE / "bench"
STAGES = ("represented", "proposed", "for_the_choice", "for_the_count")


def cached(function: Callable) -> Callable:
    """Of a task, a seed and further words."""

    @wraps(function)
    def read(task: Task, *keys: Any) -> Any:
        path = FOLDER / function.__name__ / " ".join(map(str, (task.name, *keys)))
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with warnings.catch_warnings(action="ignore"):
                result = pickle.dumps(function(task, *keys))
            path.with_name(f"{path.name} part").write_bytes(result)
            path.with_name(f"{path.name} part").replace(path)
        return pickle.loads(path.read_bytes())

    return read


def forget(first: str) -> None:
    """A stage's results, and those of the later ones."""
    for stage in STAGES[STAGES.index(first) :]:
        shutil.rmtree(FOLDER / stage, ignore_errors=True)


def fit(task: Task, seed: int, n_clusters: int | str | None = None, **params: Any) -> Any:
    """Colour images are not pretrained on, which would take minutes."""
    found = task.load()
    if task.family == "images" and found.X.ndim == 4:
        params = {"encoder": "strided"} | params
    return DisCoderClusterer(n_clusters or found.n_classes, random_state=seed, **params).fit(
        found.X
    )


class _Reached(Exception):
    pass


class _Intercept(GraphClustering):
    """An init that ends the fit, to hand over the sample that it was given."""

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        raise _Reached(X.regular)


@cached
def represented(task: Task, seed: int) -> tuple[Subsample, np.ndarray]:
    """The points that a fit's init gets, and their classes."""
    params = {"n_init": 1} if task.family == "images" else {}
    try:
        fit(task, seed, init=_Intercept(), **params)
    except _Reached as reached:
        return reached.args[0], task.load().y[reached.args[0].rows]
    raise AssertionError("The fit did not call its init.")


def counted(task: Task, seed: int) -> tuple[counting.Search, np.ndarray]:
    """The numbers among which a fit with "auto" chooses, and the classes of its points."""

    def stop(init: SampleClusterer, sample: Any, low: int, high: int) -> NoReturn:
        classes = init._mixture(sample) if isinstance(init, LatentClassClustering) else None
        search = counting.search_counts(sample.regular.points, low, high, classes)
        raise _Reached(search, task.load().y[sample.regular.rows])

    try:
        with patch.object(SampleClusterer, "_count_with_frequent_rows", stop):
            fit(task, seed, "auto")
    except _Reached as reached:
        return reached.args
    raise AssertionError("The fit did not count.")


@cached
def proposed(task: Task, seed: int) -> tuple[Geometry, Proposals]:
    n_classes = task.load().n_classes
    geometry = Geometry.of(represented(task, seed)[0].points, n_classes, seed)
    return geometry, propose(geometry, n_classes)
