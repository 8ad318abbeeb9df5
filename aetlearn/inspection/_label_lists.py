"""A classifier's two lists: its doubtful labels, and the rows of no known class."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from .._estimators.classifier import DisCoderClassifier
from .._fitting.given_labels import are_rows_of_fit
from ._assignment import Assignment

_N_SHOWN = 24  # on the page; the frames have all rows


@dataclass(frozen=True)
class LabelLists:
    """The frames are indexed by the position in X, and hold none of its values."""

    doubtful: pd.DataFrame | None  # None unless X holds the rows of the fit
    unknown: pd.DataFrame
    classes: pd.Index

    @classmethod
    def of(cls, estimator: Any, assignment: Assignment) -> Self | None:
        """None for anything but a calibrated ``DisCoderClassifier``."""
        scores, classes = assignment.scores, assignment.ids
        if not isinstance(estimator, DisCoderClassifier) or scores is None:
            return None
        rows = pd.DataFrame({"predicted": classes[assignment.labels], "score": scores})
        rows = rows.rename_axis("row")
        given, confidence = estimator.given_labels_, estimator.label_confidence_
        doubtful, is_unknown = None, scores < 0
        if are_rows_of_fit(given, len(confidence), scores):
            is_unknown[given["row"]] = False
            labeled = rows.iloc[given["row"]].assign(
                label=given["label"], confidence=confidence[given["row"]]
            )
            doubtful = labeled[labeled["confidence"] < 1 / len(classes)]
            doubtful = doubtful[["label", "confidence", "predicted"]].sort_values("confidence")
        return cls(doubtful, rows[is_unknown].sort_values("score"), classes)

    @property
    def shown_doubtful(self) -> dict[int, tuple[int, float]]:
        """For each row, its label's position in ``classes`` and the confidence in it."""
        if self.doubtful is None:
            return {}
        shown = self.doubtful.head(_N_SHOWN).itertuples()
        return {row.Index: (self.classes.get_loc(row.label), row.confidence) for row in shown}

    @property
    def shown_unknown(self) -> list[int]:
        return self.unknown.index[:_N_SHOWN].tolist()
