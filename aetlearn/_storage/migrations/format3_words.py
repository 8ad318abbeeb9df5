"""From format 3 to format 4: a vocabulary names the rules by which its texts are read.

Release 0.3 had none of them, and its models keep reading as they did.
"""

from typing import Any


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    spec = dict(state.get("spec") or {})
    if spec.get("vocabulary") is not None:
        spec = _without_rules(spec)
    if (table := spec.get("table")) is not None:
        encodings = [_without_rules(e) if "vocabulary" in e else e for e in table["encodings"]]
        spec["table"] = table | {"encodings": encodings}
    return state | {"spec": spec} if spec else state


def _without_rules(owner: dict[str, Any]) -> dict[str, Any]:
    return owner | {"vocabulary": owner["vocabulary"] | {"rules": []}}
