"""Everything that a report says, as data. The page only lays it out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ._assignment import Assignment, EditTarget
from ._clusters import Chosen, Clusters
from ._content import Content, Example, Mark, shorten
from ._context import Timeline
from ._copies import originals
from ._geometry import Geometry
from ._listing import Listing, rank_in_group
from ._map import embed, rows_for_map
from ._stability import MIXED_BELOW
from ._tables import Table

# So many copies of a row enter a sample. More would be one another's only neighbours.
_MOST_COPIES_SAMPLED = 5
N_COPY_GROUPS, N_COPIES_SHOWN = 20, 4
_CONTEXT_IN_EXAMPLES, _LONGEST_CONTEXT = 4, 80


@dataclass
class Summary:
    title: str | None
    kind: str
    table: pd.DataFrame
    rows: pd.DataFrame
    copies: list[np.ndarray]
    # From here on, a cluster is its position in ``table``.
    labels: np.ndarray
    clusters: Clusters
    marks: list[list[Mark]]
    versus_nearest: list[list[Mark]]
    context: list[list[Mark]]
    timeline: Timeline | None
    tree: tuple[np.ndarray, np.ndarray]
    chosen: Chosen
    examples: dict[int, Example]
    listing: Listing
    map_rows: np.ndarray
    map_vectors: np.ndarray
    has_probabilities: bool
    sees_the_model: bool
    edit_target: EditTarget

    @cached_property
    def map_points(self) -> np.ndarray:
        """Left until the page is wanted, since the tables do not need it."""
        return embed(self.map_vectors)

    @classmethod
    def of(
        cls,
        assignment: Assignment,
        content: Content,
        model_input: Content,
        context: Table,
        title: str | None,
    ) -> Self:
        labels, n_clusters = assignment.labels, len(assignment.ids)
        original = originals(content, labels)
        usable = np.flatnonzero(
            rank_in_group(original * n_clusters + labels) < _MOST_COPIES_SAMPLED
        )
        geometry = Geometry.of(model_input, labels, n_clusters, usable)
        clusters = Clusters.of(assignment, geometry, learned_view=not model_input.has_own_units)
        marks, versus_nearest = content.marks(labels, clusters.nearest)
        profiles = context.profiles(labels, n_clusters)
        chosen, copies = clusters.choose_examples(content, original), _groups_of_copies(original)

        shown = chosen.rows() + [
            r for rows in copies[:N_COPY_GROUPS] for r in rows[:N_COPIES_SHOWN]
        ]
        map_rows = rows_for_map(labels, usable)
        table = _table(assignment, clusters, chosen, marks, versus_nearest)
        # Words or pixels alone may not show what plain labels were made from.
        sees_the_model = assignment.log_p is not None or model_input.kind == "rows"
        table["mixed"] &= sees_the_model
        if context.names:
            table["context"] = _spelled(profiles)
        return cls(
            title=title,
            kind=content.kind,
            table=table,
            rows=_rows(assignment, clusters, context.frame, content.index),
            copies=copies,
            labels=labels,
            clusters=clusters,
            marks=marks,
            versus_nearest=versus_nearest,
            context=profiles,
            timeline=Timeline.of(context, labels, n_clusters),
            tree=assignment.tree or geometry.tree(),
            chosen=chosen,
            examples=_examples(content, context, np.unique(shown), labels, marks),
            listing=Listing.of(content, context, labels, first=map_rows),
            map_rows=map_rows,
            map_vectors=geometry.beside_outputs(map_rows, assignment.log_p),
            has_probabilities=assignment.log_p is not None,
            sees_the_model=sees_the_model,
            edit_target=assignment.edit_target,
        )


def _table(
    assignment: Assignment,
    clusters: Clusters,
    chosen: Chosen,
    marks: list[list[Mark]],
    versus_nearest: list[list[Mark]],
) -> pd.DataFrame:
    sizes = np.array([len(rows) for rows in clusters.members])
    columns = {
        "name": assignment.names,
        "size": sizes,
        "share": sizes / sizes.sum(),
        "confidence": clusters.means(clusters.confidence),
        "stability": clusters.stability,
        "mixed": clusters.stability < MIXED_BELOW,
        "tightness": clusters.means(clusters.typicality),
        "nearest": _labels_at(assignment.ids, clusters.nearest),
        "marks": _spelled(marks),
        "versus_nearest": _spelled(versus_nearest),
        "typical_rows": [list(rows) for rows in chosen.typical],
        "borderline_rows": [list(rows) for rows in chosen.borderline],
    }
    return pd.DataFrame(columns, index=assignment.ids)


def _rows(
    assignment: Assignment, clusters: Clusters, context: pd.DataFrame, index: pd.Index | None
) -> pd.DataFrame:
    columns = {
        "cluster": assignment.ids[assignment.labels],
        "name": np.array(assignment.names, dtype=object)[assignment.labels],
        "confidence": clusters.confidence,
        "runner_up": _labels_at(assignment.ids, clusters.runner_up),
        "typicality": clusters.typicality,
    }
    context = context.reset_index(drop=True)
    context.columns = [f"context_{name}" if name in columns else name for name in context.columns]
    rows = pd.concat([pd.DataFrame(columns), context], axis=1)
    return rows if index is None else rows.set_axis(index)


def _labels_at(ids: pd.Index, positions: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The position -1 gives a missing value."""
    labels = pd.array(ids.tolist(), dtype="Int64" if ids.dtype.kind in "iu" else object)
    return labels.take(positions, allow_fill=True)


def _spelled(marks: list[list[Mark]]) -> list[list[str]]:
    return [[str(mark) for mark in own] for own in marks]


def _groups_of_copies(original: np.ndarray) -> list[np.ndarray]:
    """The largest first."""
    rows = np.flatnonzero(np.bincount(original)[original] > 1)
    rows = rows[np.argsort(original[rows], kind="stable")]
    groups = np.split(rows, 1 + np.flatnonzero(np.diff(original[rows]))) if len(rows) else []
    return sorted(groups, key=lambda group: (-len(group), group[0]))


def _examples(
    content: Content, context: Table, rows: np.ndarray, labels: np.ndarray, marks: list[list[Mark]]
) -> dict[int, Example]:
    examples = content.examples(rows, [marks[cluster] for cluster in labels[rows]])
    cells = [
        (name, [shorten(value, _LONGEST_CONTEXT) for value in values])
        for name, values in context.cells(rows, with_texts=True)[:_CONTEXT_IN_EXAMPLES]
    ]
    return {
        int(row): replace(example, context=[(name, values[i]) for name, values in cells])
        for i, (row, example) in enumerate(zip(rows, examples, strict=True))
    }
