"""The modality of each kind of input."""

from .._data.source import InputSpec
from .base import Modality
from .images.modality import Images
from .images.pretrained import EmbeddedImages
from .tables.modality import Tables
from .texts.modality import Documents
from .texts.raw_modality import Texts
from .vectors.modality import Vectors

_MODALITIES: dict[str, type[Modality]] = {
    "images": Images,
    "vectors": Vectors,
    "documents": Documents,
    "tables": Tables,
    "texts": Texts,
}


def modality_of(spec: InputSpec) -> Modality:
    return (EmbeddedImages if spec.embedded else _MODALITIES[spec.kind])(spec)
