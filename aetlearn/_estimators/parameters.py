"""The parameters that the estimators share, with their checks and their documentation.

The estimators are dataclasses, so that each gets a scikit-learn ``__init__``, which names
every parameter and only stores it, without repeating the shared ones.
"""

import os
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from sklearn.base import BaseEstimator
from skorch.callbacks import LRScheduler
from torch import nn

from .._checks import check_choice, check_number, is_one_of
from .._training.optimizers import OPTIMIZERS
from .._training.schedules import make_schedule

T = TypeVar("T", bound=type)


@dataclass(kw_only=True, repr=False, eq=False)
class TrainingParameters(BaseEstimator):
    """
    max_epochs : int or "auto", default="auto"
        Passes over the data. 0 gives the untrained network, with all fitted preprocessing.
    batch_size : int or "auto", default="auto"
        The most rows in a batch, over all processes.
    learning_rate : float or "auto", default="auto"
        The peak of the schedule.
    optimizer : {"auto", "muon", "adamw", "adam", "sgd"} or callable, default="auto"
        "sgd" has Nesterov momentum of 0.9. A callable, such as
        ``functools.partial(torch.optim.Adam, betas=(0.5, 0.999))``, gets the weights, ``lr``
        and ``weight_decay``.
    lr_schedule : {"auto", "constant", "linear", "cosine"}, list or callable, default="auto"
        The factor on the learning rate for the share of training that is done: a name,
        ``(share, factor)`` points joined by straight lines, or a function. "auto" warms up,
        holds and falls to zero.
    weight_decay : float or "auto", default="auto"
        Passed to the optimiser.
    max_time : float or None, default=None
        Seconds for the fit. If the epochs would take longer, the schedule is compressed to end
        in time. The result then depends on the clock.
    device : str or torch.device, default="auto"
        "auto" takes a CUDA device if there is one.
    precision : {"auto", "float32", "bfloat16"}, default="auto"
        Of the networks in training. "auto" is mixed bfloat16 for images on hardware that
        computes in it. Outputs are always computed in float32.
    compile : bool or "auto", default="auto"
        Whether to train through ``torch.compile``. "auto" does not.
    random_state : int, RandomState or None, default=None
        On the same CPU with the same number of threads, an integer repeats a fit exactly.
    verbose : int, default=0
        1 shows a progress bar.
    warm_start : bool, default=False
        Whether ``fit`` goes on from the fitted network.
    callbacks : list or None, default=None
        skorch callbacks. The history has ``train_loss`` for each epoch and no validation loss.
    checkpoint_dir : path or None, default=None
        Where ``fit`` writes a checkpoint after each epoch. The same fit, started again, goes
        on from it.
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
    verbose: int = 0
    warm_start: bool = False
    callbacks: Sequence[Any] | None = None
    checkpoint_dir: str | os.PathLike[str] | None = None

    def _check_params(self) -> None:
        check_number("max_epochs", self.max_epochs, 0, integer=True, also=["auto"])
        check_number("batch_size", self.batch_size, 2, integer=True, also=["auto"])
        check_number("learning_rate", self.learning_rate, 0, also=["auto"])
        check_number("weight_decay", self.weight_decay, 0, also=["auto"])
        check_number("max_time", self.max_time, 0, above=True, also=[None])
        check_number("verbose", self.verbose, 0, integer=True, also=[False, True])
        check_choice("precision", self.precision, ("auto", "float32", "bfloat16"))
        check_choice("compile", self.compile, ("auto", False, True))
        check_choice("warm_start", self.warm_start, (False, True))
        if not callable(self.optimizer):
            check_choice("optimizer", self.optimizer, ("auto", *OPTIMIZERS), "or a callable")
        make_schedule(self.lr_schedule)
        if not isinstance(self.callbacks, list | tuple | None):
            raise TypeError(f"callbacks must be a list or None; got {self.callbacks!r}.")
        callbacks = [item[1] if isinstance(item, tuple) else item for item in self.callbacks or ()]
        if any(isinstance(item, LRScheduler) or item is LRScheduler for item in callbacks):
            raise ValueError("callbacks cannot hold an LRScheduler. Set lr_schedule instead.")
        if not isinstance(self.checkpoint_dir, str | os.PathLike | None):
            raise TypeError(f"checkpoint_dir must be a path or None; got {self.checkpoint_dir!r}.")


@dataclass(kw_only=True, repr=False, eq=False)
class EncoderParameters(TrainingParameters):
    """
    encoder : str or torch.nn.Module, default="auto"
        For images "compact", "strided", "nin", "alexnet", "resnet18", or a recipe's
        "discoder-mnist", "discoder-cifar10", "discoder-svhn" or "discoder-stl10". For vectors
        and documents "linear" or "mlp". A module is copied and never changed.
    view : "auto", float, callable or None, default="auto"
        The random change to each sample in training. A number scales the default's strength,
        and None switches it off. A callable gets and returns a batch: images in 0..1, scaled
        vectors, or :class:`~aetlearn.transforms.SparseRows`.
    image_shape : tuple of int or None, default=None
        How a flat row folds into an image. One entry may be -1.
    image_size : int, (int, int) or "auto", default="auto"
        The size to train at. Images are scaled to cover it, and what sticks out is cut off.
    channel_axis : {"auto", 1, -1}, default="auto"
        "auto" takes the only end axis of size 4 or less, or else of 16 or less.
    normalize : "auto", (mean, std) or None, default="auto"
        "auto" learns the scaling at fit. Pass a pretrained backbone's published constants as
        they are: those for pixels in 0..1 are adapted to 8-bit and 16-bit images.
    """

    encoder: str | nn.Module = "auto"
    view: str | float | Callable[[Any], Any] | None = "auto"
    image_shape: tuple[int, ...] | None = None
    image_size: int | tuple[int, int] | str = "auto"
    channel_axis: int | str = "auto"
    normalize: str | tuple[Any, Any] | None = "auto"

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.encoder, str | nn.Module):
            raise TypeError(f"encoder must be a name or a torch module; got {self.encoder!r}.")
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


def _check_image_shape(shape: Any) -> None:
    if not isinstance(shape, tuple | list):
        raise TypeError(f"image_shape must be a tuple or None; got {shape!r}.")
    if len(shape) not in (2, 3) or list(shape).count(-1) > 1:
        raise ValueError(f"image_shape must have 2 or 3 entries, at most one -1; got {shape!r}.")
    for size in shape:
        check_number("Each entry of image_shape", size, 1, integer=True, also=[-1])


def unless_auto(value: Any, default: Any) -> Any:
    return default if is_one_of(value, ["auto"]) else value


_SHARED_ATTRIBUTES = """
    encoder_ : torch.nn.Module
        The fitted network with its scaling. It takes images as ``(n, channels, height, width)``
        at the training size, in the input's units.
    history_ : list of dict
        For each epoch ``train_loss`` and its parts, the last rate ``lr``, and seconds ``dur``.
    n_iter_ : int
        The number of epochs trained.
    n_features_in_ : int
        The number of values in a row. Not set for paths or images of mixed sizes.
    feature_names_in_ : ndarray of str
        Set when X has column names.
"""


def with_shared_docs(cls: T) -> T:
    """Fill in the documentation of what an estimator inherits."""
    bases = [base for base in cls.__mro__[1:] if base.__name__.endswith("Parameters")]
    parameters = "\n".join(textwrap.dedent(base.__doc__ or "").strip() for base in bases)
    doc = textwrap.dedent((cls.__doc__ or "").partition("\n")[2])
    doc = doc.replace("{shared parameters}", parameters)
    doc = doc.replace("{shared attributes}", textwrap.dedent(_SHARED_ATTRIBUTES).strip())
    cls.__doc__ = (cls.__doc__ or "").partition("\n")[0] + "\n" + doc
    return cls
