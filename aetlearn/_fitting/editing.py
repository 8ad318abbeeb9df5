"""What ``split`` and ``update`` share: encoding a sample, and adding clusters to a fitted head.

*Features* are rows in the space of the stored centroids, as a dense or sparse matrix. The *code* is
the head's input. A *gate* is a classifier of the code, which sends rows to the added clusters.
"""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils import gen_batches
from torch import Tensor, nn

from .._clustering.graph import Graph, one_hot
from .._clustering.partition import Partition
from .._clustering.prototypes import fit_prototypes
from .._clustering.subsample import Subsample, subsample_size
from .._data.distinct import distinct_sample
from .._data.source import Source, send_rows
from .._data.subset import Subset
from .._modalities.base import Modality
from .._modalities.vectors.representation import fit_projection
from .._networks.encoder import Encoder
from .._networks.layers import SparseLinear
from .._networks.prototypes import Prototypes
from .._sparse import Rows, SparseRows, concatenate
from .._training.inference import device_chunks, outputs_of
from .._training.run import TrainingRun
from .clusters import FittedClusters
from .networks import build_clusterer, new_objective
from .prototypes import place_prototypes

_LOGISTIC_C = 10.0  # for documents of unit length; more lets single rare words decide
_BATCH_SIZE = 1024


class EncodedSample(NamedTuple):
    """A sample of distinct rows."""

    subsample: Subsample  # its points are the low-dimensional representation that is clustered
    features: Any
    code: Any  # dense, unless the head is a linear model of the words


def encode_sample(
    encoder: Encoder, modality: Modality, source: Source, n_clusters: int, run: TrainingRun
) -> EncodedSample:
    size = modality.rows_for_typicality(source, subsample_size(n_clusters))
    rows, counts = distinct_sample(source, size)
    chunks = map(modality.typicality_features(encoder), device_chunks(source, run.device, rows))
    features = modality.flat_points(concatenate(*chunks))
    code = code_of(features, encoder, modality)
    if sp.issparse(code):
        name, sample = modality.descriptor_name, Subset(source, rows)
        descriptor = modality.descriptor(name, encoder.rescale, sample, n_clusters, run.device)
        points = outputs_of(descriptor, source, run.device, rows)
    else:
        points = fit_projection(code, n_clusters)(torch.from_numpy(code)).numpy()
    kept = Subsample.of(np.arange(len(rows)), points, counts)
    kept = kept.without_near_duplicates(
        n_clusters,
        run.seed,
        lambda some, others: source.may_be_duplicates(rows[some], rows[others]),
    )
    return EncodedSample(replace(kept, rows=rows[kept.rows]), features[kept.rows], code[kept.rows])


def encode(features: Any, encoder: Encoder, modality: Modality) -> Rows:
    """The code of rows or of centroids, as a batch on the encoder's device."""
    rows: Rows
    if isinstance(modality.dry_rows(encoder), SparseRows):
        matrix = sp.csr_array(features, dtype=np.float32)
        offsets, columns = (torch.tensor(part).long() for part in (matrix.indptr, matrix.indices))
        rows = SparseRows(offsets, columns, torch.tensor(matrix.data))
    else:
        rows = torch.tensor(features, dtype=torch.float32)
    rows = send_rows(rows, encoder.device)
    is_code = modality.typicality_features(encoder) is not encoder.rescale  # as for images
    return rows if is_code else encoder.code(rows)


def code_of(features: Any, encoder: Encoder, modality: Modality) -> Any:
    """The code as a matrix for scikit-learn."""
    code = encode(features, encoder, modality)
    return code.cpu().numpy() if isinstance(code, Tensor) else features


def logits_of(features: Any, encoder: Encoder, modality: Modality) -> np.ndarray:
    batches = (features[batch] for batch in gen_batches(features.shape[0], _BATCH_SIZE))
    logits = [encoder.head(encode(batch, encoder, modality)) for batch in batches]
    return torch.cat(logits).cpu().numpy()


def fit_gate(
    sample: EncodedSample, graph: Graph, labels: np.ndarray, n_old: int, old_code: Any = None
) -> nn.Module:
    """Output 0 stands for all labels below ``n_old``, and each further label has an output.

    ``old_code`` adds examples for output 0. The gate has the type that ``build_clusterer`` expects.
    """
    code, targets = sample.code, (labels - n_old + 1).clip(min=0)
    old = code[:0] if old_code is None else old_code
    if sp.issparse(code):
        return _linear_gate(sp.vstack([code, old], "csr"), np.pad(targets, (0, old.shape[0])))

    gate = Prototypes(code.shape[1], int(targets.max()) + 1)
    gate.projection = projection = fit_projection(np.r_[code, old], int(labels.max()) + 1)
    points = projection(torch.from_numpy(code)).numpy()
    found = fit_prototypes(points, labels, sample.subsample.counts, graph.seed)
    projection.whitening = torch.from_numpy(found.whitening)
    old = projection(torch.from_numpy(old)).numpy()
    prototypes = found._replace(
        centroids=np.r_[found.centroids, old],
        clusters=np.pad((found.clusters - n_old + 1).clip(min=0), (0, len(old))),
        counts=np.r_[found.counts, np.ones(len(old))],
    )
    place_prototypes(
        gate, prototypes, points @ found.whitening, graph.transitions @ one_hot(targets)
    )
    return gate


def _linear_gate(documents: sp.csr_array, labels: np.ndarray) -> SparseLinear:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the labels converge long before
        warnings.filterwarnings("ignore", "The number of unique classes")
        model = LogisticRegression(C=_LOGISTIC_C, max_iter=40).fit(documents, labels)
    gate = SparseLinear(documents.shape[1], int(labels.max()) + 1)
    weights = np.c_[model.coef_, model.intercept_]
    if len(weights) == 1:  # a binary model has the second class's logit only
        weights = np.r_[0 * weights, weights]
    weight, bias = torch.from_numpy(weights[:, :-1].T), torch.from_numpy(weights[:, -1])
    gate.load_state_dict({"weight": weight, "bias": bias})
    return gate


def with_gate(
    fitted: FittedClusters, gate: nn.Module, parent: int | None, modality: Modality
) -> FittedClusters:
    """Wrap the head in a ``SplitHead``. A generator is dropped, since it lacks the new clusters."""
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
    """Set the partition, and its prior in the objective and the config."""
    fitted.objective.start_from(partition.prior)
    config = fitted.config
    if config.cluster_prior != "learn":
        config = replace(config, cluster_prior=tuple(partition.prior.tolist()))
    return replace(fitted, config=config, partition=partition)
