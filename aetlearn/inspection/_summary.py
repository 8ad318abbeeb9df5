"""All that a report contains, as data. The page only lays it out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ._assignment import Assignment, EditTarget
from ._clusters import Chosen, Clusters
from ._comparisons import Comparison, comparisons
from ._content import Cell, Content, Example, Mark, stratified_sample
from ._dependence import sole_explanations
from ._duplicates import find_originals
from ._embedding import Embedding
from ._formatting import shorten
from ._label_lists import LabelLists
from ._listing import Listing, rank_in_group
from ._map import MIN_MAP_POINTS_PER_CLUSTER, N_MAP_POINTS, anchors, embed, spread
from ._tables import Table
from ._timeline import Timeline

# The sample for the measures. A larger one sharpens them a little, and costs time in proportion.
_N_SAMPLED, _MIN_SAMPLED_PER_CLUSTER = 6000, 10
_MAX_DUPLICATES_SAMPLED = 5  # of one row; more would be one another's only neighbours
N_DUPLICATE_GROUPS, N_DUPLICATES_SHOWN = 20, 4
_CONTEXT_IN_EXAMPLES, _MAX_CONTEXT_LENGTH = 4, 80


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
    comparisons: list[Comparison]
    timeline: Timeline | None
    tree: tuple[np.ndarray, np.ndarray]
    chosen: Chosen
    examples: dict[int, Example]
    listing: Listing
    id_name: str
    map_rows: np.ndarray
    map_vectors: np.ndarray
    map_anchors: np.ndarray  # for each listed row, its nearest in ``map_rows``
    has_probabilities: bool
    sees_the_model: bool  # whether its probabilities or its vectors are known
    edit_target: EditTarget
    levels: tuple[int, ...]
    label_lists: LabelLists | None  # only for a classifier
    # Only for a table:
    sole_explanations: list[str]  # the columns that each give the clusters alone
    text_columns: list[str]
    identifiers: list[str]  # the columns in which copies may differ
    n_columns_unlisted: int
    is_raw_table: bool

    @cached_property
    def map_points(self) -> np.ndarray:
        """Computed lazily, since only the page needs it."""
        return embed(self.map_vectors)

    @property
    def listed_points(self) -> np.ndarray:
        """The place of each listed row on the map. The map's own rows are listed first."""
        points = spread(self.map_points[self.map_anchors])
        points[: len(self.map_rows)] = self.map_points[: len(points)]
        return points.clip(0, 1)

    @classmethod
    def of(
        cls,
        assignment: Assignment,
        content: Content,
        model_input: Content,
        points: np.ndarray,
        context: Table,
        label_lists: LabelLists | None,
        title: str | None,
    ) -> Self:
        labels, n_clusters = assignment.labels, len(assignment.ids)
        originals = find_originals(content, labels)
        ranks = rank_in_group(originals * n_clusters + labels)
        usable = np.flatnonzero(ranks < _MAX_DUPLICATES_SAMPLED)
        sample = stratified_sample(labels, usable, _N_SAMPLED, _MIN_SAMPLED_PER_CLUSTER)
        embedding = Embedding(points, labels, sample, n_clusters)
        clusters = Clusters.of(assignment, embedding, model_input)
        marks, versus_nearest = content.marks(labels, clusters.nearest)
        profiles = context.profiles(labels, n_clusters)
        chosen, copies = clusters.choose_examples(content, originals), _duplicate_groups(originals)

        shown = chosen.rows() + [
            r for rows in copies[:N_DUPLICATE_GROUPS] for r in rows[:N_DUPLICATES_SHOWN]
        ]
        if label_lists:
            shown += [*label_lists.shown_doubtful, *label_lists.shown_unknown]
        map_rows = stratified_sample(labels, usable, N_MAP_POINTS, MIN_MAP_POINTS_PER_CLUSTER)
        table = _table(assignment, clusters, chosen, marks, versus_nearest)
        # Words or pixels alone may not show what plain labels were made from.
        sees_the_model = assignment.log_p is not None or model_input.kind == "rows"
        table["mixed"] &= sees_the_model
        if context.names:
            table["context"] = _as_strings(profiles)
        timeline = Timeline.of(context, labels, n_clusters)
        listing = Listing.of(content, context, labels, first=map_rows)
        raw = content if isinstance(content, Table) else Table(pd.DataFrame())
        return cls(
            title=title,
            kind=content.kind,
            table=table,
            rows=_rows(assignment, clusters, context.frame, content),
            copies=copies,
            labels=labels,
            clusters=clusters,
            marks=marks,
            versus_nearest=versus_nearest,
            context=profiles,
            comparisons=comparisons(context, timeline, labels, n_clusters),
            timeline=timeline,
            tree=assignment.tree or embedding.tree(),
            chosen=chosen,
            examples=_examples(content, context, np.unique(shown), labels, marks, chosen),
            listing=listing,
            id_name=content.id_name,
            map_rows=map_rows,
            map_vectors=embedding.with_logits(map_rows, assignment.log_p),
            map_anchors=anchors(points, labels, map_rows, listing.rows),
            has_probabilities=assignment.log_p is not None,
            sees_the_model=sees_the_model,
            edit_target=assignment.edit_target,
            levels=assignment.levels,
            label_lists=label_lists,
            sole_explanations=_sole_explanations(raw, labels),
            text_columns=[raw.names[position] for position in raw.texts],
            identifiers=[raw.names[position] for position in raw.identifiers],
            n_columns_unlisted=len(raw.names) - raw.as_columns().shape[1],
            is_raw_table=model_input.is_raw_table,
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
        "mixed": clusters.is_mixed,
        "tightness": clusters.means(clusters.typicality),
        "nearest": _labels_at(assignment.ids, clusters.nearest),
        "marks": _as_strings(marks),
        "versus_nearest": _as_strings(versus_nearest),
        "typical_rows": [list(rows) for rows in chosen.typical],
        "borderline_rows": [list(rows) for rows in chosen.borderline],
    }
    table = pd.DataFrame(columns, index=assignment.ids)
    if assignment.shares_at_fit is not None:
        table.insert(table.columns.get_loc("share") + 1, "share_at_fit", assignment.shares_at_fit)
    return table


def _rows(
    assignment: Assignment, clusters: Clusters, context: pd.DataFrame, content: Content
) -> pd.DataFrame:
    columns = {
        "cluster": assignment.ids[assignment.labels],
        "name": np.array(assignment.names, dtype=object)[assignment.labels],
        "confidence": clusters.confidence,
        "runner_up": _labels_at(assignment.ids, clusters.runner_up),
        "typicality": clusters.typicality,
    }
    context = context.rename(columns={name: f"context_{name}" for name in columns})
    rows = pd.concat([pd.DataFrame(columns), context], axis=1)
    shown = content.as_columns()
    is_new = [not (name in rows and _are_equal(rows[name], own)) for name, own in shown.items()]
    shown = shown.loc[:, is_new].rename(columns={name: f"X_{name}" for name in rows})
    rows = pd.concat([rows, shown], axis=1) if shown.shape[1] else rows
    return rows if content.index is None else rows.set_axis(content.index)


def _are_equal(one: pd.Series, other: pd.Series) -> bool:
    return one.astype(object).fillna("").equals(other.astype(object).fillna(""))


def _sole_explanations(table: Table, labels: np.ndarray) -> list[str]:
    """Nothing where the table has one column, or is an embedding."""
    if table.is_abridged or len(table.kinds) < 2:
        return []
    return [table.names[position] for position in sole_explanations(table.columns, labels)]


def _labels_at(ids: pd.Index, positions: np.ndarray) -> pd.api.extensions.ExtensionArray:
    """The position -1 gives a missing value."""
    labels = pd.array(ids.tolist(), dtype="Int64" if ids.dtype.kind in "iu" else object)
    return labels.take(positions, allow_fill=True)


def _as_strings(marks: list[list[Mark]]) -> list[list[str]]:
    return [[str(mark) for mark in own] for own in marks]


def _duplicate_groups(original: np.ndarray) -> list[np.ndarray]:
    """The rows of each group of duplicates, the largest group first."""
    rows = np.flatnonzero(np.bincount(original)[original] > 1)
    rows = rows[np.argsort(original[rows], kind="stable")]
    groups = np.split(rows, 1 + np.flatnonzero(np.diff(original[rows]))) if len(rows) else []
    return sorted(groups, key=lambda group: (-len(group), group[0]))


def _examples(
    content: Content,
    context: Table,
    rows: np.ndarray,
    labels: np.ndarray,
    marks: list[list[Mark]],
    chosen: Chosen,
) -> dict[int, Example]:
    examples = content.examples(rows, labels, marks, chosen.least_typical)
    cells = [
        (name, [shorten(value, _MAX_CONTEXT_LENGTH) for value in values])
        for name, values in context.cells(rows, with_texts=True)[:_CONTEXT_IN_EXAMPLES]
    ]
    return {
        int(row): replace(example, context=[Cell(name, values[i]) for name, values in cells])
        for i, (row, example) in enumerate(zip(rows, examples, strict=True))
    }
