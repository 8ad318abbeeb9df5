"""From format 3, which release 0.3 wrote, to format 4."""

from typing import Any

from ..._data.source import InputSpec
from ..fingerprint import fingerprint
from . import format3_centroids, format3_readers, format3_words
from .digests import Format3Fingerprinter
from .keys import Fit

MOVED_MODULES: dict[str, str] = {}


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    state = format3_words.upgrade_model(_upgrade_optimizer_key(state))
    if "config" in state:
        state = state | {"config": _with_init(state["config"])}
    if "cluster_sizes_" in state["attributes"]:  # no release kept what a clusterer started from
        state = state | {"attributes": state["attributes"] | {"init_": None, "init_labels_": None}}
    if "_class_counts" in state["attributes"]:  # nor did any calibrate a classifier
        unchecked = {"_calibration": None, "_label_confidence": None, "given_labels_": None}
        state = state | {"attributes": state["attributes"] | unchecked}
    return format3_readers.upgrade_model(format3_centroids.upgrade_model(state))


def upgrade_checkpoint(stage: str, state: dict[str, Any], spec: InputSpec) -> dict[str, Any] | None:
    # A fit ignores the settings that its own config has no field for.
    as_trained = {"separate_passes": False, "class_conditional": True}
    return state | {"config": _with_init(state["config"]) | as_trained}


def checkpoint_key(fit: Fit) -> str:
    params = {name: value for name, value in fit.params.items() if name != "device"}
    described = fit.estimator_class, params, fit.start, fit.source.chunks(), fit.y
    return Format3Fingerprinter().digest(described)


def _with_init(config: dict[str, Any]) -> dict[str, Any]:
    """The field was named "start", and k-means on a coarse grid had a value of its own."""
    config = dict(config)
    if start := config.pop("start", None):
        config["init"] = "random" if start == "random" else "graph"
    return config


def _upgrade_optimizer_key(state: dict[str, Any]) -> dict[str, Any]:
    """``partial_fit`` keeps the optimiser's state only while this matches its parameter."""
    attributes, optimizer = state["attributes"], state["params"].get("optimizer")
    key = attributes.get("_optimizer_key")
    if not key or key != Format3Fingerprinter().digest(optimizer):
        return state
    return state | {"attributes": attributes | {"_optimizer_key": fingerprint(optimizer)}}
