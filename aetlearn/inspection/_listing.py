"""The rows that the page's script can search and list: all, or as many as fit."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from ._content import Content, shorten
from ._tables import Table

# With the rest of the page this stays under 20 MB, and a browser reads it within a second.
_MAX_BYTES, _MAX_ROWS = 12_000_000, 100_000
_BYTES_OF_NUMBERS = 24  # a row's position, cluster, confidence and so on
# Texts are cut to the first length at which all rows fit, before any row is left out.
_TEXT_LENGTHS = (5000, 1000, 300)
_CHUNK_SIZE = 500


@dataclass(frozen=True)
class Listing:
    rows: np.ndarray
    columns: list[str]
    records: list[tuple[str, ...]]  # an id, a text or a thumbnail, and a value for each column
    cut_at: int | None  # the length beyond which some texts are cut

    @classmethod
    def of(cls, content: Content, context: Table, labels: np.ndarray, first: np.ndarray) -> Self:
        """After the rows ``first``, take from the clusters in turn, so small ones are complete."""
        order = np.random.RandomState(0).permutation(len(labels))
        order = order[np.argsort(rank_in_group(labels[order]), kind="stable")]
        order = np.concatenate([first, order[~np.isin(order, first)]])
        order = order[: min(_MAX_ROWS, content.max_listed or _MAX_ROWS)]
        for length in _TEXT_LENGTHS:
            listing = cls._fill(content, context, order, length)
            if len(listing.rows) == len(order) or content.kind == "images":
                break
        return listing

    @classmethod
    def _fill(cls, content: Content, context: Table, order: np.ndarray, length: int) -> Self:
        records: list[tuple[str, ...]] = []
        n_bytes, cut_at = 0, None
        for start in range(0, len(order), _CHUNK_SIZE):
            rows = order[start : start + _CHUNK_SIZE]
            bodies, cells = content.bodies(rows), content.cells(rows) + context.cells(rows, True)
            if content.kind != "images":
                cut_at = length if max(map(len, bodies)) > length else cut_at
                bodies = [shorten(body, length) for body in bodies]
            new = list(
                zip(content.ids(rows), bodies, *(values for _, values in cells), strict=True)
            )
            n_bytes += len(as_json(new).encode()) + _BYTES_OF_NUMBERS * len(rows)
            if n_bytes > _MAX_BYTES:
                break
            records += new
        return cls(order[: len(records)], [name for name, _ in cells], records, cut_at)


def as_json(value: object) -> str:
    """JSON that cannot end the script element around it, or open a comment there."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")


def rank_in_group(groups: np.ndarray) -> np.ndarray:
    """How many earlier elements have the same value."""
    order = np.argsort(groups, kind="stable")
    ranks = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks[np.argsort(order)]
