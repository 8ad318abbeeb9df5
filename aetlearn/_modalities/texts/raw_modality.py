"""Raw texts, whose rows arrive as documents of word counts."""

from typing import Any

from torch import nn

from ..._data.source import Source
from ..._networks.encoder import Encoder, LinearWordWeighting
from ..base import Preprocessing
from .modality import Documents


class Texts(Documents):
    """Weighted as by ``TfidfVectorizer``, whose idf is one higher: topic words are frequent."""

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        weighting = LinearWordWeighting(self.spec.shape[0], counts=normalize == "tf-idf")
        return Preprocessing(weighting, nn.Identity())

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        preprocessing = super().fit_preprocessing(source, normalize)
        preprocessing.rescale.get_buffer("idf").add_(1)
        return preprocessing

    def extend_preprocessing(self, encoder: Encoder, source: Source, n_known: int) -> None:
        super().extend_preprocessing(encoder, source, n_known)
        encoder.rescale.get_buffer("idf")[n_known:] += 1

    def export_front_end(self) -> nn.Module:
        raise ValueError(
            "to_torch cannot export the reading of texts, since a tensor holds none. Serve the "
            "estimator itself, or put a TfidfVectorizer before it."
        )
