"""Measure aetlearn and its peers, and write the records, tables and plots."""

import argparse
import os
import shlex
from dataclasses import replace
from pathlib import Path

import torch

from . import data, records, runner, tables

Benchmarks = dict[str, runner.Benchmark]
Groups = dict[str, list[str]]  # names that stand for several benchmarks


def make_parser(names: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="the benchmarks, with their sets and methods")
    show = actions.add_parser("show", help="tables and plots from the stored records")
    run = actions.add_parser("run", help="measure, then show")
    for action in (show, run):
        action.add_argument("names", nargs="+", metavar="NAME", choices=names)
        action.add_argument("--data", type=Path, help="a folder of your own .npz files")
        action.add_argument("--output", type=Path, help="DATA/results, or benchmarks/results")
    run.add_argument("--seeds", nargs="+", type=int, help="100 to 104 for most benchmarks")
    run.add_argument("--methods", nargs="+", help="only these")
    run.add_argument("--sets", nargs="+", help="only these")
    run.add_argument("--untimed", action="store_true", help="store no seconds: the CPU is busy")
    run.add_argument("--share", type=float, default=1.0, help="of recipes' epochs, or GPU time")
    run.add_argument("--rows", type=int, help="so many images, for the GPU and the AET paper")
    run.add_argument("--max-batch", type=int, help="for first_steps, on a small machine")
    run.add_argument("--epochs", type=int, help="stop mnist_recipe after so many")
    run.add_argument("--device", default="cuda", help="for the GPU's benchmarks")
    for flag in ("--photos", "--imagenet", "--places"):
        run.add_argument(flag, help="a folder with a subfolder of photos for each class")
    return parser


def choose(options: argparse.Namespace, benchmarks: Benchmarks, groups: Groups) -> Benchmarks:
    """The named benchmarks, on the user's sets if there are any."""
    chosen = {n: benchmarks[n] for name in options.names for n in groups.get(name, [name])}
    if options.data is None or options.data.resolve() == data.own_folder():
        options.output = options.output or records.RESULTS
        return chosen
    options.output = options.output or options.data / "results"
    files = {path.stem: data.read_collection(path) for path in sorted(options.data.glob("*.npz"))}
    for name, benchmark in chosen.items():
        if benchmark.takes is None:
            raise ValueError(f"{name} has data of its own, and takes no --data.")
        taken = {key: benchmark.takes(found) for key, found in files.items()}
        sets = {key: lambda _, found=found: found for key, found in taken.items() if found}
        chosen[name] = replace(benchmark, sets=sets)
    if not any(benchmark.sets for benchmark in chosen.values()):
        raise ValueError(f"{options.data} has no .npz file for {', '.join(chosen)}.")
    return {name: benchmark for name, benchmark in chosen.items() if benchmark.sets}


def main(arguments: list[str], benchmarks: Benchmarks, groups: Groups) -> int:
    parser, failures = make_parser([*groups, *benchmarks]), 0
    options = parser.parse_args(arguments)
    if options.action == "list":
        for name, members in groups.items():
            print(f"{name} stands for {' '.join(members)}")
        for name, each in benchmarks.items():
            print(f"\n{name}: {each.about}\n  sets: {shlex.join(each.sets)}")
            print(f"  methods: {shlex.join(each.methods)}")
        return 0
    try:
        chosen = choose(options, benchmarks, groups)
        for kind in ("sets", "methods"):
            known = dict.fromkeys(key for each in chosen.values() for key in getattr(each, kind))
            if unknown := set(getattr(options, kind, None) or ()) - set(known):
                raise ValueError(f"no {unknown.pop()!r} among --{kind} {shlex.join(known)}")
        (options.output / "tables").mkdir(parents=True, exist_ok=True)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    runner.limit_numba_threads()
    torch.optim.SGD([torch.zeros(1)])  # slow on first use, which must not be timed
    # Records get published, and a path means nothing on another machine.
    words = [("FOLDER" if os.sep in word else word) for word in arguments]
    provenance = records.provenance(f"python -m benchmarks {shlex.join(words)}")
    for name, benchmark in chosen.items():
        if options.action == "run":
            failures += runner.run(name, benchmark, options, provenance)
        print("\n" + tables.write(name, benchmark, options.output, options.output / "tables"))
    print(f"Tables and plots are in {options.output / 'tables'}. Failed trials: {failures}.")
    return 1 if failures else 0
