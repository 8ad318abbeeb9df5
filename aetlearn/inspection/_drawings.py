"""The geometry of the page's map, tree and timelines."""

from typing import NamedTuple

import numpy as np

from ..plotting._tree import tree_layout
from ._summary import Summary

MAP_SIDE = 1000  # as in the map's viewBox
_LABEL_RISE = 2.5  # in percent of the map, from a cluster's upper edge to its label's centre
_LEAVES_PER_PART = 8  # of the tree; a printed page can break only between parts


class MapLabel(NamedTuple):
    """At a place above its cluster, in percent. The page's script looks for a better one."""

    cluster: int
    x: float
    y: float
    text: str


class TreePart(NamedTuple):
    start: int
    leaves: list[int]
    path: str


def dots(summary: Summary, cluster: int) -> str:
    """An SVG path of strokes without length, which round caps turn into dots."""
    return "".join(f"M{x:.0f} {y:.0f}h.1" for x, y in MAP_SIDE * _own_points(summary, cluster))


def map_labels(summary: Summary, names: dict[int, str]) -> list[MapLabel]:
    """The name, or else the first keyword or column that no earlier label has."""
    labels, used = [], set[str]()
    for cluster, name in names.items():
        choices = [name] if name else [mark.label for mark in summary.marks[cluster]]
        used.add(text := min(choices, key=used.__contains__, default=""))
        x, y = 100 * _own_points(summary, cluster).T
        labels.append(MapLabel(cluster, np.median(x), np.quantile(y, 0.05) - _LABEL_RISE, text))
    return labels


def tree_parts(children: np.ndarray, distances: np.ndarray) -> list[TreePart]:
    """Each has a line for each of its leaves, is 100 wide, and has all links that cross it."""
    leaves, links = tree_layout(children, distances)
    scale = 98 / (np.max(distances, initial=0) or 1)
    links = links * [-scale, 1] + [100, 0.5]
    paths = ["M" + "L".join(f"{x:.1f} {y:.2f}" for x, y in link) for link in links]
    tops, bottoms = links[..., 1].min(1), links[..., 1].max(1)
    parts = []
    for start in range(0, len(leaves) if paths else 0, _LEAVES_PER_PART):
        end = start + _LEAVES_PER_PART
        crossing = np.flatnonzero((tops <= end) & (bottoms >= start))
        parts.append(TreePart(start, leaves[start:end], "".join(paths[i] for i in crossing)))
    return parts


def bars(counts: np.ndarray, is_drawn: np.ndarray) -> str:
    """An SVG path with a bar for some of the counts, one unit apart and 100 high at most."""
    heights = enumerate(100 * is_drawn * counts / max(1, counts.max()))
    return "".join(f"M{x}.1 100v-{height:.0f}h.8V100z" for x, height in heights if height)


def colour(cluster: int) -> str:
    """Hues a golden angle apart, at a lightness on which the theme's background is legible."""
    lightness = f"calc(var(--cluster-lightness) + {(0.03, -0.05, 0)[cluster % 3]})"
    return f"oklch({lightness} 0.14 {(255 + 137.5 * cluster) % 360:.0f})"


def _own_points(summary: Summary, cluster: int) -> np.ndarray:
    return summary.map_points[summary.labels[summary.map_rows] == cluster]
