"""The bench: its fit of weights, its cache and its command."""

import numpy as np

from benchmarks.bench import stages, summary, weights
from benchmarks.bench.__main__ import main
from benchmarks.bench.tasks import Task


def candidates(collection, sign):
    """The first measure follows the accuracy with this sign, and the second is noise."""
    rng = np.random.default_rng(list(collection.encode()))
    accuracies = np.linspace(0, 1, 6)
    measures = np.column_stack([sign * accuracies, 0.1 * rng.normal(size=6)])
    return weights.Candidates(Task("vectors", collection, "", None), measures, accuracies, None)


def test_a_collection_is_judged_by_weights_that_never_saw_it():
    tasks = [candidates(name, 1) for name in "abcde"] + [candidates("contrary", -1)]
    without = weights.left_out_weights(tasks, ridge=2e-5)
    assert tasks[0].accuracy(without["a"]) == 1 and tasks[-1].accuracy(without["contrary"]) == 0
    assert weights.fit_weights(tasks[-1:], ridge=2e-5)[0] < 0


def test_the_command_scores_a_variant_and_then_uses_its_cache(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(stages, "FOLDER", tmp_path)
    command = ["run", "choice", "--families", "generated", "--collections", "small"]
    main(command)
    first = capsys.readouterr().out
    assert float(first.splitlines()[-1].split()[3]) > 0.9
    monkeypatch.setattr(stages, "fit", None)
    main(command)
    assert capsys.readouterr().out == first


def test_the_stored_scores_make_the_tables_of_the_manual(tmp_path):
    summary.publish(tmp_path)
    assert "whole fit" in (tmp_path / "bench.txt").read_text()
    assert "random init" in (tmp_path / "ablation.txt").read_text()
