"""One call of ``fit`` or ``partial_fit``: the stages that it trains, and what they share."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from sklearn.exceptions import ConvergenceWarning

from .._config import Config
from .._data.batches import Batches
from .._data.source import Source, spread_rows
from .._objectives.base import Objective
from .._sparse import Rows
from .checkpoints import Checkpoints
from .inference import chunk_size, outputs_of
from .loop import Stage, Trainer, plain_history
from .processes import Processes
from .progress import SILENT, Progress
from .randomness import derive_seed

# The share of max_time that is reserved for the work after training, such as labelling the rows.
# The upper bound leaves some time to train even in a fit that must overrun.
_MIN_RESERVED_SHARE, _MAX_RESERVED_SHARE = 0.1, 0.7


@dataclass(kw_only=True)
class TrainingRun:
    """Holds no estimator: it is given a config and an objective for each stage."""

    device: torch.device
    processes: Processes
    reset: bool  # False for a warm start or a later partial_fit
    one_pass: bool
    max_time: float | None = None
    callbacks: Sequence[Any] | None = None
    progress: Progress = SILENT
    seed: int = 0
    checkpoints: Checkpoints | None = None
    history: list[dict[str, Any]] = field(default_factory=list)
    optimizer_state: dict[int, Any] | None = None
    started: float = field(default_factory=lambda: time.monotonic())
    kept_back: float = 0.0  # the seconds that the work after the training is expected to take

    def stored_setting(self, name: str, otherwise: Any) -> Any:
        """A field of the config under which this fit began, if it is being resumed."""
        return self.checkpoints.settings.get(name, otherwise) if self.checkpoints else otherwise

    def within_limits(self) -> AbstractContextManager[None]:
        """Build networks in this, since their sizes may come from a checkpoint."""
        return self.checkpoints.within_limits() if self.checkpoints else nullcontext()

    def batches(self, source: Source, config: Config, **companions: Any) -> Batches:
        assert config.batch_size is not None
        return Batches(source.on_device(self.device), config.batch_size, self.device, **companions)

    def train(
        self,
        objective: Objective,
        batches: Batches,
        config: Config,
        name: str = "training",
        time_share: float = 1.0,
        averaging: float | None = None,
    ) -> None:
        """Train for one whole schedule, in at most ``time_share`` of the time that is left."""
        seconds = None
        if self.max_time is not None:
            share = min(_MIN_RESERVED_SHARE + self.kept_back / self.max_time, _MAX_RESERVED_SHARE)
            seconds = time_share * (self.time_left() - share * self.max_time)
            if config.max_epochs and seconds <= 0 and name == "training":
                warnings.warn(
                    f"max_time={self.max_time} was used up before the {name} began, so that "
                    "learned nothing. Raise max_time.",
                    ConvergenceWarning,
                    stacklevel=2,
                )
        stage = Stage(
            name=name,
            config=config,
            seed=derive_seed(self.seed, name),
            device=self.device,
            averaging=averaging,
            seconds=seconds,
            checkpoints=self.checkpoints,
            optimizer_state=self.optimizer_state if self.one_pass else None,
            processes=self.processes,
            history=[{**row, "batches": []} for row in self.history],
            callbacks=self.callbacks and list(self.callbacks),
            progress=self.progress if self.processes.rank == 0 else SILENT,
        )
        trainer = Trainer(objective, stage).fit(batches)
        self.history = plain_history(trainer.history)
        self.optimizer_state = trainer.optimizer_.state_dict()["state"]

    def time_left(self) -> float:
        """The seconds until ``max_time`` is up, the same in all processes."""
        if self.max_time is None:
            return math.inf
        return self.processes.broadcast(self.max_time - (time.monotonic() - self.started))

    def seconds_per_row(self, network: Callable[[Rows], torch.Tensor], source: Source) -> float:
        """Time a network on one chunk of rows. Without ``max_time``, run nothing and give zero."""
        if self.max_time is None:
            return 0.0
        size = chunk_size(source, self.device)
        rows, times = spread_rows(len(source), size), []
        for _ in range(1 if self.device.type == "cpu" else 2):  # a GPU first loads its kernels
            began = time.monotonic()
            outputs_of(network, source, self.device, rows)
            times.append(time.monotonic() - began)
        return self.processes.broadcast(min(times) / size)

    def rows_in_time(self, wanted: int, seconds_per_row: float, share: float, min_rows: int) -> int:
        """How large a sample can be worked through in a share of the time that is left.

        With checkpoints it is never reduced, since a resumed fit must get the same sample.
        """
        if self.max_time is None or self.checkpoints is not None or seconds_per_row <= 0:
            return wanted
        return int(min(wanted, max(min_rows, share * self.time_left() / seconds_per_row)))

    def recall(self, name: str, compute: Callable[[], Any]) -> Any:
        """Compute a result once on rank 0, checkpoint it and broadcast it."""
        result = None
        if self.processes.rank == 0:
            stored = self.checkpoints and self.checkpoints.read(name)
            result = stored["result"] if stored else compute()
            if self.checkpoints and not stored:
                self.checkpoints.write(name, {"result": result})
        return self.processes.broadcast(result)

    def aside(self) -> "TrainingRun":
        """A run for an auxiliary network, which the history and the callbacks do not see."""
        return replace(self, history=[], callbacks=None, optimizer_state=None)
