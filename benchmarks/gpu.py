"""The CUDA path: first whether it agrees with the CPU, then what it reaches.

Each part ends within ten minutes. ``--device cpu --rows 200 --share 0.001 --output FOLDER`` tries
the script out on a machine without a GPU, and measures nothing.
"""

import copy
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import torch
from sklearn.base import clone
from sklearn.datasets import load_digits, make_multilabel_classification
from sklearn.frozen import FrozenEstimator
from skorch.callbacks import Callback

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
from aetlearn._modalities.images.modality import Images  # private: no parameter sets the width
from aetlearn.transforms import CropAndFlip

from . import command, data, measures, peers
from .runner import Benchmark

# From Ampere on, cuDNN convolves float32 with ten bits of mantissa, and older cards differ by
# rounding alone. Every GPU draws other random numbers than the CPU.
OUTPUT_TOLERANCE, LOSS_TOLERANCE = 0.02, 0.15
CASES = {
    "AET": (AETFeaturizer(), "images"),
    "AET in colour": (AETFeaturizer(), "colour"),
    "AET in bfloat16": (AETFeaturizer(precision="bfloat16"), "colour"),
    "AET in float16": (AETFeaturizer(precision="float16"), "colour"),
    "AET, compiled": (AETFeaturizer(compile=True), "colour"),
    "AET, other families": (AETFeaturizer(["affine", "color", "gan", "elastic"]), "images"),
    "RotNet": (RotNetFeaturizer(), "images"),
    "auto-encoder": (AutoEncoderFeaturizer(), "images"),
    "clusters of images": (DisCoderClusterer(10, regularizer="generator"), "images"),
    "clusters in colour": (DisCoderClusterer(10), "colour"),
    "clusters of vectors": (DisCoderClusterer(10), "data"),
    "clusters of documents": (DisCoderClusterer(5), "words"),
    "classes": (DisCoderClassifier(), "images"),
    "classes in colour": (DisCoderClassifier(), "colour"),
    "codes": (DisCoderFeaturizer(), "images"),
    "probe": (ProbeClassifier(AETFeaturizer(max_epochs=0, random_state=0)), "images"),
}


def _digits(trial):
    digits = load_digits()
    digits.words = make_multilabel_classification(1797, 300, sparse=True, random_state=0)[0]
    tints = np.random.RandomState(0).uniform(0.3, 1, (len(digits.images), 1, 1, 3))
    digits.colour = digits.images[..., None] * tints
    return digits


def _outputs(model, X, device):
    model = copy.deepcopy(model).set_params(device=device)
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.transform(X)


def _reloaded(model):
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model"))
        joblib.dump(model, Path(folder, "pickle"))
        return aetlearn.load(Path(folder, "model")), joblib.load(Path(folder, "pickle"))


def _with_the_cpus_defaults():
    """Or a GPU would get a wider network."""
    defaults, cpu = Images.defaults, torch.device("cpu")

    def cpu_defaults(self, task, source, encoder, device, n_groups=1):
        return replace(defaults(self, task, source, encoder, cpu, n_groups), precision="float32")

    return mock.patch.object(Images, "defaults", cpu_defaults)


class _Interrupt(Callback):
    def __init__(self, epoch):
        self.epoch = epoch

    def on_epoch_begin(self, net, **_):
        if len(net.history) == self.epoch:
            raise KeyboardInterrupt


def plainly(model, X, y):
    return model.fit(X, y)


def resumed(model, X, y):
    """One epoch on the CPU, one on the device, and the rest there again, each from a checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        model.set_params(checkpoint_dir=folder)
        for device, epoch in (("cpu", 2), (model.device, 3)):
            with suppress(KeyboardInterrupt):
                clone(model).set_params(device=device, callbacks=[_Interrupt(epoch)]).fit(X, y)
        return model.fit(X, y)


def in_two_processes(model, X, y):
    """Through NCCL on GPUs, and through Gloo when the script is tried out."""
    on_gpus = str(model.device).startswith("cuda")
    if on_gpus and torch.cuda.device_count() < 2:
        raise data.NotMeasured("NCCL needs two GPUs")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        joblib.dump((model.set_params(device="cuda" if on_gpus else "cpu"), X, y), f"{folder}/job")
        free.bind(("127.0.0.1", 0))
        address = ["--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
        free.close()
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *address]
        subprocess.run([*launcher, "-m", "benchmarks.gpu", "--fit", folder], check=True)
        first, second = (joblib.load(Path(folder, rank)) for rank in "01")
    torch.testing.assert_close(
        *(m.objective_.state_dict() for m in (first, second)), atol=0, rtol=0
    )
    return first


def _fit_under_torchrun(folder):
    model, X, y = joblib.load(folder / "job")
    with _with_the_cpus_defaults():
        joblib.dump(model.fit(X, y), folder / os.environ["RANK"])


PATHS = {
    **{name: (*case, plainly) for name, case in CASES.items()},
    "AET, resumed": (AETFeaturizer(), "colour", resumed),
    "clusters, resumed": (DisCoderClusterer(10), "images", resumed),
    "AET, two processes": (AETFeaturizer(), "colour", in_two_processes),
    "clusters, two processes": (DisCoderClusterer(10), "images", in_two_processes),
}


def agreement(case, trial):
    """Against one plain fit on the CPU in float32, with the same network, batches and schedule."""
    estimator, kind, fit = case
    X, y = (trial.data[key][: trial.options.rows] for key in (kind, "target"))
    device, settings = trial.options.device, {"max_epochs": 4, "batch_size": 64}
    estimator = clone(estimator).set_params(random_state=trial.seed, **settings)
    with _with_the_cpus_defaults():
        model = fit(clone(estimator).set_params(device=device), X, y)
        reference = estimator.set_params(device="cpu", precision="float32", compile=False).fit(X, y)
    shapes = [[w.shape for w in each.objective_.parameters()] for each in (model, reference)]
    assert shapes[0] == shapes[1], "the two fits have different networks"
    gaps = []
    for fitted, own, other in ((reference, "cpu", device), (model, device, "cpu")):
        expected = _outputs(fitted, X, own)
        for loaded in _reloaded(fitted):
            gaps.append(abs(_outputs(loaded, X, other) - expected).max() / abs(expected).max())
    losses = [[epoch["train_loss"] for epoch in each.history_] for each in (reference, model)]
    # Against the first loss, since the last may be near zero.
    loss_gap = abs(losses[0][-1] - losses[1][-1]) / abs(losses[0][0])
    agrees = "yes" if max(gaps) < OUTPUT_TOLERANCE and loss_gap < LOSS_TOLERANCE else "NO"
    return {"gap in outputs": max(gaps), "gap in the last loss": loss_gap, "agrees": agrees}


def on_device(cls, *args, seconds=None, **params):
    def make(trial):
        limit = seconds and seconds * trial.options.share
        device = trial.options.device
        return cls(*args, max_time=limit, device=device, random_state=trial.seed, **params)

    return make


def last_epoch(model, trial):
    return {"seconds of the last epoch": trial.timed(model.fit, trial.data.X).history_[-1]["dur"]}


def conv_probe(model, trial):
    X, y, X_test, y_test, *_ = trial.data
    frozen = FrozenEstimator(trial.timed(model.fit, X))
    probe = on_device(ProbeClassifier, frozen, "conv", seconds=80, view=model.view, max_epochs=200)
    return {"error": 1 - probe(trial).fit(X, y).score(X_test, y_test)}


def on_cifar10(about, methods, measure):
    sets = {"cifar10": lambda t: data.images("cifar10").first(t.options.rows, t.options.rows)}
    return Benchmark(about, sets, methods, measure, seeds=[100])


NIN = {"encoder": "nin", "view": CropAndFlip(), "layer": "block2", "pool_size": None}
CLASSIFIER = on_device(DisCoderClassifier, seconds=280)
BENCHMARKS = {
    "gpu_agreement": Benchmark(
        "Fit the same network on each device, save, and load and predict on the other.",
        {"digits": _digits},
        {name: lambda _, case=case: case for name, case in PATHS.items()},
        agreement,
        seeds=[100],
    ),
    "gpu_speed": on_cifar10(
        "Whether mixed precision and compiling pay.",
        {
            f"{kind}, compile={on}": on_device(
                AETFeaturizer, max_epochs=4, precision=kind, compile=on
            )
            for kind, on in (
                ("float32", False),
                ("float16", False),
                ("bfloat16", False),
                ("auto", True),
            )
        },
        last_epoch,
    ),
    "gpu_features": on_cifar10(
        "AET, then 5-NN. The goal is 0.85 in three minutes.",
        {
            "AETFeaturizer": on_device(AETFeaturizer, seconds=180),
            "untrained network": on_device(AETFeaturizer, max_epochs=0),
        },
        measures.features,
    ),
    "gpu_conv_probe": on_cifar10(
        "NIN and a conv probe. The goal is an error of 7.82%, pretrained in ten minutes.",
        {
            "AETFeaturizer": on_device(AETFeaturizer, seconds=400, max_epochs=1500, **NIN),
            "untrained network": on_device(AETFeaturizer, max_epochs=0, **NIN),
        },
        conv_probe,
    ),
    "gpu_few_labels": on_cifar10(
        "4,000 labels. The goal is an accuracy of 0.88 in five minutes.",
        {
            "DisCoderClassifier": CLASSIFIER,
            "labelled rows alone": lambda trial: peers.LabelledOnly(CLASSIFIER(trial)),
        },
        lambda model, t: measures.few_labels(model, t, max(1, len(t.data.y) * 400 // 50_000)),
    ),
}

if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        sys.exit(_fit_under_torchrun(Path(sys.argv[2])))
    named = set(sys.argv) & set(BENCHMARKS)
    sys.exit(command.main(["run", *([] if named else BENCHMARKS), *sys.argv[1:]], BENCHMARKS, {}))
