"""A subsample of the rows as points, under a descriptor that needs no training."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from .._clustering.subsample import Subsample, separation, subsample_size
from .._data.source import Source
from .._data.subset import Subset
from .._modalities.base import Descriptor, Modality
from .._training.inference import outputs_of
from .._training.run import TrainingRun

_ROWS_TO_COMPARE_DESCRIPTORS = 2000


class Representation(NamedTuple):
    descriptor_name: str
    descriptor: Descriptor
    subsample: Subsample


def represent(
    modality: Modality,
    rescale: nn.Module,
    names: Sequence[str],
    source: Source,
    rows: np.ndarray,
    n_groups: int,
    run: TrainingRun,
    counts: np.ndarray | None = None,
) -> Representation:
    """Of the named descriptors, take the one under which the rows fall apart most clearly.

    ``counts`` say how many rows each of ``rows`` stands for.
    """
    rescale = copy.deepcopy(rescale).to(run.device)
    hurried = run.max_time is not None and len(rows) < min(len(source), subsample_size(1))
    sample = Subset(source, rows) if hurried else source
    descriptors = {n: modality.descriptor(n, rescale, sample, n_groups, run.device) for n in names}

    def under(name: str, rows: np.ndarray, counts: np.ndarray | None = None) -> Subsample:
        return Subsample.of(rows, outputs_of(descriptors[name], source, run.device, rows), counts)

    best = names[0]
    if len(names) > 1:
        shuffled = np.random.RandomState(run.seed).permutation(rows)
        few = np.sort(shuffled[:_ROWS_TO_COMPARE_DESCRIPTORS])
        best = max(names, key=lambda name: separation(under(name, few).points, n_groups, run.seed))
    return Representation(best, descriptors[best], under(best, rows, counts))
