"""The first stretch of a clustering: several heads on one encoder, then their consensus."""

import numpy as np
import torch
from torch import nn

from .._data.batches import Batches
from .._data.documents import DocumentSource
from .._data.source import spread_rows
from .._networks.layers import mix_outputs
from .._objectives.categorical import CategoricalDisCoder
from . import consensus
from .inference import outputs_of, scaled_rows
from .job import Job

ROWS_TO_SAMPLE = 10_000
_SHARE_OF_EPOCHS = 0.35
_STEEPEST_LOG_RATIO = 2.0


def train_restarts(
    job: Job, batches: Batches, heads: CategoricalDisCoder, final: CategoricalDisCoder, epochs: int
) -> int:
    """Train ``final``'s encoder under ``heads``, and start its own head at their consensus.

    Return how many of the epochs that took.
    """
    n_heads, n_clusters = heads.head_shape
    heads.log_prior.copy_(final.log_prior)
    if final.prior_rate and not isinstance(job.source, DocumentSource):
        # From even to steep, so that some heads can leave a large group whole.
        slopes = torch.linspace(0, _STEEPEST_LOG_RATIO, n_heads)[:, None]
        heads.log_prior.copy_((slopes * torch.linspace(0, 1, n_clusters)).log_softmax(1))
    encoder, final_head = final.encoder, final.encoder.head
    encoder.head, heads.encoder, heads.projector = heads.encoder.head, encoder, final.projector
    used = max(1, round(_SHARE_OF_EPOCHS * epochs))
    job.train(heads, batches, used, "restarts", _SHARE_OF_EPOCHS)
    logits = sample_outputs(job, encoder)
    labels = job.processes.first(_agree(job, logits.reshape(-1, n_heads, n_clusters), final))
    if final.prior_rate:
        sizes = np.bincount(labels, minlength=n_clusters)
        final.log_prior[0] = torch.tensor(np.log1p(sizes)).log_softmax(0)
    readout = consensus.linear_readout(logits, labels, n_clusters)
    mix_outputs(final_head, encoder.head, *map(torch.from_numpy, readout))
    encoder.head = final_head
    return used


def sample_outputs(job: Job, network: nn.Module) -> np.ndarray:
    return outputs_of(network, job.source, job.device, spread_rows(len(job.source), ROWS_TO_SAMPLE))


def _agree(job: Job, logits: np.ndarray, final: CategoricalDisCoder) -> np.ndarray:
    log_prior = final.log_prior[0].cpu().numpy()
    n_clusters = len(log_prior)
    if not final.prior_rate and np.ptp(log_prior) == 0:
        return consensus.even_consensus(logits, n_clusters, job.seed)
    if isinstance(job.source, DocumentSource):
        rows = spread_rows(len(job.source), ROWS_TO_SAMPLE)
        documents = scaled_rows(final.encoder, job.source, rows)
        labels = consensus.document_consensus(logits, documents, n_clusters, job.seed)
    else:
        labels = consensus.uneven_consensus(logits, n_clusters, job.seed)
    if final.prior_rate:
        return labels
    # The largest group becomes the cluster with the largest prior, and so on.
    ranks = np.bincount(labels, minlength=n_clusters).argsort().argsort()
    return np.argsort(log_prior)[ranks][labels]
