"""What the estimators ask of a kind of input."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from .._checks import check_choice
from .._config import Augmentation, Defaults, Task
from .._data.source import InputSpec, Source
from .._data.statistics import Statistics
from .._networks import catalog
from .._networks.encoder import ChannelScale, Encoder
from .._sparse import Rows
from .._training.run import TrainingRun

Descriptor = Callable[[Rows], Tensor]


class Preprocessing(NamedTuple):
    """The fitted modules in front of a backbone. See :class:`Encoder`."""

    rescale: nn.Module
    standardize: nn.Module
    value_range: tuple[float, float] | None = None
    backbone_weights: dict[str, Tensor] | None = None  # where they go with that scaling
    typical_ranges: np.ndarray | None = None


class Modality(ABC):
    """One kind of input. What is not abstract here suits dense rows."""

    architectures: ClassVar[Mapping[str, catalog.Architecture]]
    regularizers: ClassVar[tuple[str, ...]]
    descriptor_name: ClassVar[str]
    takes_modules: ClassVar[bool] = True
    has_cheap_descriptor: ClassVar[bool] = True  # so that all rows can be searched by it

    def __init__(self, spec: InputSpec) -> None:
        self.spec = spec
        self.table_encoder = spec.reader if spec.kind == "tables" else None

    # Settings.

    @abstractmethod
    def defaults(
        self, task: Task, source: Source, encoder: Any, device: torch.device, n_groups: int = 1
    ) -> Defaults:
        """What "auto" means. ``encoder`` is the one that was asked for, or is already fitted.

        ``n_groups`` is the number of clusters or classes, where the task has one.

        It follows from the data and the device, never from the clock.
        """

    @abstractmethod
    def scale_augmentation(self, default: Any, strength: float) -> Augmentation:
        """The default augmentation, made stronger or weaker."""

    def given_augmentation(self, given: Augmentation, default: Any) -> Augmentation:
        """What the network trains under when the user passes a function."""
        return given

    def resolve_normalize(self, normalize: Any, source: Source) -> Any:
        return "learned" if isinstance(normalize, str) else normalize

    def image_settings(self) -> dict[str, Any]:
        return {"image_size": None, "channel_axis": None}

    def architecture(self, encoder: str | nn.Module) -> catalog.Architecture:
        if isinstance(encoder, nn.Module) and self.takes_modules:
            return catalog.USER_MODULE
        choices, own = ("auto", *self.architectures), "or a torch module" * self.takes_modules
        check_choice(f"For {self.spec.kind}, encoder", encoder, choices, own)
        return self.architectures[str(encoder)]

    def check_regularizer(self, regularizer: str | None) -> None:
        if regularizer not in (None, *self.regularizers):
            raise ValueError(
                f"regularizer={regularizer!r} does not suit {self.spec.kind}. Use "
                f'"{self.regularizers[0]}" or None.'
            )

    def wants_pretraining(self, task: Task, n_rows: int) -> bool:
        """Whether clusters and classes come out better from an encoder that AET has trained."""
        return False

    def suits_prototypes(self, source: Source) -> bool:
        """Whether the neighbour graph finds better clusters than a network does."""
        return False

    # Preprocessing.

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        """Modules of the right shapes, which change nothing until they get their state."""
        return Preprocessing(ChannelScale(self.spec.shape), nn.Identity())

    @abstractmethod
    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing: ...

    def initialize(self, encoder: Encoder, preprocessing: Preprocessing, source: Source) -> None:
        """Give a new encoder all that comes from the data before training."""
        encoder.rescale, encoder.standardize = preprocessing.rescale, preprocessing.standardize

    def extend_preprocessing(self, encoder: Encoder, source: Source, n_known: int) -> None:
        """Fit the preprocessing of the columns that joined after the first ``n_known``."""
        raise NotImplementedError

    def check_units(self, source: Source) -> None:  # noqa: B027
        """Warn about input that seems to be in other units than at fit."""

    # Networks.

    def build_encoder(self, encoder: str | nn.Module, width: int, normalize: Any) -> Encoder:
        """An encoder without a head, its preprocessing not yet fitted."""
        architecture = self.architecture(encoder)
        if isinstance(encoder, str):
            backbone: nn.Module = architecture.build(self.spec.shape, width)
        else:
            backbone = copy.deepcopy(encoder).to("cpu", torch.float32)
        rescale, standardize, *_ = self.blank_preprocessing(normalize)
        built_in = isinstance(encoder, str)
        return Encoder(rescale, standardize, backbone, architecture.code_grid, built_in)

    def blank_rows(self, device: torch.device | str = "cpu") -> Rows:
        """Two rows for a dry run."""
        return torch.zeros(2, *self.spec.shape, device=device)

    def dry_rows(self, encoder: Encoder, device: torch.device | str = "cpu") -> Rows:
        """Rows to learn a shape by. Our networks need none, so that no size costs memory."""
        n_rows = 0 if encoder.built_in else 2
        return torch.zeros(n_rows, *self.spec.shape, dtype=torch.float32, device=device)

    @torch.no_grad()
    def code_size(self, encoder: Encoder) -> int:
        try:
            code = encoder.eval().code(self.dry_rows(encoder, encoder.device))
        except (RuntimeError, AssertionError) as error:
            raise ValueError(
                f"The encoder fails on a batch of shape {(2, *self.spec.shape)}: {error}\nFor "
                "images, set image_size to a size that it accepts and check its number of "
                'channels, or use encoder="auto".'
            ) from error
        return code.shape[1] if isinstance(code, Tensor) else self.spec.shape[0]

    def flops_per_row(self, encoder: Encoder) -> float:
        """The cost of a forward pass, where it is high enough to limit the epochs."""
        return 0.0

    def build_head(self, encoder: Encoder, n_outputs: int) -> nn.Module:
        return nn.Linear(self.code_size(encoder), n_outputs)

    def build_generator(self, n_inputs: int, encoder: str | nn.Module) -> nn.Module:
        raise NotImplementedError

    def export(self, network: nn.Module, of_empty_row: torch.Tensor | None) -> nn.Module:
        """The fitted network as a module that takes a plain tensor."""
        return nn.Sequential(self.export_front_end(), network)

    def export_front_end(self) -> nn.Module:
        return nn.Identity()

    # DisCoder.

    def negative_samples(self, rows: Any) -> Rows:
        """Rows with the batch's marginal distributions, but independent columns."""
        raise NotImplementedError

    @abstractmethod
    def descriptor(
        self, name: str, rescale: nn.Module, source: Source, n_groups: int, device: torch.device
    ) -> Descriptor:
        """A function of raw rows that needs no training, under which alike rows are near."""

    def default_init(self, sample: Any, bounds: tuple[int, int]) -> str:
        """What ``init="auto"`` means for a ``Sample``, given the bounds on its clusters."""
        return "graph"

    def refine_labels(self, rescale: nn.Module, sample: Any, labels: np.ndarray) -> np.ndarray:
        """Revise the graph's labels for a ``Sample``'s regular rows, by what its points leave out.

        They are numbered consecutively, and the number of clusters stays.
        """
        return labels

    def typicality_features(self, encoder: Encoder) -> Callable[[Rows], Rows]:
        """The function of raw rows under which an outlier is far from all clusters."""
        return encoder.rescale

    def linear_features(self, encoder: Encoder) -> Callable[[Rows], Rows]:
        """The function of raw rows on which a linear model makes the first guess at classes."""
        return encoder.rescale

    def mirror_keeps_classes(self, labeled: Source, y: np.ndarray, run: TrainingRun) -> bool:
        """Whether a classifier may train on mirror images. Without evidence it may not."""
        return False

    def rows_for_typicality(self, source: Source, wanted: int) -> int:
        return wanted

    def flat_points(self, rescaled: Any) -> np.ndarray | sp.csr_array:
        """A batch as a matrix for scikit-learn."""
        return rescaled.flatten(1).cpu().numpy()

    def as_input(self, generated: Tensor) -> Tensor:
        """Generated rows in the layout of the user's X."""
        return generated

    def top_columns(self, source: Source, labels: np.ndarray, n_clusters: int) -> Any:
        """For each cluster the words that mark it, where columns are words."""
        return None


def given_scaling(normalize: Any, statistics: Statistics) -> tuple[Tensor, Tensor]:
    """The user's ``(mean, std)``, with a value for each channel or column."""
    count = len(statistics.mean)
    mean, std = (torch.as_tensor(part, dtype=torch.float64).flatten() for part in normalize)
    if {len(mean), len(std)} - {1, count} or not (std > 0).all() or not mean.isfinite().all():
        raise ValueError(
            f"normalize must be (mean, std), each a number or {count} of them, with std above "
            f"zero; got {normalize!r}."
        )
    return mean.expand(count), std.expand(count)
