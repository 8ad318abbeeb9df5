"""When an encoder is pretrained, and the modality of a fit that goes on from such a start."""

import copy

import torch

from .._config import DisCoderConfig, Task
from .._data.source import Source
from .._modalities.base import Modality
from .._modalities.images.featurized import FeaturizedImages
from .._networks.encoder import Encoder
from .._training.run import TrainingRun
from .requests import ClustererRequest, DisCoderRequest


def wants_pretraining(
    request: DisCoderRequest, modality: Modality, source: Source, run: TrainingRun
) -> bool:
    """For a new fit that leaves its encoder open."""
    as_default = request.selection == "two_views" and request.max_epochs != 0
    began_with = run.stored_setting("descriptor", None)
    began_without = began_with not in (None, FeaturizedImages.descriptor_name)
    whole = not (run.one_pass or began_without)
    task: Task = "clusters" if isinstance(request, ClustererRequest) else "classes"
    return as_default and whole and modality.wants_pretraining(task, len(source))


def modality_to_go_on_with(
    modality: Modality, config: DisCoderConfig, encoder: Encoder, device: torch.device
) -> Modality:
    """The featurizer of the first fit is gone, so the fitted encoder finds the neighbours."""
    if config.descriptor != FeaturizedImages.descriptor_name:
        return modality
    encoder = copy.deepcopy(encoder).to(device)
    return FeaturizedImages(modality.spec, config, encoder, modality.typicality_features(encoder))
