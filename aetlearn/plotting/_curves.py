"""Curves: over the epochs, and over the number of neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.validation import check_is_fitted, column_or_1d
from skorch.callbacks import Callback

from .._data.source import spread_rows
from .._estimators.base import NeuralEstimator
from .._estimators.self_supervised import SelfSupervisedFeaturizer
from .._modalities.registry import modality_of
from .._networks.features import PooledLayers, named_layers
from .._training.inference import outputs_of
from .._validation import read_input
from ._base import Display, expect, steps_of

_ROWS_TO_PROBE = 3000


@dataclass(repr=False, eq=False)
class TrainingCurveDisplay(Display):
    """The loss over the epochs, and beside it the accuracy of a probe.

    Parameters
    ----------
    loss : array-like of shape (n_epochs,)
        The training loss.
    accuracy : array-like of shape (n_epochs,) or None, default=None
        The probe's accuracy after each epoch.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from aetlearn import AETFeaturizer
    >>> from aetlearn.plotting import TrainingCurveDisplay
    >>> X, y = load_digits(return_X_y=True)
    >>> curve = TrainingCurveDisplay.from_estimator(AETFeaturizer(max_epochs=2), X[:200], y[:200])
    >>> len(curve.accuracy)
    2
    """

    loss: Any
    accuracy: Any = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any = None, y: Any = None, *, ax: Any = None
    ) -> Self:
        """Plot a fitted estimator's history, or with X and y fit a clone and probe each epoch.

        The probe is five nearest neighbours, cross-validated on up to 3,000 rows. It reads an
        image featurizer's ``layer``, without the embedding, and other encoders' outputs.

        Parameters
        ----------
        estimator : estimator of this package, or Pipeline with one
            Fitted, unless X and y are given. It is not changed. Of several, the last is shown.
        X : array-like, sparse matrix, list of paths or None, default=None
            The rows to fit the clone on.
        y : array-like of shape (n_samples,) or None, default=None
            Their classes, which only the probe sees.
        ax : matplotlib axes or None, default=None
            Where to draw.

        Returns
        -------
        display : TrainingCurveDisplay
            Already drawn.
        """
        steps = steps_of(estimator)
        trained = [step for step in steps if isinstance(step, NeuralEstimator)] or steps
        model = expect(trained[-1], NeuralEstimator, "an estimator of aetlearn")
        accuracy = None
        if X is not None or y is not None:
            if X is None or y is None or is_classifier(model):
                raise ValueError("A probe needs X, y and an unsupervised estimator.")
            for step in steps[: steps.index(model)]:
                X = clone(step).fit_transform(X)
            model = clone(model)
            probe = _Probe(model, X, column_or_1d(y))
            callbacks = [*(model.callbacks or ()), probe]
            model.set_params(callbacks=callbacks, checkpoint_dir=None).fit(X)
            accuracy = np.array(probe.accuracy)
        check_is_fitted(model)
        return cls(np.array([epoch["train_loss"] for epoch in model.history_]), accuracy).plot(ax)

    def _draw(self, ax: Any) -> None:
        epochs = np.arange(1, len(self.loss) + 1)
        ax.plot(epochs, self.loss, ".-", color="C0")
        ax.set_xlabel("epoch")
        ax.set_ylabel("training loss", color="C0")
        ax.locator_params(axis="x", integer=True)
        if self.accuracy is not None:
            right = ax.twinx()
            right.plot(epochs, self.accuracy, ".-", color="C1")
            right.set_ylabel("5-NN accuracy", color="C1")


class _Probe(Callback):
    def __init__(self, model: Any, X: Any, y: np.ndarray) -> None:
        self.model, self.X, self.y = model, X, y
        self.accuracy: list[float] = []

    def on_train_begin(self, net: Any, **kwargs: Any) -> None:
        self.source = read_input(self.model, self.X)
        if len(self.source) != len(self.y):
            raise ValueError(f"X has {len(self.source)} rows but y has {len(self.y)}.")

    def on_epoch_end(self, net: Any, **kwargs: Any) -> None:
        model, network = self.model, net.module_.encoder.eval()
        if isinstance(model, SelfSupervisedFeaturizer):
            architecture = modality_of(model.input_spec_).architecture(model.config_.network)
            layers = named_layers(network, architecture, model.layer, model.pool_size)
            network = PooledLayers(network, layers)
        rows = spread_rows(len(self.y), _ROWS_TO_PROBE)
        features = outputs_of(network, self.source, net.device, rows)
        scores = cross_val_score(KNeighborsClassifier(), features, self.y[rows], cv=3)
        self.accuracy.append(scores.mean())


@dataclass(repr=False, eq=False)
class KNNErrorDisplay(Display):
    """The error of K nearest neighbours on a featurizer's output, against K.

    Parameters
    ----------
    n_neighbors : array-like of int
        The values of K.
    error : array-like of float
        The share of test rows that is misclassified at each.
    name : str or None, default=None
        For the legend.
    """

    n_neighbors: Any
    error: Any
    name: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        X_test: Any,
        y_test: Any,
        *,
        n_neighbors: Sequence[int] = (1, 3, 5, 10, 15, 20),
        name: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Classify the test rows by their neighbours among the training rows.

        Parameters
        ----------
        estimator : transformer
            Fitted.
        X, y : array-like
            The training rows and their classes.
        X_test, y_test : array-like
            The test rows and their classes.
        n_neighbors : list of int, default=(1, 3, 5, 10, 15, 20)
            The values of K.
        name : str or None, default=None
            For the legend. None is the estimator's class.
        ax : matplotlib axes or None, default=None
            Where to draw. Several curves can share it.

        Returns
        -------
        display : KNNErrorDisplay
            Already drawn.
        """
        train, test = estimator.transform(X), estimator.transform(X_test)
        scores = [KNeighborsClassifier(k).fit(train, y).score(test, y_test) for k in n_neighbors]
        name = name or type(estimator).__name__
        return cls(np.array(n_neighbors), 1 - np.array(scores), name).plot(ax)

    def _draw(self, ax: Any) -> None:
        ax.plot(self.n_neighbors, self.error, "o-", label=self.name)
        ax.set(xlabel="number of neighbours, K", ylabel="error", xticks=self.n_neighbors)
        if self.name:
            ax.legend()
