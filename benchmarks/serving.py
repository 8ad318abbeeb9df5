"""What one row costs through an estimator, over what torch and scikit-learn need for it."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.datasets import make_blobs
from sklearn.utils.validation import check_is_fitted, validate_data

from aetlearn import AETFeaturizer, DisCoderClusterer, DisCoderFeaturizer

from .data import Data
from .runner import Benchmark, Trial, seeded

ROWS = 300
ROUNDS, CALLS = 20, 10  # many short rounds, so that some of each side's are undisturbed


def images(*shape: int) -> Callable[[Trial], Data]:
    def draw(trial: Trial) -> Data:
        X = np.random.RandomState(trial.seed).randint(256, size=(ROWS, *shape), dtype=np.uint8)
        return Data(X, np.zeros(ROWS))

    return draw


def vectors(n_columns: int) -> Callable[[Trial], Data]:
    return lambda trial: Data(*make_blobs(ROWS, n_columns, random_state=trial.seed))


def documents(n_words: int, length: int) -> Callable[[Trial], Data]:
    def draw(trial: Trial) -> Data:
        words = np.random.RandomState(trial.seed).randint(n_words, size=(ROWS, length))
        X = sp.csr_matrix([np.bincount(row, minlength=n_words) for row in words])
        return Data(X, np.zeros(ROWS))

    return draw


def cheapest(trial: Trial) -> Any:
    """A clusterer with the smallest network, for which the overhead matters most."""
    encoder = "strided" if trial.data.X.ndim > 2 else "linear"
    return DisCoderClusterer(encoder=encoder, max_epochs=0, device="cpu", random_state=trial.seed)


def featurizer(trial: Trial) -> Any:
    cls = AETFeaturizer if trial.data.X.ndim > 2 else DisCoderFeaturizer
    return cls(max_epochs=0, device="cpu", random_state=trial.seed)


def as_tensor(row: Any) -> torch.Tensor:
    """The row as ``to_torch()`` takes it."""
    tensor = torch.tensor(row.toarray() if sp.issparse(row) else row, dtype=torch.float32)
    return tensor.movedim(3, 1) if tensor.ndim == 4 else tensor


def one_row(model: Any, trial: Trial) -> dict:
    model.fit(trial.data.X)  # untrained, since the weights' values do not change the cost
    row, module = trial.data.X[:1], model.to_torch()
    tensor, flat = as_tensor(row), row.reshape(1, -1) if row.ndim > 2 else row
    method = getattr(model, "predict", model.transform)

    def validate() -> None:
        check_is_fitted(model)
        validate_data(model, flat, reset=False, accept_sparse=True)

    calls = lambda: method(row), torch.no_grad()(lambda: module(tensor)), validate
    rounds = [[timeit.timeit(call, number=CALLS) for call in calls] for _ in range(ROUNDS)]
    ours, bare, validation = np.min(rounds, axis=0) / CALLS
    scores = {"× (2 bare + validation)": ours / (2 * bare + validation), "× bare": ours / bare}
    return scores if trial.options.untimed else scores | {"microseconds": 1e6 * ours}


BENCHMARKS = {
    "serving": Benchmark(
        "One row on the CPU. Bare is the pass of ``to_torch()``, validation is scikit-learn's "
        "``check_is_fitted`` and ``validate_data``, and the goal for the first ratio is 1 or less.",
        {
            "8 × 8 grey": images(8, 8, 1),
            "28 × 28 grey": images(28, 28, 1),
            "32 × 32 colour": images(32, 32, 3),
            "16 columns": vectors(16),
            "384 columns": vectors(384),
            "1,000 words": documents(1000, 20),
            "20,000 words": documents(20_000, 200),
        },
        {
            "clusterer's predict": seeded(DisCoderClusterer, max_epochs=0, device="cpu"),
            "the same, smallest encoder": cheapest,
            "featurizer's transform": featurizer,
        },
        one_row,
        seeds=[100],
    ),
}
