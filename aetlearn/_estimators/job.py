"""One call of ``fit`` or ``partial_fit``."""

import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning

from .._data.batches import Batches
from .._data.source import Source
from .._objectives.base import Objective
from .._training.devices import has_fast_bfloat16
from .._training.loop import Run, Trainer, plain_history
from .._training.processes import Processes
from .._training.randomness import derive_seed
from .._training.schedules import make_schedule
from .defaults import Defaults
from .parameters import TrainingParameters, unless_auto

_MOST_DECAY_IN_A_STEP = 0.4  # so that a user's high rate does not wipe out the weights
_SHARE_KEPT_BACK = 0.1  # of max_time, for what follows the training, such as labelling the rows
_PARTIAL_FIT_SCHEDULE = [(0.0, 0.3)]


@dataclass
class Job:
    """The data and the resolved settings, with which an estimator trains its objectives."""

    params: TrainingParameters
    source: Source
    y: np.ndarray | None
    defaults: Defaults
    device: torch.device
    processes: Processes
    started: float
    fresh: bool  # False when it goes on from a fitted network
    one_pass: bool
    images: bool
    built_in: bool = True
    seed: int = 0
    key: str | None = None  # names the checkpoints
    history: list[dict[str, Any]] = field(default_factory=list)
    optimizer_state: dict[int, Any] | None = None

    def __post_init__(self) -> None:
        self.batch_size = int(unless_auto(self.params.batch_size, self.defaults.batch_size))

    def epochs(self, flops_per_row: float) -> int:
        if self.one_pass:
            return int(self.params.max_epochs != 0)
        auto = self.defaults.epochs(len(self.source), self.batch_size, flops_per_row)
        return int(unless_auto(self.params.max_epochs, auto))

    def batches(self, **companions: Any) -> Batches:
        source = self.source.on_device(self.device)
        return Batches(source, self.batch_size, self.device, **companions)

    def train(
        self,
        objective: Objective,
        batches: Batches,
        epochs: int,
        stage: str = "training",
        time_share: float = 1.0,
        **overrides: Any,
    ) -> None:
        """Train for one whole schedule, in at most ``time_share`` of the time that is left."""
        run = Run(**{**self._run_settings(stage, time_share), "epochs": epochs, **overrides})
        if epochs and run.seconds is not None and run.seconds <= 0:
            warnings.warn(
                f"max_time={self.params.max_time} was used up before the {stage} began, so that "
                "learned nothing. Raise max_time.",
                ConvergenceWarning,
                stacklevel=2,
            )
        trainer = Trainer(objective, run).fit(batches)
        if "history" not in overrides:
            self.history = plain_history(trainer.history)
            self.optimizer_state = trainer.optimizer_.state_dict()["state"]

    def _run_settings(self, stage: str, time_share: float) -> dict[str, Any]:
        params, defaults = self.params, self.defaults
        # A user's module may be pretrained, which the usual rate would undo.
        optimizer = unless_auto(params.optimizer, defaults.optimizer if self.built_in else "adamw")
        rate = defaults.learning_rate if self.built_in else 5e-4
        rate, decay = (0.05, 5e-4) if optimizer == "sgd" else (rate, defaults.weight_decay)
        decay = 0.0 if optimizer == "adam" or callable(optimizer) else decay
        rate = unless_auto(params.learning_rate, rate)
        if rate * decay > _MOST_DECAY_IN_A_STEP:
            decay = _MOST_DECAY_IN_A_STEP / rate
        schedule = unless_auto(
            params.lr_schedule, _PARTIAL_FIT_SCHEDULE if self.one_pass else "auto"
        )
        fast = self.images and has_fast_bfloat16(self.device)
        seconds = checkpoint = None
        if params.max_time is not None:
            left = (1 - _SHARE_KEPT_BACK) * params.max_time - (time.monotonic() - self.started)
            seconds = time_share * left
        if self.key is not None and params.checkpoint_dir is not None:
            checkpoint = Path(params.checkpoint_dir, f"{self.key}-{stage}.safetensors")
        return {
            "optimizer": optimizer,
            "learning_rate": float(rate),
            "weight_decay": float(unless_auto(params.weight_decay, decay)),
            "schedule": make_schedule(schedule),
            "seed": derive_seed(self.seed, stage),
            "device": self.device,
            "half_precision": params.precision == "bfloat16"
            or (params.precision == "auto" and fast),
            "compile": bool(unless_auto(params.compile, False)),
            "seconds": seconds,
            "checkpoint": checkpoint,
            "optimizer_state": self.optimizer_state if self.one_pass else None,
            "processes": self.processes,
            "history": [{**row, "batches": []} for row in self.history],
            "callbacks": params.callbacks and list(params.callbacks),
            "title": f"{type(params).__name__} {stage}" if params.verbose else None,
        }
