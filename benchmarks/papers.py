"""The papers' recipes, at ``--share`` of their schedules."""

import copy
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.cluster import contingency_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer
from skorch.callbacks import Callback, EarlyStopping, EpochScoring
from torch.utils.flop_counter import FlopCounterMode

from aetlearn import recipes
from aetlearn._networks.published import nin_of_width
from aetlearn.metrics import clustering_accuracy, exemplar_accuracy

from . import data
from .runner import Benchmark, Trial, seeded

CHECKPOINTS = Path("build/checkpoints")
PASSES_OF_NARROW_NIN = 64  # of each image through the encoder, for every method


def recipe(function: Callable, *args: Any, **params: Any) -> Callable[[Trial], Any]:
    return lambda t: function(*args, **{"share": t.options.share, "random_state": t.seed} | params)


def accuracy(classifier: Any, split: data.Data) -> float:
    return 100 * classifier.fit(split.X, split.y).score(split.X_test, split.y_test)


def cifar10_errors(model: Any, trial: Trial) -> dict:
    if hasattr(model, "predict"):
        return {"conv": 100 - accuracy(model, trial.data)}
    frozen = FrozenEstimator(trial.timed(model.fit, trial.data.X))
    probes = {"KNN": recipes.cifar10_knn(frozen)}
    for head in ("1fc", "2fc", "3fc", "conv"):
        probes[head] = recipe(recipes.cifar10_probe, frozen, head)(trial)
    return {name: 100 - accuracy(probe, trial.data) for name, probe in probes.items()}


def narrow_nin(function: Callable, *args: Any, passes: int, **params: Any) -> Callable:
    """A recipe at a quarter of the width. ``passes`` is how often an epoch encodes each image."""

    def make(trial: Trial) -> Any:
        torch.manual_seed(trial.seed)
        encoder = nin_of_width(3, 48).to(memory_format=torch.channels_last)
        epochs = passes and max(1, round(trial.options.share * PASSES_OF_NARROW_NIN / passes))
        return recipe(function, *args, encoder=encoder, max_epochs=epochs, **params)(trial)

    return make


def knn_curve_and_conv_error(model: Any, trial: Trial) -> dict:
    """An interrupted run resumes."""
    X, epochs = trial.data.X, model.max_epochs
    copy_in_training = clone(model).set_params(max_epochs=0).fit(X)
    shown = {math.ceil(epochs * eighths / 8): f"KNN at {eighths}/8" for eighths in (1, 2, 4, 6)}

    def knn_error(featurizer: Any) -> float:
        return 100 - accuracy(recipes.cifar10_knn(FrozenEstimator(featurizer)), trial.data)

    class RecordKNN(Callback):
        def on_epoch_end(self, net: Any, **_: Any) -> None:
            if name := shown.get(len(net.history)):
                copy_in_training.encoder_.load_state_dict(net.module_.encoder.state_dict())
                net.history.record(name, knn_error(copy_in_training))

    model.set_params(callbacks=[RecordKNN()], checkpoint_dir=CHECKPOINTS)
    history = trial.timed(model.fit, X).history_
    with FlopCounterMode(display=False) as counter:
        copy.deepcopy(model.encoder)(torch.zeros(1, 3, *X.shape[1:3])).sum().backward()
    flops = counter.get_total_flops() * len(X) * model.passes_per_image * epochs
    scores = {"epochs": str(epochs), "PFLOPs": flops / 1e15}
    scores |= {name: history[epoch - 1][name] for epoch, name in shown.items() if epoch}
    conv = recipes.cifar10_probe(FrozenEstimator(model), "conv", 0.1, random_state=trial.seed)
    return scores | {"KNN": knn_error(model), "conv": 100 - accuracy(conv, trial.data)}


def supervised_alexnet(trial: Trial) -> FrozenEstimator:
    """A featurizer whose convolutions were trained end to end with labels."""
    frozen = FrozenEstimator(recipe(recipes.imagenet_aet, share=0)(trial).fit(trial.data.X))
    probe = recipe(recipes.imagenet_nonlinear_probe, frozen, "conv5", fine_tune=True)(trial)
    frozen.encoder_.load_state_dict(probe.fit(*trial.data[:2]).encoder_.state_dict())
    return frozen


def imagenet_accuracies(model: Any, trial: Trial) -> dict:
    imagenet, places = trial.data, data.labelled_folder(trial.options, "places")
    frozen = model if isinstance(model, FrozenEstimator) else FrozenEstimator(model.fit(imagenet.X))
    scores = {}
    for layer in ("conv1", "conv2", "conv3", "conv4", "conv5"):
        if layer >= "conv4":
            rest = recipe(recipes.imagenet_nonlinear_probe, frozen, layer)(trial)
            scores[f"Table 3, {layer}"] = accuracy(rest, imagenet)
        linear = recipe(recipes.imagenet_linear_probe, frozen, layer)(trial)
        scores[f"Table 4, {layer}"] = accuracy(linear, imagenet)
        ten_crops = linear.set_params(n_crops=10).score(imagenet.X_test, imagenet.y_test)
        scores[f"Table 4, {layer}, ten crops"] = 100 * ten_crops
        transfer = recipe(recipes.places_linear_probe, frozen, layer)(trial)
        scores[f"Table 5, {layer}"] = accuracy(transfer, places)
    return dict(sorted(scores.items()))


def discoder_accuracies(model: Any, trial: Trial) -> dict:
    log_p = trial.timed(model.fit, trial.data.X).transform(trial.data.X)
    return {
        "the paper's accuracy": exemplar_accuracy(trial.data.y, log_p),
        "one-to-one accuracy": clustering_accuracy(trial.data.y, log_p.argmax(1)),
    }


class StopAfter(EarlyStopping):
    """Unlike ``max_epochs``, this keeps the checkpoint's name, so a longer run goes on from it."""

    def __init__(self, n_epochs: int | None) -> None:
        super().__init__("train_loss")
        self.n_epochs = n_epochs

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        if len(net.history) == self.n_epochs:
            raise KeyboardInterrupt


def mnist_curve(model: Any, trial: Trial) -> dict:
    """The paper's error as training goes on. An interrupted run resumes."""
    X, _, X_test, y_test, *_ = trial.data

    @torch.no_grad()
    def error(net: Any, *_: Any) -> float:
        encoder = copy.deepcopy(net.module_.encoder).eval()
        images = torch.as_tensor(X_test[:, None], dtype=torch.float32, device=encoder.device)
        log_p = torch.cat([encoder(part) for part in images.split(500)]).log_softmax(1)
        return 100 * (1 - exemplar_accuracy(y_test, log_p.cpu().numpy()))

    scoring = EpochScoring(error, on_train=True, use_caching=False)
    callbacks = [scoring, StopAfter(trial.options.epochs)]
    model.set_params(callbacks=callbacks, checkpoint_dir=CHECKPOINTS)
    errors = [row["error"] for row in trial.timed(model.fit, X).history_]
    if hasattr(model, "sample"):
        digits, clusters = model.sample(1000)
        sheet = np.block([list(digits[clusters == cluster][:20]) for cluster in range(20)])
        Image.fromarray(sheet.astype(np.uint8)).save(trial.options.output / "mnist_samples.png")
    shown = [epoch for epoch in (1, 2, 4, 6, 8, *range(10, 101, 10)) if epoch <= len(errors)]
    log_p = model.transform(X_test)
    commonest = contingency_matrix(y_test, log_p.argmax(1)).max(0).sum() / len(y_test)
    return {f"epoch {epoch}": errors[epoch - 1] for epoch in shown} | {
        "epochs": str(len(errors)),
        "fitted model": 100 * (1 - exemplar_accuracy(y_test, log_p)),
        "by commonest class": 100 * (1 - commonest),
    }


def on_tfidf(*steps: Callable[[Trial], Any]) -> Callable[[Trial], Any]:
    return lambda t: make_pipeline(TfidfTransformer(sublinear_tf=True), *(s(t) for s in steps))


def nearness_to_centres(trial: Trial) -> Any:
    """Higher is likelier, as in DisCoder's outputs, so a cluster's exemplar is its central row."""
    return make_pipeline(KMeans(20, random_state=trial.seed), FunctionTransformer(np.negative))


def with_and_without(name: str, function: Callable) -> dict:
    return {name: recipe(function), f"{name}, no regulariser": recipe(function, regularizer=None)}


BENCHMARKS = {
    "newsgroups_recipe": Benchmark(
        "All 18,846 messages, with their headers, in 10,000 words. Every method has one start. As "
        "in the paper, LSA and LDA have 20 topics, and a message goes to its largest. LDA gets 30 "
        "passes over the counts, and the others sublinear tf-idf. KMeans after LSA has 100 topics.",
        {"whole": lambda _: data.newsgroups_counts(n_words=10_000)},
        {
            "recipe": on_tfidf(recipe(recipes.newsgroups_discoder)),
            "recipe, no regulariser": on_tfidf(
                recipe(recipes.newsgroups_discoder, regularizer=None)
            ),
            "KMeans": on_tfidf(nearness_to_centres),
            "LSA": on_tfidf(seeded(TruncatedSVD, 20)),
            "LSA then KMeans": on_tfidf(
                seeded(TruncatedSVD, 100), lambda _: Normalizer(), nearness_to_centres
            ),
            "LDA": seeded(LatentDirichletAllocation, 20, max_iter=30),
        },
        discoder_accuracies,
    ),
    "mnist_recipe": Benchmark(
        "With and without the generator: the paper's error on the test images, in percent. The "
        "fitted model has its biases shifted after the last epoch.",
        {"mnist": lambda _: data.images("mnist")},
        with_and_without("recipe", recipes.mnist_discoder),
        mnist_curve,
    ),
    "narrow_nin": Benchmark(
        "Errors on CIFAR-10 in percent, with a NIN of a quarter of the width on all 50,000 images. "
        "Each recipe gets the same number of operations, with its schedule compressed into them, "
        "and KNN is also measured on the way. The conv probe has 20 of its 200 epochs.",
        {"cifar10": lambda t: data.images("cifar10").first(t.options.rows, t.options.rows)},
        {
            "RotNet": narrow_nin(recipes.cifar10_rotnet, passes=4),
            "AET-project": narrow_nin(recipes.cifar10_aet, "projective", passes=2),
            "Random": narrow_nin(recipes.cifar10_aet, passes=0),
        },
        knn_curve_and_conv_error,
    ),
    "tables_1_and_2": Benchmark(
        "The AET paper's errors on CIFAR-10, in percent. Table 1 is the 2fc and conv columns.",
        {"cifar10": lambda t: data.images("cifar10").first(t.options.rows, t.options.rows)},
        {
            "Random": recipe(recipes.cifar10_aet, share=0),
            "RotNet": recipe(recipes.cifar10_rotnet),
            "AET-affine": recipe(recipes.cifar10_aet, "affine"),
            "AET-project": recipe(recipes.cifar10_aet, "projective"),
            "Supervised NIN": recipe(recipes.cifar10_supervised),
        },
        cifar10_errors,
    ),
    "tables_3_to_5": Benchmark(
        "Its top-1 accuracies in percent, on ``--imagenet`` and ``--places``, a third held out.",
        {"imagenet": lambda t: data.labelled_folder(t.options, "imagenet")},
        {
            "ImageNet labels": supervised_alexnet,
            "Random": recipe(recipes.imagenet_aet, share=0),
            "AET-project": recipe(recipes.imagenet_aet),
        },
        imagenet_accuracies,
    ),
}
