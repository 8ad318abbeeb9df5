"""The manual's tables and plots, made from results/peers.json while it is built."""

import json

import numpy as np
from matplotlib.figure import Figure

from ..report import RESULTS, Table

OURS = ("AETFeaturizer", "DisCoderClusterer")


def publish(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for task, result in json.loads((RESULTS / "peers.json").read_text()).items():
        table = Table(verbose=False)
        for run in result["runs"]:
            table.add(run["method"], run["figures"])
        seeds = max(run["seed"] for run in result["runs"])
        versions = ", ".join(f"{name} {number}" for name, number in result["versions"].items())
        caption = (
            f"``python -m benchmarks.peers {task}``; "
            f"{f'seeds 0 to {seeds}' if seeds else 'seed 0'}; {result['hardware']}; {versions}."
        )
        _plot(table).savefig(folder / f"{task}.png", dpi=110)
        picture = f".. image:: /{folder.name}/{task}.png\n   :alt: Accuracy against time\n"
        (folder / f"{task}.txt").write_text(f"{picture}\n{table.as_rst(caption)}")


def _plot(table):
    figure = Figure((7.5, 3.2), layout="constrained")
    ax = figure.subplots()
    for (method, row), marker in zip(table.rows.items(), "osD^vP<X>p", strict=False):
        colour = "C3" if method.startswith(OURS) else "0.6" if "untrained" in method else "C0"
        ax.errorbar(
            np.mean(row["seconds"]),
            np.mean(row["accuracy"]),
            np.std(row["accuracy"]),
            fmt=marker,
            color=colour,
            label=method,
        )
    ax.set(xlabel="seconds", ylabel="accuracy")
    ax.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure
