"""The benchmarks' runner, on a small folder of generated sets."""

import ast
import graphlib
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs

sys.path.append(str(Path(__file__).parents[2]))  # the benchmarks are not installed

from benchmarks import counts, data, peers, records, tables
from benchmarks.__main__ import main
from benchmarks.bench import summary
from benchmarks.catalog import BENCHMARKS

X, Y = make_blobs(90, 6, centers=3, random_state=0)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "umap", None)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")  # or the runner would set it for good
    names = np.array(["cat", "dog", "owl"])[Y]
    np.savez(tmp_path / "pets.npz", x=X, y=names, text=[f"the {n} and a {n}" for n in names])
    np.savez(tmp_path / "tiles.npz", x=np.kron(np.eye(3)[Y], np.ones(12)).reshape(-1, 6, 6), y=Y)
    return tmp_path


def run(folder, *arguments):
    return main(["run", *arguments, "--data", str(folder)])


def stored(folder, name):
    return {(r["method"], r["seed"]): r for r in records.read(folder / "results" / f"{name}.json")}


def test_a_users_folder_gets_records_a_table_and_a_plot(folder):
    methods = ["DisCoderClusterer", "KMeans", "Ward", "UMAP then KMeans"]
    assert run(folder, "vectors", "--seeds", "100", "--methods", *methods) == 0
    found = stored(folder, "vectors")
    assert set(found) == {("DisCoderClusterer", 100), ("KMeans", 100), ("Ward", None)}
    for record in found.values():
        assert record["set"] == "pets" and record["scores"]["accuracy"] > 0.95
        assert record["seconds"] > 0 and str(folder) not in record["command"]
    table = (folder / "results/tables/vectors.txt").read_text()
    row = next(line for line in table.splitlines() if line.startswith("pets"))
    assert row.count("not measured") == len(BENCHMARKS["vectors"].methods) - 3
    assert (folder / "results/tables/vectors.png").read_bytes().startswith(b"\x89PNG")


def test_each_file_goes_to_the_benchmarks_of_its_kind(folder):
    assert run(folder, "suite", "--methods", "KMeans", "logistic", "Ward") == 0
    for name, expected in {
        "vectors": "pets",
        "few_labels": "pets",
        "words": "pets",
        "pixels": "tiles",
    }.items():
        found = stored(folder, name)
        assert {record["set"] for record in found.values()} == {expected}
        assert {seed for method, seed in found if method != "Ward"} == set(range(100, 105))
        assert min(record["scores"]["accuracy"] for record in found.values()) > 0.95


def test_a_run_replaces_only_what_it_measured_and_keeps_it_when_interrupted(folder, monkeypatch):
    def interrupt(trial):
        raise KeyboardInterrupt

    run(folder, "vectors", "--methods", "KMeans", "--seeds", "100", "101")
    before = stored(folder, "vectors")
    monkeypatch.setitem(BENCHMARKS["vectors"].methods, "Ward", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(folder, "vectors", "--methods", "KMeans", "Ward", "--seeds", "101", "--untimed")
    after = stored(folder, "vectors")
    assert set(after) == set(before) and after["KMeans", 100] == before["KMeans", 100]
    assert before["KMeans", 101]["seconds"] and after["KMeans", 101]["seconds"] is None


def test_a_failing_method_fails_the_run_but_not_the_others(folder, monkeypatch):
    monkeypatch.setitem(BENCHMARKS["vectors"].methods, "KMeans", lambda trial: 1 / 0)
    assert run(folder, "vectors", "--methods", "KMeans", "Ward") == 1
    assert set(stored(folder, "vectors")) == {("Ward", None)}


def test_writers_that_share_a_file_lose_no_record(tmp_path):
    def write(name):
        for seed in range(15):
            records.store(tmp_path / "shared.json", {"set": name, "method": "m", "seed": seed})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, "abc"))
    assert len(records.read(tmp_path / "shared.json")) == 45


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"X": X, "y": Y}, "lacks ['x']"),
        ({"x": X, "y": Y[1:]}, "inconsistent numbers"),
        ({"x": X * np.nan, "y": Y}, "NaN"),
        ({"x": X, "y": X[:, 0]}, "continuous"),
        ({"x": X, "y": Y * 0}, "1 classes"),
        ({"x": X, "y": Y, "text": Y.astype(object)}, "Object arrays"),
        (None, "malformed"),
    ],
)
def test_a_malformed_file_is_named_before_anything_runs(folder, capsys, arrays, cause):
    if arrays:
        np.savez(folder / "wrong.npz", **arrays)
    else:
        (folder / "wrong.npz").write_bytes((folder / "pets.npz").read_bytes()[:300])
    with pytest.raises(SystemExit):
        run(folder, "suite")
    message = capsys.readouterr().err
    assert "wrong.npz" in message and cause in message
    assert not (folder / "results").exists()


def test_tables_give_the_worst_fresh_seed_and_ratios_within_a_run(tmp_path):
    def table_after(method, seed, accuracy, seconds, run):
        record = {"set": "whole", "method": method, "seed": seed, "seconds": seconds, "note": ""}
        record |= records.provenance("") | {"scores": {"accuracy": accuracy}, "run": run}
        records.store(tmp_path / "newsgroups.json", record)
        return tables.write("newsgroups", BENCHMARKS["newsgroups"], tmp_path, tmp_path)

    assert "seed 0 (tuned on)" in table_after("DisCoderClusterer", 0, 0.99, 1, "a")
    table_after("DisCoderClusterer", 100, 0.8, 10, "b")
    table = table_after("DisCoderClusterer", 101, 0.6, 10, "b")
    assert "0.700 (0.600)" in table and "tuned on" not in table
    assert "10.0 (" not in table_after("sIB", 100, 0.5, 40, "another")
    assert "10.0 (0.25×)" in table_after("sIB", 100, 0.5, 40, "b")


def test_each_commit_is_named_with_its_own_seeds(tmp_path):
    for seed, commit in (100, "aaa"), (101, "bbb"), (102, "bbb"):
        record = {"set": "whole", "method": "sIB", "seed": seed, "seconds": None, "note": ""}
        record |= records.provenance("") | {"scores": {"accuracy": 0.5}, "commit": commit}
        records.store(tmp_path / "newsgroups.json", record)
    table = tables.write("newsgroups", BENCHMARKS["newsgroups"], tmp_path, tmp_path)
    assert "seed 100, commit aaa" in table and "seeds 101, 102, commit bbb" in table


def test_every_published_record_has_a_place_in_a_table():
    for path in set(records.RESULTS.glob("*.json")) - {summary.STORED, counts.LEFT_OUT_WEIGHTS}:
        benchmark = BENCHMARKS[path.stem]
        for record in records.read(path):
            assert record["set"] in benchmark.sets and record["method"] in benchmark.methods


def test_the_benchmarks_import_each_other_without_a_cycle():
    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == 1:
                yield from [node.module] if node.module else (name.name for name in node.names)

    graph = {path.stem: set(imported(path)) for path in Path(data.__file__).parent.glob("*.py")}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises on a cycle
    assert order.index("command") < order.index("gpu") < order.index("__main__")


def test_noise_joins_the_nearest_cluster():
    labeller = peers.Labeller(lambda rows: [0, -1, -1, 1])
    assert labeller.fit_predict(np.array([[0.0], [1], [8], [9]])).tolist() == [0, 0, 1, 1]


def test_rare_classes_and_few_labels_have_their_stated_shares():
    shrunk, rare = data.with_rare_classes(data.collection("digits"), seed=100)
    assert rare.mean() == pytest.approx(0.02, abs=0.001)
    assert len(set(shrunk.y[rare])) == 2 and len(set(shrunk.y[~rare])) == 8
    few = data.keep_labels(np.repeat([0, 1, 2], [100, 10, 1]), 5, seed=100)
    assert np.bincount(few[few >= 0]).tolist() == [5, 4, 1]
