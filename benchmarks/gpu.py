"""The CUDA path: first whether it agrees with the CPU, then what it reaches.

Each part ends within ten minutes. ``--device cpu --rows 200 --share 0.001`` tries the script out
on a machine without a GPU, and measures nothing.
"""

import copy
import tempfile
from pathlib import Path

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.frozen import FrozenEstimator

import aetlearn
from aetlearn import (
    AETFeaturizer,
    AutoEncoderFeaturizer,
    DisCoderClassifier,
    DisCoderClusterer,
    DisCoderFeaturizer,
    ProbeClassifier,
    RotNetFeaturizer,
)
from aetlearn.transforms import CropAndFlip

from . import data
from .report import feature_scores, main, timed_fit

# A GPU convolves float32 with ten bits of mantissa, and draws other random numbers.
OUTPUT_TOLERANCE, LOSS_TOLERANCE = 0.02, 0.15


def _cases():
    images = load_digits().images
    words = make_multilabel_classification(len(images), 300, sparse=True, random_state=0)[0]
    return {
        "AET": (AETFeaturizer(), images),
        "AET, other families": (AETFeaturizer(["affine", "color", "gan", "elastic"]), images),
        "RotNet": (RotNetFeaturizer(), images),
        "auto-encoder": (AutoEncoderFeaturizer(), images),
        "clusters of images": (DisCoderClusterer(10, regularizer="generator"), images),
        "clusters of vectors": (DisCoderClusterer(10), images.reshape(-1, 64)),
        "clusters of documents": (DisCoderClusterer(5), words),
        "classes": (DisCoderClassifier(), images),
        "codes": (DisCoderFeaturizer(), images),
        "probe": (ProbeClassifier(AETFeaturizer(max_epochs=0, random_state=0)), images),
    }


def _outputs(model, X, device):
    model = copy.deepcopy(model).set_params(device=device)
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.transform(X)


def _reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        joblib.dump(model, Path(folder, "pickle"))
        return aetlearn.load(Path(folder, "model")), joblib.load(Path(folder, "pickle"))


def gpu_agreement(table, options):
    """Fit on each device, save, and load and predict on the other."""
    y, devices = load_digits().target[: options.rows], ("cpu", options.device)
    for name, (estimator, X) in _cases().items():
        X, losses, gaps = X[: options.rows], [], []
        for device, other in (devices, devices[::-1]):
            settings = {"max_epochs": 4, "batch_size": 64, "random_state": 0, "device": device}
            model = clone(estimator).set_params(**settings).fit(X, y)
            losses.append([epoch["train_loss"] for epoch in model.history_])
            expected = _outputs(model, X, device)
            for loaded in _reloaded(model):
                gaps.append(abs(_outputs(loaded, X, other) - expected).max() / abs(expected).max())
        # Against the first loss, since the last may be near zero.
        loss_gap = abs(losses[0][-1] - losses[1][-1]) / abs(losses[0][0])
        agrees = max(gaps) < OUTPUT_TOLERANCE and loss_gap < LOSS_TOLERANCE
        figures = {"gap in outputs": max(gaps), "gap in the last loss": loss_gap}
        table.add(name, {**figures, "agrees": "yes" if agrees else "NO"})


def _cifar10(options):
    return data.images("cifar10").first(options.rows, options.rows)


def _within(seconds, options):
    return {"max_time": seconds * options.share, "device": options.device, "random_state": 0}


def gpu_speed(table, options):
    """Whether mixed precision and compiling pay."""
    for precision, compiled in (("float32", False), ("bfloat16", False), ("bfloat16", True)):
        model = AETFeaturizer(
            max_epochs=4, precision=precision, compile=compiled, device=options.device
        )
        seconds = timed_fit(model, _cifar10(options).X)
        figures = {"seconds of the last epoch": model.history_[-1]["dur"], "fit seconds": seconds}
        table.add(f"{precision}, compile={compiled}", figures)


def gpu_features(table, options):
    """The target is 0.85 in three minutes."""
    for name, epochs in (("untrained network", 0), ("AETFeaturizer", "auto")):
        model = AETFeaturizer(max_epochs=epochs, **_within(180, options))
        table.add(name, feature_scores(model, _cifar10(options)))


def gpu_conv_probe(table, options):
    """The target is an error of 7.82%, after under ten minutes of pretraining."""
    X, y, X_test, y_test = _cifar10(options)
    view = CropAndFlip()
    nin = {"encoder": "nin", "view": view, "layer": "block2", "pool_size": None}
    for name, epochs in (("untrained network", 0), ("AETFeaturizer", 1500)):
        aet = AETFeaturizer(max_epochs=epochs, **nin, **_within(400, options))
        seconds = timed_fit(aet, X)
        probe = ProbeClassifier(
            FrozenEstimator(aet), "conv", view=view, max_epochs=200, **_within(80, options)
        )
        error = 1 - probe.fit(X, y).score(X_test, y_test)
        table.add(name, {"error": error, "pretraining seconds": seconds})


def gpu_few_labels(table, options):
    """The target is an error of 12% in five minutes."""
    X, y, X_test, y_test = _cifar10(options)
    few = data.keep_labels(y, len(y) * 4000 // 50_000 // 10, seed=0)
    for name, rows in (("labelled rows alone", few >= 0), ("DisCoderClassifier", np.s_[:])):
        model = DisCoderClassifier(**_within(280, options))
        seconds = timed_fit(model, X[rows], few[rows])
        table.add(name, {"error": 1 - model.score(X_test, y_test), "fit seconds": seconds})


def add_arguments(parser):
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rows", type=int, help="use only so many images")
    parser.add_argument("--share", type=float, default=1.0, help="of the time limits")
    parser.set_defaults(seeds=1)


if __name__ == "__main__":
    parts = [gpu_agreement, gpu_speed, gpu_features, gpu_conv_probe, gpu_few_labels]
    main("gpu", parts, add_arguments)
