"""Score variants of a fit on every task, or fit a rule's weights with each collection left out."""

import argparse
import shlex
import sys
import warnings
from collections import defaultdict

import numpy as np

from .. import records, runner
from ..counts import LEFT_OUT_WEIGHTS
from . import stages, summary, weights
from .peers import peer_scores
from .tasks import Task, all_tasks
from .variants import VARIANTS, variant

_SEED_OF_PEERS = 100


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.bench", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    run = actions.add_parser("run", help="score variants")
    run.add_argument("names", nargs="+", help=f"{shlex.join(VARIANTS)}, or 'without X'")
    fit = actions.add_parser("fit", help="fit weights, and score them on what was left out")
    fit.add_argument("names", nargs="+", choices=weights.RULES)
    for action in (run, fit):
        action.add_argument("--families", nargs="+", help='such as vectors or "shapes, copies"')
        action.add_argument("--collections", nargs="+", help="only these")
        action.add_argument("--seed", type=int, default=0, help="publish those from 100 on")
        action.add_argument(
            "--redo", choices=stages.STAGES, help="forget this stage and later ones"
        )
        action.add_argument("--each", action="store_true", help="also print each task's score")
        action.add_argument("--store", action="store_true", help="keep the scores for the manual")
    return parser


def left_out(name: str, tasks: list[Task], options: argparse.Namespace) -> dict[str, float]:
    rule, candidates = weights.RULES[name], weights.candidates(name, tasks, options.seed)

    def named(values: np.ndarray) -> dict[str, float]:
        return dict(zip(rule.weights, values.round(1).tolist(), strict=True))

    print(f"Weights of the {name}:", named(weights.fit_weights(candidates, rule.ridge)))
    without = weights.left_out_weights(candidates, rule.ridge)
    for collection, values in without.items() if options.store and name != "choice" else ():
        record = {"set": collection, "method": name, "seed": options.seed, "scores": named(values)}
        records.store(LEFT_OUT_WEIGHTS, record)
    return {each.task.name: each.accuracy(without[each.task.collection]) for each in candidates}


def report(name: str, tasks: list[Task], scores: dict, options: argparse.Namespace) -> list[list]:
    """A row for each family. The peers are given the number of clusters."""
    rows, origin = [], options.origin
    if name.startswith(("count", "number not given")):
        groups = {t.group: [scores[u.name] for u in tasks if u.group == t.group] for t in tasks}
        return [[name, group, len(each), f"{np.mean(each):.3f}"] for group, each in groups.items()]
    for group in dict.fromkeys(task.group for task in tasks):
        members = [task for task in tasks if task.group == group]
        own, peers = {task.name: scores[task.name] for task in members}, summary.stored_peers(group)
        if not own.keys() <= peers.get("KMeans", {}).keys():
            peers = defaultdict(dict)
            for task in members:
                for peer, value in peer_scores(task, _SEED_OF_PEERS).items():
                    peers[peer][task.name] = value
            for peer in peers if options.store else ():
                summary.store(f"peer: {peer}", group, _SEED_OF_PEERS, peers[peer], origin)
        for task in own if options.each else ():
            found = {peer: values[task] for peer, values in peers.items() if task in values}
            best = max(found, key=found.get)
            said = f"KMeans {found['KMeans']:.3f}, {best} {found[best]:.3f}"
            print(f"{name} | {task} | {own[task]:.3f} | {said}", flush=True)
        rows.append([name, group, *summary.row(own, peers)])
        if options.store:
            summary.store(name, group, options.seed, own, origin)
    return rows


def main(arguments: list[str]) -> None:
    options = make_parser().parse_args(arguments)
    options.origin = records.provenance(f"python -m benchmarks.bench {shlex.join(arguments)}")
    runner.limit_numba_threads()
    if options.redo:
        stages.forget(options.redo)
    tasks = [
        task
        for task in all_tasks()
        if task.group in (options.families or [task.group])
        and task.collection in (options.collections or [task.collection])
    ]
    rows = []
    for name in options.names:
        with warnings.catch_warnings(action="ignore"):
            if options.action == "fit":
                name, scores = f"{name}, left out", left_out(name, tasks, options)
            else:
                scores = {task.name: variant(name)(task, options.seed) for task in tasks}
        rows += report(name, [task for task in tasks if task.name in scores], scores, options)
    print(summary.table(rows))


if __name__ == "__main__":
    main(sys.argv[1:])
