"""The course of a fit, which all estimators follow."""

import copy
import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from .._checks import is_one_of
from .._data.intake import Intake
from .._data.source import InputSpec, Source, spread_rows
from .._data.statistics import warn_if_rescaled
from .._networks.encoder import Encoder
from .._objectives.base import Objective
from .._sparse import Rows
from .._storage.fingerprint import fingerprint
from .._training.devices import prediction_device, resolve_device
from .._training.processes import Processes
from .._training.randomness import derive_seed, seeded
from . import saving
from .building import flops_per_row
from .defaults import Task, choose_defaults
from .exported import FromDenseRows, Resize
from .inference import outputs_of
from .job import Job
from .parameters import TrainingParameters

_NOT_IN_KEY = ("verbose", "callbacks", "checkpoint_dir", "random_state")
_TRAINING_PARAMS = {field.name for field in dataclasses.fields(TrainingParameters)}


class NeuralEstimator(TrainingParameters):
    """A subclass says how input is taken, what networks it needs, and how they are trained.

    The fitted state is ``_spec``, the form of the input; ``_blueprint``, the settings from which
    :meth:`_build` makes the networks again; and the weights of ``_objective``.
    """

    _task: ClassVar[Task]
    _images_only: ClassVar[bool] = False
    # Parameters that say how to read the fitted network, and so may change without a refit.
    _reading_params: ClassVar[tuple[str, ...]] = ()

    _spec: InputSpec
    _blueprint: dict[str, Any]
    _objective: Any
    _optimizer_state: dict[int, Any] | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on X.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            See :doc:`/data` for the forms that it may take.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : object
            The fitted estimator. If the fit fails, the estimator is left as it was.
        """
        self._fit(X, y, one_pass=False)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Train for one pass over X, going on from the fitted network if there is one.

        The first call fixes the scaling, so it should see typical rows.

        Parameters
        ----------
        X : array-like, sparse matrix or list of paths
            In the same form on each call.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        self._fit(X, y, one_pass=True)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to one safetensors file, for :func:`aetlearn.load`.

        Parameters
        ----------
        path : str or path
            Replaced atomically if it exists.
        """
        check_is_fitted(self)
        saving.save(self, path)

    def to_torch(self) -> nn.Module:
        """Return a copy of the fitted model as a plain module that ``torch.export`` accepts.

        Returns
        -------
        module : torch.nn.Module
            On the CPU, in evaluation mode. It takes float32 rows in the input's units, images
            as ``(n, channels, height, width)`` and documents dense. It returns what
            ``transform`` does, or for a classifier what ``predict_proba`` does.
        """
        check_is_fitted(self)
        front: nn.Module = nn.Identity()
        if self._spec.kind == "images":
            front = Resize(self._spec.shape[1:])
        elif self._spec.columns is not None:
            front = FromDenseRows(torch.tensor(self._spec.columns))
        return nn.Sequential(front, copy.deepcopy(self._output_network())).cpu().eval()

    # What a subclass provides.

    def _intake(self) -> Intake:
        raise NotImplementedError

    def _take_first(self, X: Any, y: Any, device: torch.device) -> tuple[Source, InputSpec]:
        raise NotImplementedError

    def _take_labels(self, y: Any, n_rows: int, fresh: bool) -> np.ndarray | None:
        return None

    def _plan(self, job: Job) -> dict[str, Any]:
        """Resolve what the networks depend on. It joins the parameters in the blueprint."""
        raise NotImplementedError

    def _build(self) -> Objective:
        raise NotImplementedError

    def _initialize(self, job: Job) -> None:
        """Fit what is not trained, such as the scaling, to a new network."""
        raise NotImplementedError

    def _take_more(self, X: Any) -> Source:
        return self._intake().again(X, self._spec)

    def _passes_per_row(self) -> float:
        """What a row costs in a step, in passes through the encoder and back."""
        return 1

    def _train(self, job: Job, epochs: int) -> None:
        job.train(self._objective, job.batches(y=job.y), epochs)

    def _finish(self, job: Job) -> None:
        """Set the fitted attributes that need the trained network."""

    def _output_network(self) -> nn.Module:
        raise NotImplementedError

    # The fit.

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        """Fit, and return the rows as they were kept, which spares decoding them again."""
        started = time.monotonic()
        self._check_params()
        fresh = not (self.__sklearn_is_fitted__() and (one_pass or self.warm_start))
        with self._all_or_nothing(), torch.enable_grad():
            job = self._open_job(X, y, started, fresh, one_pass)
            if fresh:
                self._blueprint = {**saving.snapshot(self._network_params()), "seed": job.seed}
                self._blueprint |= self._plan(job)
                self._rebuild()
                self._initialize(job)
            job.built_in = self.encoder_.built_in or self._task == "probe"
            self._objective.to(job.device)
            flops = self._passes_per_row() * flops_per_row(self.encoder_, self._spec)
            self._train(job, job.epochs(flops))
            with torch.no_grad():
                self._finish(job)
            job.processes.synchronize(self._objective)
            self.history_, self.n_iter_ = job.history, len(job.history)
            self._optimizer_state = job.optimizer_state if one_pass else None
            self._blueprint = {
                **self._blueprint,
                "optimizer_key": one_pass and fingerprint(self.optimizer),
            }
        return job.source

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _open_job(self, X: Any, y: Any, started: float, fresh: bool, one_pass: bool) -> Job:
        device = resolve_device(self.device)
        processes = Processes.join(device)
        if fresh:
            for name in saving.fitted_names(self):
                delattr(self, name)
            self._check_column_names(X, reset=True)
            source, self._spec = self._take_first(X, y, device)
            if self._spec.row_shape is not None:
                self.n_features_in_ = math.prod(self._spec.row_shape)
        else:
            self._check_network_params_unchanged()
            self._check_column_names(X, reset=False)
            self._rebuild(self._objective.state_dict())  # a copy, in case this fit fails
            source = self._take_more(X)
            self._check_range(source)
        if fresh and len(source) < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 samples; got 1 sample.")
        if processes.count > 1 and len(set(processes.everyones(_sample_key(source)))) > 1:
            raise ValueError("Every process must pass the same X. Each takes its share itself.")
        labels = self._take_labels(y, len(source), fresh)
        encoder = getattr(self, "encoder", None) if fresh else self._blueprint.get("backbone")
        defaults = choose_defaults(self._task, self._spec, source, encoder, device)
        images = self._spec.kind == "images"
        job = Job(
            self,
            source.kept(),
            labels,
            defaults,
            device,
            processes,
            started,
            fresh,
            one_pass,
            images,
        )
        if not fresh:
            job.history = self.history_
            if self._blueprint["optimizer_key"] == fingerprint(self.optimizer):
                job.optimizer_state = copy.deepcopy(self._optimizer_state)
        self._seed(job)
        return job

    def _seed(self, job: Job) -> None:
        """Choose the job's seed, and the key under which the same job finds its checkpoints."""
        resumable = self.checkpoint_dir is not None and not job.one_pass
        seed = None if job.fresh else self._blueprint["seed"]
        if seed is None and self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31))
        if resumable:
            # Without those at their defaults, so that a new parameter keeps the old keys valid.
            defaults = {field.name: field.default for field in dataclasses.fields(self)}
            params = {
                name: value
                for name, value in self.get_params(deep=False).items()
                if name not in _NOT_IN_KEY and not is_one_of(value, [defaults.get(name, ...)])
            }
            start = None if job.fresh else (dict(self._objective.state_dict()), len(job.history))
            identity = type(self), params, seed, self._checkpoint_extras(), start
            job.key = fingerprint((identity, job.device.type, job.source.chunks(), job.y))
        if seed is None:
            seed = int(job.key[:8], 16) if job.key else int(np.random.default_rng().integers(2**31))
        job.seed = job.processes.first(seed)

    def _checkpoint_extras(self) -> Any:
        return self._spec.shape

    def _network_params(self) -> dict[str, Any]:
        skipped = _TRAINING_PARAMS | set(self._reading_params)
        return {k: v for k, v in self.get_params(deep=False).items() if k not in skipped}

    def _check_network_params_unchanged(self) -> None:
        for name, value in self._network_params().items():
            fitted = self._blueprint.get(name, value)
            if value is not fitted and fingerprint(value) != fingerprint(fitted):
                raise ValueError(
                    f"{name} has changed since the fit, so training cannot go on from it. Call "
                    "fit with warm_start=False."
                )

    def _rebuild(self, weights: dict[str, Tensor] | None = None) -> None:
        with seeded(derive_seed(self._blueprint["seed"], "weights")):
            objective = self._build()
        if weights is not None:
            objective.load_state_dict(weights)
        self._adopt(objective)

    def _adopt(self, objective: Any) -> None:
        self._objective = objective.eval()
        self.encoder_: Encoder = objective.encoder
        if self.encoder_.built_in:
            self.encoder_.backbone.to(memory_format=torch.channels_last)

    # Using the fit.

    def _check_column_names(self, X: Any, reset: bool) -> None:
        # A single column of objects holds paths or images, and its name means nothing.
        if hasattr(X, "columns") and X.shape[1] == 1 and np.asarray(X[:1]).dtype.kind in "OU":
            return
        if hasattr(X, "columns") or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=reset, skip_check_array=True, ensure_2d=False)

    def _source(self, X: Any) -> Source:
        check_is_fitted(self)
        self._check_column_names(X, reset=False)
        source = self._intake().again(X, self._spec)
        self._check_range(source)
        return source

    def _check_range(self, source: Source) -> None:
        if self._spec.kind == "images":
            warn_if_rescaled(source, self._blueprint["value_range"])

    def _device(self) -> torch.device:
        """Bring the fitted networks to the device that predictions run on."""
        device = prediction_device(self.device)
        self._objective.to(device).eval()
        return device

    def _outputs(self, X: Any, network: Callable[[Rows], Tensor] | None = None) -> np.ndarray:
        source, device = self._source(X), self._device()
        return outputs_of(self._output_network() if network is None else network, source, device)

    # scikit-learn's and Python's protocols.

    def __sklearn_is_fitted__(self) -> bool:
        return "n_iter_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.sparse = (
            not self._images_only and getattr(self, "image_shape", None) is None
        )
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return saving.pickle_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        saving.restore(self, state)

    def _state(self) -> dict[str, Any]:
        return saving.file_state(self)

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls.__new__(cls)
        saving.restore(estimator, state)
        return estimator


def _sample_key(source: Source) -> str:
    return fingerprint((len(source), source.read(spread_rows(len(source), 16))))
