"""The report as HTML: the values and the geometry that the template lays out."""

import re
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd

from ..plotting._tree import tree_layout
from ._clusters import Chosen
from ._content import Example, Mark, shorten
from ._images import n_repeated
from ._map import embed

# The map's side in pixels on a laptop and on a phone, to leave out labels that would overlap.
_MAP_SIDES = {"wide": 520, "narrow": 300}
_MAP_MARGIN = 0.04
_LONGEST_MAP_LABEL = 24


class _Pin(NamedTuple):
    cluster: int
    x: float
    y: float
    text: str
    screen: str


@dataclass
class Page:
    kind: str
    table: pd.DataFrame
    marks: list[list[Mark]]
    chosen: Chosen
    examples: dict[int, Example]
    children: np.ndarray
    distances: np.ndarray
    map_vectors: np.ndarray
    map_labels: np.ndarray

    def render(self, in_frame: bool) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(
                lambda name: files(__package__).joinpath(name).read_text(encoding="utf-8")
            ),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(
            percent=_percent, colour=_colour, split_at=_split_at, width=_width
        )
        by_size = self.table.sort_values("size", ascending=False, kind="stable")
        in_use = by_size[by_size["size"] > 0]
        clusters = in_use.reset_index().astype(object).replace({pd.NA: None}).to_dict("records")
        n_in_table, n_in_tree = n_repeated(len(clusters))
        return environment.get_template("report.html.jinja").render(
            in_frame=in_frame,
            kind=self.kind,
            n_rows=int(in_use["size"].sum()),
            clusters=clusters,
            empty=by_size.index[by_size["size"] == 0].tolist(),
            marks=self.marks,
            chosen=self.chosen,
            examples=self.examples,
            n_in_table=n_in_table,
            n_in_tree=n_in_tree,
            n_points=len(self.map_labels),
            dots={cluster: self._dots(cluster) for cluster in in_use.index},
            pins=self._pins(in_use.index.tolist()),
            **self._tree(),
        )

    @cached_property
    def _points(self) -> np.ndarray:
        """Left until the page is wanted, since the table does not need it."""
        return embed(self.map_vectors)

    def _dots(self, cluster: int) -> str:
        """An SVG path of strokes without length, which round caps turn into dots."""
        points = 1000 * self._points[self.map_labels == cluster]
        return "".join(f"M{x:.0f} {y:.0f}h.1" for x, y in points)

    def _pins(self, clusters: list[int]) -> list[_Pin]:
        """A label on each cluster, in the given order, on the screens where there is room.

        It is the first keyword or column that no earlier label has.
        """
        pins: list[_Pin] = []
        boxes: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {s: [] for s in _MAP_SIDES}
        for cluster in clusters:
            names = [shorten(mark.label, _LONGEST_MAP_LABEL) for mark in self.marks[cluster]]
            text = min(names, key={pin.text for pin in pins}.__contains__, default="")
            # As the style sheet draws it: a phone shows the number alone.
            wide = (76, 46) if self.kind == "images" else (44 + _width(text), 24)
            own = self._points[self.map_labels == cluster]
            central_first = own[abs(own - np.median(own, axis=0)).sum(1).argsort()]
            for screen, size in {"wide": wide, "narrow": (32, 24)}.items():
                half = np.array(size) / 2 / _MAP_SIDES[screen]
                places = central_first.clip(half - _MAP_MARGIN, 1 - half + _MAP_MARGIN)
                for at, other_half in boxes[screen]:
                    places = places[(abs(places - at) >= half + other_half).any(1)]
                if len(places):
                    boxes[screen].append((places[0], half))
                    x, y = 100 * places[0]
                    pins.append(_Pin(cluster, x, y, text if screen == "wide" else "", screen))
        return pins

    def _tree(self) -> dict[str, Any]:
        leaves, links = tree_layout(self.children, self.distances)
        scale = 98 / (np.max(self.distances, initial=0) or 1)
        corners = [[f"{100 - scale * x:.1f} {y + 0.5:.2f}" for x, y in link] for link in links]
        return {"leaves": leaves, "links": "".join("M" + "L".join(own) for own in corners)}


def _width(text: str) -> int:
    """In pixels, about. The page cuts a label that turns out wider in the reader's font."""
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
