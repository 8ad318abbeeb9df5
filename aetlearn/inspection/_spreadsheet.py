"""A frame as a CSV file that spreadsheets open correctly and safely."""

import csv
import io
import re
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

# Spreadsheets run these, in their full-width forms too, even within quotes.
_STARTS_A_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
# A spreadsheet zeroes the digits beyond 15, and drops leading zeros.
_WOULD_LOSE_DIGITS = re.compile(r"(?:-?\d{16,}|0\d+)$")


def as_csv(rows: pd.DataFrame) -> bytes:
    has_positions = rows.index.equals(pd.RangeIndex(len(rows)))
    rounded = rows.round({"confidence": 4, "typicality": 4}).astype(object)
    text = io.StringIO()
    # Quote all text, or a spreadsheet that splits at semicolons would find cells inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    ids = [name or ("row" if has_positions else "index") for name in rows.index.names]
    writer.writerow(map(_cell, [*ids, *rows.columns]))
    labels = rows.index.to_frame().astype(object).to_numpy()
    writer.writerows(map(_cell, row) for row in np.hstack([labels, rounded.to_numpy()]))
    # Without the byte order mark, Excel reads the file in a legacy encoding.
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _cell(value: Any) -> Any:
    if pd.isna(value) is True:
        return ""
    if _WOULD_LOSE_DIGITS.match(text := str(value)):
        return "'" + text
    if isinstance(value, Number):
        return value
    return "'" + text if _STARTS_A_FORMULA.match(text) else text
