"""What every estimator shares: the training parameters, the steps of a fit, and storage.

The estimators are dataclasses, so that each gets a scikit-learn ``__init__``, which names
every parameter and only stores it, without repeating the shared ones.
"""

import copy
import dataclasses
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from .._checks import check_choice, check_number, is_one_of
from .._config import Config, Params
from .._data.source import InputSpec, Source, spread_rows
from .._fitting.networks import new_objective
from .._fitting.resolution import with_stored_settings
from .._modalities.base import Modality
from .._modalities.intake import spec_from_state, spec_state
from .._modalities.registry import modality_of
from .._networks.encoder import Encoder
from .._objectives.base import Objective
from .._sparse import Rows
from .._storage import migrations, models
from .._storage.fingerprint import fingerprint
from .._storage.limits import within_limits
from .._training import serving
from .._training.callbacks import SKLEARN_ADVICE, check_callbacks
from .._training.devices import prediction_device, resolve_device
from .._training.global_state import plain_torch
from .._training.identity import FitIdentity
from .._training.inference import outputs_of
from .._training.optimizers import OPTIMIZERS, load_optimizers
from .._training.processes import Processes
from .._training.progress import Progress, check_verbose
from .._training.run import TrainingRun
from .._training.schedules import make_schedule
from .._training.threads import sharing_cores
from .._validation import (
    Taken,
    adapted_model_of,
    check_column_names,
    for_network,
    intake_of,
    take_for_fit,
    validate_input,
)

_STORED_APART = ("input_spec_", "config_", "objective_", "_fitted_params", "_optimizer_state")


@dataclasses.dataclass(kw_only=True, repr=False, eq=False)
class NeuralEstimator(BaseEstimator):
    """A subclass writes ``_fit`` from the steps here, and two functions of its config.

    ``_build_objective`` makes its networks, at fit and again when a file is opened, and
    ``_output_network`` puts together what it predicts with.
    """

    max_epochs: int | str = "auto"
    batch_size: int | str = "auto"
    learning_rate: float | str = "auto"
    optimizer: str | Callable[..., torch.optim.Optimizer] = "auto"
    lr_schedule: str | Sequence[tuple[float, float]] | Callable[[float], float] = "auto"
    weight_decay: float | str = "auto"
    max_time: float | None = None
    device: str | torch.device = "auto"
    precision: str = "auto"
    compile: bool | str = "auto"
    random_state: int | np.random.RandomState | None = None
    verbose: int | str = "auto"
    warm_start: bool = False
    callbacks: Sequence[Any] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None

    _config_class: ClassVar[type[Config]]
    # Parameters that say how to read the fitted network, and so may change without a refit.
    _reading_params: ClassVar[tuple[str, ...]] = ()
    # Fitted results that have no public name.
    _private_results: ClassVar[tuple[str, ...]] = ()
    # Whether it trains on a pretrained encoder's vectors, or beside it on the images.
    _trains_on_vectors: ClassVar[bool] = True

    if TYPE_CHECKING:  # annotations would otherwise become parameters
        input_spec_: InputSpec = dataclasses.field(init=False)
        config_: Any = dataclasses.field(init=False)  # of ``_config_class``
        objective_: Any = dataclasses.field(init=False)
        # The parameters that the networks depend on, as they were at fit.
        _fitted_params: dict[str, Any] = dataclasses.field(init=False)
        _optimizer_state: dict[int, Any] | None = dataclasses.field(init=False)

    def __post_init__(self) -> None:
        if self.max_time is not None:
            load_optimizers()  # now, or a process's first fit would spend a short budget on it

    @property
    def set_callbacks(self) -> NoReturn:
        """Not available: pass skorch callbacks as the parameter ``callbacks``."""
        # Of this class, so that a Pipeline or a search with callbacks of its own passes us over.
        raise AttributeError(f"{type(self).__name__} has no set_callbacks: {SKLEARN_ADVICE}")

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
        if self.input_spec_.embedded:
            return nn.Sequential(adapted_model_of(self).as_module(), network).cpu().eval()
        return self._modality.export(network, self._output_of_empty_row()).cpu().eval()

    def _fit(self, X: Any, y: Any, one_pass: bool) -> Source:
        """Fit, and return the rows as they were kept, which spares decoding them again."""
        raise NotImplementedError

    def _build_objective(self) -> Objective:
        raise NotImplementedError

    def _output_network(self) -> nn.Module:
        raise NotImplementedError

    def _output_of_empty_row(self) -> Tensor | None:
        """For a row without any value, if that is not what the network makes of it."""
        return None

    # The steps of a fit, in their order.

    def _check_params(self) -> None:
        check_number("max_epochs", self.max_epochs, 0, integer=True, also=["auto"])
        check_number("batch_size", self.batch_size, 2, integer=True, also=["auto"])
        check_number("learning_rate", self.learning_rate, 0, also=["auto"])
        check_number("weight_decay", self.weight_decay, 0, also=["auto"])
        check_number("max_time", self.max_time, 0, above=True, also=[None])
        check_verbose(self.verbose)
        check_choice("precision", self.precision, ("auto", "float32", "bfloat16", "float16"))
        check_choice("compile", self.compile, ("auto", False, True))
        check_choice("warm_start", self.warm_start, (False, True))
        if not callable(self.optimizer):
            check_choice("optimizer", self.optimizer, ("auto", *OPTIMIZERS), "or a callable")
        make_schedule(self.lr_schedule)
        check_callbacks(self.callbacks)
        if not isinstance(self.checkpoint_dir, str | os.PathLike | None):
            raise TypeError(f"checkpoint_dir must be a path or None; got {self.checkpoint_dir!r}.")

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
            progress=Progress.of(type(self).__name__, self.verbose),
        )
        try:
            if run.reset:
                self._forget_fit()
            else:
                self._go_on_from_fit(run)
            with plain_torch(device), torch.enable_grad(), sharing_cores(device):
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
            X = check_column_names(self, X, reset=run.reset)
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

    def _set_seed_and_checkpoints(
        self, run: TrainingRun, source: Source, y: Any = None, start: Any = None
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
                self.input_spec_,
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

    def _params(self) -> Params:
        """The parameters as a value for the stages of a fit, which know no estimator."""
        return Params(**{each.name: getattr(self, each.name) for each in dataclasses.fields(self)})

    def _fit_featurizer_clone(
        self, featurizer: "NeuralEstimator", X: Any, time_share: float, **reading: Any
    ) -> tuple[Any, Source]:
        """The clone takes from this estimator what it leaves open itself. Its rows come too."""
        featurizer = clone(featurizer)
        inherited = {
            "random_state": self.random_state,
            "checkpoint_dir": self.checkpoint_dir,
            "device": self.device,
            "verbose": self.verbose,
            "max_time": self.max_time and time_share * self.max_time,
        }
        for name, value in inherited.items():
            if is_one_of(getattr(featurizer, name), [None, "auto"]):
                setattr(featurizer, name, value)
        featurizer.set_params(**reading)
        return featurizer, featurizer._fit(X, None, one_pass=False)

    def _configure(self, config: Config, run: TrainingRun) -> None:
        self._keep_config(with_stored_settings(config, run, None if run.reset else self.config_))

    def _keep_config(self, config: Config) -> None:
        """The one place where a fit sets ``config_``."""
        settings, self._fitted_params = models.snapshot((vars(config), self._network_params()))
        self.config_ = self._config_class(**settings)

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
        training = (field.name for field in dataclasses.fields(NeuralEstimator))
        skipped = {*training, *self._reading_params}
        return {k: v for k, v in self.get_params(deep=False).items() if k not in skipped}

    def _build(self, weights: dict[str, Tensor] | None = None) -> None:
        seed = self.config_.random_state
        self._keep_objective(new_objective(self._build_objective, seed, weights))

    def _keep_objective(self, objective: Objective) -> None:
        self.objective_ = objective
        self.encoder_: Encoder = self.objective_.encoder

    def _add_columns(self, source: Source, n_known: int) -> None:
        """Build again for a larger vocabulary. New words start without any say."""
        old = self.objective_.state_dict()
        self._build()
        weights = {name for name, _ in self.objective_.named_parameters()}
        growth, grown = (n_known, self.input_spec_.shape[0]), {}
        for name, blank in self.objective_.state_dict().items():
            # Not the blank's shape, since some modules take their other sizes from their state.
            pairs = zip(old[name].shape, blank.shape, strict=True)
            shape = tuple(pair[pair == growth] for pair in pairs)
            is_blank = name not in weights and shape == blank.shape
            grown[name] = blank if is_blank else blank.new_zeros(shape)
            grown[name][tuple(map(slice, old[name].shape))] = old[name]
        self.objective_.load_state_dict(grown)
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
        return self._outputs_of(validate_input(self, X), network)

    def _outputs_of(
        self, source: Source, network: Callable[[Rows], Tensor] | None = None
    ) -> np.ndarray:
        device = self._device()
        with serving.in_float32(device, self.encoder_.built_in):
            if network is not None:
                return outputs_of(network, source, device)
            outputs = outputs_of(self._kept_network(device), source, device)
        is_empty = source.are_empty(np.arange(len(source)))
        if is_empty.any() and (own := self._output_of_empty_row()) is not None:
            outputs[is_empty] = own.numpy()
        return outputs

    def _kept_network(self, device: torch.device) -> Any:
        settings = [self.encoder_, device, *(getattr(self, name) for name in self._reading_params)]
        return serving.kept_network(self.objective_, settings, self._checked_network)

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
        self._restore(models.from_pickle(state, f"This {type(self).__name__}"))

    def _restore(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state["params"])
        self.__dict__.update(state["attributes"])
        if "weights" in state:
            self.input_spec_ = spec_from_state(state["spec"])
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
        estimator, state = cls.__new__(cls), migrations.upgrade_model(state)
        with within_limits(state):
            estimator._restore(state)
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
                "spec": spec_state(self.input_spec_),
                "config": dict(vars(self.config_)),
                "fitted_params": self._fitted_params,
                "weights": dict(self.objective_.state_dict()),
                "optimizer": self._optimizer_state,
            }
        return state
