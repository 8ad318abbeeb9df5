"""A classifier's two lists: its doubtful labels, and the rows of no known class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .._estimators.classifier import DisCoderClassifier
from .._fitting.given_labels import are_rows_of_fit
from ._assignment import Assignment
from ._content import Content, Example, shorten
from ._tables import Table

_N_SHOWN, _MAX_CELLS, _MAX_LENGTH = 24, 8, 200  # on the page; the frames have all rows


@dataclass(frozen=True)
class LabelLists:
    """The frames are indexed by the position in X, and hold none of its values."""

    doubtful: pd.DataFrame | None  # None unless X holds the rows of the fit
    unknown: pd.DataFrame
    examples: dict[int, Example]  # of the first rows of each
    n_shown: int = _N_SHOWN

    @classmethod
    def of(cls, steps: Sequence[Any], assignment: Assignment, content: Content) -> Self | None:
        """None unless the last step is a classifier that has what the lists need."""
        if not steps or not isinstance(steps[-1], DisCoderClassifier) or assignment.scores is None:
            return None
        classifier, scores = steps[-1], assignment.scores
        rows = pd.DataFrame({"predicted": classifier.classes_[assignment.labels], "score": scores})
        rows = rows.rename_axis("row")
        given, confidence = classifier.given_labels_, classifier.label_confidence_
        doubtful, is_unknown = None, scores < 0
        if are_rows_of_fit(given, len(confidence), scores):
            is_unknown[given["row"]] = False
            labeled = rows.iloc[given["row"]].assign(
                label=given["label"], confidence=confidence[given["row"]]
            )
            doubtful = labeled[labeled["confidence"] < 1 / len(classifier.classes_)]
            doubtful = doubtful[["label", "confidence", "predicted"]].sort_values("confidence")
        unknown = rows[is_unknown].sort_values("score")
        firsts = [frame.index[:_N_SHOWN] for frame in (doubtful, unknown) if frame is not None]
        return cls(doubtful, unknown, _examples(content, np.concatenate(firsts), steps))


def _examples(content: Content, rows: np.ndarray, steps: Sequence[Any]) -> dict[int, Example]:
    """Named by position, since an index may repeat a column that the model ignores."""
    if not len(rows):
        return {}
    if isinstance(content, Table):
        cells = content.cells(rows, with_texts=True)
        shown = [(name, values) for name, values in cells if _is_read(name, steps)][:_MAX_CELLS]
        examples = [
            Example("", cells=[(name, shorten(values[i], _MAX_LENGTH)) for name, values in shown])
            for i in range(len(rows))
        ]
    else:
        examples = content.examples(rows, [[] for _ in rows])
    pairs = zip(rows.tolist(), examples, strict=True)
    return {row: replace(example, name=f"row {row}") for row, example in pairs}


def _is_read(name: str, steps: Sequence[Any]) -> bool:
    for position, step in enumerate(steps):
        weights = getattr(step, "column_weights_", {})
        kinds = getattr(step, "column_kinds_", {})
        ignored = {str(key) for key in kinds if kinds[key] == "ignore" or weights[key] == 0}
        # An earlier step may have renamed the columns, so any of them could be an ignored one.
        if name in ignored or (ignored and position):
            return False
    return True
