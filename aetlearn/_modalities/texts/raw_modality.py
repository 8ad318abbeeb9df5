"""Raw texts, whose rows arrive as documents of word counts."""

from typing import Any

import torch
from torch import nn

from ..._data.source import Source
from ..._networks.encoder import Encoder, LinearWordWeighting
from ..base import Preprocessing
from .modality import Documents


class Texts(Documents):
    """The network applies the idf of the fitted ``TextEncoder``."""

    def blank_preprocessing(self, normalize: Any) -> Preprocessing:
        weighting = LinearWordWeighting(self.spec.shape[0], counts=normalize == "tf-idf")
        return Preprocessing(weighting, nn.Identity())

    def fit_preprocessing(self, source: Source, normalize: Any) -> Preprocessing:
        preprocessing = self.blank_preprocessing(normalize)
        preprocessing.rescale.get_buffer("idf").copy_(torch.tensor(self.spec.reader.idf_))
        return preprocessing

    def extend_preprocessing(self, encoder: Encoder, source: Source, n_known: int) -> None:
        encoder.rescale.get_buffer("idf").copy_(torch.tensor(self.spec.reader.idf_))

    def export_front_end(self) -> nn.Module:
        raise ValueError(
            "to_torch cannot export the reading of texts, since a tensor holds none. Serve the "
            "estimator itself, or put a TfidfVectorizer before it."
        )
