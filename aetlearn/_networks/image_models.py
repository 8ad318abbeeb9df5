"""Building a backbone and its framing from a publisher's files."""

import copy
import inspect
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn

from .._modalities.images.framing import Framing
from . import timm_resnet
from .adapters import Frame
from .pretrained import Pooling, PretrainedBackbone
from .sentence_models import refuse_missing_weights

# The mean difference from the publisher's pixels, in 0..1. Rounding to bytes gives 0.002.
_PIXEL_TOLERANCE = 0.01
# Classifiers on one tower of a model for images and texts, and what their heads read.
_CLASSIFIERS_POOLING: dict[str, Pooling] = {
    "CLIPForImageClassification": "patch_mean",
    "SiglipForImageClassification": "mean",
}


class ImageModel(NamedTuple):
    backbone: PretrainedBackbone
    framing: Framing
    n_features: int


def is_image_model(folder: Path) -> bool:
    has_processor = any(folder.glob("*processor_config.json"))
    return has_processor or "pretrained_cfg" in _config(folder)


def load_image_model(folder: Path) -> ImageModel:
    config = _config(folder)
    if "pretrained_cfg" in config:
        backbone, framing = _from_timm(folder, config)
    else:
        backbone, framing = _from_transformers(folder)
    with torch.no_grad():
        features = backbone.float().eval()(torch.zeros(1, 1, *framing.crop).float())
    return ImageModel(backbone, framing, features.shape[1])


def at_size(model: ImageModel, size: tuple[int, int]) -> ImageModel:
    """The same weights, for images of another size than the publisher's."""
    if size == model.framing.crop:
        return model
    backbone = copy.copy(model.backbone)
    if "interpolate_pos_encoding" in inspect.signature(backbone.network.forward).parameters:
        backbone.options = {"interpolate_pos_encoding": True}
    return model._replace(backbone=backbone, framing=model.framing.to_size(size))


def as_modules(model: ImageModel, value_range: tuple[float, float]) -> tuple[nn.Module, nn.Module]:
    """The framing and a copy of the network, for a batch of images in the input's units."""
    return Frame(model.framing, value_range), copy.deepcopy(model.backbone)


def _config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _from_timm(folder: Path, config: dict[str, Any]) -> tuple[PretrainedBackbone, Framing]:
    pooling: Pooling
    if timm_resnet.is_plain_resnet(folder, config):
        network, pooling = timm_resnet.load_resnet(folder, config), "pooler"
    else:
        try:
            import timm
        except (ImportError, RuntimeError) as error:  # the latter from a mismatched torchvision
            raise ImportError(
                f"The architecture {config.get('architecture')} needs timm, and a torchvision "
                f"that matches your torch ({error}). Run: pip install timm"
            ) from error
        network = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
        pooling = "inside"
    settings = config["pretrained_cfg"]
    _, height, width = settings["input_size"]
    mode, share = settings.get("crop_mode", "center"), settings.get("crop_pct", 0.875)
    if mode != "squash" and (mode != "center" or height != width):
        raise ValueError(f"its crop mode, {mode} at {height} x {width}, is not supported.")
    resized = int(height / share), int(width / share)
    resample = Image.Resampling[settings.get("interpolation", "bicubic").upper()]
    framing = Framing(resized if mode == "squash" else resized[0], (height, width), resample, round)
    return PretrainedBackbone(network, settings["mean"], settings["std"], pooling), framing


def _from_transformers(folder: Path) -> tuple[PretrainedBackbone, Framing]:
    network, untrained_pooler = _network(folder)
    projection, pooling = None, _CLASSIFIERS_POOLING.get(type(network).__name__)
    if pooling or hasattr(network, "text_model") or hasattr(network, "visual_projection"):
        network, projection = network.vision_model, getattr(network, "visual_projection", None)
    if network.config.is_encoder_decoder or network.main_input_name != "pixel_values":
        raise ValueError(f"{type(network).__name__} is neither an image nor a sentence encoder.")
    if untrained_pooler:
        network.pooler = None
    if hasattr(network.config, "mask_ratio"):  # a masked auto-encoder would hide random patches
        network.config.mask_ratio = 0.0

    processor = _processor(folder)
    framing, channels = _framing(processor), getattr(network.config, "num_channels", 3)
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
    mean, std = (np.broadcast_to(values, channels).tolist() for values in (mean, std))
    pooling = pooling or _pooling(network, (channels, *framing.crop))
    backbone = PretrainedBackbone(network, mean, std, pooling, projection)
    _check_preprocessing(backbone, framing, processor)
    return backbone, framing


def _network(folder: Path) -> tuple[Any, bool]:
    """Load the network, and say whether its pooler came without weights, as a classifier's does."""
    import transformers

    saved_as = (_config(folder).get("architectures") or [""])[0]
    # AutoModel would drop the projection of such a model, or ask for the other tower.
    is_one_tower = (
        saved_as.endswith("VisionModelWithProjection") or saved_as in _CLASSIFIERS_POOLING
    )
    class_name = saved_as if is_one_tower else "AutoModel"
    network, report = getattr(transformers, class_name).from_pretrained(
        folder, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    refuse_missing_weights(report["missing_keys"])
    return network.eval(), any(key.startswith("pooler.") for key in report["missing_keys"])


def _processor(folder: Path) -> Any:
    from transformers import AutoImageProcessor, ViTImageProcessorPil

    # DINOv3's own needs torchvision, and takes the steps of ViT's from the same settings.
    if _config(folder).get("model_type", "").startswith("dinov3"):
        return ViTImageProcessorPil.from_pretrained(folder)
    return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False, backend="pil")


def _framing(processor: Any) -> Framing:
    size, crop = dict(processor.size or {}), dict(processor.crop_size or {})
    side, resample = size.get("shortest_edge"), processor.resample
    if processor.do_center_crop and (side or "height" in size):
        resize = side or (size["height"], size["width"])
        return Framing(resize, (crop["height"], crop["width"]), resample)
    if "height" in size:
        return Framing((size["height"], size["width"]), (size["height"], size["width"]), resample)
    if side and getattr(processor, "crop_pct", None):  # ConvNeXt's rule, which ResNets use too
        resize = int(side / processor.crop_pct) if side < 384 else (side, side)
        return Framing(resize, (side, side), resample)
    raise ValueError(f"{type(processor).__name__} does not bring images to one size.")


def _pooling(network: nn.Module, shape: Sequence[int]) -> Pooling:
    with torch.no_grad():
        output = network(pixel_values=torch.zeros(1, *shape).float())
    if getattr(output, "pooler_output", None) is not None:
        return "pooler"
    has_class_token = any("cls_token" in name for name, _ in network.named_parameters())
    return "class_token" if has_class_token and output.last_hidden_state.ndim == 3 else "mean"


def _check_preprocessing(backbone: PretrainedBackbone, framing: Framing, processor: Any) -> None:
    """Compare on one picture, since a processor may have steps that its settings do not show."""
    colours = np.random.default_rng(0).integers(256, size=(6, 9, 3), dtype=np.uint8)
    picture = Image.fromarray(colours).resize((450, 300), Image.Resampling.BILINEAR)
    picture = picture.convert("L" if backbone.in_channels == 1 else "RGB")
    theirs = processor(picture, return_tensors="pt")["pixel_values"][0]
    pixels = np.atleast_3d(np.asarray(picture, np.float32)).transpose(2, 0, 1)
    ours = backbone.normalize(torch.from_numpy(framing(pixels)) / 255)
    if (
        ours.shape != theirs.shape
        or ((ours - theirs) * backbone.std).abs().mean() > _PIXEL_TOLERANCE
    ):
        raise ValueError(
            f"{type(processor).__name__} does more than resize, crop and normalise, which is "
            "not supported."
        )
