"""Made-up collections, each kind with another way for a clusterer to fail."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.spatial.distance import pdist
from sklearn.datasets import make_circles, make_moons

Drawn = tuple[np.ndarray, np.ndarray]
KINDS: dict[str, Callable[[Generator], Drawn]] = {}


def kind(function: Callable[[Generator], Drawn]) -> Callable[[Generator], Drawn]:
    KINDS[function.__name__] = function
    return function


def _labels(rng: Generator, n_groups: int, n_rows: int, ratio: float = 3) -> np.ndarray:
    """The largest group has up to ``ratio`` times the rows of the smallest."""
    shares = ratio ** rng.random(n_groups)
    return np.repeat(np.arange(n_groups), (n_rows * shares / shares.sum()).astype(int).clip(8))


def _centres(rng: Generator, n_groups: int, n_columns: int, gap: float) -> np.ndarray:
    """The nearest two are ``gap`` apart. Of many draws, the most evenly spread."""
    centres = [rng.normal(size=n_columns)]
    while len(centres) < n_groups:
        drawn = rng.uniform(-2, 2, (5, n_columns))
        centres.append(max(drawn, key=lambda each: np.square(each - centres).sum(1).min()))
    return np.array(centres) * gap / pdist(centres).min()


def _round(rng: Generator, y: np.ndarray, n_columns: int, gap: float) -> Drawn:
    centres = _centres(rng, y.max() + 1, n_columns, gap)
    return centres[y] + rng.normal(size=(len(y), n_columns)), y


@kind
def many_round(rng: Generator) -> Drawn:
    count = rng.integers(15, 60)
    return _round(
        rng, _labels(rng, count, 50 * count, 2), rng.choice([2, 2, 3]), rng.uniform(3.5, 6)
    )


@kind
def overlapping(rng: Generator) -> Drawn:
    y = _labels(rng, rng.integers(2, 9), rng.integers(500, 2000), 2)
    return _round(rng, y, rng.choice([2, 5, 12, 30, 100]), rng.uniform(2.8, 4.2))


@kind
def unequal(rng: Generator) -> Drawn:
    y = _labels(rng, rng.integers(3, 10), 1800, 60)
    return _round(rng, y, rng.choice([2, 6, 20, 64]), rng.uniform(5, 8))


@kind
def rare_and_distant(rng: Generator) -> Drawn:
    common, rare = rng.integers(2, 6), rng.integers(1, 3)
    y = np.repeat(np.arange(common + rare), [2000 // common] * common + [10] * rare)
    X, _ = _round(rng, y, rng.choice([3, 10, 30]), rng.uniform(6, 9))
    X[y >= common] += rng.normal(size=(rare, X.shape[1]))[y[y >= common] - common] * 15
    return X, y


@kind
def elongated(rng: Generator) -> Drawn:
    X, y = _round(rng, _labels(rng, rng.integers(2, 8), 1200), rng.choice([2, 4, 10, 25]), 5.5)
    rotation = np.linalg.qr(rng.normal(size=(X.shape[1],) * 2))[0]
    return X * np.geomspace(1, rng.uniform(4, 12), X.shape[1]) @ rotation, y


@kind
def own_covariances(rng: Generator) -> Drawn:
    y, width = _labels(rng, rng.integers(2, 7), 1200), rng.choice([2, 3, 6, 15])
    maps = rng.normal(size=(y.max() + 1, width, width)) / width**0.5
    maps *= rng.uniform(0.3, 1.5, (len(maps), 1, 1))
    noise = np.einsum("nij,nj->ni", maps[y], rng.normal(size=(len(y), width)))
    return _centres(rng, len(maps), width, rng.uniform(3, 5))[y] + noise, y


@kind
def heavy_tailed(rng: Generator) -> Drawn:
    y, width = _labels(rng, rng.integers(2, 8), 1200), rng.choice([2, 5, 12, 60])
    noise = rng.normal(size=(len(y), width)) / np.sqrt(rng.chisquare(2.5, (len(y), 1)) / 2.5)
    return _centres(rng, y.max() + 1, width, rng.uniform(6, 9))[y] + noise, y


@kind
def log_normal(rng: Generator) -> Drawn:
    X, y = _round(rng, _labels(rng, rng.integers(2, 7), 900), rng.choice([3, 5, 10]), 6)
    return np.exp(X * rng.uniform(0.3, 1)), y


@kind
def counts(rng: Generator) -> Drawn:
    y, width = _labels(rng, rng.integers(3, 10), 1000, 10), rng.choice([100, 400])
    effects = rng.normal(size=(y.max() + 1, width)) * (rng.random((y.max() + 1, width)) < 0.15)
    rates = np.exp(rng.normal(0, 1.5, width) + effects[y] + rng.normal(0, 0.6, (len(y), 1)))
    return rng.poisson(rates * rng.gamma(4, 0.25, rates.shape)), y


@kind
def curved(rng: Generator) -> Drawn:
    settings = {"n_samples": int(rng.integers(300, 2000)), "random_state": rng.integers(1000)}
    if rng.random() < 0.5:
        X, y = make_moons(noise=rng.uniform(0.04, 0.11), **settings)
    else:
        X, y = make_circles(
            noise=rng.uniform(0.03, 0.07), factor=rng.uniform(0.3, 0.55), **settings
        )
    return X, y


@kind
def spirals(rng: Generator) -> Drawn:
    y = _labels(rng, arms := rng.integers(2, 4), 1500, 1.2)
    radii = np.sqrt(rng.uniform(0.05, 1, len(y)))
    angles = 2 * np.pi * (radii * rng.uniform(0.8, 1.4) + y / arms)
    X = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return X + rng.normal(0, 0.02, X.shape), y


@kind
def stripes(rng: Generator) -> Drawn:
    y = _labels(rng, rng.integers(2, 6), 1200, 2)
    X = np.column_stack([rng.uniform(0, rng.uniform(5, 15), len(y)), rng.normal(y, 0.12)])
    return X @ np.linalg.qr(rng.normal(size=(2, 2)))[0], y


@kind
def few_informative(rng: Generator) -> Drawn:
    X, y = _round(rng, _labels(rng, rng.integers(2, 6), 1000), rng.integers(2, 5), 6)
    return np.hstack([X, rng.normal(0, 1.3, (len(y), rng.integers(5, 40)))]), y


@kind
def small(rng: Generator) -> Drawn:
    count = rng.integers(2, 6)
    y = _labels(rng, count, count * rng.integers(8, 25), 1.5)
    return _round(rng, y, rng.choice([2, 4, 10, 60]), rng.uniform(6, 10))


@kind
def nested(rng: Generator) -> Drawn:
    """Well separated groups that gather in a few families."""
    n_columns, n_families = rng.choice([4, 10, 20]), rng.integers(2, 5)
    X, y = _round(rng, _labels(rng, n_families * rng.integers(2, 6), 1200), n_columns, 8)
    return X + _centres(rng, n_families, n_columns, 4 * X.std() * n_columns**0.5)[y % n_families], y


def mixed_table(rng: Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Latent classes with Gaussian numbers, and with categories that a fifth of the rows break."""
    y = _labels(rng, rng.choice([2, 3, 4, 5, 6, 8, 12]), rng.integers(300, 1200), 5)
    numbers = _round(rng, y, rng.integers(2, 8), rng.uniform(4, 7))[0]
    frame = pd.DataFrame(numbers).add_prefix("number ")
    for column in range(rng.integers(1, 5)):
        typical, other = rng.integers(4, size=y.max() + 1)[y], rng.integers(4, size=len(y))
        levels = np.where(rng.random(len(y)) < 0.8, typical, other)
        frame[f"category {column}"] = np.array(list("abcd"))[levels]
    return frame, y
