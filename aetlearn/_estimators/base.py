"""The steps that every fit is made of, and the use and storage of its result."""

import copy
import dataclasses
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._config import Config
from .._data.source import InputSpec, Source, spread_rows
from .._modalities import modality_of
from .._modalities.base import Modality, Preprocessing
from .._networks.encoder import Encoder
from .._objectives.base import Objective
from .._sparse import Rows
from .._storage import models
from .._storage.fingerprint import fingerprint
from .._storage.limits import within_limits
from .._training import serving
from .._training.devices import plain_torch, prediction_device, resolve_device
from .._training.identity import FitIdentity
from .._training.inference import outputs_of
from .._training.processes import Processes
from .._training.randomness import derive_seed, seeded
from .._training.run import TrainingRun
from .parameters import TrainingParameters
from .training_input import Taken, take_for_fit
from .validation import adapted_model_of, check_column_names, for_network, intake_of, validate_input

_TRAINING_PARAMS = {field.name for field in dataclasses.fields(TrainingParameters)}
_STORED_APART = ("input_spec_", "config_", "objective_", "_fitted_params", "_optimizer_state")


class NeuralEstimator(TrainingParameters):
    """A subclass writes ``_fit`` from the steps here, and two functions of its config.

    ``_build_objective`` makes its networks, at fit and again when a file is opened, and
    ``_output_network`` puts together what it predicts with.
    """

    _config_class: ClassVar[type[Config]]
    # Parameters that say how to read the fitted network, and so may change without a refit.
    _reading_params: ClassVar[tuple[str, ...]] = ()
    # Fitted results that have no public name.
    _private_results: ClassVar[tuple[str, ...]] = ()
    # Whether it trains on a pretrained encoder's vectors, or beside it on the images.
    _trains_on_vectors: ClassVar[bool] = True

    input_spec_: InputSpec
    config_: Any  # of ``_config_class``
    objective_: Any
    _fitted_params: dict[str, Any]  # those that the networks depend on, as they were at fit
    _optimizer_state: dict[int, Any] | None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        models.register(cls)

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
        models.save(self, path)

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
        network = copy.deepcopy(self._output_network())
        embedded = self.input_spec_.embedded
        front = (
            adapted_model_of(self).as_module() if embedded else self._modality.export_front_end()
        )
        return nn.Sequential(front, network).cpu().eval()

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        """Fit, and return the rows as they were kept, which spares decoding them again."""
        raise NotImplementedError

    def _build_objective(self) -> Objective:
        raise NotImplementedError

    def _output_network(self) -> nn.Module:
        raise NotImplementedError

    # The steps of a fit, in their order.

    @contextmanager
    def _training_run(self, one_pass: bool) -> Iterator[TrainingRun]:
        """Open a run and keep its history. If it fails, the estimator is left as it was."""
        self._check_params()
        device, before = resolve_device(self.device), dict(vars(self))
        run = TrainingRun(
            device=device,
            processes=Processes.join(device),
            reset=not (self.__sklearn_is_fitted__() and (one_pass or self.warm_start)),
            one_pass=one_pass,
            max_time=self.max_time,
            callbacks=self.callbacks,
            title=type(self).__name__ if self.verbose else None,
        )
        try:
            if run.reset:
                self._forget_fit()
            else:
                self._go_on_from_fit(run)
            with plain_torch(device), torch.enable_grad():
                yield run
            run.processes.synchronize(self.objective_)
            self.history_, self.n_iter_ = run.history, len(run.history)
            self._optimizer_state = run.optimizer_state if one_pass else None
            self._optimizer_key = one_pass and fingerprint(self.optimizer)
        except BaseException:
            self.__dict__ = before
            raise

    def _validate_training_input(self, X: Any, run: TrainingRun) -> Source:
        if not isinstance(X, Taken):
            check_column_names(self, X, reset=run.reset)
        if run.reset:
            source, self.input_spec_ = take_for_fit(self, X, run.device, self._trains_on_vectors)
            if self.input_spec_.row_shape is not None:
                self.n_features_in_ = math.prod(self.input_spec_.row_shape)
        else:
            n_known = self.input_spec_.shape[0]
            source, self.input_spec_ = intake_of(self).for_partial_fit(X, self.input_spec_)
            source = for_network(self, source)
            if self.input_spec_.shape[0] > n_known:
                self._add_columns(source, n_known)
                run.optimizer_state = None
        if run.processes.count > 1:
            sample = len(source), source.read(spread_rows(len(source), 16))
            if len(set(run.processes.all_gather(fingerprint(sample)))) > 1:
                raise ValueError("Every process must pass the same X. Each takes its share itself.")
        return source.kept()

    def _identify(
        self, run: TrainingRun, source: Source, y: np.ndarray | None = None, start: Any = None
    ) -> None:
        """Give the run its seed and, with ``checkpoint_dir``, the files that the same fit wrote.

        ``start`` is whatever the result depends on beside the parameters and the data.
        """
        seed = None if run.reset else self.config_.random_state
        if seed is None and self.random_state is not None:
            seed = int(check_random_state(self.random_state).randint(2**31))
        if self.checkpoint_dir is not None and not run.one_pass:
            identity = FitIdentity(
                type(self),
                self.get_params(deep=False),
                {field.name: field.default for field in dataclasses.fields(self)},
                self.input_spec_.shape if start is None else start,
                None if run.reset else (dict(self.objective_.state_dict()), len(run.history)),
                source,
                y,
            )
            folder = Path(self.checkpoint_dir).expanduser()
            find = partial(identity.find_checkpoints, folder, seed, run.device)
            run.checkpoints = run.processes.broadcast(find() if run.processes.rank == 0 else None)
        if seed is None and run.checkpoints is not None:
            seed = int(run.checkpoints.key[:8], 16)
        run.seed = run.processes.broadcast(
            int(np.random.default_rng().integers(2**31)) if seed is None else seed
        )

    def _as_fitted(self) -> Self:
        """A stand-in whose parameters are those of the fit, whatever was set since."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self) | self._fitted_params
        return twin

    def _configure(self, config: Config, run: TrainingRun) -> None:
        """Set ``config_``. A fit that goes on keeps all but the settings of its training."""
        if not run.reset:
            config = dataclasses.replace(self.config_, **config.training_settings())
        if run.checkpoints is not None:
            config = run.checkpoints.settle(config)
        settings, self._fitted_params = models.snapshot((vars(config), self._network_params()))
        self.config_ = self._config_class(**settings)

    def _fit_preprocessing(
        self, modality: Modality, source: Source, run: TrainingRun
    ) -> Preprocessing:
        params: Any = self
        normalize = modality.resolve_normalize(params.normalize, source)
        preprocessing = modality.fit_preprocessing(source, normalize)
        if run.checkpoints is not None and run.checkpoints.scaling:
            # Now, since neighbours are found before the training loop resumes.
            preprocessing.rescale.load_state_dict(run.checkpoints.scaling)
        return preprocessing

    def _start_networks(
        self, source: Source, run: TrainingRun, preprocessing: Preprocessing | None = None
    ) -> None:
        """Build new networks unless the fit goes on, and bring them to the device."""
        if run.reset:
            modality = self._modality
            preprocessing = preprocessing or self._fit_preprocessing(modality, source, run)
            self.input_spec_ = dataclasses.replace(
                self.input_spec_,
                value_range=preprocessing.value_range,
                typical_ranges=preprocessing.typical_ranges,
            )
            self._build()
            modality.initialize(self.encoder_, preprocessing, source)
        self.objective_.to(run.device)

    # What those steps are made of.

    def _forget_fit(self) -> None:
        private = (*_STORED_APART, *self._private_results)
        for name in [name for name in vars(self) if name.endswith("_") or name in private]:
            delattr(self, name)

    def _go_on_from_fit(self, run: TrainingRun) -> None:
        for name, value in self._network_params().items():
            fitted = self._fitted_params.get(name, value)
            if value is not fitted and fingerprint(value) != fingerprint(fitted):
                raise ValueError(
                    f"{name} has changed since the fit, so training cannot go on from it. Call "
                    "fit with warm_start=False."
                )
        self._build(self.objective_.state_dict())  # a copy, in case this fit fails
        run.history = self.history_
        if self._optimizer_key == fingerprint(self.optimizer):
            run.optimizer_state = copy.deepcopy(self._optimizer_state)

    def _network_params(self) -> dict[str, Any]:
        skipped = _TRAINING_PARAMS | set(self._reading_params)
        return {k: v for k, v in self.get_params(deep=False).items() if k not in skipped}

    def _build(self, weights: dict[str, Tensor] | None = None) -> None:
        with plain_torch(), seeded(derive_seed(self.config_.random_state, "weights")):
            objective = self._build_objective()
        if weights is not None:
            objective.load_state_dict(weights)
        self.objective_ = objective.eval()
        self.encoder_: Encoder = self.objective_.encoder
        if self.encoder_.built_in:
            self.encoder_.backbone.to(memory_format=torch.channels_last)

    def _add_columns(self, source: Source, n_known: int) -> None:
        """Build again for a larger vocabulary. New words start without any say."""
        old = self.objective_.state_dict()
        self._build()
        weights = {name for name, _ in self.objective_.named_parameters()}
        for name, tensor in self.objective_.state_dict().items():
            if name in weights:
                tensor.zero_()
            tensor[tuple(map(slice, old[name].shape))] = old[name]
        self._modality.extend_preprocessing(self.encoder_, source, n_known)

    # Using the fit.

    @property
    def _modality(self) -> Modality:
        return modality_of(self.input_spec_)

    def _device(self) -> torch.device:
        """Bring the fitted networks to the device that predictions run on."""
        device = prediction_device(self.device)
        with serving.moving:
            if self.encoder_.device != device or self.objective_.training:
                with torch.inference_mode(False):
                    self.objective_.to(device).eval()
        return device

    def _outputs(self, X: Any, network: Callable[[Rows], Tensor] | None = None) -> np.ndarray:
        source, device = validate_input(self, X), self._device()
        with serving.in_float32(device, self.encoder_.built_in):
            if network is None:
                settings = [self.encoder_, *(getattr(self, name) for name in self._reading_params)]
                network = serving.kept_network(self.objective_, settings, self._checked_network)
            return outputs_of(network, source, device)

    def _checked_network(self) -> nn.Module:
        """The place for checks that are too costly to make again for each prediction."""
        return self._output_network()

    # scikit-learn's and Python's protocols.

    def __sklearn_is_fitted__(self) -> bool:
        return "n_iter_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return models.for_pickle(self._whole_state())

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = models.current(state, f"This {type(self).__name__}")
        type(self).__init__(self, **state["params"])
        self.__dict__.update(state["attributes"])
        if "weights" in state:
            self.input_spec_ = InputSpec(**state["spec"])
            self.config_ = self._config_class(**state["config"])
            self._fitted_params, self._optimizer_state = state["fitted_params"], state["optimizer"]
            self._build(state["weights"])

    def _state(self) -> dict[str, Any]:
        """What ``save`` writes: no callbacks, and nothing that others attached."""
        state = self._whole_state()
        if "callbacks" in state["params"]:  # a subclass with its own __init__ may lack it
            state["params"]["callbacks"] = None
        kept = ("_sklearn_output_config", "_optimizer_key", *self._private_results)
        attributes = state["attributes"].items()
        state["attributes"] = {k: v for k, v in attributes if k.endswith("_") or k in kept}
        return state

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        estimator = cls.__new__(cls)
        with within_limits(models.current(state, f"This {cls.__name__}")):
            estimator.__setstate__(state)
        return estimator

    def _whole_state(self) -> dict[str, Any]:
        params = self.get_params(deep=False)
        apart = {*params, *_STORED_APART, "encoder_"}
        attributes = {name: value for name, value in vars(self).items() if name not in apart}
        state = {
            "format_version": models.FORMAT_VERSION,
            "params": params,
            "attributes": attributes,
        }
        if self.__sklearn_is_fitted__():
            state |= {
                "spec": dict(vars(self.input_spec_)),
                "config": dict(vars(self.config_)),
                "fitted_params": self._fitted_params,
                "weights": dict(self.objective_.state_dict()),
                "optimizer": self._optimizer_state,
            }
        return state
