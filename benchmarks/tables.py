"""Tables in reStructuredText, and plots, from the records. They need neither data nor peers."""

import re
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from tabulate import tabulate

from . import records
from .runner import Benchmark

MISSING = "not measured"
OURS = re.compile("DisCoder|AET")
Cells = dict[tuple[str, str], list[dict]]  # the records of each set and method


def publish(benchmarks: dict[str, Benchmark], folder: Path) -> None:
    """Write what the manual includes."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, benchmark in benchmarks.items():
        write(name, benchmark, records.RESULTS, folder)


def write(name: str, benchmark: Benchmark, results: Path, folder: Path) -> str:
    stored, cells = records.read(results / f"{name}.json"), {}
    for key in ((s, method) for s in benchmark.sets for method in benchmark.methods):
        found = [record for record in stored if (record["set"], record["method"]) == key]
        cells[key] = [record for record in found if not _tuned_on(record)] or found
    parts = [f"``{name}``: {benchmark.about}"]
    if benchmark.compared and any(cells.values()):
        parts += [_by_method(benchmark, cells, s) for s in (*benchmark.compared, "seconds")]
    else:
        parts.append(_by_row(benchmark, cells) if any(cells.values()) else "Result: not measured.")
    text = "\n\n".join(filter(None, [*parts, sources(cells)])) + "\n"
    (folder / f"{name}.txt").write_text(text, encoding="utf-8")
    if benchmark.compared and find_spec("matplotlib"):
        _plot(benchmark, cells, folder / f"{name}.png")
    return text


def _tuned_on(record: dict) -> bool:
    return record["seed"] is not None and record["seed"] < records.FRESH_SEEDS[0]


def _values(found: list[dict], score: str) -> list:
    values = [(record["scores"] | {"seconds": record["seconds"]}).get(score) for record in found]
    return [value for value in values if value is not None]


def _number(value: float, score: str) -> str:
    if np.isnan(value):
        return MISSING
    if score == "clusters":
        return f"{round(value, 1):g}"
    return f"{value:.{3 if value < 2 else 1 if value < 100 else 0}f}"


def _cell(benchmark: Benchmark, cells: Cells, key: tuple[str, str], score: str) -> str:
    if not (values := _values(cells[key], score)):
        return MISSING if not cells[key] else "not timed" if score == "seconds" else ""
    if isinstance(values[0], str):
        return "/".join(sorted(set(values)))
    mean = _number(np.mean(values), score)
    if score == "seconds":
        ratios = [
            record["seconds"] / other["seconds"]
            for record in cells[key]
            for other in cells.get((key[0], benchmark.against), ())
            if record["run"] == other["run"] and record["seconds"] and other["seconds"]
            if other is not record and record["seed"] in (other["seed"], None)
        ]
        return f"{mean} ({np.mean(ratios):.2f}×)" if ratios else mean
    if len(values) == 1:
        return mean
    low, high = _number(min(values), score), _number(max(values), score)
    higher_is_better = re.search(r"accuracy|ARI|NMI|AUC|F1|-NN|logistic", score)
    return f"{mean} ({low})" if higher_is_better else f"{mean} ({low} to {high})"


def _heading(benchmark: Benchmark, score: str) -> str:
    divided = score == "seconds" and benchmark.against
    return f"seconds (× {benchmark.against})" if divided else score


def _by_row(benchmark: Benchmark, cells: Cells) -> str:
    scores = [*dict.fromkeys(s for each in cells.values() for r in each for s in r["scores"])]
    scores.append("seconds")
    rows = [[*key, *(_cell(benchmark, cells, key, score) for score in scores)] for key in cells]
    headings = ["set", "method", *(_heading(benchmark, score) for score in scores)]
    return tabulate(rows, headings, "rst", disable_numparse=True)


def _by_method(benchmark: Benchmark, cells: Cells, score: str) -> str:
    methods, sets = list(benchmark.methods), list(benchmark.sets)
    values = [[_values(cells[s, method], score) for method in methods] for s in sets]
    if not any(any(row) for row in values):
        return "Not timed." if score == "seconds" else ""
    rows = [[s, *(_cell(benchmark, cells, (s, m), score) for m in methods)] for s in sets]
    headings = [_heading(benchmark, score), *methods]
    if score == benchmark.compared[0]:
        means = np.array([[np.mean(each or np.nan) for each in row] for row in values])
        peers = [not (OURS.search(method) or "untrained" in method) for method in methods]
        means = np.column_stack([means, np.fmax.reduce(means[:, peers], axis=1)])
        # A mean over fewer sets would not compare with its neighbours, so it stays out.
        rows = [[*row, _number(best, score)] for row, best in zip(rows, means.T[-1], strict=True)]
        rows.append(["mean", *(_number(mean, score) for mean in means.mean(0))])
        headings.append("best peer")
    return tabulate(rows, headings, "rst", disable_numparse=True)


def _seeds(found: list[dict]) -> str:
    seeds = sorted(record["seed"] for record in found if record["seed"] is not None)
    span = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    said = f"{seeds[0]} to {seeds[-1]}" if span else ", ".join(map(str, seeds))
    said = f"seed{'s' * (len(seeds) > 1)} {said}" if seeds else "run once"
    return said + " (tuned on)" * any(map(_tuned_on, found))


def _origin(record: dict) -> str:
    flags = re.findall(r"--(?:share|rows|max-batch|device)[ =]\S+", record["command"])
    machine = f"{record['threads']} thread{'s' * (record['threads'] > 1)} of {record['cpu']}"
    code = f"commit {record['commit']}"
    return ", ".join(
        filter(None, [*(f"``{flag}``" for flag in flags), code, machine, record["gpu"]])
    )


def sources(cells: Cells) -> str:
    """Say for each method with which seeds, code and machine it ran, with its notes."""
    origins = defaultdict(lambda: defaultdict(list))
    for (set_name, method), found in cells.items():
        by_origin = defaultdict(list)
        for record in found:
            by_origin[_origin(record)].append(record)
        texts = [f"{_seeds(group)}, {origin}" for origin, group in by_origin.items()]
        for text in filter(None, [*texts, *(record.get("note") for record in found)]):
            origins[text][method].append(set_name)
    everywhere, lines = {set_name for set_name, _ in cells}, []
    for text, methods in origins.items():
        by_sets = defaultdict(list)
        for method, sets in methods.items():
            names = (f'"{name}"' if "," in name else name for name in dict.fromkeys(sets))
            where = "" if set(sets) == everywhere else f" on {', '.join(names)}"
            by_sets[where].append(method)
        who = "; ".join(" / ".join(names) + where for where, names in by_sets.items())
        lines.append(f"- {who}: {text}.")
    return "\n".join(lines)


def _plot(benchmark: Benchmark, cells: Cells, path: Path) -> None:
    from matplotlib.figure import Figure

    score, sets = benchmark.compared[0], list(benchmark.sets)
    figure = Figure((8, 1.4 + 0.3 * max(len(sets), 4)), layout="constrained")
    ax = figure.subplots()
    for method, marker in zip(benchmark.methods, "osD^vP<X>p", strict=False):
        means = [np.mean(_values(cells[s, method], score) or np.nan) for s in sets]
        style = {"color": "black", "zorder": 3} if OURS.search(method) else {"alpha": 0.7}
        label = method + f" ({MISSING})" * bool(np.isnan(means).all())
        ax.plot(means, range(len(sets)), marker, label=label, **style)
    ax.set_yticks(range(len(sets)), sets, parse_math=False)
    ax.set(xlabel=score, ylim=(len(sets) - 0.5, -0.5))
    ax.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
