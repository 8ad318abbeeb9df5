"""From format 3 to format 4: what a fit learned about a table or texts.

Three fields of the spec become the state of one fitted ``TableEncoder`` or ``TextEncoder``.
"""

from typing import Any


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    if not state.get("spec"):  # not fitted, or a pretrained model of texts
        return state
    spec = dict(state["spec"])
    schema, table, vocabulary = (spec.pop(key, None) for key in ("readings", "table", "vocabulary"))
    reader: dict[str, Any] | None = None
    if vocabulary is not None:
        idf = state["weights"]["encoder.rescale.idf"].numpy().copy()
        attributes = {"vocabulary_": vocabulary, "idf_": idf, "schema_": schema}
        reader = {"class": "TextEncoder", "params": {}, "attributes": attributes}
    elif table is not None:
        params = {"column_kinds": state["fitted_params"]["column_kinds"]}
        attributes = {"mapping_": _with_imputer(table), "schema_": schema}
        reader = {"class": "TableEncoder", "params": params, "attributes": attributes}
    return state | {"spec": spec | {"reader": reader and reader | {"format_version": 4}}}


def _with_imputer(table: dict[str, Any]) -> dict[str, Any]:
    table = dict(table)
    old = table.pop("expectations")
    means, log_weights, variances = old["centres"], old["log_shares"], old["variances"]
    return table | {"imputer": {"means": means, "log_weights": log_weights, "variances": variances}}
