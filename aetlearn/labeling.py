"""Choosing the rows that are most worth a label."""

from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import nn

from ._checks import check_number
from ._clustering.coverage import covering_points
from ._clustering.geometry import Geometry
from ._clustering.label_validation import PRIOR_WEIGHTS
from ._clustering.spreading import has_few_labels, spread_probabilities
from ._clustering.subsample import Subsample
from ._data.distinct import distinct_sample
from ._data.frames import check_same_order
from ._data.labels import UNLABELED, class_numbers, split_labels
from ._data.source import Source, spread_rows
from ._data.subset import Subset
from ._estimators.classifier import DisCoderClassifier
from ._fitting.given_labels import are_rows_of_fit
from ._fitting.pretraining import modality_to_go_on_with
from ._modalities.base import Descriptor, Modality
from ._modalities.registry import modality_of
from ._training.devices import prediction_device
from ._training.global_state import plain_torch
from ._training.inference import outputs_of
from ._validation import take_for_fit, validate_input
from .plotting._base import steps_of, transformed

__all__ = ["suggest_rows"]

# Of the unlabelled rows, and again of the labelled. More finds rarer groups, and time and memory
# grow with the square.
_MAX_SAMPLED = 6000
# The representation is made for a group for each so many labels, within these bounds.
_LABELS_PER_GROUP, _MIN_GROUPS, _MAX_GROUPS = 2, 10, 100


def suggest_rows(
    X: Any,
    n_rows: int,
    *,
    y: Any = None,
    classifier: Any = None,
    random_state: int | np.random.RandomState | None = None,
) -> np.ndarray:
    """Find the unlabelled rows that are most worth a label.

    Before any label, they are typical rows that together cover the collection. Later they are those
    in doubt, and those in regions that have no label. A few rounds gain more than as many labels at
    once. Read more in :doc:`/labeling`.

    Parameters
    ----------
    X : array-like, DataFrame, strings, sparse matrix or list of paths
        Whatever :class:`~aetlearn.DisCoderClassifier` takes, or with a ``classifier`` what that
        takes.
    n_rows : int
        How many to suggest.
    y : array-like of shape (n_samples,) or None, default=None
        The labels so far. ``-1``, None, NaN or ``pd.NA`` marks a row without one. None stands for
        those of ``classifier`` if X holds the rows of its fit, and else for no labels.
    classifier : DisCoderClassifier, Pipeline that ends in one, or None, default=None
        Fitted. It lends its way to read X and its uncertainty. None reads X as the defaults do, and
        spreads the labels over the neighbour graph.
    random_state : int, RandomState or None, default=None
        Makes the result repeatable.

    Returns
    -------
    rows : ndarray of shape (n_rows,)
        Positions in X, the most useful first. None is empty or a duplicate of a labelled or another
        suggested row, so there are fewer if X has no more such rows.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from aetlearn.labeling import suggest_rows
    >>> X, y = make_blobs([200, 50, 50], n_features=5, random_state=0)
    >>> sorted(y[suggest_rows(X, 3, random_state=0)].tolist())
    [0, 1, 2]
    """
    check_number("n_rows", n_rows, 1, integer=True)
    check_same_order(X=X, y=y)
    rng = np.random.RandomState() if random_state is None else check_random_state(random_state)
    if classifier is not None:
        classifier, X = _last_step(classifier, X)
    device = prediction_device("auto" if classifier is None else classifier.device)
    with plain_torch(device):
        proba = None if classifier is None else classifier.predict_proba(X)
        source, modality, rescale = _read(X, classifier, device)
        if y is None and classifier is not None:
            labels = _labels_of_fit(classifier, X, len(source))
        else:
            labels = _read_labels(y, len(source))
        is_taken, chosen = labels != UNLABELED, np.empty(0, np.intp)
        n_labels = is_taken.sum() + n_rows
        n_groups = int(np.clip(n_labels // _LABELS_PER_GROUP, _MIN_GROUPS, _MAX_GROUPS))
        describe = modality.descriptor(modality.descriptor_name, rescale, source, n_groups, device)

        is_open = ~is_taken & ~source.are_empty(np.arange(len(source)))
        while (n_left := n_rows - len(chosen)) and is_open.any():  # again if a sample is used up
            drawn, counts = _draw(source, np.flatnonzero(is_open), rng)
            sample = _distinct_points(source, describe, device, is_taken, drawn, counts)
            found = _most_useful(sample, is_taken, labels, proba, n_groups, n_left, rng)
            chosen = np.append(chosen, found)
            is_taken[found], is_open[drawn] = True, False
    return chosen


def _read(
    X: Any, classifier: DisCoderClassifier | None, device: torch.device
) -> tuple[Source, Modality, nn.Module]:
    """The rows, their modality and their scaling, as the classifier or a default one has them."""
    if classifier is None:
        source, spec = take_for_fit(DisCoderClassifier(), X, device, embed=True)
        source, modality = source.kept(), modality_of(spec)
        normalize = modality.resolve_normalize("auto", source)
        return source, modality, modality.fit_preprocessing(source, normalize).rescale.to(device)
    modality, encoder = modality_of(classifier.input_spec_), classifier.encoder_
    modality = modality_to_go_on_with(modality, classifier.config_, encoder, device)
    return validate_input(classifier, X).kept(), modality, encoder.rescale


def _last_step(classifier: Any, X: Any) -> tuple[DisCoderClassifier, Any]:
    """The classifier at the end of a Pipeline, and its input."""
    *steps, last = steps_of(classifier)
    if not isinstance(last, DisCoderClassifier):
        raise TypeError(
            "classifier must be a fitted DisCoderClassifier or a Pipeline that ends in one; got "
            f"{type(last).__name__}."
        )
    check_is_fitted(last)
    return last, transformed(steps, X)


def _read_labels(y: Any, n_rows: int) -> np.ndarray:
    numbers = np.full(n_rows, UNLABELED)
    if y is not None:
        is_labeled, labels = split_labels(y, n_rows, "suggest_rows", allow_unlabeled=True)
        numbers[is_labeled] = np.unique(labels, return_inverse=True)[1]
    return numbers


def _labels_of_fit(classifier: DisCoderClassifier, X: Any, n_rows: int) -> np.ndarray:
    """As class numbers. There are none unless X is known to hold the rows of the fit."""
    numbers, given = np.full(n_rows, UNLABELED), classifier.given_labels_
    if given is None or np.isnan(given["score"]).all():  # it has no score_samples
        return numbers
    if are_rows_of_fit(given, len(classifier.label_confidence_), classifier.score_samples(X)):
        numbers[given["row"]] = class_numbers(given["label"], classifier.classes_)
    return numbers


def _draw(
    source: Source, rows: np.ndarray, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    """A sample of these rows, and how many rows each stands for."""
    rows = rng.permutation(rows)
    drawn, counts = distinct_sample(Subset(source, rows), _MAX_SAMPLED)
    return rows[drawn], counts


def _distinct_points(
    source: Source,
    describe: Descriptor,
    device: torch.device,
    is_taken: np.ndarray,
    drawn: np.ndarray,
    counts: np.ndarray,
) -> Subsample:
    """Some rows that are taken, and the drawn ones that are no duplicates of any."""
    taken = np.flatnonzero(is_taken)
    rows, counts = np.append(taken, drawn), np.append(np.ones(len(taken)), counts)
    sample = Subsample.of(rows, outputs_of(describe, source, device, rows), counts)
    n_taken = int(is_taken[sample.rows].sum())
    return sample[np.append(spread_rows(n_taken, _MAX_SAMPLED), np.arange(n_taken, len(sample)))]


def _most_useful(
    sample: Subsample,
    is_taken: np.ndarray,
    labels: np.ndarray,
    proba: np.ndarray | None,
    n_groups: int,
    n_rows: int,
    rng: np.random.RandomState,
) -> np.ndarray:
    is_taken, labels = is_taken[sample.rows], labels[sample.rows]
    if np.count_nonzero(~is_taken) < 2:
        return sample.rows[~is_taken]
    n_groups = max(1, min(n_groups, len(sample) // 10))
    geometry = Geometry.of(sample.points, n_groups, rng.randint(2**31))
    if proba is not None:
        proba = proba[sample.rows]
    elif (n_classes := labels.max() + 1) > 1:
        few = has_few_labels(labels, n_classes)
        spread = spread_probabilities(geometry, sample.points, labels, n_classes, few)
        proba = softmax(spread.log_proba_by_model @ PRIOR_WEIGHTS, axis=1)
    return sample.rows[covering_points(geometry.whitened, is_taken, proba, sample.counts, n_rows)]
