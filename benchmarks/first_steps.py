"""Whether each recipe starts to learn, at its published size and learning rate."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback
from torch import nn

from aetlearn import recipes

from . import data
from .runner import Benchmark, Trial

N_STEPS = 50
_N_IMAGES = 6144  # eight of the largest batches


class _Enough(Exception):
    pass


class _Record(Callback):
    def __init__(self, losses: list[float], n_steps: int) -> None:
        self.losses, self.n_steps = losses, n_steps

    def on_batch_end(self, net: Any, loss: Any, **_: Any) -> None:
        self.losses.append(loss.item())
        if len(self.losses) == self.n_steps or not np.isfinite(self.losses[-1]):
            raise _Enough


def first_losses(model: Any, X: Any, y: Any = None, n_steps: int = N_STEPS) -> np.ndarray:
    """Stop a fit after some steps. Its schedule is whole, so they have the real learning rate."""
    losses: list[float] = []
    with suppress(_Enough):
        model.set_params(callbacks=[_Record(losses, n_steps)]).fit(X, y)
    return np.array(losses)


def measure(case: tuple, trial: Trial) -> dict:
    model, X, y = case
    batch_size = min(model.batch_size, trial.options.max_batch or model.batch_size)
    losses = first_losses(model.set_params(batch_size=batch_size, random_state=trial.seed), X, y)
    scores = {"batch": str(model.batch_size), "step 1": losses[0]}
    if not np.isfinite(losses[-1]):
        return scores | {"overflows in step": str(len(losses))}
    return scores | {
        "highest": losses.max(),
        "steps 21 to 30": losses[20:30].mean(),
        "steps 41 to 50": losses[40:].mean(),
    }


def _photos(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    return data.images("cifar10").first(trial.options.rows or _N_IMAGES)[:2]


def _on_photos(recipe: Callable, *args: Any, **params: Any) -> Callable[[Trial], tuple]:
    return lambda trial: (recipe(*args, **params), *_photos(trial))


def _with_the_authors_gain(recipe: Callable) -> Callable[[Trial], tuple]:
    """Their last batch norm starts at a gain of 1, and ours lower."""

    def make(trial: Trial) -> tuple:
        X, y = _photos(trial)
        encoder = recipe(share=0, random_state=trial.seed).fit(X[:500]).encoder_.backbone
        norms = [m for m in encoder.modules() if isinstance(m, nn.BatchNorm1d | nn.BatchNorm2d)]
        nn.init.ones_(norms[-1].weight)
        return recipe(encoder=encoder.train()), X, y

    return make


def _probe(recipe: Callable, featurizer: Callable, *args: Any) -> Callable[[Trial], tuple]:
    def make(trial: Trial) -> tuple:
        X, y = _photos(trial)
        untrained = featurizer(share=0, random_state=trial.seed).fit(X[:500])
        return recipe(FrozenEstimator(untrained), *args), X, y

    return make


def _few_labels(recipe: Callable, per_class: int) -> Callable[[Trial], tuple]:
    def make(trial: Trial) -> tuple:
        X, y = _photos(trial)
        return recipe(), X, data.keep_labels(y, per_class, trial.seed)

    return make


def _newsgroups(trial: Trial) -> tuple:
    counts = data.newsgroups_counts(n_words=10_000).X
    return (
        recipes.newsgroups_discoder(),
        TfidfTransformer(sublinear_tf=True).fit_transform(counts),
        None,
    )


BENCHMARKS = {
    "first_steps": Benchmark(
        "The loss in the first 50 steps, at the published width, image size and learning rate. "
        "The batch is the published one, unless ``--max-batch`` lowers it. 6,144 images of "
        "CIFAR-10, enlarged where a recipe needs it, stand in for ImageNet, Places, SVHN and "
        "STL-10. The probes read an untrained network.",
        {"published size": lambda _: None},
        {
            **{
                f"cifar10_aet, {family}, {follow}": _on_photos(
                    recipes.cifar10_aet, family, follow=follow
                )
                for follow in ("program", "paper")
                for family in ("projective", "affine")
            },
            "cifar10_aet, projective, gain of 1": _with_the_authors_gain(recipes.cifar10_aet),
            "cifar10_rotnet": _on_photos(recipes.cifar10_rotnet),
            "cifar10_supervised": _on_photos(recipes.cifar10_supervised),
            **{
                f"cifar10_probe, {head}": _probe(recipes.cifar10_probe, recipes.cifar10_aet, head)
                for head in ("1fc", "2fc", "3fc", "conv")
            },
            "imagenet_aet, program": _on_photos(recipes.imagenet_aet),
            "imagenet_aet, paper": _on_photos(recipes.imagenet_aet, follow="paper"),
            "imagenet_aet, gain of 1": _with_the_authors_gain(recipes.imagenet_aet),
            **{
                recipe.__name__: _probe(recipe, recipes.imagenet_aet)
                for recipe in (
                    recipes.imagenet_linear_probe,
                    recipes.imagenet_nonlinear_probe,
                    recipes.places_linear_probe,
                )
            },
            "mnist_discoder": lambda _: (recipes.mnist_discoder(), data.images("mnist").X, None),
            "newsgroups_discoder": _newsgroups,
            "cifar10_discoder": _few_labels(recipes.cifar10_discoder, 400),
            "svhn_discoder": _few_labels(recipes.svhn_discoder, 100),
            "stl10_discoder": _on_photos(recipes.stl10_discoder),
            "stl10_classifier": _probe(recipes.stl10_classifier, recipes.stl10_discoder),
        },
        measure,
    )
}
