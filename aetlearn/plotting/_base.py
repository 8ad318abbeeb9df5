"""What all displays share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._clustering.names import is_given


class Display(ABC):
    def plot(self, ax: Any = None) -> Self:
        """Draw the stored values.

        Parameters
        ----------
        ax : matplotlib axes or None, default=None
            Where to draw. None makes a new figure.

        Returns
        -------
        display : object
            Itself, with the axes as ``ax_`` and their figure as ``figure_``.
        """
        if ax is None:
            try:
                from matplotlib import pyplot
            except ImportError as error:
                raise ImportError("Plots need matplotlib: pip install matplotlib") from error
            ax = pyplot.subplots(figsize=self._inches(), layout="constrained")[1]
        self.ax_, self.figure_ = ax, ax.figure
        self._draw(ax)
        return self

    def _inches(self) -> tuple[float, float]:
        return 6.4, 4.0

    @abstractmethod
    def _draw(self, ax: Any) -> None: ...


def steps_of(estimator: Any) -> list[Any]:
    """The estimators of a pipeline, however nested, frozen or searched, or the estimator alone."""
    if hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    if isinstance(estimator, FrozenEstimator):
        return steps_of(estimator.estimator)
    if isinstance(estimator, Pipeline):
        return [leaf for _, step in estimator.steps for leaf in steps_of(step)]
    return [] if estimator in (None, "passthrough") else [estimator]


def transformed(steps: Sequence[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def cluster_captions(clusterer: Any) -> list[str]:
    """Each cluster's number, which ``merge`` takes, and its name if it has been given one."""
    names = enumerate(clusterer.cluster_names_)
    return [f"{number} {name}" if is_named(number, name) else str(number) for number, name in names]


def is_named(number: Any, name: str) -> bool:
    return is_given(name) and name != str(number)


def expect(estimator: Any, kind: type | tuple[type, ...], wanted: str) -> Any:
    if not isinstance(estimator, kind):
        raise TypeError(f"This display needs {wanted}; got {type(estimator).__name__}.")
    return estimator
