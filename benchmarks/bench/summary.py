"""The bench's stored scores, and its tables."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate

from .. import records
from ..tables import MISSING, Cells, sources

STORED = records.RESULTS / "bench.json"
_FAR_BEHIND = 0.1
_ABLATION = "init without restarts", "init labels", "whole fit", "random init", "the paper's method"
_KINDS_OF_INPUT = "vectors", "raw tables", "words", "images"


def store(variant: str, group: str, seed: int, scores: dict[str, float], origin: dict) -> None:
    rounded = {task: round(value, 3) for task, value in scores.items()}
    records.store(
        STORED, {"set": group, "method": variant, "seed": seed, "scores": rounded} | origin
    )


def stored_peers(group: str) -> dict[str, dict[str, float]]:
    """Each peer's score on each task. A change to aetlearn does not outdate these."""
    return {
        record["method"].removeprefix("peer: "): record["scores"]
        for record in records.read(STORED)
        if record["set"] == group and record["method"].startswith("peer: ")
    }


def row(scores: dict[str, float], peers: dict[str, dict[str, float]]) -> list:
    """``peers`` has each peer's score on each task."""
    ours = np.array(list(scores.values()))
    kmeans = np.array([peers["KMeans"][task] for task in scores])
    best = np.array([max(each.get(task, -1) for each in peers.values()) for task in scores])
    behind = np.mean(ours < best - _FAR_BEHIND)
    means = (f"{values.mean():.3f}" for values in (ours, kmeans, best))
    return [len(ours), *means, f"{(ours - kmeans).min():+.2f}", f"{behind:.0%}"]


def table(rows: list[list], form: str = "simple") -> str:
    columns = "tasks", "mean", "KMeans", "best peer", "worst against KMeans", "far behind"
    return tabulate(rows, ["variant", "family", *columns], form, disable_numparse=True)


def publish(folder: Path) -> None:
    """Write what the manual includes. A task's score is its mean over the stored seeds."""
    found: Cells = defaultdict(list)
    for record in records.read(STORED):
        found[record["set"], record["method"]].append(record)

    rows, cells = [], {key: runs for key, runs in found.items() if key[1] == "whole fit"}
    for (group, name), runs in cells.items():
        scores = {
            task: np.mean([run["scores"][task] for run in runs]) for task in runs[0]["scores"]
        }
        n_tasks, _, *beside_peers = row(scores, stored_peers(group))
        rows.append([name, group, n_tasks, _mean(runs), *beside_peers])
    (folder / "bench.txt").write_text(f"{table(rows, 'rst')}\n\n{sources(cells)}\n", "utf-8")

    cells = {(kind, name): found[kind, name] for name in _ABLATION for kind in _KINDS_OF_INPUT}
    rows = [[name, *(_mean(cells[kind, name]) for kind in _KINDS_OF_INPUT)] for name in _ABLATION]
    headings = [f"{k} ({len(cells[k, 'whole fit'][0]['scores'])})" for k in _KINDS_OF_INPUT]
    text = tabulate(rows, ["", *headings], "rst", disable_numparse=True)
    (folder / "ablation.txt").write_text(f"{text}\n\n{sources(cells)}\n", "utf-8")


def _mean(found: list[dict]) -> str:
    """Over tasks and seeds, with the worst seed's in brackets."""
    means = [np.mean(list(record["scores"].values())) for record in found]
    if not means:
        return MISSING
    return f"{np.mean(means):.3f}" + f" ({min(means):.3f})" * (len(means) > 1)
