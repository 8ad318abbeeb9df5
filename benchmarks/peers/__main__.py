"""Run aetlearn and its peers, each fit in a process of its own, and write results/peers.json."""

import argparse
import json
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

from ..report import RESULTS, hardware
from .measure import measure
from .tasks import TASKS, Context

PACKAGES = ("torch", "scikit-learn", "clustpy", "lightly", "sib-clustering", "timm", "umap-learn")


def run_task(name, options):
    task, runs = TASKS[name], []
    for method in task.methods:
        for seed in range(1 if task.features or method in task.slow else options.seeds):
            context = Context(seed, runs[0]["figures"]["seconds"] if runs else 0, options.photos)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                figures = process.submit(measure, name, method, context).result()
            runs.append({"method": method, "seed": seed, "figures": figures})
            print(name, runs[-1], flush=True)
    versions = {package: version(package) for package in PACKAGES}
    return {"hardware": hardware(), "versions": versions, "runs": runs}


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="task", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=3, help="for clusters, counted from 0")
    parser.add_argument("--photos", help="a folder with a subfolder for each class")
    options = parser.parse_args()
    names = options.tasks or [name for name in TASKS if name != "photos" or options.photos]
    if set(names) - set(TASKS) or ("photos" in names and not options.photos):
        parser.error(f"choose among {', '.join(TASKS)}; photos needs --photos")
    path = RESULTS / "peers.json"
    for name in names:
        result = run_task(name, options)
        results = json.loads(path.read_text()) if path.exists() else {}
        path.write_text(json.dumps({**results, name: result}, indent=1) + "\n")


if __name__ == "__main__":
    main()
