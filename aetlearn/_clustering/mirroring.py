"""Whether a mirror image keeps its class, judged from the labelled rows."""

import warnings

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold

_N_FOLDS = 5
# In standard errors. Lower mirrors with fewer labels, and sooner joins a class to its mirror image.
_LEAD_OF_EACH_CLASS, _LOSS_OF_ACCURACY = 2.0, 3.0


def rows_of_each_class(y: np.ndarray, n_rows: int) -> np.ndarray:
    """About ``n_rows`` rows, taken from the classes in turn, so that a rare one is judged too."""
    order = y.argsort(kind="stable")
    rank_in_class = np.arange(len(y)) - np.searchsorted(y[order], y[order])
    n_rows = max(n_rows, len(np.unique(y)))
    return np.sort(order[rank_in_class.argsort(kind="stable")[:n_rows]])


def mirror_keeps_classes(features: np.ndarray, mirrored: np.ndarray, y: np.ndarray) -> bool:
    """Fit on images as they are, and ask for the classes of held-out images' mirror images.

    It takes evidence to say yes: classes that the features cannot tell apart may differ in nothing
    but their handedness.
    """
    counts = np.unique(y, return_counts=True)[1]
    if len(counts) < 2 or counts.min() < _N_FOLDS:
        return False
    scale = np.sqrt(features.var(0).sum()) or 1.0
    plain, flipped = np.empty_like(y), np.empty_like(y)
    for train, held in StratifiedKFold(_N_FOLDS).split(features, y):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            model = RidgeClassifier(class_weight="balanced").fit(features[train] / scale, y[train])
        plain[held], flipped[held] = (model.predict(x[held] / scale) for x in (features, mirrored))

    confusion = confusion_matrix(y, flipped)
    own = confusion.diagonal()
    rival = (confusion - np.diag(own)).max(1)
    lost, gained = ((plain == y) & (flipped != y)).sum(), ((plain != y) & (flipped == y)).sum()
    each_leads = (own - rival > _LEAD_OF_EACH_CLASS * np.sqrt(own + rival)).all()
    return bool(each_leads and lost - gained <= _LOSS_OF_ACCURACY * np.sqrt(lost + gained))
