"""The bench's stored scores, and its tables."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate

from .. import records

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
    return _peers({r["method"]: r["scores"] for r in records.read(STORED) if r["set"] == group})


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
    stored = json.loads(STORED.read_text(encoding="utf-8"))
    found: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    origins = defaultdict(lambda: defaultdict(set))
    for record in stored:
        origins[record["method"]][record["commit"], record["cpu"]].add(record["seed"])
        for task, value in record["scores"].items():
            found[record["set"]][record["method"]][task].append(value)
    scores = {
        group: {name: {t: np.mean(v) for t, v in tasks.items()} for name, tasks in methods.items()}
        for group, methods in found.items()
    }

    def sources(*variants: str) -> str:
        return "\n".join(
            f"- {name}: seed {', '.join(map(str, sorted(seeds)))}, commit {commit}, "
            f"1 thread of {cpu}."
            for name in variants
            for (commit, cpu), seeds in origins[name].items()
        )

    rows = [
        ["whole fit", group, *row(methods["whole fit"], _peers(methods))]
        for group, methods in scores.items()
        if "whole fit" in methods
    ]
    (folder / "bench.txt").write_text(f"{table(rows, 'rst')}\n\n{sources('whole fit')}\n", "utf-8")

    rows = [
        [name, *(_mean(scores[kind].get(name)) for kind in _KINDS_OF_INPUT)] for name in _ABLATION
    ]
    headings = [f"{kind} ({len(scores[kind]['whole fit'])})" for kind in _KINDS_OF_INPUT]
    text = tabulate(rows, ["", *headings], "rst", disable_numparse=True)
    (folder / "ablation.txt").write_text(f"{text}\n\n{sources(*_ABLATION)}\n", "utf-8")


def _peers(methods: dict[str, dict]) -> dict[str, dict]:
    return {name[6:]: scores for name, scores in methods.items() if name.startswith("peer: ")}


def _mean(scores: dict[str, float] | None) -> str:
    return f"{np.mean(list(scores.values())):.3f}" if scores else "not measured"
