"""From format 3 to format 4: what a fit learned about a table or texts."""

from typing import Any


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    return state
