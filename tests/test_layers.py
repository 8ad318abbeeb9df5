import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import aetlearn

ROOT = Path(aetlearn.__file__).parent
# A part imports only from itself and from the rows above it.
LAYERS = [
    {"_checks", "_sparse"},
    {"_data", "_storage", "transforms"},
    {"_networks"},
    {"_objectives"},
    {"_training"},
    {"_estimators"},
    {"datasets", "metrics", "plotting", "recipes"},
    {"__init__"},
]
LEVELS = {part: level for level, parts in enumerate(LAYERS) for part in parts}
FORBIDDEN = {"_networks": {"sklearn", "skorch"}, "_objectives": {"sklearn", "skorch"}}


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda p: str(p.relative_to(ROOT)))
def test_imports_point_down(path):
    parts = path.relative_to(ROOT.parent).with_suffix("").parts
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
            for name in node.names:
                package, part, *_ = f"{module}.{name.name}".split(".")
                assert package not in FORBIDDEN.get(parts[1], ())
                if package == "aetlearn" and part != parts[1]:
                    assert LEVELS[part] < LEVELS[parts[1]], f"{parts[1]} imports {part}"
