"""Timing, and the tables that the manual includes."""

import argparse
import platform
import re
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import torch
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from aetlearn._training.devices import has_fast_bfloat16

RESULTS = Path(__file__).with_name("results")


def timed_fit(estimator, *data):
    started = time.perf_counter()
    estimator.fit(*data)
    return time.perf_counter() - started


@contextmanager
def peak_megabytes(field):
    """Watch a field of Linux's /proc/self/status. The list that is yielded holds its peak."""
    peak, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.02):
            kibibytes = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
            peak[0] = max(peak[0], int(kibibytes) * 1024 / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield peak
    finally:
        done.set()


def flat_pixels(images, white=255):
    return images.reshape(len(images), -1).astype(np.float32) / white


def feature_scores(featurizer, split, logistic=False):
    """Fit without labels, then classify the features."""
    seconds = timed_fit(featurizer, split.X)
    train, test = featurizer.transform(split.X), featurizer.transform(split.X_test)
    classifiers = {"5-NN": KNeighborsClassifier()}
    if logistic:
        classifiers["logistic"] = LogisticRegression()
    scores = {
        name: c.fit(train, split.y).score(test, split.y_test) for name, c in classifiers.items()
    }
    return {**scores, "fit seconds": seconds}


def seeded(estimator, seed):
    names = [name for name in estimator.get_params() if name.endswith("random_state")]
    return clone(estimator).set_params(**dict.fromkeys(names, seed))


class Table:
    """Figures by row and column. Several for one cell show as their mean and deviation."""

    def __init__(self, verbose=True):
        self.verbose = verbose
        self.rows = defaultdict(lambda: defaultdict(list))

    def add(self, row, figures):
        if self.verbose:
            print(row, figures, flush=True)
        for column, value in figures.items():
            self.rows[row][column].append(value)

    def as_rst(self, caption):
        columns = list(dict.fromkeys(column for row in self.rows.values() for column in row))
        lines = [["", *columns]]
        lines += [[name, *(_cell(row.get(c)) for c in columns)] for name, row in self.rows.items()]
        body = "".join("   " + ", ".join(f'"{cell}"' for cell in line) + "\n" for line in lines)
        return f".. csv-table::\n   :header-rows: 1\n\n{body}\n{caption}\n"


def _cell(values):
    if not values or isinstance(values[0], str):
        return values[0] if values else ""
    digits = 3 if np.mean(values) < 2 else 1 if np.mean(values) < 100 else 0
    spread = f" ± {np.std(values, ddof=1):.{digits}f}" if len(values) > 1 else ""
    return f"{np.mean(values):.{digits}f}{spread}"


def hardware():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    cpu = found[1] if found else platform.machine()
    half = "with" if has_fast_bfloat16(torch.device("cpu")) else "without"
    return f"{joblib.cpu_count()} cores of {cpu} {half} bfloat16, {gpu}"


def main(module, benchmarks, add_arguments=None):
    """Run the named benchmarks. Each takes the table and the options, and fills the table."""
    by_name = {function.__name__: function for function in benchmarks}
    parser = argparse.ArgumentParser(f"python -m benchmarks.{module}")
    parser.add_argument("names", nargs="*", metavar="name", help=", ".join(by_name))
    parser.add_argument("--seeds", type=int, default=3, help="how many, counted from 0")
    if add_arguments:
        add_arguments(parser)
    options = parser.parse_args()
    if unknown := set(options.names) - set(by_name):
        parser.error(f"no benchmark {unknown.pop()}; choose from {', '.join(by_name)}")
    torch.optim.SGD([torch.zeros(1)])  # imports much on first use, which no row should pay for
    RESULTS.mkdir(exist_ok=True)
    for name in options.names or by_name:
        table = Table()
        by_name[name](table, options)
        flags = [
            "FOLDER" if Path(word).is_dir() else word
            for word in sys.argv[1:]
            if word not in by_name
        ]
        command = " ".join(["python -m", f"benchmarks.{module}", name, *flags])
        versions = f"torch {torch.__version__}, scikit-learn {version('scikit-learn')}"
        seeds = "seed 0" if options.seeds == 1 else f"seeds 0 to {options.seeds - 1}"
        text = table.as_rst(f"``{command}``; {seeds}; {hardware()}; {versions}.")
        (RESULTS / f"{name}.rst").write_text(text)
        print(text)
