"""What a benchmark is, and the loop that measures one."""

import os
import sys
import time
import traceback
import warnings
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import torch
from sklearn.exceptions import ConvergenceWarning

from . import records
from .data import Data, NotMeasured

PACKAGES = ("torch", "scikit-learn", "umap-learn", "sib-clustering", "evoc", "bertopic", "lightly")


@dataclass
class Trial:
    """One method on one set with one seed."""

    seed: int
    options: Namespace
    set_name: str = ""
    data: Data = field(init=False)
    seconds: float | None = None
    earlier: dict[str, float | None] = field(default_factory=dict)  # other methods' seconds

    def timed(self, function: Callable, *arguments: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments)
        self.seconds = time.perf_counter() - started
        return result


@dataclass(frozen=True)
class Benchmark:
    about: str
    sets: dict[str, Callable[[Trial], Data]]
    methods: dict[str, Callable[[Trial], Any]]  # each gives a model, and imports what it needs
    measure: Callable[[Any, Trial], dict]  # fits the model and gives its scores
    compared: tuple[str, ...] = ()  # scores that get a table of sets by methods, and a plot
    against: str | None = None  # the method by whose seconds the others' are divided
    once: tuple[str, ...] = ()  # deterministic methods, stored with no seed
    seeds: Sequence[int] = records.FRESH_SEEDS
    takes: Callable[[Data], Data | None] | None = None  # makes a set of a user's file, if it can


def seeded(cls: Callable, *args: Any, **params: Any) -> Callable[[Trial], Any]:
    return lambda trial: cls(*args, random_state=trial.seed, **params)


def limit_numba_threads() -> None:
    """To torch's number. They share OpenMP, so numba's default would give torch every core too."""
    os.environ.setdefault("NUMBA_NUM_THREADS", str(torch.get_num_threads()))


def run(name: str, benchmark: Benchmark, options: Namespace, provenance: dict) -> int:
    """Store a record after each trial. Return how many trials failed."""
    failures, seeds = 0, options.seeds or benchmark.seeds
    sets = [key for key in benchmark.sets if key in (options.sets or benchmark.sets)]
    methods = [key for key in benchmark.methods if key in (options.methods or benchmark.methods)]
    for seed, set_name in ((seed, set_name) for seed in seeds for set_name in sets):
        earlier: dict[str, float | None] = {}
        for method in methods:
            once = method in benchmark.once
            if once and seed != seeds[0]:
                continue
            key = {"set": set_name, "method": method, "seed": None if once else seed}
            trial = Trial(seed, options, set_name, earlier=earlier)
            print(name, *key.values(), sep=" | ", end=" | ", flush=True)
            try:
                outcome = _measure(benchmark, set_name, method, trial)
            except (NotMeasured, ModuleNotFoundError) as reason:
                print("not measured:", reason)
            except Exception:  # one peer's failure should not stop the other methods
                print("failed", flush=True)
                traceback.print_exc()
                failures += 1
            else:
                earlier[method] = trial.seconds
                print(*outcome.values(), sep=" | ", flush=True)
                record = key | outcome | provenance | {"versions": _versions()}
                records.store(options.output / f"{name}.json", record)
    return failures


def _measure(benchmark: Benchmark, set_name: str, method: str, trial: Trial) -> dict:
    trial.data = benchmark.sets[set_name](trial)
    model = benchmark.methods[method](trial)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        scores = benchmark.measure(model, trial)
    for message in {str(warning.message) for warning in caught}:
        print("warning:", message, file=sys.stderr)
    stalled = any(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    untimed = trial.options.untimed or trial.seconds is None
    return {
        "scores": {k: v if isinstance(v, str) else round(float(v), 4) for k, v in scores.items()},
        "seconds": None if untimed else round(trial.seconds, 4),
        "note": "gave a ConvergenceWarning" if stalled else "",
    }


def _versions() -> str:
    found = []
    for package in PACKAGES:
        try:
            found.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    return ", ".join(found)
