"""Write stored models that are made of several parts: pretrained, pretrained by AET, or edited.

    PYTHONPATH=tests python tests/saved_models/composed.py

The pretrained models are tiny ones with random weights. They lie beside the files, which name them
by relative paths. Files that exist are never written again.
"""

import contextlib
import dataclasses
import pickle
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import pandas as pd
from helpers import outputs, wedges
from scipy.sparse import issparse
from sklearn.datasets import make_blobs
from sklearn.frozen import FrozenEstimator
from tiny_models import write_dino, write_sentence_model

import aetlearn
from aetlearn._modalities.images.modality import Images
from aetlearn._storage import models
from aetlearn.cluster import GraphClustering, LatentClassClustering
from aetlearn.preprocessing import TableEncoder, TextEncoder


def inputs(name):
    if name.endswith("topics"):
        words = np.array([["red", "green", "blue", "pink"], ["cat", "dog", "cow", "hen"]])
        picks = np.random.RandomState(0).randint(4, size=(40, 3))
        return [" ".join(words[row % 2, picks[row]]) for row in range(40)], None
    if name.endswith("table"):
        X, y = inputs("vectors")
        frame = pd.DataFrame(X, columns=list("abcd")).mask(np.eye(60, 4, dtype=bool))
        days = pd.Timestamp("2020-01-01") + pd.to_timedelta(90 * y + np.arange(60), "D")
        return frame.assign(
            kind=np.array(list("wxyz"))[y], day=days, note=inputs("topics")[0][:4] * 15
        ), y
    if name.endswith("texts"):
        return ["red cat", "blue dog green dog", "dog"], None
    if name.endswith("vectors"):
        return make_blobs(60, 4, centers=4, cluster_std=0.3, random_state=0)
    X, y = wedges((1, 3))
    return X, np.where(np.arange(len(y)) < 40, y, -1)


def results(model, X):
    """Of a few rows, by each method that reads a stored part of its own."""
    found = {"outputs": outputs(model, X[:8])}
    if isinstance(model, aetlearn.DisCoderClusterer):
        found |= {"typicality": model.score_samples(X[:8]), "children": model.children_}
    if hasattr(model, "n_clusters_levels_"):
        found["levels"] = model.n_clusters_levels_
    if hasattr(model, "label_confidence_"):
        found |= {"known": model.score_samples(X[:8]), "confidence": model.label_confidence_}
    return found


def part_results(part, X):
    result = part.predict(X) if hasattr(part, "predict") else part.transform(X)
    return result.toarray() if issparse(result) else result


def write_parts(folder):
    """The estimators that a clusterer is made of, which have no ``save``."""
    expected = {}
    parts = {
        "encoder-table": TableEncoder(),
        "encoder-topics": TextEncoder(),
        "graph-vectors": GraphClustering("auto", random_state=0),
        "classes-table": LatentClassClustering("auto", random_state=0),
    }
    folder.mkdir()
    for name, part in parts.items():
        joblib.dump(part.fit(X := inputs(name)[0]), folder / f"{name}.joblib")
        expected[name] = part_results(part, X)
    np.savez_compressed(folder / "outputs.npz", **expected)


def fitted_models():
    quick = {"max_epochs": 2, "random_state": 0}
    images, vectors = inputs(""), inputs("vectors")
    featurizer = FrozenEstimator(aetlearn.AETFeaturizer(**quick).fit(*images))
    unfitted = aetlearn.AETFeaturizer(encoder="strided", **quick)
    found = aetlearn.DisCoderClusterer("auto", encoder="linear", random_state=0).fit(*vectors)
    mirroring = aetlearn.DisCoderClassifier(encoder=featurizer, **quick).fit(*images)
    assert mirroring.config_.mirror and mirroring.config_.zoom > 1
    coarse = aetlearn.DisCoderClusterer(2, random_state=0).fit(*vectors).rename({1: "second"})
    topics = aetlearn.DisCoderClusterer(2, **quick).fit(inputs("topics")[0])
    return {
        "prototypes-vectors": coarse,
        "split-vectors": coarse.split(coarse.cluster_sizes_.argmax(), vectors[0]),
        "updated-vectors": coarse.update(np.vstack([vectors[0], vectors[0][:30] + 30])),
        "hinted-vectors": aetlearn.DisCoderClusterer(4, random_state=0).fit(
            vectors[0], seeds=["first"] + [None] * 59, must_link=[(1, 2)], cannot_link=[(3, 4)]
        ),
        "clusters-table": aetlearn.DisCoderClusterer(4, **quick).fit(*inputs("table")),
        "classes-vectors": aetlearn.DisCoderClassifier(random_state=0).fit(
            vectors[0], np.where(np.arange(60) < 20, vectors[1], -1)
        ),
        "clusters-topics": topics,
        "split-topics": topics.split(0, inputs("topics")[0]),
        "pretrained": aetlearn.PretrainedFeaturizer("./dino").fit(*images),
        "pretrained-texts": aetlearn.PretrainedFeaturizer("./bert").fit(*inputs("texts")),
        "adapted-features": aetlearn.AETFeaturizer(encoder="./dino", **quick).fit(*images),
        "adapted-clusters": aetlearn.DisCoderClusterer(2, encoder="./dino", **quick).fit(*images),
        "after-aet": aetlearn.DisCoderClusterer(2, encoder=unfitted, **quick).fit(*images),
        "mirroring": mirroring,
        "auto-vectors": found,
        "merged-vectors": found.merge(2),
    }


def main():
    def narrow(*args, defaults=Images.defaults):
        return dataclasses.replace(defaults(*args), width=2)

    folder = Path(__file__).with_name(f"format{models.FORMAT_VERSION}") / "composed"
    folder.mkdir()
    write_parts(folder.with_name("parts"))
    with contextlib.chdir(folder), mock.patch.object(Images, "defaults", narrow):
        write_dino(Path("dino"))
        write_sentence_model(Path("bert"))
        expected = {}
        for name, model in fitted_models().items():
            model.save(f"{name}.safetensors")
            joblib.dump(model, f"{name}.joblib")
            expected |= {f"{name}.{k}": v for k, v in results(model, inputs(name)[0]).items()}
            if name == "mirroring":
                Path(f"{name}.pickle").write_bytes(pickle.dumps(model.to_torch()))
        np.savez_compressed("outputs.npz", **expected)


if __name__ == "__main__":
    main()
