"""What ``split`` and ``update`` share: rows as a fitted encoder sees them, and a gate on top."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn

from .._clustering.components import whitening_axes
from .._clustering.graph import Graph, one_hot
from .._clustering.partition import Partition
from .._clustering.prototypes import Centres, prototypes_of
from .._clustering.subsample import Subsample, subsample_size
from .._data.distinct import distinct_sample
from .._data.source import Source, send_rows
from .._data.subset import Subset
from .._modalities.base import Modality
from .._modalities.vectors.modality import fit_projection
from .._networks.encoder import Encoder
from .._networks.layers import SparseLinear
from .._networks.prototypes import Prototypes
from .._sparse import Rows, SparseRows, concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .networks import build_clusterer, new_objective
from .prototypes import place_prototypes

_INVERSE_PENALTY = 10.0  # for documents of length one; more lets single rare words decide


class Seen(NamedTuple):
    """A sample of distinct rows."""

    subsample: Subsample  # its points are for finding groups
    features: Any  # in the space of the stored centres
    code: Any  # as the head gets them


def look_at(
    encoder: Encoder, modality: Modality, source: Source, n_groups: int, run: TrainingRun
) -> Seen:
    size = modality.rows_for_typicality(source, subsample_size(n_groups))
    rows, counts = distinct_sample(source, size)
    chunks = map(modality.typicality_features(encoder), device_chunks(source, run.device, rows))
    features = modality.flat_points(concatenate(*chunks))
    code = code_of(features, encoder, modality)
    if sp.issparse(code):
        name, sample = modality.descriptor_name, Subset(source, rows)
        descriptor = modality.descriptor(name, encoder.rescale, sample, n_groups, run.device)
        points = outputs_of(descriptor, source, run.device, rows)
    else:
        points = fit_projection(code, n_groups)(torch.from_numpy(code)).numpy()
    kept = Subsample.of(np.arange(len(rows)), points, counts)
    kept = kept.without_near_copies(n_groups, run.seed)
    return Seen(replace(kept, rows=rows[kept.rows]), features[kept.rows], code[kept.rows])


def code_of(features: Any, encoder: Encoder, modality: Modality) -> Any:
    if modality.typicality_features(encoder) is not encoder.rescale:
        return features
    code = encoder.code(as_rows(features, encoder.device))
    return code.cpu().numpy() if isinstance(code, Tensor) else features


def clusters_of(features: Any, encoder: Encoder, modality: Modality) -> np.ndarray:
    if isinstance(modality.dry_rows(encoder), SparseRows):
        features = sp.csr_array(features)  # centres are dense
    code = code_of(features, encoder, modality)
    blocks = (code[start : start + 1024] for start in range(0, code.shape[0], 1024))
    labels = [encoder.head(as_rows(block, encoder.device)).argmax(1) for block in blocks]
    return torch.cat(labels).cpu().numpy()


def as_rows(points: Any, device: torch.device) -> Rows:
    if not sp.issparse(points):
        return send_rows(torch.tensor(points, dtype=torch.float32), device)
    offsets, columns = (torch.tensor(part).long() for part in (points.indptr, points.indices))
    return send_rows(SparseRows(offsets, columns, torch.tensor(points.data).float()), device)


def fit_gate(
    seen: Seen, graph: Graph, labels: np.ndarray, n_old: int, stand_ins: Any = None
) -> nn.Module:
    """Its first output is for the labels below ``n_old``, and for codes that stand for old rows."""
    outputs = (labels - n_old + 1).clip(min=0)
    code, n_outputs = seen.code, int(outputs.max()) + 1
    stand_ins = code[:0] if stand_ins is None else stand_ins
    if sp.issparse(code):
        both = np.r_[outputs, np.zeros(stand_ins.shape[0], int)]
        return _linear_gate(sp.csr_array(sp.vstack([code, stand_ins])), both)

    gate = Prototypes(code.shape[1], n_outputs)
    gate.projection = projection = fit_projection(np.r_[code, stand_ins], int(labels.max()) + 1)
    whitening = whitening_axes(projection(torch.from_numpy(code)).numpy(), labels)
    projection.whitening = torch.from_numpy(whitening)
    points, old = (projection(torch.from_numpy(each)).numpy() for each in (code, stand_ins))
    places, owners, counts = prototypes_of(points, labels, seen.subsample.counts, graph.seed)
    owners = np.pad((owners - n_old + 1).clip(min=0), (0, len(old)))
    centres = Centres(np.r_[places, old], owners, np.r_[counts, np.ones(len(old))])
    place_prototypes(gate, centres, points, graph.transitions @ one_hot(outputs))
    return gate


def _linear_gate(documents: sp.csr_array, labels: np.ndarray) -> SparseLinear:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the labels settle long before
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=40).fit(documents, labels)
    gate = SparseLinear(documents.shape[1], int(labels.max()) + 1)
    weights = np.c_[model.coef_, model.intercept_]
    weights = np.r_[0 * weights, weights] if len(weights) == 1 else weights
    weight, bias = torch.from_numpy(weights[:, :-1].T), torch.from_numpy(weights[:, -1])
    gate.load_state_dict({"weight": weight, "bias": bias})
    return gate


def with_gate(
    fitted: FittedClusters, gate: nn.Module, parent: int | None, modality: Modality
) -> FittedClusters:
    """The networks and the config. A generator is dropped, since it knows no new cluster."""
    config, n_new = fitted.config, len(gate.get_parameter("bias")) - 1
    config = replace(
        config,
        n_clusters=config.n_clusters + n_new,
        splits=(*config.splits, (config.groups, config.n_clusters, parent, n_new)),
        groups=None,
        cluster_prior="learn" if config.cluster_prior == "learn" else "uniform",
        regularizer=None if config.regularizer == "generator" else config.regularizer,
    )
    objective = new_objective(partial(build_clusterer, config, modality), config.random_state)
    old = fitted.objective.state_dict()
    weights = {
        name.replace("encoder.head.", "encoder.head.head.", 1): tensor
        for name, tensor in old.items()
        if not name.startswith(("queue.", "log_prior", "generator."))
    }
    weights |= gate.state_dict(prefix="encoder.head.gate.")
    objective.load_state_dict(objective.state_dict() | weights)
    objective.to(old["log_prior"].device)
    return replace(fitted, config=config, objective=objective, had_whole_fit=True)


def with_partition(fitted: FittedClusters, partition: Partition) -> FittedClusters:
    fitted.objective.start_from(partition.prior)
    config = fitted.config
    if config.cluster_prior != "learn":
        config = replace(config, cluster_prior=tuple(partition.prior.tolist()))
    return replace(fitted, config=config, partition=partition)
