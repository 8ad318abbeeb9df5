"""From format 1, which release 0.1 wrote, to format 2."""

import re
from typing import Any

from ..._data.source import InputSpec
from . import format2
from .digests import Format1Fingerprinter
from .format1_defaults import format1_defaults
from .keys import Fit, without_defaults

# Old path to new path. Release 0.1's pickles of ``to_torch()`` modules import the old one.
MOVED_MODULES = {"aetlearn._estimators.exported": "aetlearn._networks.exported"}

# The defaults of 0.1 that have changed since.
_OLD_DEFAULTS = {"cluster_prior": "uniform"}
# What 0.1 added to a blueprint beside the parameters, and the config's field for each.
_SETTINGS = {
    "seed": "random_state",
    "backbone": "encoder",
    "random_view": "view",
    "fakes": "regularizer",
    "select_on": "target_view",
    "width": "width",
    "default_view": "default_view",
    "symmetric": "symmetric",
    "n_neighbors": "n_neighbors",
    "zoom": "zoom",
}
_DESCRIPTORS = {"images": "hog", "documents": "lsa", "vectors": "scaled"}
_RESULTS = ("class_counts", "top_columns", "embedding_stream", "optimizer_key")


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    """Split the blueprint into the parameters at fit, the config and the fitted results."""
    if "blueprint" not in state:
        return state
    params, spec = dict(state["blueprint"]), dict(state["spec"])
    results = {f"_{name}": params.pop(name) for name in _RESULTS if name in params}
    settings = {field: params.pop(name) for name, field in _SETTINGS.items() if name in params}
    value_range, counts = params.pop("value_range"), params.pop("counts", False)
    spec["value_range"] = None if spec["kind"] == "documents" else value_range
    config = params | settings
    if "encoder" in config:
        images = spec["kind"] == "images"
        del config["image_shape"]
        config["image_size"] = spec["shape"][1:] if images else None
        config["channel_axis"] = (-1 if spec["channels_last"] else 1) if images else None
        if spec["kind"] == "documents":
            config["normalize"] = "tf-idf" if counts else "length"
        elif isinstance(config["normalize"], str):
            config["normalize"] = "learned"
    if config.get("target_view") == "random":
        config["target_view"] = "augmented"
    if "n_clusters" in config:
        config["n_init"] = None if isinstance(config["n_init"], str) else config["n_init"]
        results = {
            "n_clusters_": config["n_clusters"],
            "_top_columns": None,
            "_typicality": None,
            "_had_whole_fit": not results["_optimizer_key"],
        } | results
    if not isinstance(config.get("cluster_prior", ""), str):
        config["cluster_prior"] = tuple(map(float, config["cluster_prior"]))
    return {
        "params": state["params"],
        "attributes": state["attributes"] | results,
        "spec": spec,
        "config": config,
        "fitted_params": params,
        "weights": _upgrade_weights(state["weights"]),
        "optimizer": state["optimizer"],
    }


def upgrade_checkpoint(stage: str, state: dict[str, Any], spec: InputSpec) -> dict[str, Any] | None:
    """It held no config, so the fit resolves one from the defaults of 0.1."""
    config = {"descriptor": _DESCRIPTORS[spec.kind], "shared_scale": False, "init": "random"}
    if stage == "restarts":
        config["n_init"] = len(state["module"]["log_prior"])
    if spec.kind == "vectors":  # a shift and a scale, which are among the weights
        config["normalize"] = "learned"
    return state | {
        "module": _upgrade_weights(state["module"]),
        "n_steps": None,
        "config": config,
        "defaults": format1_defaults,
    }


def checkpoint_key(fit: Fit) -> str:
    params = without_defaults(fit.params, _OLD_DEFAULTS | format2.OLD_DEFAULTS)
    start = fit.estimator_class, params, *fit.start
    return Format1Fingerprinter().digest((start, fit.device.type, fit.source.chunks(), fit.y))


def _upgrade_weights(weights: dict[str, Any]) -> dict[str, Any]:
    """An augmentation that is a module was stored as "view"."""
    return {re.sub(r"^(views\.)?view\.", r"\1augmentation.", k): v for k, v in weights.items()}
