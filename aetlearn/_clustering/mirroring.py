"""Whether a horizontal flip keeps an image's class, judged from the labelled rows."""

import warnings

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold

_N_FOLDS = 5
# In standard errors. A lower margin or a higher loss allows flips with fewer labels, and more often
# confuses a class with its mirror image.
_MIN_MARGIN, _MAX_ACCURACY_LOSS = 2.0, 3.0


def rows_of_each_class(y: np.ndarray, n_rows: int) -> np.ndarray:
    """About ``n_rows`` rows, taken from the classes in turn, so that rare ones are included."""
    order = y.argsort(kind="stable")
    rank_in_class = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    n_rows = max(n_rows, len(np.unique(y)))
    return np.sort(order[rank_in_class.argsort(kind="stable")[:n_rows]])


def mirror_keeps_classes(features: np.ndarray, mirrored: np.ndarray, y: np.ndarray) -> bool:
    """Cross-validate a classifier of the unflipped images on flipped ones.

    Each class must be recognised when flipped, and accuracy must not fall (McNemar's test). An
    inconclusive result is False: classes that look alike to the features may be mirror images.
    """
    counts = np.unique(y, return_counts=True)[1]
    if len(counts) < 2 or counts.min() < _N_FOLDS:
        return False
    scale = np.sqrt(features.var(0).sum()) or 1.0
    plain, flipped = np.empty_like(y), np.empty_like(y)
    for train, test in StratifiedKFold(_N_FOLDS).split(features, y):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = RidgeClassifier(class_weight="balanced").fit(features[train] / scale, y[train])
        plain[test], flipped[test] = (model.predict(x[test] / scale) for x in (features, mirrored))

    confusion = confusion_matrix(y, flipped)
    own = confusion.diagonal()
    runner_up = (confusion - np.diag(own)).max(1)
    lost, gained = ((plain == y) & (flipped != y)).sum(), ((plain != y) & (flipped == y)).sum()
    recognized = (own - runner_up > _MIN_MARGIN * np.sqrt(own + runner_up)).all()
    return bool(recognized and lost - gained <= _MAX_ACCURACY_LOSS * np.sqrt(lost + gained))
