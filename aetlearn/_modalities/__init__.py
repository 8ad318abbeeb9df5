"""A file for each kind of input: its preprocessing, networks, augmentation and defaults."""

from .._data.source import InputSpec
from .base import Modality
from .documents import Documents
from .images import Images
from .pretrained import EmbeddedImages
from .tables import Tables
from .texts import Texts
from .vectors import Vectors

_MODALITIES: dict[str, type[Modality]] = {
    "images": Images,
    "vectors": Vectors,
    "documents": Documents,
    "tables": Tables,
    "texts": Texts,
}


def modality_of(spec: InputSpec) -> Modality:
    return (EmbeddedImages if spec.embedded else _MODALITIES[spec.kind])(spec)
