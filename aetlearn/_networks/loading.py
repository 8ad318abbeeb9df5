"""Loading a pretrained model of either kind from its folder."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from .image_models import ImageModel, is_image_model, load_image_model
from .sentence_models import SentenceModel, module_folders

_lock = threading.Lock()


def load_pretrained(
    folder: Path, name: str, device: torch.device, images: bool
) -> ImageModel | SentenceModel:
    """Return a new, frozen copy in evaluation mode. ``name`` is for messages.

    ``images`` chooses the image tower of a sentence-transformers model that reads both kinds.
    """
    model: ImageModel | SentenceModel
    try:
        # Layers draw their initial weights from the global generator before they are loaded.
        with _lock, _quiet(), torch.random.fork_rng([]), torch.inference_mode(False):
            first, *others = module_folders(folder)
            may_be_images = not (folder / "modules.json").is_file() or (images and not others)
            is_for_images = may_be_images and is_image_model(first)
            model = load_image_model(first) if is_for_images else SentenceModel(folder)
            # Weights are mapped from their file, and would change if it were overwritten.
            network = model.backbone if isinstance(model, ImageModel) else model
            for tensor in (*network.parameters(), *network.buffers()):
                tensor.data = tensor.data.clone()
    except ImportError as error:
        raise ImportError(f"Cannot load the model {name!r}. {str(error).strip()}") from error
    except Exception as error:  # each of the libraries has its own errors for bad files
        reason = str(error)
        if "trust_remote_code" in reason:
            reason = "it needs code of its own, and aetlearn runs no code from a model's files."
        raise ValueError(f"Cannot load the model {name!r}: {reason}") from error
    network.requires_grad_(False).to(device)
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """The loaders check for missing weights themselves, and expect unused ones."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    if had_bars:
        logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
