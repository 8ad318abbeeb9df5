"""The rows that the page's script can search and list: all, or as many as fit."""

import json
from dataclasses import dataclass
from typing import Self

import numpy as np

from ._content import Content
from ._formatting import shorten
from ._tables import Table

# With the rest of the page this stays under 20 MB, and a browser reads it within a second.
_MAX_BYTES, _MAX_ROWS = 12_000_000, 100_000
_BYTES_OF_NUMBERS = 36  # a row's position, cluster, confidence and so on
# Texts are cut to the first length at which all rows fit, before any row is left out.
_TEXT_LENGTHS = (5000, 1000, 300)
_CHUNK_SIZE = 500


@dataclass(frozen=True)
class Listing:
    rows: np.ndarray
    columns: list[str]
    records: list[tuple[str, ...]]  # an id, a text or a thumbnail, and a value for each column
    odd: list[dict[int, str]]  # for each record, what is usual in the columns where it is odd
    cut_at: int | None  # the length beyond which some texts are cut

    @classmethod
    def of(cls, content: Content, context: Table, labels: np.ndarray, first: np.ndarray) -> Self:
        """After the rows ``first``, take from the clusters in turn, so small ones are complete."""
        order = np.random.RandomState(0).permutation(len(labels))
        order = order[np.argsort(rank_in_group(labels[order]), kind="stable")]
        order = np.concatenate([first, order[~np.isin(order, first)]])
        order = order[: min(_MAX_ROWS, content.max_listed or _MAX_ROWS)]
        odd = content.odd_cells(order, labels)
        for length in _TEXT_LENGTHS:
            listing = cls._fill(content, context, order, odd, length)
            if len(listing.rows) == len(order) or listing.longest(content) <= _TEXT_LENGTHS[-1]:
                break
        return listing

    @classmethod
    def _fill(
        cls,
        content: Content,
        context: Table,
        order: np.ndarray,
        odd: list[dict[int, str]],
        length: int,
    ) -> Self:
        records: list[tuple[str, ...]] = []
        n_bytes, cut_at = 0, None
        for start in range(0, len(order), _CHUNK_SIZE):
            rows = order[start : start + _CHUNK_SIZE]
            cells = content.cells(rows) + context.cells(rows, with_texts=True)
            fields = [content.bodies(rows), *(values for _, values in cells)]
            for i in range(_first_text(content), len(fields)):
                cut_at = length if max(map(len, fields[i])) > length else cut_at
                fields[i] = [shorten(text, length) for text in fields[i]]
            new = list(zip(content.ids(rows), *fields, strict=True))
            chunk = as_json([new, odd[start : start + _CHUNK_SIZE]])
            n_bytes += len(chunk.encode()) + _BYTES_OF_NUMBERS * len(rows)
            if n_bytes > _MAX_BYTES:
                break
            records += new
        columns = [name for name, _ in cells]
        return cls(order[: len(records)], columns, records, odd[: len(records)], cut_at)

    def longest(self, content: Content) -> float:
        """The length of the longest text. Without any record, that is not known."""
        texts = (text for record in self.records for text in record[1 + _first_text(content) :])
        return max(map(len, texts), default=0) if self.records else np.inf


def _first_text(content: Content) -> int:
    """A row's first field is its text, or else a thumbnail, which must not be cut."""
    return 1 if content.kind == "images" else 0


def as_json(value: object) -> str:
    """JSON that cannot end the script element around it, or open a comment there."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", r"\u003c")


def rank_in_group(groups: np.ndarray) -> np.ndarray:
    """How many earlier elements have the same value."""
    order = np.argsort(groups, kind="stable")
    ranks = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks[np.argsort(order)]
