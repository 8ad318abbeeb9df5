"""The stages of a fit, each cached, so that a trial of one repeats none before it."""

import pickle
import shutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from aetlearn import DisCoderClusterer
from aetlearn._clustering.counting import geometry_for_counting
from aetlearn._clustering.geometry import Geometry
from aetlearn._clustering.partition import Partition
from aetlearn._clustering.proposals import Proposals, propose
from aetlearn._fitting.initial_partition import choose_partition, find_n_clusters

from ..data import CACHE
from .tasks import Task

FOLDER = CACHE / "bench"
STAGES = ("represented", "to_count", "proposed", "for_the_choice", "for_the_count")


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


class Represented(NamedTuple):
    """What a fit has when it comes to choose a partition."""

    rows: np.ndarray
    points: np.ndarray
    counts: np.ndarray
    logits: np.ndarray | None  # of the restarts
    y: np.ndarray
    n_classes: int


class _Reached(Exception):
    pass


def fit(task: Task, seed: int, n_clusters: int | str | None = None, **params: Any) -> np.ndarray:
    """Images are not pretrained on, which would take minutes."""
    found = task.load()
    if task.family == "images" and found.X.ndim == 4:
        params = {"encoder": "strided"} | params
    model = DisCoderClusterer(n_clusters or found.n_classes, random_state=seed, **params)
    return model.fit_predict(found.X)


def first_partition(task: Task, seed: int, **params: Any) -> Partition:
    def choose_and_stop(*arguments: Any) -> None:
        raise _Reached(choose_partition(*arguments))

    try:
        with patch("aetlearn._fitting.clusters.choose_partition", choose_and_stop):
            fit(task, seed, **params)
    except _Reached as reached:
        return reached.args[0]
    raise AssertionError("The fit chose no partition.")


@cached
def represented(task: Task, seed: int) -> Represented:
    params = {"n_init": 1} if task.family == "images" else {}
    stop = patch("aetlearn._fitting.clusters.choose_partition", side_effect=_Reached)
    with stop as reached, suppress(_Reached):
        fit(task, seed, **params)
    _, config, sample, geometry, logits, *_ = reached.call_args.args
    subsample = sample.representation.subsample
    y = task.load().y[subsample.rows]
    points = geometry.plain.points
    return Represented(subsample.rows, points, subsample.counts, logits, y, config.n_clusters)


@cached
def proposed(task: Task, seed: int) -> tuple[Geometry, Proposals]:
    found = represented(task, seed)
    geometry = Geometry.of(found.points, found.n_classes, seed)
    return geometry, propose(geometry, found.n_classes)


@cached
def to_count(task: Task, seed: int) -> tuple[Geometry, np.ndarray, np.ndarray]:
    """The geometry on which a fit counts the clusters, and its points' counts and classes."""
    sampled = patch("aetlearn._fitting.clusters.find_n_clusters", side_effect=find_n_clusters)
    stop = patch("aetlearn._fitting.initial_partition.count_clusters", side_effect=_Reached)
    with sampled as asked, stop as reached, suppress(_Reached):
        fit(task, seed, "auto")
    points, counts, *_ = reached.call_args.args
    geometry = geometry_for_counting(points, seed)
    _ = geometry.whitened_tree, geometry.density_trees
    return geometry, counts, task.load().y[asked.call_args.args[5].representation.subsample.rows]
