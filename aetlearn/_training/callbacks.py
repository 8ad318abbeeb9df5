"""Which of skorch's callbacks suit a loop with no validation set and no predictions."""

import warnings
from collections.abc import Sequence
from typing import Any

from skorch.callbacks import (
    BatchScoring,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    InputShapeSetter,
    LRScheduler,
)
from torch import Tensor

Weights = dict[str, Tensor]

SKLEARN_ADVICE = (
    "scikit-learn's callbacks are not supported. Set verbose=1 for a progress bar, read the losses "
    "in history_, or pass skorch callbacks as callbacks=[...]."
)
_SCORING_ADVICE = (
    "has no predictions or validation set to score here. Pass EpochScoring(function, "
    "on_train=True), where function(net, X, y) scores net.module_.encoder on rows of your own."
)
_UNSUPPORTED = {
    LRScheduler: "cannot be used. Set lr_schedule instead.",
    InputShapeSetter: "cannot be used. Leave it out: the networks are built to suit X.",
    BatchScoring: _SCORING_ADVICE,
}


def check_callbacks(callbacks: Any) -> None:
    """Raise before training for a callback that would fail later or have no effect."""
    if not isinstance(callbacks, list | tuple | None):
        raise TypeError(f"callbacks must be a list or None; got {callbacks!r}.")
    may_be_recorded = False  # whether an earlier callback may add to the history
    for entry in callbacks or ():
        item = entry[-1] if isinstance(entry, tuple) else entry
        cls = item if isinstance(item, type) else type(item)
        if hasattr(cls, "on_fit_task_end"):
            raise TypeError(f"callbacks holds {cls.__name__}, but {SKLEARN_ADVICE}")
        if not hasattr(item, "on_epoch_end"):
            raise TypeError(f"callbacks must hold skorch callbacks; got {item!r}.")
        for unsupported, advice in _UNSUPPORTED.items():
            if issubclass(cls, unsupported):
                raise ValueError(f"In callbacks, {cls.__name__} {advice}")
        if cls is EpochScoring and not _scores_by_itself(item):
            raise ValueError(f"In callbacks, this EpochScoring {_SCORING_ADVICE}")
        if cls in (EarlyStopping, Checkpoint) and not may_be_recorded:
            _check_monitor(cls() if item is cls else item)
        may_be_recorded |= cls is EpochScoring or not cls.__module__.startswith("skorch.")


def _scores_by_itself(callback: Any) -> bool:
    scoring = getattr(callback, "scoring", None)
    from_sklearn = (getattr(scoring, "__module__", None) or "").startswith("sklearn.")
    return callable(scoring) and not from_sklearn and callback.on_train


def _check_monitor(callback: Any) -> None:
    monitor = callback.monitor
    if isinstance(monitor, str) and (monitor.startswith("valid_") or monitor.endswith("_best")):
        fix = 'EarlyStopping("train_loss")'
        if isinstance(callback, Checkpoint):
            fix = "Checkpoint(monitor=None), or set checkpoint_dir"
        raise ValueError(
            f"In callbacks, {type(callback).__name__} monitors {monitor!r}, which is not recorded: "
            f"there is no validation set. Pass {fix}."
        )


def check_recorded(stopper: EarlyStopping, row: dict[str, Any]) -> None:
    if stopper.monitor not in row:
        raise ValueError(
            f"In callbacks, EarlyStopping monitors {stopper.monitor!r}, which is not recorded. "
            f"Pass one of {[name for name in row if name != 'batches']}."
        )


def best_weights(callbacks: Sequence[Any], last_epoch: int) -> dict[int, Weights]:
    """The earlier weights that early stopping may restore, by epoch."""
    return {
        stopper.best_epoch_: dict(stopper.best_model_weights_)
        for stopper in callbacks
        if _would_restore(stopper, last_epoch)
    }


def restore_best(
    callbacks: Sequence[Any], history: list[dict[str, Any]], stored: dict[int, Weights]
) -> None:
    """Give the callbacks of a resumed fit the best scores and weights that they had seen."""
    for item in callbacks:
        if isinstance(item, EpochScoring):
            bests = [row[item.name_] for row in history if row.get(f"{item.name_}_best")]
            item.best_score_ = bests[-1] if bests else item.best_score_
        elif _would_restore(item, len(history)):
            if item.best_epoch_ in stored:
                item.best_model_weights_ = stored[item.best_epoch_]
            else:
                warnings.warn(
                    f"The checkpoint lacks the weights of the best epoch, {item.best_epoch_}, so "
                    f"load_best can go back only to epoch {len(history)}.",
                    stacklevel=2,
                )


def _would_restore(callback: Any, last_epoch: int) -> bool:
    return (
        isinstance(callback, EarlyStopping)
        and callback.best_model_weights_ is not None
        and callback.best_epoch_ != last_epoch
    )
