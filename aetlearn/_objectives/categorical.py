r"""DisCoder with categorical codes.

.. math:: q(x_i, z) = p(z)\, p(z|x_i) \Big/ \sum_j p(z|x_j)

Each step takes pseudo-labels from :math:`q` without gradient, with :math:`j` over a queue, and
minimises :func:`~aetlearn.losses.discoder_loss` on them. On negative or generated samples it adds
the negative entropy :math:`\sum_k p_k \log p_k`. A generator minimises the DisCoder loss of its
own samples.

Tensors of log-probabilities have the axes (row, head, cluster): heads are parallel restarts.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from .._data.batches import Batch
from .._networks.encoder import Encoder
from .._networks.layers import MergedHead
from .._sparse import Rows, concatenate
from ..losses import discoder_loss, info_nce_loss
from .base import Losses, Objective, with_frozen_weights
from .queue import Queue
from .regularizers import ConditionalGenerator, chamfer_distance, generated_batch_statistics
from .views import TwoViews

_REMEMBERED_BATCHES = 20  # fewer spread one chunk over all clusters; more let clusters go empty


def sharpen(log_q: Tensor, temperature: float) -> Tensor:
    """Weights over the clusters: one-hot at the largest q, or softer at a positive temperature."""
    if temperature:
        return (log_q / temperature).softmax(-1)
    return torch.zeros_like(log_q).scatter_(-1, log_q.argmax(-1, keepdim=True), 1.0)


class PseudoLabeling(NamedTuple):
    """How each step's targets are made from q."""

    temperature: float  # 0 gives one-hot targets
    queue_size: int  # how many recent rows the sum in q runs over
    prior_rate: float = 0.0  # the step of the prior's moving average; 0 keeps the prior fixed
    confidence: float = 0.0  # rows whose largest target is below this are left out
    anchor_weight: float = 0.0  # the initial pseudo-labels' share in the targets


class Regularizer(NamedTuple):
    """The source of the samples whose entropy is maximised, if any, and that term's weight."""

    weight: float = 1.0
    negative_samples: Callable[[Rows], Rows] | None = None
    generator: ConditionalGenerator | None = None


class CategoricalDisCoder(Objective):
    """``head_shape`` is (n_heads, n_clusters). A ``projector`` adds a contrastive term."""

    log_prior: Tensor
    chamfer_weight = 30.0  # more keeps samples closer to the data, and further from their cluster
    # Pseudo-counts in the sum of q: this many batches, distributed as the prior. They keep a
    # partial_fit that lacks some clusters from spreading its rows over all of them.
    remembered_batches = 0

    def __init__(
        self,
        encoder: Encoder,
        views: TwoViews,
        head_shape: tuple[int, int],
        labeling: PseudoLabeling,
        regularizer: Regularizer,
        projector: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.views = views
        self.head_shape = head_shape
        self.labeling = labeling
        self.anchor_weight = labeling.anchor_weight  # start_from may raise it
        self.entropy_weight = regularizer.weight
        self.negative_samples = regularizer.negative_samples
        self.generator = regularizer.generator
        self.projector = projector
        self.queue = Queue(labeling.queue_size, head_shape)
        self.register_buffer("log_prior", torch.zeros(self.head_shape).log_softmax(1))
        self.n_phases = 1 if self.generator is None else 2

    def prior(self) -> np.ndarray:
        return self.log_prior[0].cpu().double().softmax(0).numpy()

    def start_from(self, shares: np.ndarray, least_weight: float = 0.0) -> None:
        """Take the prior from the shares, and give initial pseudo-labels at least that weight."""
        self.log_prior[:] = torch.tensor(np.log(shares)).log_softmax(0).float()
        self.anchor_weight = max(self.anchor_weight, least_weight)

    def remember_earlier_rows(self) -> None:
        """Prepare for partial_fit, whose rows may lack some of the clusters."""
        self.remembered_batches = _REMEMBERED_BATCHES
        self.encoder.freeze_statistics()

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        if phase == 1:
            return {"loss": self.generator_loss(batch)}
        terms = self.encoder_terms(batch)
        return {"loss": torch.stack(list(terms.values())).sum(), **terms}

    def encoder_terms(self, batch: Batch) -> Losses:
        view, target_view = self.views(batch, self.encoder.rescale)
        code, log_p, log_p_negatives = self.encode_with_negatives(view)
        target_code, target_log_p = code, log_p
        # At full weight the initial pseudo-labels are the targets, which spares a pass.
        if target_view is not None and (batch.initial_labels is None or self.anchor_weight < 1):
            with torch.set_grad_enabled(self.views.symmetric):
                target_code = self.code(target_view)
                target_log_p = self.gather(self.log_p(target_code))
        log_weights = self.log_prior_over_totals(target_log_p)
        targets = sharpen(target_log_p.detach() + log_weights, self.labeling.temperature)
        if batch.initial_labels is not None:
            targets = self.with_initial_labels(targets, self.gather(batch.initial_labels.float()))

        loss = discoder_loss(log_p, self.confident(targets))
        if self.views.symmetric:
            reverse_targets = sharpen(log_p.detach() + log_weights, self.labeling.temperature)
            loss = (loss + discoder_loss(target_log_p, reverse_targets)) / 2
        terms = {"discoder_loss": loss}
        if self.generator is not None:
            log_p_negatives = self.log_p_of_generated(targets)
        if log_p_negatives is not None:
            terms["fake_loss"] = self.entropy_weight * self.negative_entropy(log_p_negatives)
        if self.projector is not None:
            projections = [self.gather(self.run(self.projector, c)) for c in (code, target_code)]
            terms["contrastive_loss"] = info_nce_loss(projections)
        return terms

    def encode_with_negatives(self, view: Rows) -> tuple[Rows, Tensor, Tensor | None]:
        """The view's code, its log p over all processes, and log p of its negative samples."""
        if self.negative_samples is None:
            code = self.code(view)
            return code, self.gather(self.log_p(code)), None
        # One pass, since each sparse backward pass is slow and batch norm should see both.
        both = self.code(concatenate(view, self.negative_samples(view)))
        log_p, log_p_negatives = self.log_p(both).chunk(2)
        return both, self.gather(log_p), log_p_negatives

    @torch.no_grad()
    def log_prior_over_totals(self, log_p: Tensor) -> Tensor:
        """The offset from log p(z|x) to log q(x, z). This also updates a learned prior."""
        queued, log_weights = self.queue.push(log_p)
        log_totals = (queued + log_weights[:, None, None]).logsumexp(0)
        if self.remembered_batches:
            remembered = self.log_prior + math.log(self.remembered_batches * len(log_p))
            log_totals = log_totals.logaddexp(remembered)
        result = self.log_prior - log_totals
        if rate := self.labeling.prior_rate:
            shares = log_p.exp().mean(0)
            self.log_prior.copy_(self.log_prior.exp().lerp(shares, rate).log())
        return result

    def with_initial_labels(self, targets: Tensor, labels: Tensor) -> Tensor:
        """Mix each row's initial pseudo-label, if it has one, into those that q gives."""
        clusters = torch.arange(targets.shape[-1], device=targets.device)
        one_hot = (labels[:, None, None] == clusters).to(targets)
        return targets.lerp(one_hot, self.anchor_weight * one_hot.sum(-1, keepdim=True))

    def confident(self, targets: Tensor) -> Tensor:
        """Zero the targets of rows below the confidence threshold."""
        if not self.labeling.confidence:
            return targets
        return targets * (targets.amax(-1, keepdim=True) >= self.labeling.confidence)

    def negative_entropy(self, log_p: Tensor) -> Tensor:
        """Under an uneven prior, the KL divergence to it, less a constant."""
        log_ratio = self.log_prior + math.log(log_p.shape[-1])  # zero for a uniform prior
        return (log_p.exp() * (log_p - log_ratio)).sum(-1).mean()

    def log_p_of_generated(self, targets: Tensor) -> Tensor:
        """Generate a sample for each pseudo-label, which the generator's phase uses again."""
        assert self.generator is not None
        self.last_labels = sharpen(self.own_rows(targets)[:, 0], 0)
        with torch.no_grad():
            samples = self.run(self.generator, self.last_labels)
        return self.log_p(self.code_of_generated(samples, frozen=False))

    def generator_loss(self, batch: Batch) -> Tensor:
        assert self.generator is not None
        samples = self.run(self.generator, self.last_labels)
        loss = self.loss_of_generated(batch, self.code_of_generated(samples, frozen=True))
        if self.views.target_view == "same":
            return loss
        # With two views the encoder changes too fast for the generator to track by that loss alone.
        parts = self.encoder.rescale(batch.X), samples, self.last_labels
        return loss + self.chamfer_weight * chamfer_distance(*map(self.gather, parts))

    def loss_of_generated(self, batch: Batch, code: Tensor) -> Tensor:
        logits = with_frozen_weights(self.encoder.head)(code)
        return discoder_loss(self.gather(logits.log_softmax(1)), self.gather(self.last_labels))

    @torch.no_grad()
    def generate(self, labels: Tensor) -> Tensor:
        """A sample for each label, in the input's units and the network's layout."""
        assert self.generator is not None
        one_hot = torch.eye(self.head_shape[1], device=labels.device)[labels]
        samples = torch.cat([self.generator(part) for part in one_hot.split(256)])
        return self.encoder.to_input_units(samples)

    @torch.no_grad()
    def take_over(self, finer: "CategoricalDisCoder", prior: np.ndarray) -> None:
        """Copy the networks of an objective whose clusters this one merges."""
        mine: Any = self.encoder.head
        theirs: Any = finer.encoder.head
        own_state = ("encoder.head.", "queue.", "log_prior", "generator.code_shares")
        shared = {k: v for k, v in finer.state_dict().items() if not k.startswith(own_state)}
        self.load_state_dict(shared, strict=False)
        merged = isinstance(theirs, MergedHead)
        mine.head.load_state_dict((theirs.head if merged else theirs).state_dict())
        for outputs, shift in zip(theirs.members, theirs.bias, strict=True) if merged else ():
            mine.head.bias[outputs.unique()] += shift
        self.log_prior[0] = torch.from_numpy(np.log(prior)).float()

    def code(self, rescaled: Rows) -> Rows:
        return self.run(self.encoder.code, rescaled)

    def code_of_generated(self, samples: Tensor, frozen: bool) -> Tensor:
        backbone = with_frozen_weights(self.encoder.backbone) if frozen else None
        with generated_batch_statistics(self.encoder, images=samples.ndim == 4):
            return self.run(lambda rows: self.encoder.code(rows, backbone), samples)

    def log_p(self, code: Rows) -> Tensor:
        return self.encoder.head(code).unflatten(1, self.head_shape).log_softmax(2)
