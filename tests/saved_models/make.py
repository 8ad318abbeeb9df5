"""Write a tiny model of each estimator, in both forms, for a new format version.

Files of earlier versions are never written again: every later release must open them.
"""

import dataclasses
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits

import aetlearn
from aetlearn._estimators import defaults, saving


def inputs(name):
    digits = load_digits()
    X, y = digits.data[:24], digits.target[:24] % 3
    forms = {"documents": sp.csr_matrix(X), "vectors": X}
    return forms.get(name.rpartition("-")[2], digits.images[:24]), y


def tiny_estimators():
    quick = {"max_epochs": 2, "random_state": 0}
    strided = {"encoder": "strided", **quick}
    return {
        "aet": aetlearn.AETFeaturizer(["projective", "color"], **quick),
        "rotnet": aetlearn.RotNetFeaturizer(**strided),
        "autoencoder": aetlearn.AutoEncoderFeaturizer(**strided),
        "probe": aetlearn.ProbeClassifier(aetlearn.RotNetFeaturizer(**strided), **quick),
        "clusterer": aetlearn.DisCoderClusterer(3, cluster_prior="learn", **quick),
        "clusterer-documents": aetlearn.DisCoderClusterer(3, **quick),
        "classifier-vectors": aetlearn.DisCoderClassifier(**quick),
        "sphere": aetlearn.DisCoderFeaturizer(4, **quick),
    }


def main():
    folder = Path(__file__).with_name(f"format{saving.FORMAT_VERSION}")
    folder.mkdir()
    expected = {}

    def narrow(*args):
        return dataclasses.replace(defaults.choose_defaults(*args), width=2)

    for name, model in tiny_estimators().items():
        X, y = inputs(name)
        with mock.patch("aetlearn._estimators.base.choose_defaults", narrow):
            model.fit(X, y)
        model.save(folder / f"{name}.safetensors")
        joblib.dump(model, folder / f"{name}.joblib")
        expected[name] = (
            model.transform(X) if hasattr(model, "transform") else model.predict_proba(X)
        )
    np.savez(folder / "outputs.npz", **expected)


if __name__ == "__main__":
    main()
