"""Raw texts, whose rows arrive as documents of word counts."""

from torch import nn

from .documents import Documents


class Texts(Documents):
    def export_front_end(self) -> nn.Module:
        raise ValueError(
            "to_torch cannot export the reading of texts, since a tensor holds none. Serve the "
            "estimator itself, or put a TfidfVectorizer before it."
        )
