"""A subsample of the rows as points, under a descriptor that needs no training."""

import copy
from typing import NamedTuple

import numpy as np
from torch import nn

from .._clustering.subsample import Subsample, subsample_size
from .._data.source import Source
from .._data.subset import Subset
from .._modalities.base import Descriptor, Modality
from .._training.inference import outputs_of
from .._training.run import TrainingRun


class Representation(NamedTuple):
    descriptor_name: str
    descriptor: Descriptor
    subsample: Subsample


def represent(
    modality: Modality,
    rescale: nn.Module,
    source: Source,
    rows: np.ndarray,
    n_groups: int,
    run: TrainingRun,
    counts: np.ndarray | None = None,
) -> Representation:
    """``counts`` say how many rows each of ``rows`` stands for."""
    name = run.stored_setting("descriptor", None) or modality.descriptor_name
    rescale = copy.deepcopy(rescale).to(run.device)
    hurried = run.max_time is not None and len(rows) < min(len(source), subsample_size(1))
    sample = Subset(source, rows) if hurried else source
    descriptor = modality.descriptor(name, rescale, sample, n_groups, run.device)
    points = outputs_of(descriptor, source, run.device, rows)
    return Representation(name, descriptor, Subsample.of(rows, points, counts))
