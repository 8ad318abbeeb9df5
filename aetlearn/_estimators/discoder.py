"""What the DisCoder estimators share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._checks import check_choice, check_number
from .._data.batches import Batches
from .._data.sizing import resize
from .._networks.heads import mlp_head
from .._objectives.categorical import CategoricalDisCoder
from .._objectives.fakes import N_NOISE, ConditionalGenerator
from .._objectives.views import TwoViews
from .._training.randomness import seeded
from .building import build_encoder, build_generator, code_size, linear_head
from .encoding import EncodingEstimator
from .job import Job
from .neighbors import nearest_rows
from .parameters import EncoderParameters, unless_auto

_PAPER_QUEUE_SIZE = 3000
_TEMPERATURE = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class SelectionParameters(EncoderParameters):
    """
    selection : {"two_views", "same_view"}, default="two_views"
        "two_views" selects a sample's code on one view and trains on another. "same_view" is
        the paper's, which tends to confirm whatever the network first believes.
    """

    selection: str = "two_views"

    def _check_params(self) -> None:
        super()._check_params()
        check_choice("selection", self.selection, ("two_views", "same_view"))


@dataclass(kw_only=True, repr=False, eq=False)
class RegularizerParameters(SelectionParameters):
    """
    regularizer : {"auto", "negative_sampling", "generator"} or None, default="auto"
        The fakes on which the encoder must be unsure. "auto" is negative sampling for documents
        and none otherwise. A generator, for images and vectors, enables ``sample``.
    """

    regularizer: str | None = "auto"

    def _check_params(self) -> None:
        super()._check_params()
        check_choice(
            "regularizer", self.regularizer, ("auto", "negative_sampling", "generator", None)
        )


class DisCoderEstimator(EncodingEstimator, SelectionParameters):
    def _plan(self, job: Job) -> dict[str, Any]:
        plan, defaults = super()._plan(job), job.defaults
        two_views = self.selection == "two_views"
        has_view = two_views and plan["random_view"] is not None
        return plan | {
            "select_on": defaults.select_on if two_views else "same",
            "symmetric": has_view and defaults.symmetric,
            "n_neighbors": defaults.n_neighbors if has_view else 0,
        }

    def _views(self) -> TwoViews:
        blueprint = self._blueprint
        return TwoViews(self._training_view(), blueprint["select_on"], blueprint["symmetric"])

    def _passes_per_row(self) -> float:
        return 2 if self._blueprint["symmetric"] else 4 / 3

    def _batches(self, job: Job, **companions: Any) -> Batches:
        if count := self._blueprint["n_neighbors"]:
            count = min(count, max(1, len(job.source) // 10))
            rows = nearest_rows(self.encoder_.rescale, job.source, count, job.device)
            companions["neighbor_rows"] = rows
        return job.batches(**companions)


def _has_generator(estimator: "CategoricalEstimator") -> bool:
    fitted = vars(estimator).get("_blueprint", {})
    if fitted.get("regularizer", estimator.regularizer) != "generator":
        raise AttributeError('sample needs regularizer="generator".')
    return True


class CategoricalEstimator(DisCoderEstimator, RegularizerParameters):
    """A DisCoder whose codes are clusters or classes."""

    @available_if(_has_generator)
    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Generate samples with the generator that was trained beside the encoder.

        Parameters
        ----------
        n_samples : int, default=1
            How many.

        Returns
        -------
        X : ndarray, float32
            In the layout and the range of the input. After a fit on paths or on mixed sizes,
            at the training size.
        labels : ndarray of shape (n_samples,)
            The cluster or class that each was generated for, drawn by the prior, in order.
        """
        check_is_fitted(self)
        check_number("n_samples", n_samples, 1, integer=True)
        spec = self._spec
        rng = np.random.RandomState() if self.random_state is None else self.random_state
        rng = check_random_state(rng)
        prior = self._objective.log_prior[0].double().softmax(0).cpu().numpy()
        codes = np.repeat(np.arange(len(prior)), rng.multinomial(n_samples, prior))
        X = self._generate(codes, rng.randint(2**31))
        if spec.kind == "images":
            X = resize(X, (spec.image_shape or spec.shape)[1:])
            X = (X.permute(0, 2, 3, 1) if spec.channels_last else X).squeeze(
                3 if spec.channels_last else 1
            )
        X = X.reshape(n_samples, *spec.row_shape or X.shape[1:])
        return X.contiguous().numpy(), self._code_labels()[codes]

    def _code_labels(self) -> np.ndarray:
        return getattr(self, "classes_", np.arange(self._objective.head_shape[1]))

    def _generate(self, codes: np.ndarray, seed: int) -> torch.Tensor:
        """A sample for each code, in the input's units and the network's layout."""
        device, objective = self._device(), self._objective
        with torch.no_grad(), seeded(seed, device):
            one_hot = torch.eye(objective.head_shape[1], device=device)[codes]
            fakes = torch.cat([objective.generator(part) for part in one_hot.split(256)])
            return objective.encoder.rescale.inverse(fakes).cpu()

    def _plan(self, job: Job) -> dict[str, Any]:
        fakes, kind = unless_auto(self.regularizer, job.defaults.regularizer), self._spec.kind
        if (fakes, kind) in (("generator", "documents"), ("negative_sampling", "images")):
            other = "generator" if kind == "images" else "negative_sampling"
            raise ValueError(f'regularizer={fakes!r} does not suit {kind}. Use "{other}" or None.')
        return super()._plan(job) | {"fakes": fakes}

    def _passes_per_row(self) -> float:
        return super()._passes_per_row() + 3 * (self._blueprint["fakes"] == "generator")

    def _build_categorical(
        self, cls: type[CategoricalDisCoder], n_heads: int, n_codes: int, **options: Any
    ) -> CategoricalDisCoder:
        spec, blueprint = self._spec, self._blueprint
        encoder = build_encoder(spec, blueprint)
        paper = blueprint["select_on"] == "same"
        generator = projector = None
        fake_weight = float(blueprint["fakes"] == "negative_sampling")
        if blueprint["fakes"] == "generator" and n_heads == 1:
            network = build_generator(N_NOISE + n_codes, spec, blueprint)
            generator = ConditionalGenerator(network, code_gain=1.0 if paper else 10.0)
            # Being wholly unsure on fakes that resemble the data would blur the clusters.
            fake_weight = 1.0 if paper else 0.1
        if blueprint["symmetric"]:
            projector = mlp_head(code_size(encoder, spec), 128)
        encoder.head = linear_head(encoder, spec, n_heads * n_codes)
        return cls(
            encoder,
            self._views(),
            n_heads,
            n_codes,
            temperature=0.0 if paper else _TEMPERATURE,
            queue_size=_PAPER_QUEUE_SIZE if paper else 0,
            fake_weight=fake_weight,
            generator=generator,
            projector=projector,
            **options,
        )
