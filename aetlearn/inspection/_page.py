"""The report as HTML: the values that the templates lay out, and those that the script reads."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from ..plotting._base import is_named
from ._content import Mark
from ._drawings import MAP_SIDE, bars, colour, dots, map_labels, tree_parts
from ._formatting import shorten
from ._listing import as_json
from ._notes import notes
from ._stability import MIXED_BELOW
from ._summary import N_DUPLICATE_GROUPS, N_DUPLICATES_SHOWN, Summary

# The files in assets/, in the order in which they are joined.
STYLES = ("base", "overview", "examples", "explorer", "narrow", "print")
SCRIPTS = (
    "dom", "state", "search", "row", "list", "map", "labels", "table", "python", "edits", "start"
)  # fmt: skip
_MAX_NAME_LENGTH = 200


def render(summary: Summary, in_frame: bool) -> str:
    clusters = _clusters(summary)
    in_use = sorted((c for c in clusters if c["size"]), key=lambda c: -c["size"])
    script = "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    return _template().render(
        summary=summary,
        title=summary.title and shorten(summary.title, _MAX_NAME_LENGTH),
        in_frame=in_frame,
        all_clusters=clusters,
        clusters=in_use,
        copies=[
            (len(rows), rows[:N_DUPLICATES_SHOWN]) for rows in summary.copies[:N_DUPLICATE_GROUPS]
        ],
        n_copies=sum(len(rows) - 1 for rows in summary.copies),
        mixed_below=MIXED_BELOW,
        notes=list(notes(summary)),
        dots={c["position"]: dots(summary, c["position"]) for c in in_use},
        map_labels=map_labels(summary, {c["position"]: c["name"] for c in in_use}),
        branches=tree_parts(*summary.tree),
        style="\n".join(_asset(f"{name}.css") for name in STYLES),
        data=as_json(_script_data(summary, clusters)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=_percent, colour=colour, split_at=_split_at, split_path=_split_path, bars=bars
    )
    return environment.get_template("report.html.jinja")


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _clusters(summary: Summary) -> list[dict[str, Any]]:
    """The table's rows. A badge is the cluster's number, or its position if it has no number."""
    labels = summary.table.index.tolist()
    numbered = summary.table.index.dtype.kind in "iu"
    clusters = summary.table.astype(object).where(summary.table.notna(), None).to_dict("records")
    for position, (label, cluster) in enumerate(zip(labels, clusters, strict=True)):
        name, badge = shorten(cluster["name"], _MAX_NAME_LENGTH), label if numbered else position
        marks = summary.marks[position]
        cluster.update(
            position=position,
            badge=badge,
            literal=ascii(label if isinstance(label, int | str) else str(label)),
            name=name if is_named(badge if numbered else "", name) else "",
            caption=", ".join(mark.label for mark in marks[:3]) or f"Cluster {badge}",
            columns=[mark.name for mark in marks if mark.column is not None],
            nearest=int(summary.clusters.nearest[position]),
        )
    return clusters


def _script_data(summary: Summary, clusters: list[dict[str, Any]]) -> dict[str, Any]:
    listing, each_row = summary.listing, summary.clusters
    keys = "badge", "literal", "name", "caption", "size", "columns"
    # Stored edits belong to these clusters of these rows, whatever else the page shows.
    identity = [summary.edit_target, [(c["literal"], c["name"]) for c in clusters]]
    digest = hashlib.sha256(as_json(identity).encode() + summary.labels.tobytes())

    def rounded(values: np.ndarray, scale: int = 1000) -> list[Any]:
        return np.rint(scale * values).astype(int).tolist()

    return {
        "kind": summary.kind,
        "digest": digest.hexdigest()[:32],
        "editTarget": summary.edit_target,
        "clusters": [{key: c[key] for key in keys} for c in clusters],
        "comparisons": summary.comparisons,
        "idName": summary.id_name,
        "textColumns": summary.text_columns,
        "columns": listing.columns,
        "nSampled": len(summary.map_rows),
        # For each listed row:
        "records": listing.records,
        "odd": listing.odd,
        "row": listing.rows.tolist(),
        "cluster": summary.labels[listing.rows].tolist(),
        "runnerUp": each_row.runner_up[listing.rows].tolist(),
        "confidence": rounded(each_row.confidence[listing.rows]),
        "typicality": rounded(each_row.typicality[listing.rows], len(summary.labels) * 2),
        "points": rounded(summary.listed_points, MAP_SIDE),
    }


def _percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _split_path(name: str) -> list[str]:
    """Cut a file's name where a line may break."""
    return re.split(r"(?<=[/_])|(?=\.)", name)


def _split_at(text: str, marks: list[Mark]) -> list[str]:
    """Cut text into pieces of which every second is one of the phrases."""
    phrases = sorted((mark.name for mark in marks if mark.column is None), key=len, reverse=True)
    # Only scripts without spaces, which start at Thai, may match within a run of letters.
    patterns = [
        re.escape(phrase) if max(phrase) >= "\u0e00" else rf"(?<!\w){re.escape(phrase)}(?!\w)"
        for phrase in phrases
    ]
    return re.split(f"({'|'.join(patterns)})", text, flags=re.IGNORECASE) if patterns else [text]
