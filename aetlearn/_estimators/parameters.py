"""The parameters that the estimators share, and their checks.

The estimators are dataclasses, so that each gets a scikit-learn ``__init__``, which names
every parameter and only stores it, without repeating the shared ones.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import torch
from sklearn.base import BaseEstimator
from torch import nn

from .._checks import check_choice, check_number, is_one_of
from .._modalities.pretrained import names_a_model
from .._training.callbacks import SKLEARN_ADVICE, check_callbacks
from .._training.optimizers import OPTIMIZERS, load_optimizers
from .._training.schedules import make_schedule


@dataclass(kw_only=True, repr=False, eq=False)
class TrainingParameters(BaseEstimator):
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
    verbose: int = 0
    warm_start: bool = False
    callbacks: Sequence[Any] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None

    def __post_init__(self) -> None:
        if self.max_time is not None:
            load_optimizers()  # now, or a process's first fit would spend a short budget on it

    @property
    def set_callbacks(self) -> NoReturn:
        """Not available: pass skorch callbacks as the parameter ``callbacks``."""
        # Of this class, so that a Pipeline or a search with callbacks of its own passes us over.
        raise AttributeError(f"{type(self).__name__} has no set_callbacks: {SKLEARN_ADVICE}")

    def _check_params(self) -> None:
        check_number("max_epochs", self.max_epochs, 0, integer=True, also=["auto"])
        check_number("batch_size", self.batch_size, 2, integer=True, also=["auto"])
        check_number("learning_rate", self.learning_rate, 0, also=["auto"])
        check_number("weight_decay", self.weight_decay, 0, also=["auto"])
        check_number("max_time", self.max_time, 0, above=True, also=[None])
        check_number("verbose", self.verbose, 0, integer=True, also=[False, True])
        check_choice("precision", self.precision, ("auto", "float32", "bfloat16", "float16"))
        check_choice("compile", self.compile, ("auto", False, True))
        check_choice("warm_start", self.warm_start, (False, True))
        if not callable(self.optimizer):
            check_choice("optimizer", self.optimizer, ("auto", *OPTIMIZERS), "or a callable")
        make_schedule(self.lr_schedule)
        check_callbacks(self.callbacks)
        if not isinstance(self.checkpoint_dir, str | os.PathLike | None):
            raise TypeError(f"checkpoint_dir must be a path or None; got {self.checkpoint_dir!r}.")


@dataclass(kw_only=True, repr=False, eq=False)
class EncoderParameters(TrainingParameters):
    encoder: str | os.PathLike[str] | nn.Module | BaseEstimator = "auto"
    view: str | float | Callable[[Any], Any] | None = "auto"
    image_shape: tuple[int, ...] | None = None
    image_size: int | tuple[int, int] | str = "auto"
    channel_axis: int | str = "auto"
    normalize: str | tuple[Any, Any] | None = "auto"

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.encoder, str | os.PathLike | nn.Module | BaseEstimator):
            raise TypeError(
                "encoder must be a name, a folder, a torch module or a featurizer; got "
                f"{self.encoder!r}."
            )
        if isinstance(self.encoder, torch.jit.ScriptModule) and any(
            weight.requires_grad for weight in self.encoder.parameters()
        ):
            raise TypeError(
                "encoder is TorchScript, of which a copy cannot be trained. Pass the module that "
                "it was made from, or freeze its weights."
            )
        if names_a_model(self.encoder) and not is_one_of(self.normalize, ["auto"]):
            raise ValueError('A pretrained encoder has its own constants: leave normalize="auto".')
        if not callable(self.view):
            check_number("view", self.view, 0, also=["auto", None])
        check_choice("channel_axis", self.channel_axis, ("auto", 1, -1))
        if isinstance(self.image_size, tuple | list) and len(self.image_size) == 2:
            for side in self.image_size:
                check_number("Each side of image_size", side, 1, integer=True)
        else:
            check_number("image_size", self.image_size, 1, integer=True, also=["auto"])
        if not (isinstance(self.normalize, tuple | list) and len(self.normalize) == 2):
            check_choice("normalize", self.normalize, ("auto", None), "or (mean, std)")
        if self.image_shape is not None:
            _check_image_shape(self.image_shape)

    def _chosen_encoder(self) -> Any:
        """The network to train: the fitted one if training goes on, and else as asked."""
        if "config_" in vars(self):
            return vars(self)["config_"].network
        is_start = names_a_model(self.encoder) or isinstance(self.encoder, BaseEstimator)
        return "auto" if is_start else self.encoder


def _check_image_shape(shape: Any) -> None:
    if not isinstance(shape, tuple | list):
        raise TypeError(f"image_shape must be a tuple or None; got {shape!r}.")
    if len(shape) not in (2, 3) or list(shape).count(-1) > 1:
        raise ValueError(f"image_shape must have 2 or 3 entries, at most one -1; got {shape!r}.")
    for size in shape:
        check_number("Each entry of image_shape", size, 1, integer=True, also=[-1])
