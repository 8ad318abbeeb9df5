"""Where a default fit spends its time, and what it costs over a bare torch loop."""

import copy
import itertools
import sys
import threading
import time

from skorch.callbacks import Callback

from aetlearn import AETFeaturizer

from . import data
from .runner import Benchmark, seeded
from .scale import sampling
from .suite import clusterer

# A sample of the stack goes to the first part that has one of its functions on it.
PARTS = {
    "reading": ("Batches._read",),
    "views": ("ImageView.__call__", "WordSample.__call__", "Transformation.__call__"),
    "backward": ("Tensor.backward",),
    "optimiser": ("Muon.step", "Adam.step", "AdamW.step"),
    "forward": ("Trainer.train_step",),
    "neighbours": ("nearest_rows",),
    "final outputs": ("fit_embedding", "calibrate", "label_rows"),
}
BARE_STEPS = 100


def current_part():
    frame, stack = sys._current_frames()[threading.main_thread().ident], set()
    while frame:
        stack.add(frame.f_code.co_qualname)
        frame = frame.f_back
    return next((part for part, names in PARTS.items() if stack & set(names)), "other")


class Stages(Callback):
    """Records the initial state of each training stage."""

    def __init__(self):
        self.begun = []

    def __deepcopy__(self, memo):
        return self

    def on_train_begin(self, net, X, y):
        self.begun.append((copy.deepcopy(net.module_), net.stage.config, X))


def replay(function):
    """Cache eight results, and then cycle through them."""
    results, calls = [], itertools.count()

    def replayed(*args):
        if len(results) < 8:
            results.append(function(*args))
        return results[next(calls) % len(results)]

    return replayed


def bare_seconds(objective, config, batches, ready_views):
    """Time a hundred plain steps on batches that are already read, and scale to the stage."""
    from aetlearn._training.optimizers import make_optimizer  # private: only this may depend on it

    objective = copy.deepcopy(objective).train()
    if ready_views and hasattr(objective, "views"):
        objective.views.augmentation = replay(objective.views.augmentation)
    elif ready_views:
        objective.augmentation, drawing = replay(objective.augmentation), objective.transformation
        drawing.sample, drawing.apply = replay(drawing.sample), replay(drawing.apply)
    optimizer = make_optimizer(
        config.optimizer,
        objective,
        config.learning_rate,
        config.weight_decay,
        config.precision == "bfloat16",
    )
    ready = list(itertools.islice(batches.epoch(0), 8))
    ready = [batch for batch in ready if not ready_views or batch is ready[0]]
    for step, batch in zip(range(-10, BARE_STEPS), itertools.cycle(ready)):
        if step == 0:
            started = time.perf_counter()
        optimizer.zero_grad()
        objective(batch)["loss"].backward()
        optimizer.step()
    return (time.perf_counter() - started) / BARE_STEPS * config.max_epochs * len(batches)


def profile(model, trial):
    stages = Stages()
    with sampling(current_part) as parts:
        trial.timed(model.set_params(callbacks=[stages]).fit, trial.data.X)
    scores = {part: parts.count(part) / len(parts) for part in (*PARTS, "other")}
    for name, ready_views in (("batches ready", False), ("views ready too", True)):
        bare = sum(bare_seconds(*stage, ready_views) for stage in stages.begun)
        scores[f"× bare loop, {name}"] = trial.seconds / bare
    return scores


BENCHMARKS = {
    "aet_profile": Benchmark(
        "Shares of a default fit on 20,000 images, from samples of the stack.",
        {"cifar10": lambda _: data.images("cifar10").first(20_000)},
        {"AETFeaturizer": seeded(AETFeaturizer)},
        profile,
        seeds=[100],
    ),
    "clusterer_profile": Benchmark(
        "The same for the clusterer.",
        {"mnist": lambda _: data.images("mnist"), "newsgroups": lambda _: data.newsgroups()},
        {"DisCoderClusterer": clusterer()},
        profile,
        seeds=[100],
    ),
}
