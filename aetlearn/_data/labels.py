"""Validating the labels of a classifier."""

import warnings
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .frames import as_frame, is_missing, objects_in
from .spelling import usual_spellings

# Typed, so that an array filled with it suits torch's losses where NumPy's default is int32.
UNLABELED = np.int64(-1)


def split_labels(
    y: Any, n_rows: int, name: str, allow_unlabeled: bool, argument: str = "y"
) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows have a label, and those labels."""
    if y is None:
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")
    _refuse_several_labels(y, argument)
    y = _as_column(y)
    if len(y) != n_rows:
        raise ValueError(
            f"X has {n_rows} rows but {argument} has {len(y)}: inconsistent numbers of samples."
        )
    labeled = ~_missing(y)
    if allow_unlabeled:
        labeled[labeled] = ~_marked(y[labeled], not labeled.all(), argument)
    elif not labeled.all():
        raise ValueError(
            f"Input y contains NaN, None or pd.NA in row {labeled.argmin()}, but {name} needs a "
            "label in each row. Leave such rows out, or use DisCoderClassifier."
        )
    labels = _typed(y[labeled], argument)
    if labeled.any():
        assert_all_finite(labels, input_name=argument)
        with warnings.catch_warnings():
            if not labeled.all():  # one or two labels a class are then no sign of a regression
                warnings.filterwarnings("ignore", "The number of unique classes")
            check_classification_targets(labels)
        if argument != "seeds":
            _refuse_several_spellings(labels, argument)
    return labeled, labels


def find_classes(labels: np.ndarray, declared: Any) -> np.ndarray:
    classes = np.unique(labels if declared is None else declared)
    if len(classes) < 2:
        message = f"A classifier needs two classes or more, but got 1 class: {classes.tolist()}."
        if classes.dtype.kind in "if":
            message += (
                " For DisCoderClassifier -1 marks an unlabelled row and is no class, so pass "
                "the classes -1 and 1 as 0 and 1."
            )
        raise ValueError(message)
    return classes


def class_numbers(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    if len(unknown := np.setdiff1d(labels, classes)):
        raise ValueError(
            f"y holds the classes {unknown.tolist()}, which are not among classes_="
            f"{classes.tolist()}. Pass all classes to the first call of partial_fit."
        )
    return np.searchsorted(classes, labels).astype(np.int64)


def _refuse_several_labels(y: Any, argument: str) -> None:
    labels = objects_in(y)
    if isinstance(y, list | tuple) and all(np.shape(label) == (1,) for label in labels):
        return  # a column vector
    for row, label in enumerate(labels):
        if isinstance(label, list | tuple | set | frozenset) or getattr(label, "ndim", 0) > 0:
            raise ValueError(
                f"{argument} must have one label in each row, but row {row} has {label!r:.60}. "
                "Keep one of them, or fit a model for each tag."
            )


def _refuse_several_spellings(labels: np.ndarray, argument: str) -> None:
    """Unlike seeds they are not merged, since any metric compares predictions with y as it is."""
    for label, usual in usual_spellings(labels).items():
        if label != usual:
            raise ValueError(
                f"{argument} holds both {usual!r} and {label!r}, which differ only in case or "
                "spaces. Spell them alike, or rename one if they are different."
            )


def _as_column(y: Any) -> np.ndarray:
    # As objects, or NumPy would turn the -1 among strings into a string, and integers beside a
    # missing value into floats.
    if isinstance(y, list | tuple):
        if any(isinstance(label, str) or is_missing(label) for label in y):
            y = np.array(y, dtype=object)
    elif np.ma.is_masked(y) or (isinstance(y, np.ndarray) and y.dtype.kind == "T"):
        y = np.array(y.tolist(), dtype=object)
    elif hasattr(y, "isna") and (y.ndim > 1 or not isinstance(y.dtype, np.dtype)):
        y = np.asarray(y.astype(object))
    elif (frame := as_frame(y)) is not None and any(frame.null_count().row(0)):
        rows = np.array(frame.rows(), dtype=object)
        y = rows if hasattr(y, "columns") else rows[:, 0]
    y = check_array(y, ensure_2d=False, dtype=None, ensure_all_finite=False, input_name="y")
    return column_or_1d(y, warn=True)


def _missing(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "O":
        return np.array([is_missing(label) for label in y])
    return np.isnan(y) if y.dtype.kind in "fmM" else np.zeros(len(y), dtype=bool)


def _marked(y: np.ndarray, beside_missing: bool, argument: str) -> np.ndarray:
    """Which labels are -1. Raise or warn if a dtype conversion has mangled that marker."""
    if y.dtype.kind in "OU":
        if (y == "-1").any() or (y.dtype == "U1" and (y == "-").any()):
            raise ValueError(
                f'{argument} holds the string "-1", or "-" where it was cut short. Mark unlabelled '
                "rows with None or the integer -1, in an array of dtype object."
            )
        for text in ("nan", "NaN", "<NA>", "None", "-1.0", ""):
            # "None" is also a usual class. As a mangled marker, it would be on most rows.
            if (y == text).sum() > (len(y) / 2 if text == "None" else 0):
                warnings.warn(
                    f"{argument} holds the string {text!r}, which is taken as a class. Mark "
                    "unlabelled rows with None or the integer -1, in an array of dtype object.",
                    stacklevel=2,
                )
    if y.dtype.kind == "u" and y.max() == np.iinfo(y.dtype).max:
        raise ValueError(
            f"{argument} holds {y.max()}, which is what -1 turns into in {y.dtype}. Convert it to "
            "a signed type before marking rows."
        )
    if y.dtype.kind == "i" and y.itemsize >= 4 and y.min() == np.iinfo(y.dtype).min:
        raise ValueError(
            f"{argument} holds {y.min()}, which is what NaN turns into in {y.dtype}. Replace "
            "missing values with -1 before the conversion."
        )
    marked = y == int(UNLABELED) if y.dtype.kind in "Oif" else np.zeros(len(y), dtype=bool)
    if beside_missing and marked.any():
        warnings.warn(
            f"{argument} holds both -1 and missing values, and both mark unlabelled rows. If -1 is "
            "a class, give it another number.",
            stacklevel=2,
        )
    return marked


def _typed(labels: np.ndarray, argument: str) -> np.ndarray:
    """Convert an object array of numbers to a numeric dtype."""
    if labels.dtype.kind != "O" or not len(labels):
        return labels
    types = set(map(type, labels))
    for kinds, dtype in ((bool | np.bool_, bool), (Integral, np.int64), (Real, np.float64)):
        if all(issubclass(found, kinds) for found in types):
            return labels.astype(dtype)
    if len({issubclass(found, str) for found in types}) > 1:
        other = next(label for label in labels if not isinstance(label, str))
        raise ValueError(f"{argument} mixes strings with labels such as {other!r}. Use one type.")
    return labels
