"""Images as a pretrained model sees them. Its weights stay frozen, and out of saved files."""

import functools
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..._config import Augmentation
from ..._data.dense import stored
from ..._data.source import InputSpec, Pretrained, Source, spread_rows
from ..._networks import catalog
from ..._networks.adapters import ViewWhitening
from ..._networks.image_models import ImageModel, as_modules, at_size
from ..._networks.loading import load_pretrained
from ..._storage import hub
from ..._training.embedding import collect, embed_images
from ..._training.progress import SILENT, Progress
from ..._training.randomness import seeded
from ..vectors.modality import Vectors
from .framing import FramedSource, check_channels, pixel_range, warn_if_out_of_range

_IMAGES_TO_ADAPT_ON = 600  # each costs two passes; more gain little on the image sets


def names_a_model(encoder: Any) -> bool:
    """Whether ``encoder`` is a hub id or a folder, and not one of our own names."""
    if not isinstance(encoder, str):
        return isinstance(encoder, os.PathLike)
    if encoder in ("", "auto", *catalog.IMAGE_ARCHITECTURES, *catalog.VECTOR_ARCHITECTURES):
        return False
    return "/" in encoder or os.sep in encoder or Path(encoder).is_dir()


def find_image_model(name: str | os.PathLike[str], device: torch.device) -> hub.Snapshot:
    """Load the newest version of a model."""
    snapshot = hub.locate(name)
    _load(os.fspath(name), snapshot.revision, hub.digest_of(snapshot), device)
    return snapshot


class AdaptedModel:
    """A frozen model, and the whitening of its vectors that was learned from a collection."""

    def __init__(self, record: Pretrained, device: torch.device, place: Any = None) -> None:
        """``place`` is where the model has moved to. It must hold the same files."""
        name = os.fspath(place) if names_a_model(place) else record["model"]
        model = _load(name, record["revision"], record["original"], device)
        self.model = at_size(model, record["size"])
        self.record, self.device, self.progress = record, device, SILENT
        self.known = np.empty(0, int), np.empty((0, model.n_features), np.float32)

    @classmethod
    def fit(
        cls,
        name: str | os.PathLike[str],
        snapshot: hub.Snapshot,
        size: tuple[int, int] | None,
        images: Source,
        spec: InputSpec,
        augmentation: Augmentation | None,
        device: torch.device,
        progress: Progress,
    ) -> "AdaptedModel":
        """Without an augmentation, the vectors stay the publisher's."""
        original = hub.digest_of(snapshot)
        model = _load(os.fspath(name), snapshot.revision, original, device)
        if spec.kind != "images":
            raise ValueError(
                f"encoder={os.fspath(name)!r} takes images, but X holds {spec.kind}. If its rows "
                "are flat images, set image_shape."
            )
        check_channels(images, spec.shape[0], model.backbone.in_channels, os.fspath(name))
        record = Pretrained(
            model=os.fspath(name),
            revision=snapshot.revision,
            original=original,
            size=size or model.framing.crop,
            channels=min(spec.shape[0], model.backbone.in_channels),
            value_range=pixel_range(images),
            n_features=model.n_features,
            whitening=None,
        )
        adapted = cls(record, device)
        adapted.progress = progress
        adapted._check_size()
        if augmentation is not None:
            adapted._fit_whitening(images, augmentation)
        return adapted

    def vectors(self, images: Source, rows: np.ndarray) -> Tensor:
        known_rows, known = self.known
        new = ~np.isin(rows, known_rows)
        vectors = np.empty((len(rows), known.shape[1]), np.float32)
        vectors[~new] = known[np.searchsorted(known_rows, rows[~new])]
        vectors[new] = self._run(self.model.backbone, images, rows[new])
        return self._whitening()(torch.from_numpy(vectors))

    def check_units(self, images: Source) -> None:
        warn_if_out_of_range(images, self.record["value_range"])

    def as_module(self) -> nn.Module:
        """A copy that takes a batch of images in the input's units."""
        return nn.Sequential(*as_modules(self.model, self.record["value_range"]), self._whitening())

    def _check_size(self) -> None:
        try:
            self.model.backbone(torch.zeros(1, 1, *self.record["size"], device=self.device))
        except (RuntimeError, ValueError, AssertionError) as error:
            raise ValueError(
                f"{self.record['model']} fails at image_size={self.record['size']}: {error}\n"
                'Leave image_size at "auto", which is its publisher\'s.'
            ) from error

    def _fit_whitening(self, images: Source, augmentation: Augmentation) -> None:
        rows, backbone = spread_rows(len(images), _IMAGES_TO_ADAPT_ON), self.model.backbone
        self.known = rows, self._run(backbone, images, rows, self.progress)
        with seeded(0, self.device):  # as a part of the preprocessing, it is the same for any seed
            of_views = self._run(
                lambda pixels: backbone(augmentation(pixels)), images, rows, self.progress
            )
        whitening = ViewWhitening.of(torch.from_numpy(self.known[1]), torch.from_numpy(of_views))
        self.record["whitening"] = whitening.mean.numpy(), whitening.axes.numpy()

    def _whitening(self) -> nn.Module:
        arrays = self.record["whitening"]
        return nn.Identity() if arrays is None else ViewWhitening(*map(torch.tensor, arrays))

    def _run(
        self, network: Any, images: Source, rows: np.ndarray, progress: Progress = SILENT
    ) -> np.ndarray:
        record = self.record
        framed = FramedSource(images, self.model.framing, record["channels"], record["value_range"])
        batches = embed_images(network, framed, None, self.device, rows)
        return collect(batches, (len(rows), record["n_features"]), self.device, progress)


class EmbeddedSource(Source):
    """The adapted vectors of images, computed when they are read."""

    def __init__(self, images: Source, model: AdaptedModel, bar: Any = None) -> None:
        self.images, self.model, self.bar = images, model, bar
        self.shape = (model.record["n_features"],)

    def __len__(self) -> int:
        return len(self.images)

    def read(self, rows: np.ndarray) -> Tensor:
        vectors = self.model.vectors(self.images, rows)
        if self.bar is not None:
            self.bar.update(len(rows))
        return vectors

    def kept(self) -> Source:
        with self.model.progress.bar("embedding", len(self), unit=" rows") as bar:
            return stored(EmbeddedSource(self.images, self.model, bar), self.shape)


class EmbeddedImages(Vectors):
    """Images for an estimator that trains on a pretrained model's vectors of them."""

    def __init__(self, spec: InputSpec) -> None:
        assert spec.pretrained is not None
        self.record = spec.pretrained
        super().__init__(replace(spec, shape=(self.record["n_features"],)))

    def image_settings(self) -> dict[str, Any]:
        channel_axis = -1 if self.spec.channels_last else 1
        return {"image_size": self.record["size"], "channel_axis": channel_axis}

    def given_augmentation(self, given: Augmentation, default: Any) -> Augmentation:
        """The user's is one of images, and the model was adapted under it."""
        return default

    def check_regularizer(self, regularizer: str | None) -> None:
        if regularizer == "generator":
            raise ValueError(
                'regularizer="generator" cannot make images through a pretrained encoder. Use '
                '"negative_sampling" or None.'
            )

    def check_units(self, source: Source) -> None:
        """Those of the images are checked before they are embedded."""


@functools.lru_cache(maxsize=1)  # so that the clones of a search load their model once
def _load(name: str, revision: str, original: str, device: torch.device) -> ImageModel:
    model = load_pretrained(hub.locate_again(name, revision, original).folder, name, device, True)
    if not isinstance(model, ImageModel):
        raise ValueError(
            f"encoder={name!r} is a model for text. Put PretrainedFeaturizer({name!r}) "
            "before this estimator in a Pipeline."
        )
    return model
