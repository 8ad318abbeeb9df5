"""From format 3 to format 4: a clusterer's stored centroids."""

from typing import Any


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    return state
