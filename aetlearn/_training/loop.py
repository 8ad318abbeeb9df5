"""The skorch loop that trains every objective."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping
from skorch.history import History
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn
from tqdm.auto import tqdm

from .._data.batches import Batch, Batches
from .._objectives.base import Losses, Objective
from .callbacks import best_weights, check_recorded, restore_best
from .checkpoints import Checkpoints
from .convolutions import narrow_convolutions_in_float32
from .memory import advice_on_memory
from .optimizers import make_optimizer
from .processes import Processes
from .progress import SILENT, Progress
from .randomness import derive_seed, seeded
from .schedules import make_schedule

_CLOCK_SYNC_INTERVAL = 16  # steps; fewer stall a GPU more often, and more overrun max_time
_HALF_DTYPES = {"bfloat16": torch.bfloat16, "float16": torch.float16}
# Steps without an overflow before the loss scale doubles. Fewer skip more steps; torch's own
# number is more than many fits have.
_SCALE_GROWTH_INTERVAL = 200
_MAX_HALVINGS = 16  # of the first loss scale, which is 2 ** 16


@dataclass(kw_only=True)
class Stage:
    """The settings and the state for one run through a learning-rate schedule."""

    name: str
    config: Any  # a Config with no setting missing
    seed: int
    device: torch.device
    averaging: float | None = None  # the rate of an exponential moving average of the weights
    seconds: float | None = None
    checkpoints: Checkpoints | None = None
    optimizer_state: dict[int, Any] | None = None
    processes: Processes = field(default_factory=Processes)
    history: list[dict[str, Any]] = field(default_factory=list)  # of earlier stages
    callbacks: Any = None
    progress: Progress = SILENT


class Trainer(NeuralNet):
    """Trains an objective in place: ``Trainer(objective, stage).fit(batches)``.

    Callbacks get it as their ``net``, with the objective as ``module_``.
    """

    def __init__(self, module: Objective, stage: Stage) -> None:
        super().__init__(
            module,
            criterion=nn.Identity,
            lr=stage.config.learning_rate,
            max_epochs=stage.config.max_epochs,
            train_split=None,
            callbacks=stage.callbacks,
            verbose=0,
            use_caching=False,  # there are no predictions for scoring callbacks to keep
            device=stage.device,
        )
        self.stage = stage

    def get_default_callbacks(self) -> list[Any]:
        return []

    def initialize_module(self) -> "Trainer":
        stage, objective = self.stage, self.module.to(self.stage.device)
        objective.half_precision = stage.config.precision in _HALF_DTYPES
        objective.half_dtype = _HALF_DTYPES.get(stage.config.precision, torch.bfloat16)
        objective.n_processes = stage.processes.count
        self.module_ = objective
        shared = stage.processes.share_gradients(objective)
        compiled = torch.compile(shared) if stage.config.compile else shared
        # In a tuple, or skorch would take them for further modules to train.
        self.forwards_: tuple[Callable[[Batch, int], Losses], ...] = shared, compiled
        self.averages_ = [w.detach().clone() for w in objective.parameters() if stage.averaging]
        return self

    def initialize_optimizer(self) -> "Trainer":
        stage, config = self.stage, self.stage.config
        self.optimizer_ = make_optimizer(
            config.optimizer,
            self.module_,
            config.learning_rate,
            config.weight_decay,
            config.precision == "bfloat16",
        )
        scaled = config.precision == "float16"  # whose small gradients would round to zero
        self.scaler_ = torch.amp.GradScaler(
            stage.device.type if scaled else "cpu",
            growth_interval=_SCALE_GROWTH_INTERVAL,
            enabled=scaled,
        )
        if stage.optimizer_state:
            self._load_optimizer(stage.optimizer_state)
        return self

    def initialize_history(self) -> "Trainer":
        self.history_ = History(self.stage.history)
        return self

    def fit(self, X: Batches, y: None = None) -> "Trainer":
        # skorch's own swallows Ctrl-C, after which a search would score a half-trained model.
        self.called_ = time.monotonic()
        with advice_on_memory(self.stage.config):
            self.initialize()
            self.notify("on_train_begin", X=X, y=y)
            with narrow_convolutions_in_float32(self.module_, self.stage.device):
                self.fit_loop(X)
        self.notify("on_train_end", X=X, y=y)
        self.module_.zero_grad()
        self.module_.eval()
        self.module_.half_precision, self.module_.n_processes = False, 1
        return self

    def fit_loop(self, X: Batches, y: None = None) -> "Trainer":
        stage = self.stage
        self.stopped_, self.step_, self.n_steps_ = False, 0, stage.config.max_epochs * len(X)
        self.started_, self.spent_ = time.monotonic(), 0.0
        self.set_up_seconds_ = self.started_ - self.called_
        self._resume(X)
        with stage.progress.bar(stage.name, self.n_steps_, self.step_) as bar:
            while self.step_ < self.n_steps_ and not self.stopped_:
                self.notify("on_epoch_begin", dataset_train=X, dataset_valid=None)
                seed = derive_seed(stage.seed, len(self.history))
                with seeded(derive_seed(seed, stage.processes.rank), stage.device):
                    self._train_epoch(
                        X.epoch(seed, stage.processes.rank, stage.processes.count), bar
                    )
                stage.processes.synchronize(self.module_)
                self.module_.eval()  # for callbacks that run it
                self._end_epoch(X, [callback for _, callback in self.callbacks_])
                self._checkpoint()
        with torch.no_grad():
            for weight, average in zip(self.module_.parameters(), self.averages_, strict=False):
                weight.copy_(average)
        return self

    def train_step(self, batch: Batch) -> Losses:
        reported: Losses = {}
        for phase in range(self.module_.n_phases):
            losses = self._backward(batch, phase)
            if self.callbacks_:
                weights = list(self.module_.named_parameters())
                self.notify(
                    "on_grad_computed", named_parameters=weights, batch=batch, training=True
                )
            self.scaler_.step(self.optimizer_)
            self.scaler_.update()
            prefix = "generator_" if phase else ""
            reported |= {prefix + name: value.detach() for name, value in losses.items()}
        if self.stage.averaging:
            rate = max(self.stage.averaging, 1 / (self.step_ + 1))
            get_ema_multi_avg_fn(1 - rate)(self.averages_, list(self.module_.parameters()), None)
        return reported

    def _backward(self, batch: Batch, phase: int) -> Losses:
        """Compute the losses and their unscaled gradients."""
        # The first step is not compiled: in it, transformations check their parameters.
        forward = self.forwards_[self.step_ > 0]
        # It also finds a scale that does not overflow, or a short fit might skip all its steps.
        for halvings_left in range(_MAX_HALVINGS, -1, -1):
            self.optimizer_.zero_grad()
            losses = forward(batch, phase)
            self.scaler_.scale(losses["loss"]).backward()
            self.scaler_.unscale_(self.optimizer_)
            if self.step_ or not self.scaler_.is_enabled() or not halvings_left:
                break
            if _all_finite(w.grad for w in self.module_.parameters() if w.grad is not None):
                break
            self.scaler_.update()
        return losses

    def _train_epoch(self, batches: Iterator[Batch], bar: tqdm) -> None:
        """Nothing here reads a value back from the device until the last step is queued."""
        began, sums, count = time.monotonic(), torch.empty(0), 0
        schedule = make_schedule(self.stage.config.lr_schedule)
        self.module_.train()
        for batch in batches:
            done = self._fraction_done()
            rate = self.stage.config.learning_rate * schedule(min(done, 1.0))
            for group in self.optimizer_.param_groups:
                group["lr"] = rate
            self.notify("on_batch_begin", batch=batch, training=True)
            losses = self.train_step(batch)
            values = torch.stack(list(losses.values()))
            sums, count = sums.add_(values) if count else values, count + 1
            self.step_ += 1
            self.notify(
                "on_batch_end", batch=batch, training=True, loss=losses["loss"], y_pred=None
            )
            bar.update()
            if done >= 1:
                self.step_ = self.n_steps_
                break
        means = self.stage.processes.mean(sums / count).tolist()
        for name, mean in zip(losses, means, strict=True):
            self.history.record("train_loss" if name == "loss" else name, mean)
        self.history.record("lr", rate)
        self.history.record("dur", time.monotonic() - began)
        bar.set_postfix(epoch=len(self.history), loss=f"{means[0]:.4g}", refresh=False)
        if not all(map(math.isfinite, means)) or not _all_finite(self.module_.parameters()):
            raise ValueError(
                f"The loss or the weights became NaN or infinite in epoch {len(self.history)}. "
                f"Lower learning_rate (it was {self.stage.config.learning_rate:g}), try "
                'precision="float32", and check any function or module of your own.'
            )

    def _fraction_done(self) -> float:
        done = (self.step_ + 0.5) / self.n_steps_
        if self.stage.seconds is None:
            return done
        # Processes must use the same elapsed time, and broadcasting it stalls a GPU.
        alone, on_cpu = self.stage.processes.count == 1, self.stage.device.type == "cpu"
        if alone or on_cpu or self.step_ % _CLOCK_SYNC_INTERVAL == 0:
            # Extrapolated to the end of this step, so that the last step ends in time.
            spent = (time.monotonic() - self.started_) * (1 + 1 / max(1, self.step_))
            seconds = self.stage.seconds - self.set_up_seconds_
            self.spent_ = self.stage.processes.broadcast(spent / seconds if seconds > 0 else 1.0)
        return max(done, self.spent_)

    def _end_epoch(self, X: Batches, callbacks: list[Any]) -> None:
        for callback in callbacks:
            if type(callback) is EarlyStopping:
                check_recorded(callback, self.history[-1])
            try:
                callback.on_epoch_end(self, dataset_train=X, dataset_valid=None)
            except KeyboardInterrupt:
                if not isinstance(callback, EarlyStopping):  # which stops by raising this
                    raise
                self.stopped_ = True

    def _checkpoint(self) -> None:
        if self.stage.checkpoints is not None and self.stage.processes.rank == 0:
            state = {
                "module": dict(self.module_.state_dict()),
                "optimizer": self.optimizer_.state_dict()["state"],
                "averages": self.averages_,
                "history": plain_history(self.history),
                "step": self.step_,
                "n_steps": self.n_steps_,
                "seconds": time.monotonic() - self.started_,
            }
            if best := best_weights([item for _, item in self.callbacks_], len(self.history)):
                state["best"] = best
            if self.scaler_.is_enabled():
                state["scaler"] = self.scaler_.state_dict()
            self.stage.checkpoints.write(self.stage.name, state)

    def _resume(self, X: Batches) -> None:
        checkpoints, processes = self.stage.checkpoints, self.stage.processes
        if checkpoints is None:
            return
        state = processes.broadcast(
            checkpoints.read(self.stage.name) if processes.rank == 0 else None
        )
        if state is not None:
            self.module_.load_state_dict(state["module"])
            self._load_optimizer(state["optimizer"])
            for average, stored in zip(self.averages_, state["averages"], strict=True):
                average.copy_(stored)
            # Callbacks are not stored, so the history is replayed for early stopping.
            callbacks = [item for _, item in self.callbacks_]
            stoppers = [item for item in callbacks if isinstance(item, EarlyStopping)]
            for row in state["history"][len(self.history) :]:
                self.history.append({**row, "batches": []})
                self._end_epoch(X, [item for item in stoppers if item.monitor in row])
            restore_best(callbacks, list(self.history), state.get("best", {}))
            if "scaler" in state:
                self.scaler_.load_state_dict(state["scaler"])
            self.step_, self.n_steps_ = state["step"], state["n_steps"] or self.n_steps_
            self.started_ -= state["seconds"]

    def _load_optimizer(self, state: dict[int, Any]) -> None:
        weights = [weight for group in self.optimizer_.param_groups for weight in group["params"]]

        def laid_out_like(weight: Tensor, value: Any) -> Any:
            # Fused optimisers pair a weight with its moments by memory layout.
            matches = isinstance(value, Tensor) and value.shape == weight.shape
            return torch.empty_like(weight).copy_(value) if matches else value

        state = {
            index: {name: laid_out_like(weights[index], value) for name, value in values.items()}
            for index, values in state.items()
        }
        self.optimizer_.load_state_dict({**self.optimizer_.state_dict(), "state": state})


def plain_history(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """One dict of numbers for each epoch."""
    return [{name: value for name, value in row.items() if name != "batches"} for row in history]


def _all_finite(tensors: Iterable[Tensor]) -> bool:
    return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())
