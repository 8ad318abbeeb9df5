import gc
import os

# Before SciPy is imported, or scikit-learn skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"
# The tests expect the CPU's results from device="auto", in their child processes too. The one in
# test_gpu.py that starts a process for the GPU's tests gives the devices back.
if "AETLEARN_TEST_CUDA" not in os.environ:
    os.environ.setdefault("AETLEARN_HIDDEN_CUDA", os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from helpers import shrink_fits
from sklearn.datasets import load_digits, load_sample_images


def pytest_addoption(parser):
    parser.addoption(
        "--without-training",
        action="store_true",
        help="skip every optimiser step: a test that claims learning must then fail",
    )


def pytest_configure(config):
    if config.getoption("--without-training"):
        # The training loop takes every step through its gradient scaler, also a disabled one.
        torch.amp.GradScaler.step = lambda *_: None


def pytest_collection():
    gc.disable()  # the imports make millions of objects that stay, and it would scan them often


def pytest_collection_finish():
    gc.freeze()
    gc.enable()


@pytest.fixture
def small_fits(monkeypatch):
    shrink_fits(monkeypatch)


@pytest.fixture
def small_map(monkeypatch):
    """Spare t-SNE most of its work, for tests of a report that do not look at the map."""
    monkeypatch.setattr("aetlearn.inspection._summary.N_MAP_POINTS", 100)


@pytest.fixture(scope="session")
def digits():
    data = load_digits()
    return data.images, data.target


@pytest.fixture(scope="session")
def photos():
    """24 colour crops of 20 x 24 pixels from two real photos."""
    rng = np.random.RandomState(0)
    small = [photo[::6, ::6] for photo in load_sample_images().images]
    corners = rng.randint(0, 45, size=(24, 2))
    return np.stack([small[i % 2][y : y + 20, x : x + 24] for i, (y, x) in enumerate(corners)])


@pytest.fixture(scope="session")
def documents():
    """Word counts of 240 documents on three topics, mostly of words that all share."""
    rng = np.random.RandomState(0)
    topics = np.arange(240) % 3
    own = rng.randint(60, size=(240, 15)) + 60 * topics[:, None]
    words = np.hstack([own, 180 + rng.zipf(1.3, size=(240, 40)) % 200])
    return sp.csr_matrix([np.bincount(row, minlength=380) for row in words]), topics
