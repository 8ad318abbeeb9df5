"""Rows as points under a descriptor that needs no training, in which alike rows are near."""

import copy
from dataclasses import replace

import numpy as np
from torch import nn

from .._clustering.subsample import MAX_SAMPLES, expected_clusters, subsample_size
from .._config import DisCoderConfig
from .._data.source import Source
from .._data.subset import Subset
from .._modalities.base import Descriptor, Modality
from .._sampling import Sample, take_sample
from .._training.run import TrainingRun
from .labelling import min_sample_size

_SECONDS_PER_SAMPLED_ROW = 5e-4  # on one core, for the descriptor, the graph and its partition


def represent_sample(
    modality: Modality,
    rescale: nn.Module,
    source: Source,
    bounds: tuple[int, int],
    max_samples: int,
    run: TrainingRun,
) -> Sample:
    """``bounds`` are the fewest and the most clusters that will be sought in it."""
    n_clusters = expected_clusters(*bounds)
    wanted = subsample_size(n_clusters, max_samples)
    size = run.rows_in_time(wanted, _SECONDS_PER_SAMPLED_ROW, 0.25, min_sample_size(n_clusters))
    sample = take_sample(
        source,
        size,
        lambda rows: fit_descriptor(modality, rescale, source, n_clusters, run, rows=rows),
        n_clusters if bounds[0] == bounds[1] else None,
        run.seed,
        run.device,
        search_all_rows=size == wanted and modality.has_cheap_descriptor,
    )
    return replace(sample, table_encoder=modality.table_encoder)


def fit_descriptor(
    modality: Modality,
    rescale: nn.Module,
    source: Source,
    n_groups: int,
    run: TrainingRun,
    config: DisCoderConfig | None = None,
    rows: np.ndarray | None = None,
) -> Descriptor:
    """If ``max_time`` has cut a sample down to ``rows``, it is fitted on those alone."""
    name = config.descriptor if config else run.stored_setting("descriptor", None)
    if rows is not None and run.max_time is not None and len(rows) < min(len(source), MAX_SAMPLES):
        source = Subset(source, rows)
    rescale = copy.deepcopy(rescale).to(run.device)
    return modality.descriptor(
        name or modality.descriptor_name, rescale, source, n_groups, run.device
    )
