"""From format 2, which release 0.2 wrote, to format 3.

That release also wrote the models of 0.1 that it had opened, without what they lacked.
"""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.metrics.pairwise import cosine_distances

from ..._data.source import InputSpec
from .digests import Format1Fingerprinter, Format2Fingerprinter, Format3Fingerprinter
from .keys import Fit, without_defaults

MOVED_MODULES: dict[str, str] = {}
# Release 0.2's defaults that have since changed. The names of its checkpoints depend on them.
OLD_DEFAULTS: dict[str, Any] = {"n_clusters_range": (1, 200)}


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    state = state | {"checksums": {}}
    if "revision_" in state["attributes"]:
        return _upgrade_pretrained_featurizer(state)
    if "weights" not in state:  # not fitted
        return state
    if record := state["spec"].get("pretrained"):
        state["spec"] = state["spec"] | {"pretrained": record | {"original": record["model"]}}
    if "regularizer" in (config := state["config"]):
        damped = config["regularizer"] == "generator" and config["selection"] == "two_views"
        state["config"] = config | {"regularizer_weight": 0.01 if damped else 1.0}
    attributes, optimizer = dict(state["attributes"]), state["params"].get("optimizer")
    if attributes["_optimizer_key"] == Format1Fingerprinter().digest(optimizer):
        attributes["_optimizer_key"] = Format3Fingerprinter().digest(optimizer)
    if "_class_counts" in attributes:  # a classifier, of which 0.1 recorded only the last call
        attributes.setdefault("_had_whole_fit", not attributes["_optimizer_key"])
    if "n_clusters_" in attributes:
        attributes = _upgrade_clusterer(state, attributes)
    return state | {"attributes": attributes}


def upgrade_checkpoint(stage: str, state: dict[str, Any], spec: InputSpec) -> dict[str, Any] | None:
    return state


def checkpoint_key(fit: Fit) -> str:
    params = without_defaults(fit.params, OLD_DEFAULTS)
    params.pop("device", None)
    described = fit.estimator_class, params, fit.start, fit.source.chunks(), fit.y
    return Format2Fingerprinter().digest(described)


def _upgrade_pretrained_featurizer(state: dict[str, Any]) -> dict[str, Any]:
    """It cut long texts, and kept no digest of a hub model's files."""
    added = {"_reads_whole_texts": False, "_original": str(state["params"]["model"])}
    return state | {"attributes": state["attributes"] | added}


def _upgrade_clusterer(state: dict[str, Any], attributes: dict[str, Any]) -> dict[str, Any]:
    if "children_" not in attributes:
        attributes |= _tree_of_weights(state)
    names = [f"Cluster {number}" for number in range(len(attributes["cluster_sizes_"]))]
    attributes["cluster_names_"] = np.array(names, dtype=object)
    return attributes | {"_typicality": attributes["_typicality"] or {}, "_hints": {}}


def _tree_of_weights(state: dict[str, Any]) -> dict[str, np.ndarray]:
    """Clusters are near if the head weighs its inputs alike."""
    weights = state["weights"]["encoder.head.weight"].numpy()
    if state["spec"]["kind"] == "documents" and state["config"]["encoder"] == "linear":
        weights = weights.T  # it has a row for each word
    merges = np.empty((0, 4))
    if len(weights) > 1:
        distances = cosine_distances(weights - weights.mean(0))
        merges = linkage(squareform(distances, checks=False), "average")
    return {"children_": merges[:, :2].astype(np.intp), "distances_": merges[:, 2]}
