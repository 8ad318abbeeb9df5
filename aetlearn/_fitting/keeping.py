"""Training that does not end worse than it began."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .._clustering.geometry import Geometry
from .._clustering.graph import renumber
from .._clustering.score import scores
from .._data.source import Source
from .._networks.encoder import Encoder
from .._training.inference import outputs_of
from .._training.run import TrainingRun


@contextmanager
def undone_if_worse(
    encoder: Encoder, geometry: Geometry, source: Source, rows: np.ndarray, run: TrainingRun
) -> Iterator[None]:
    """Put the encoder back if it loses a cluster, or its score falls.

    ``rows`` begin with those of the geometry.
    """

    def labels() -> np.ndarray:
        return outputs_of(lambda x: encoder.eval()(x).argmax(1), source, run.device, rows)

    start, before = copy.deepcopy(encoder.state_dict()), labels()
    yield
    after = labels()
    first, last = scores(geometry, [renumber(each[: len(geometry)]) for each in (before, after)])
    is_worse = last < first or len(np.unique(after)) < len(np.unique(before))
    if run.processes.broadcast(bool(is_worse)):
        encoder.load_state_dict(start)
