"""When an encoder is pretrained, and the modality of a fit that goes on from such a start."""

import copy

import torch

from .._checks import is_one_of
from .._config import DisCoderConfig, Params, Task
from .._data.source import Source
from .._modalities.base import Modality
from .._modalities.images.featurized import FeaturizedImages
from .._networks.encoder import Encoder
from .._training.run import TrainingRun


def wants_pretraining(params: Params, modality: Modality, source: Source, run: TrainingRun) -> bool:
    """For a new fit that leaves its encoder open."""
    task: Task = "clusters" if hasattr(params, "init") else "classes"
    is_random = task == "clusters" and is_one_of(params.init, ["random"])
    as_default = params.selection == "two_views" and params.max_epochs != 0 and not is_random
    began_with = run.stored_setting("descriptor", None)
    began_without = began_with not in (None, FeaturizedImages.descriptor_name)
    whole = not (run.one_pass or began_without)
    return as_default and whole and modality.wants_pretraining(task, len(source))


def modality_to_go_on_with(
    modality: Modality, config: DisCoderConfig, encoder: Encoder, device: torch.device
) -> Modality:
    """The featurizer of the first fit is gone, so the fitted encoder finds the neighbours."""
    if config.descriptor != FeaturizedImages.descriptor_name:
        return modality
    encoder = copy.deepcopy(encoder).to(device)
    return FeaturizedImages(modality.spec, config, encoder, modality.typicality_features(encoder))
