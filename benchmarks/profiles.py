"""Where a default fit spends its time, and what it costs over a bare torch loop."""

import copy
import itertools
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager

from skorch.callbacks import Callback

from aetlearn import AETFeaturizer, DisCoderClusterer
from aetlearn._training.optimizers import make_optimizer

from . import data
from .report import main, timed_fit

# A sample of the stack goes to the first part that has one of its functions on it.
PARTS = {
    "reading": ("Batches._read",),
    "views": ("ImageView.__call__", "WordSample.__call__", "Transformation.__call__"),
    "backward": ("Tensor.backward",),
    "optimiser": ("Muon.step", "Adam.step", "AdamW.step"),
    "forward": ("Trainer.train_step",),
    "neighbours": ("nearest_rows",),
    "final outputs": ("ImageFeaturizer._finish", "DisCoderClusterer._finish"),
}
BARE_STEPS = 100


@contextmanager
def sampled_parts():
    counts, done, thread = Counter(), threading.Event(), threading.get_ident()

    def watch():
        while not done.wait(0.02):
            frame, stack = sys._current_frames()[thread], set()
            while frame:
                stack.add(frame.f_code.co_qualname)
                frame = frame.f_back
            counts[next((p for p, names in PARTS.items() if stack & set(names)), "other")] += 1

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield counts
    finally:
        done.set()


class Stages(Callback):
    """Keeps what each stretch of training began with."""

    def __init__(self):
        self.begun = []

    def __deepcopy__(self, memo):
        return self

    def on_train_begin(self, net, X, y):
        self.begun.append((copy.deepcopy(net.module_), net.run, X))


def replay(function):
    """Draw eight results, and then go round them."""
    results, calls = [], itertools.count()

    def replayed(*args):
        if len(results) < 8:
            results.append(function(*args))
        return results[next(calls) % len(results)]

    return replayed


def bare_seconds(objective, run, batches, ready_views):
    """Time a hundred plain steps on batches that are already read, and scale to the stage."""
    objective = copy.deepcopy(objective).train()
    if ready_views and hasattr(objective, "views"):
        objective.views.view = replay(objective.views.view)
    elif ready_views:
        objective.view, drawing = replay(objective.view), objective.transformation
        drawing.sample, drawing.apply = replay(drawing.sample), replay(drawing.apply)
    optimizer = make_optimizer(
        run.optimizer, objective, run.learning_rate, run.weight_decay, run.half_precision
    )
    ready = list(itertools.islice(batches.epoch(0), 8))
    ready = [batch for batch in ready if not ready_views or batch is ready[0]]
    for step, batch in zip(range(-10, BARE_STEPS), itertools.cycle(ready)):
        if step == 0:
            started = time.perf_counter()
        optimizer.zero_grad()
        objective(batch)["loss"].backward()
        optimizer.step()
    return (time.perf_counter() - started) / BARE_STEPS * run.epochs * len(batches)


def profiles(table, options):
    fits = {
        "AET, CIFAR-10": (AETFeaturizer(), data.images("cifar10").X[:20_000]),
        "clusters, MNIST": (DisCoderClusterer(10), data.images("mnist").X),
        "clusters, 20 Newsgroups": (DisCoderClusterer(20), data.newsgroups()[0]),
    }
    for name, (model, X) in fits.items():
        stages = Stages()
        with sampled_parts() as counts:
            seconds = timed_fit(model.set_params(random_state=0, callbacks=[stages]), X)
        for part in (*PARTS, "other"):
            table.add(f"share: {part}", {name: counts[part] / counts.total()})
        table.add("fit seconds", {name: seconds})
        for row, ready_views in (("batches ready", False), ("views ready too", True)):
            bare = sum(bare_seconds(*stage, ready_views) for stage in stages.begun)
            table.add(f"fit over a bare loop, {row}", {name: seconds / bare})


if __name__ == "__main__":
    main("profiles", [profiles], lambda parser: parser.set_defaults(seeds=1))
