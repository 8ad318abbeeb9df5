r"""DisCoder with categorical codes.

.. math:: q(x_i, z) = p(z)\, p(z|x_i) \Big/ \sum_j p(z|x_j)

Each step selects :math:`z_i` by :math:`q` without gradient, with :math:`j` over a queue, and
minimises

.. math::
    L = \operatorname{mean}_i
    \Big[ \log \sum_{j \in \text{batch}} p(z_i|x_j) - \log p(z_i|x_i) \Big]

plus, on fakes, :math:`\sum_k p_k \log p_k`. A generator minimises :math:`L` on its own fakes.
Tensors of log-probabilities have the axes (row, head, cluster): heads are parallel restarts.
"""

import math

import torch
from torch import Tensor, nn

from .._data.batches import Batch
from .._networks.encoder import Encoder
from .._sparse import Rows, concatenate
from .base import Losses, Objective, statistics_for_fakes, with_frozen_weights
from .contrastive import contrastive_loss
from .fakes import ConditionalGenerator, energy_distance, negative_samples
from .queue import Queue
from .views import TwoViews


def select(log_q: Tensor, temperature: float) -> Tensor:
    """Weights over the clusters: one-hot at the largest q, or softer at a positive temperature."""
    if temperature:
        return (log_q / temperature).softmax(-1)
    return torch.zeros_like(log_q).scatter_(-1, log_q.argmax(-1, keepdim=True), 1.0)


def discoder_loss(log_p: Tensor, selected: Tensor) -> Tensor:
    return (selected * (log_p.logsumexp(0) - log_p)).sum(-1).mean()


class CategoricalDisCoder(Objective):
    log_prior: Tensor
    energy_weight = 30.0

    def __init__(
        self,
        encoder: Encoder,
        views: TwoViews,
        n_heads: int,
        n_clusters: int,
        *,
        temperature: float,
        queue_size: int,
        prior_rate: float = 0.0,
        fake_weight: float = 0.0,
        generator: ConditionalGenerator | None = None,
        projector: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.views = views
        self.head_shape = (n_heads, n_clusters)
        self.temperature = temperature
        self.prior_rate = prior_rate
        self.fake_weight = fake_weight
        self.generator = generator
        self.projector = projector
        self.queue = Queue(queue_size, self.head_shape)
        self.register_buffer("log_prior", torch.zeros(self.head_shape).log_softmax(1))
        self.n_phases = 1 if generator is None else 2

    def forward(self, batch: Batch, phase: int = 0) -> Losses:
        return self.encoder_losses(batch) if phase == 0 else {"loss": self.generator_loss(batch)}

    def encoder_losses(self, batch: Batch) -> Losses:
        to_select, to_train = self.views(batch, self.encoder.rescale)
        on_fakes = None
        if self.fake_weight and self.generator is None:
            # In one pass: sparse gradients cost by the call, and batch norm should see both.
            both = self.code(concatenate(to_train, negative_samples(to_train)))
            own, on_fakes = self.log_p(both).chunk(2)
            codes, log_ps = [both], [self.gather(own)]
        else:
            codes = [self.code(to_train)]
            log_ps = [self.gather(self.log_p(codes[0]))]
        if to_select is not None:
            with torch.set_grad_enabled(self.views.symmetric):
                codes.append(self.code(to_select))
                log_ps.append(self.gather(self.log_p(codes[1])))
        selected = self.select(log_ps[::-1][: 1 + self.views.symmetric])
        terms = [discoder_loss(*pair) for pair in zip(log_ps, selected, strict=False)]
        losses = {"discoder_loss": torch.stack(terms).mean()}
        if self.generator is not None:
            self.last_selected = select(self.own_rows(selected[0])[:, 0], 0)
            with torch.no_grad():
                fakes = self.run(self.generator, self.last_selected)
            on_fakes = self.log_p(self.code_of_fakes(fakes, frozen=False))
        if on_fakes is not None:
            losses["fake_loss"] = self.fake_weight * self.sureness(on_fakes)
        if self.projector is not None:
            projected = [self.gather(self.run(self.projector, code)) for code in codes]
            losses["contrastive_loss"] = contrastive_loss(projected)
        return {"loss": torch.stack(list(losses.values())).sum(), **losses}

    def generator_loss(self, batch: Batch) -> Tensor:
        assert self.generator is not None
        fakes = self.run(self.generator, self.last_selected)
        loss = self.loss_on_fakes(batch, self.code_of_fakes(fakes, frozen=True))
        if self.views.select_on == "same":
            return loss
        # Two views train the encoder faster than the paper's loss alone lets a generator follow.
        parts = self.encoder.rescale(batch.X), fakes, self.last_selected
        return loss + self.energy_weight * energy_distance(*map(self.gather, parts))

    def loss_on_fakes(self, batch: Batch, fake_code: Tensor) -> Tensor:
        logits = with_frozen_weights(self.encoder.head)(fake_code)
        return discoder_loss(self.gather(logits.log_softmax(1)), self.gather(self.last_selected))

    def sureness(self, log_p: Tensor) -> Tensor:
        """Lowest when the encoder gives the fakes the prior."""
        log_ratio = self.log_prior + math.log(log_p.shape[-1])  # zero for a uniform prior
        return (log_p.exp() * (log_p - log_ratio)).sum(-1).mean()

    @torch.no_grad()
    def select(self, log_ps: list[Tensor]) -> list[Tensor]:
        queued, log_weights = self.queue.push(log_ps[0])
        log_totals = (queued + log_weights[:, None, None]).logsumexp(0)
        selected = [select(p - log_totals + self.log_prior, self.temperature) for p in log_ps]
        if self.prior_rate:
            shares = log_ps[0].exp().mean(0)
            self.log_prior.copy_(self.log_prior.exp().lerp(shares, self.prior_rate).log())
        return selected

    def code(self, rescaled: Rows) -> Rows:
        return self.run(self.encoder.code, rescaled)

    def code_of_fakes(self, fakes: Tensor, frozen: bool) -> Tensor:
        backbone = with_frozen_weights(self.encoder.backbone) if frozen else None
        with statistics_for_fakes(self.encoder, images=fakes.ndim == 4):
            return self.run(lambda rows: self.encoder.code(rows, backbone), fakes)

    def log_p(self, code: Rows) -> Tensor:
        return self.encoder.head(code).unflatten(1, self.head_shape).log_softmax(2)
