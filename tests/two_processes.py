"""The script that test_processes.py runs, alone and under torchrun."""

import os
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from helpers import own_module, shrink_fits
from sklearn.datasets import load_digits
from skorch.callbacks import Callback

from aetlearn import AETFeaturizer, DisCoderClusterer, DisCoderFeaturizer
from aetlearn._training import processes
from aetlearn.transforms import Transformation


class FirstGradients(Callback):
    gradients = None

    def on_grad_computed(self, net, named_parameters, **_):
        if self.gradients is None:
            self.gradients = {name: weight.grad.clone() for name, weight in named_parameters}


class BrightenByOwnMean(Transformation):
    """Draws nothing, so that a row's loss does not depend on the process that has it."""

    n_parameters = 1

    def sample(self, images):
        return images.mean((1, 2, 3))[:, None]

    def apply(self, images, parameters):
        return images + parameters[:, :, None, None]


def first_gradients(X):
    """Of networks without batch norm or dropout, on batches without random views."""
    options = {"view": None, "max_epochs": 1, "batch_size": 32, "precision": "float32"}
    options |= {"encoder": own_module()[:2], "random_state": 0}
    estimators = {
        "clusters": DisCoderClusterer(3, cluster_prior="learn", **options),
        "paper's clusters": DisCoderClusterer(3, selection="same_view", **options),
        "codes": DisCoderFeaturizer(4, **options),
        "aet": AETFeaturizer(BrightenByOwnMean(), contrastive_weight=0, **options),
    }
    for name, estimator in estimators.items():
        recorder = FirstGradients()
        estimator.set_params(callbacks=[recorder]).fit(X[:64])
        yield name, recorder.gradients


def final_weights(X, folder):
    """With random views, batch norm, a generator, uneven batches and no seed."""
    estimators = [
        AETFeaturizer(max_epochs=2, max_time=1000),
        DisCoderClusterer(3, max_epochs=3, regularizer="generator", checkpoint_dir=folder),
    ]
    return [estimator.fit(X[:67]).objective_.state_dict() for estimator in estimators]


def end_group():
    # In torch 2.6 this holds the GIL, and hangs if a gloo thread still has a tensor to free.
    time.sleep(0.5)
    dist.destroy_process_group()


def sizes_of_groups(X):
    """In a group of the user's, unasked and asked; then under torchrun, one after the other."""

    def count():
        seen = []

        class Counter(Callback):
            def on_train_begin(self, net, **_):
                seen.append(net.stage.processes.count)

        DisCoderFeaturizer(2, max_epochs=1, callbacks=[Counter()]).fit(X[:16].reshape(16, 64))
        return seen[-1]

    first = os.environ["RANK"] == "0"
    end_group()
    dist.init_process_group(
        "gloo", f"file://{sys.argv[1]}/group", rank=int(not first), world_size=2
    )
    counts = [count() if first else 1]
    with mock.patch.dict(os.environ, AETLEARN_DISTRIBUTED="1"):
        counts.append(count())
    dist.barrier()
    end_group()
    if first:
        processes._BARRIER_SECONDS = 0.5
    else:  # it comes too late
        while not Path(sys.argv[1], "0.pt").exists():
            time.sleep(0.1)
    with warnings.catch_warnings(record=True) as caught:
        counts += [count(), count()]
    return counts, sum("AETLEARN_DISTRIBUTED" in str(warning.message) for warning in caught)


def main(folder):
    X = load_digits().images
    results = {"gradients": dict(first_gradients(X))}
    if "RANK" in os.environ:
        results["weights"] = final_weights(X, folder)
        results["resumed"] = final_weights(X, folder)
        results["groups"] = sizes_of_groups(X)
    torch.save(results, folder / f"{os.environ.get('RANK', 'alone')}.pt")


if __name__ == "__main__":
    shrink_fits(pytest.MonkeyPatch())
    main(Path(sys.argv[1]))
