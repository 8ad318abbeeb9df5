"""A fit with the usual threads, beside another program that keeps a core busy."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from aetlearn import AETFeaturizer, DisCoderClusterer

from .data import Data, NotMeasured
from .runner import Benchmark, Trial


@contextmanager
def busy_program() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def one_thread() -> Iterator[None]:
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(usual)


def estimator(trial: Trial) -> Any:
    if trial.data.X.ndim > 2:
        return AETFeaturizer(max_epochs=2, device="cpu", random_state=trial.seed)
    return DisCoderClusterer(10, device="cpu", random_state=trial.seed)


def beside_a_busy_program(model: Any, trial: Trial) -> dict:
    if torch.get_num_threads() == 1:
        raise NotMeasured("torch has only one thread")

    def fit() -> tuple[float, np.ndarray]:
        started = time.perf_counter()
        fitted = clone(model).fit(trial.data.X)
        return time.perf_counter() - started, fitted.transform(trial.data.X[:100])

    _, alone = fit()
    with busy_program():
        with one_thread():
            single, _ = fit()
        trial.seconds, beside = fit()
    return {"× one thread": trial.seconds / single, "same result": float((alone == beside).all())}


BENCHMARKS = {
    "busy": Benchmark(
        "A fit with all threads over the same fit with one, both beside a program that keeps a "
        "core busy. The goal is 2 or less, with the result that the fit has without that program.",
        {
            "digits as vectors": lambda _: Data(*load_digits(return_X_y=True)),
            "500 digits as images": lambda _: Data(load_digits().images[:500], np.zeros(500)),
        },
        {"clusterer or two epochs of AET": estimator},
        beside_a_busy_program,
        seeds=[100, 101, 102],
    ),
}
