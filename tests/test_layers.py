"""The rules of docs/contributing.rst on what each part may know."""

import ast
import importlib
import inspect
import re
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import pytest
from helpers import class_name, one_of_each

import aetlearn
from aetlearn import DisCoderClusterer

ROOT = Path(aetlearn.__file__).parent
ON_TOP = {"base", "datasets", "inspection", "labeling", "metrics", "plotting", "recipes"}
# A part imports only from itself and from the rows above it.
LAYERS = [
    {"_checks", "_config", "_docstrings", "_sparse", "losses"},
    {"_clustering", "_data", "transforms"},
    {"_networks", "_storage"},
    {"_objectives", "preprocessing"},
    {"_training"},
    {"_modalities"},
    {"_sampling"},
    {"cluster"},
    {"_fitting"},
    {"_validation"},
    {"_estimators"},
    ON_TOP - {"inspection", "labeling"},
    {"inspection", "labeling"},
    {"__init__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
USE_NETWORKS = {
    "base",
    "registry",
    "modality",
    "raw_modality",
    "descriptors",
    "featurized",
    "pretrained",
    "representation",
    "intake",
}
FORBIDDEN = {
    "losses": {"sklearn", "skorch"},
    "_networks": {"sklearn", "skorch"},
    "_objectives": {"sklearn", "skorch"},
    "_clustering": {"skorch"},
    "_modalities": {"skorch"},
    "_fitting": {"skorch"},
}


def files_of(*parts):
    paths = [p for p in sorted(ROOT.rglob("*.py")) if not parts or part_of(p) in parts]
    return pytest.mark.parametrize("path", paths, ids=lambda p: str(p.relative_to(ROOT)))


def part_of(path):
    return part_named(path.relative_to(ROOT).with_suffix("").parts)


def part_named(names):
    """The readers in a modality's package know no network, and so count as ``_data``."""
    return "_data" if names[0] == "_modalities" and not USE_NETWORKS & {*names} else names[0]


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind)]


def imported(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in nodes(path, ast.Import):
        yield from (name.name for name in node.names)
    for node in nodes(path, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        yield from (f"{module}.{name.name}" for name in node.names)


@files_of()
def test_imports_point_down(path):
    own = part_of(path)
    for name in imported(path):
        package, *names = f"{name}.__init__".split(".")
        part = part_named(names)
        assert package not in FORBIDDEN.get(own, ())
        if package == "aetlearn" and part != own:
            assert LEVELS[part] < LEVELS[own], f"{own} imports {part}"


@files_of()
def test_only_the_migrations_know_of_earlier_releases(path):
    if "migrations" not in path.parts:
        assert not [name for name in imported(path) if re.search(r"migrations\.\w+\.", name)]
        old = r"format[ _]?\d|release \d|\b(an?|of) (older|earlier) (file|model)|MOVED_MODULES"
        assert not re.search(old, path.read_text(), re.IGNORECASE)


@files_of("_training")
def test_training_knows_no_method(path):
    objectives = [name for name in imported(path) if "._objectives." in name]
    assert all(name.startswith("aetlearn._objectives.base.") for name in objectives)


@files_of(*ON_TOP)
def test_what_uses_estimators_reads_no_underscore_attribute(path):
    for node in nodes(path, ast.Attribute):
        if node.attr.startswith("_") and not node.attr.endswith("__"):
            assert ast.unparse(node.value) in ("self", "cls", "super()"), ast.unparse(node)


@files_of("_estimators", "_fitting", "_objectives", "_training", "_clustering")
def test_only_the_modalities_tell_the_kinds_of_input_apart(path):
    assert not [name for name in imported(path) if name.endswith(("ArraySource", "DocumentSource"))]
    compared = [ast.unparse(node) for node in nodes(path, ast.Compare)]
    about_kinds = [text for text in compared if "spec" in text and ".kind " in text]
    assert not about_kinds or path.name == "probe.py"  # which refuses all but images


@files_of("_estimators")
def test_estimators_holds_only_estimators_and_their_bases(path):
    if path.stem == "__init__":
        return
    public = [value for name in aetlearn.__all__ if inspect.isclass(value := vars(aetlearn)[name])]
    allowed = {base for cls in public for base in cls.__mro__}
    module = importlib.import_module(f"aetlearn._estimators.{path.stem}")
    body = ast.parse(path.read_text()).body
    classes = {getattr(module, node.name) for node in body if isinstance(node, ast.ClassDef)}
    assert classes and classes <= allowed
    assert all(node.name[0] == "_" for node in body if isinstance(node, ast.FunctionDef))


@files_of("_fitting")
def test_a_stage_knows_no_fitted_estimator(path):
    """It may read the parameters of the estimator that it serves, but nothing that a fit sets."""
    for node in nodes(path, ast.Attribute):
        assert node.attr not in ("_fit", "config_", "objective_", "encoder_")
        if ast.unparse(node.value) == "params":
            assert "_" not in (node.attr[0], node.attr[-1]), ast.unparse(node)


@files_of("_fitting", "_clustering")
def test_a_stage_assigns_to_no_part_of_an_argument(path):
    """But for its run, which keeps the record."""
    public = [node for node in nodes(path, ast.FunctionDef) if node.name[0] != "_"]
    for function in public if part_of(path) == "_clustering" else nodes(path, ast.FunctionDef):
        arguments = {argument.arg for argument in function.args.args} - {"run", "self"}
        for node in ast.walk(function):
            if isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                owner = next(part for part in ast.walk(node.value) if isinstance(part, ast.Name))
                assert owner.id not in arguments, f"{function.name} sets {ast.unparse(node)}"


@files_of()
def test_no_function_takes_untyped_parameters_of_an_estimator(path):
    for function in nodes(path, ast.FunctionDef):
        assert "params: Any" not in map(ast.unparse, function.args.args), function.name


@pytest.mark.parametrize(
    "estimator",
    [*one_of_each(), DisCoderClusterer("auto", max_epochs=2, encoder="strided", random_state=0)],
    ids=class_name,
)
@pytest.mark.usefixtures("small_fits")
def test_a_fit_sets_its_config_once(estimator, digits, monkeypatch):
    names = []

    def record(self, name, value):
        names.append(name * (self is estimator))
        object.__setattr__(self, name, value)

    monkeypatch.setattr(type(estimator), "__setattr__", record)
    X, y = digits[0][:40], np.arange(40) % 2
    estimator.fit(X, y)
    assert names.count("config_") == 1
    estimator.partial_fit(X, y)
    assert names.count("config_") == 2


@pytest.mark.parametrize("estimator", one_of_each(), ids=class_name)
def test_source_can_be_found_and_cites_its_sources(estimator):
    assert f"class {class_name(estimator)}(" in inspect.getsource(type(estimator))
    assert "References\n" in estimator.__doc__ and "parameters}" not in estimator.__doc__
