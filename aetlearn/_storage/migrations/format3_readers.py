"""From format 3 to format 4: what a fit learned about a table or texts.

Three fields of the spec become the state of one fitted ``TableEncoder`` or ``TextEncoder``. The
cells of the table that format 3 held are dropped.
"""

import math
from typing import Any

from ..._modalities.tables.cells import MISSING_AMONG_NUMBERS, normalized
from ..._modalities.tables.missing_codes import CUSTOMARY_DAYS, rounded_range


def upgrade_model(state: dict[str, Any]) -> dict[str, Any]:
    if not state.get("spec"):  # not fitted, or a pretrained model of texts
        return state
    spec = dict(state["spec"])
    schema, table, vocabulary = (spec.pop(key, None) for key in ("readings", "table", "vocabulary"))
    table = table and _upgrade_table(table, schema)
    schema = schema and [_without_cells(column) for column in schema]
    reader: dict[str, Any] | None = None
    if vocabulary is not None:
        idf = state["weights"]["encoder.rescale.idf"].numpy().copy()
        attributes = {"vocabulary_": vocabulary, "idf_": idf, "schema_": schema}
        reader = {"class": "TextEncoder", "params": {}, "attributes": attributes}
    elif table is not None:
        params = {"column_kinds": state["fitted_params"]["column_kinds"]}
        attributes = {"mapping_": table, "schema_": schema}
        reader = {"class": "TableEncoder", "params": params, "attributes": attributes}
    return state | {"spec": spec | {"reader": reader and reader | {"format_version": 4}}}


def _upgrade_table(table: dict[str, Any], schema: list[dict[str, Any]]) -> dict[str, Any]:
    table, columns = dict(table), {column["name"]: column for column in schema}
    old, encodings = table.pop("expectations"), []
    for name, encoding in zip(table["names"], table["encodings"], strict=True):
        if encoding["form"] == "number":
            first, last = columns[name]["usual_range"]
            is_date = columns[name]["kind"] == "date" and math.isfinite(last)
            encoding = encoding | {"day_end": None, "period": (first, last) if is_date else None}
        encodings.append(encoding)
    means, log_weights, variances = old["centres"], old["log_shares"], old["variances"]
    imputer = {"means": means, "log_weights": log_weights, "variances": variances}
    return table | {"encodings": encodings, "since": [None] * len(encodings), "imputer": imputer}


def _without_cells(column: dict[str, Any]) -> dict[str, Any]:
    """Format 3 kept every column's extremes, and the cells that it could not parse."""
    codes = [code for code in column["missing_codes"] if _is_customary(code)]
    column = column | {"missing_codes": codes, "is_declared": False}
    if column["weight"]:
        return column | {"usual_range": rounded_range(*column["usual_range"])}
    return column | {"usual_range": (-math.inf, math.inf), "notation": None}


def _is_customary(code: Any) -> bool:
    return (
        not isinstance(code, str)
        or normalized(code) in MISSING_AMONG_NUMBERS
        or code in CUSTOMARY_DAYS
    )
