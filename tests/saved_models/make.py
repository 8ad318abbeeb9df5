"""Write what users store, in miniature, for the formats of the installed release.

    python tests/saved_models/make.py

Files that exist are never written again: every later release must open them.
"""

import contextlib
import dataclasses
import inspect
import json
import pickle
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from skorch.callbacks import Callback

import aetlearn
from aetlearn._modalities.images.modality import Images
from aetlearn._storage import models

PUBLIC_MODULES = (
    "",
    ".base",
    ".cluster",
    ".inspection",
    ".labeling",
    ".losses",
    ".datasets",
    ".metrics",
    ".plotting",
    ".preprocessing",
    ".recipes",
    ".transforms",
)
ATTRIBUTES = (
    "n_iter_",
    "n_features_in_",
    "labels_",
    "cluster_sizes_",
    "cluster_prior_",
    "classes_",
)


def inputs(name):
    digits = load_digits()
    X, y = digits.data[:24], digits.target[:24] % 3
    forms = {"documents": sp.csr_matrix(X), "vectors": X}
    return forms.get(name.rpartition("-")[2], digits.images[:24]), y


def outputs(model, X):
    return model.transform(X) if hasattr(model, "transform") else model.predict_proba(X)


def tiny_estimators():
    quick = {"max_epochs": 2, "random_state": 0}
    strided = {"encoder": "strided", **quick}
    linear = {"encoder": "linear", **quick}
    return {
        "aet": aetlearn.AETFeaturizer(["projective", "color"], **quick),
        "rotnet": aetlearn.RotNetFeaturizer(**strided),
        "autoencoder": aetlearn.AutoEncoderFeaturizer(**strided),
        "probe": aetlearn.ProbeClassifier(aetlearn.RotNetFeaturizer(**strided), **quick),
        "probe-crops": aetlearn.ProbeClassifier(
            aetlearn.RotNetFeaturizer(**strided), n_crops=10, **quick
        ),
        "clusterer": aetlearn.DisCoderClusterer(3, cluster_prior="learn", **quick),
        "clusterer-documents": aetlearn.DisCoderClusterer(3, **quick),
        "clusterer-vectors": aetlearn.DisCoderClusterer(3, **linear),
        "generator-vectors": aetlearn.DisCoderClusterer(3, regularizer="generator", **linear),
        "classifier": aetlearn.DisCoderClassifier(**quick),
        "classifier-documents": aetlearn.DisCoderClassifier(**quick),
        "classifier-vectors": aetlearn.DisCoderClassifier(**quick),
        "sphere": aetlearn.DisCoderFeaturizer(4, **quick),
        "sphere-documents": aetlearn.DisCoderFeaturizer(4, **quick),
        "sphere-vectors": aetlearn.DisCoderFeaturizer(4, **linear),
        "stream": aetlearn.RotNetFeaturizer(random_state=0),
        "stream-vectors": aetlearn.DisCoderClassifier(encoder="linear", random_state=0),
    }


def interrupted_fits():
    """Each estimator, with nearly all left to "auto", and the epoch that it is stopped in."""
    small = {"encoder": "strided", "image_size": 8, "contrastive_weight": 0}
    return {
        "aet": (aetlearn.AETFeaturizer(random_state=0, **small), 5),
        "early-documents": (aetlearn.DisCoderClusterer(3), 20),
        "late-documents": (aetlearn.DisCoderClusterer(3, cluster_prior="uniform"), 280),
        "late-vectors": (aetlearn.DisCoderClusterer(3, random_state=0), 150),
        "late-prototypes-vectors": (aetlearn.DisCoderClusterer(3, random_state=1), 10),
    }


class Epochs(Callback):
    """Counts the epochs that really run, and can interrupt one."""

    def __init__(self, interrupt=None):
        self.interrupt = interrupt
        self.count = 0

    def on_epoch_begin(self, net, **_):
        if len(net.history) == self.interrupt:
            raise KeyboardInterrupt
        self.count += 1


def public_signatures():
    """For each public function, class and method, its parameters: name, kind, and if optional."""

    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [f"{p.name} {p.kind.name} {p.default is not p.empty}" for p in found]

    result = {}
    for suffix in PUBLIC_MODULES:
        module = getattr(aetlearn, suffix[1:], aetlearn)
        for name in module.__all__:
            value, path = getattr(module, name), f"aetlearn{suffix}.{name}"
            result[path] = parameters(value) if callable(value) else []
            for member in dir(value) if isinstance(value, type) else ():
                method = getattr(value, member)
                ours = (getattr(method, "__module__", None) or "").startswith("aetlearn")
                if member[0] != "_" and ours and callable(method):
                    result[f"{path}.{member}"] = parameters(method)
    return result


def write_models(folder):
    def narrow(*args, defaults=Images.defaults):
        return dataclasses.replace(defaults(*args), width=2)

    expected = {}
    with mock.patch.object(Images, "defaults", narrow):
        for name, model in tiny_estimators().items():
            X, y = inputs(name)
            (model.partial_fit if name.startswith("stream") else model.fit)(X, y)
            model.save(folder / f"{name}.safetensors")
            joblib.dump(model, folder / f"{name}.joblib")
            expected[name] = outputs(model, X)
            expected[f"{name}.score"] = model.score(X, y)
            for attribute in ATTRIBUTES:
                if hasattr(model, attribute):
                    expected[f"{name}.{attribute}"] = getattr(model, attribute)
            if name in ("probe-crops", "clusterer", "clusterer-documents", "sphere", "stream"):
                modules = {"encoder_": model.encoder_, "to_torch": model.to_torch()}
                (folder / f"{name}.pickle").write_bytes(pickle.dumps(modules))
        steps = tiny_estimators()
        pipeline = make_pipeline(steps["rotnet"], steps["clusterer-vectors"]).fit(*inputs(""))
    joblib.dump(pipeline, folder / "pipeline.pkl")
    expected["pipeline"] = pipeline.transform(inputs("")[0])
    np.savez_compressed(folder / "outputs.npz", **expected)


def write_checkpoints(folder):
    expected = {}
    for name, (model, epoch) in interrupted_fits().items():
        X, _ = inputs(name)
        expected[name], expected[f"{name}.n_iter_"] = model.fit_transform(X), model.n_iter_
        if epoch >= model.n_iter_:  # today's defaults train for fewer epochs
            continue
        with contextlib.suppress(KeyboardInterrupt):
            model.set_params(checkpoint_dir=folder / name, callbacks=[Epochs(epoch)]).fit(X)
    np.savez_compressed(folder / "outputs.npz", **expected)


def main():
    folder = Path(__file__).with_name(f"format{models.FORMAT_VERSION}")
    (folder / "checkpoints").mkdir(parents=True)
    write_models(folder)
    write_checkpoints(folder / "checkpoints")
    lines = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in public_signatures().items()]
    (folder / "signatures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
