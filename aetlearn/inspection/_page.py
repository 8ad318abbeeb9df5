"""The report as HTML: the values and the geometry that the template lays out."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np

from ..plotting._base import is_named
from ..plotting._tree import tree_layout
from ._content import Mark, shorten
from ._listing import as_json
from ._stability import MIXED_BELOW
from ._summary import N_DUPLICATE_GROUPS, N_DUPLICATES_SHOWN, Summary

# The map's side in pixels on a laptop and on a phone, to leave out labels that would overlap.
_MAP_SIDES = {"wide": 520, "narrow": 300}
_MAP_MARGIN, _BADGE = 0.04, (32, 24)
_MAX_LABEL_LENGTH, _MAX_NAME_LENGTH = 24, 200


class _Pin(NamedTuple):
    """A cluster's label on the map."""

    cluster: int
    x: float
    y: float
    text: str
    screen: str


def render(summary: Summary, in_frame: bool) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=_percent, colour=_colour, split_at=_split_at, width=_width, bars=_bars
    )
    clusters = _clusters(summary)
    in_use = sorted((c for c in clusters if c["size"]), key=lambda c: -c["size"])
    script = _asset("report.js")
    return environment.get_template("report.html.jinja").render(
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
        dots={c["position"]: _dots(summary, c["position"]) for c in in_use},
        pins=_pins(summary, in_use),
        **_tree(*summary.tree),
        data=as_json(_script_data(summary, clusters)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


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
            nearest=int(summary.clusters.nearest[position]),
        )
    return clusters


def _script_data(summary: Summary, clusters: list[dict[str, Any]]) -> dict[str, Any]:
    listing, each_row = summary.listing, summary.clusters
    places = {row: place for place, row in enumerate(listing.rows.tolist())}

    def thousandths(values: np.ndarray) -> list[Any]:
        return np.rint(1000 * values).astype(int).tolist()

    return {
        "kind": summary.kind,
        "editTarget": summary.edit_target,
        "clusters": [
            {key: c[key] for key in ("badge", "literal", "name", "caption", "size")}
            for c in clusters
        ],
        "columns": listing.columns,
        "records": listing.records,
        "row": listing.rows.tolist(),
        "cluster": summary.labels[listing.rows].tolist(),
        "runnerUp": each_row.runner_up[listing.rows].tolist(),
        "confidence": thousandths(each_row.confidence[listing.rows]),
        "typicality": thousandths(each_row.typicality[listing.rows]),
        "map": {
            "points": thousandths(summary.map_points),
            "cluster": summary.labels[summary.map_rows].tolist(),
            "record": [places.get(row, -1) for row in summary.map_rows.tolist()],
        },
    }


def _own_points(summary: Summary, cluster: int) -> np.ndarray:
    return summary.map_points[summary.labels[summary.map_rows] == cluster]


def _dots(summary: Summary, cluster: int) -> str:
    """An SVG path of strokes without length, which round caps turn into dots."""
    return "".join(f"M{x:.0f} {y:.0f}h.1" for x, y in 1000 * _own_points(summary, cluster))


def _pins(summary: Summary, clusters: list[dict[str, Any]]) -> list[_Pin]:
    """A label on each cluster, in the given order, on the screens where there is room.

    It is the name, or else the first keyword or column that no earlier label has.
    """
    pins: list[_Pin] = []
    boxes: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {s: [] for s in _MAP_SIDES}
    for cluster, name in ((c["position"], c["name"]) for c in clusters):
        labels = [name] if name else [mark.label for mark in summary.marks[cluster]]
        labels = [shorten(label, _MAX_LABEL_LENGTH) for label in labels]
        text = min(labels, key={pin.text for pin in pins}.__contains__, default="")
        # The sizes follow report.css. On a phone, or without room, only the number is shown.
        wide = (76, 46) if summary.kind == "images" else (44 + _width(text), 24)
        own = _own_points(summary, cluster)
        central_first = own[abs(own - np.median(own, axis=0)).sum(1).argsort()]
        tries = [("wide", wide, text), ("wide", _BADGE, ""), ("narrow", _BADGE, "")]
        for screen, size, label in tries[:: 2 if summary.kind == "images" else 1]:
            if pins and (pins[-1].cluster, pins[-1].screen) == (cluster, screen):
                continue
            half = np.array(size) / 2 / _MAP_SIDES[screen]
            places = central_first.clip(half - _MAP_MARGIN, 1 - half + _MAP_MARGIN)
            for at, other_half in boxes[screen]:
                places = places[(abs(places - at) >= half + other_half).any(1)]
            if len(places):
                boxes[screen].append((places[0], half))
                x, y = 100 * places[0]
                pins.append(_Pin(cluster, x, y, label, screen))
    return pins


def _tree(children: np.ndarray, distances: np.ndarray) -> dict[str, Any]:
    leaves, links = tree_layout(children, distances)
    scale = 98 / (np.max(distances, initial=0) or 1)
    corners = [[f"{100 - scale * x:.1f} {y + 0.5:.2f}" for x, y in link] for link in links]
    return {"leaves": leaves, "links": "".join("M" + "L".join(own) for own in corners)}


def _bars(counts: np.ndarray) -> str:
    """An SVG path with a bar for each count, one unit apart and 100 high at most."""
    heights = enumerate(100 * counts / max(1, counts.max()))
    return "".join(f"M{x}.1 100v-{height:.0f}h.8V100z" for x, height in heights if height)


def _width(text: str) -> int:
    """Approximate, in pixels. The page cuts a label that turns out wider in the reader's font."""
    return sum(13 if c >= "\u2e80" else 10 if c.isupper() or c in "mw" else 7 for c in text)


def _percent(share: float) -> str:
    return "<0.1%" if share < 0.001 else f"{share:.1%}"


def _colour(cluster: int) -> str:
    """Hues a golden angle apart, all dark enough to carry white digits."""
    return f"oklch({(0.56, 0.47, 0.6)[cluster % 3]} 0.14 {(255 + 137.5 * cluster) % 360:.0f})"


def _split_at(text: str, marks: list[Mark]) -> list[str]:
    """Cut text into pieces of which every second is one of the phrases."""
    phrases = sorted((mark.name for mark in marks if mark.column is None), key=len, reverse=True)
    # Only scripts without spaces, which start at Thai, may match within a run of letters.
    patterns = [
        re.escape(phrase) if max(phrase) >= "\u0e00" else rf"(?<!\w){re.escape(phrase)}(?!\w)"
        for phrase in phrases
    ]
    return re.split(f"({'|'.join(patterns)})", text, flags=re.IGNORECASE) if patterns else [text]
