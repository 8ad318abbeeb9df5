"""A column in which each value is a vector, also one that a CSV file has turned into text."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from .frames import is_missing

# What Python, NumPy, torch and databases write around and between the numbers.
_PUNCTUATION = re.compile(r"np\.\w+|array|tensor|\w+=[^,)]+|[][(){},;]")
_SAMPLE_ROWS = 20
_MIN_WIDTH = 8  # fewer numbers in a table's cell are more likely coordinates or a bounding box


def holds_written_vectors(items: Sequence[Any]) -> bool:
    """Whether the values are strings such as "[0.1, 0.2]"."""
    first = list(islice((item for item in items if not is_missing(item)), _SAMPLE_ROWS))
    return sum(map(_is_written_vector, first)) > len(first) / 2


def read_vectors(items: Sequence[Any]) -> list[np.ndarray]:
    vectors = []
    for row, text in enumerate(items):
        try:
            vectors.append(_numbers_in(text))
        except (TypeError, ValueError):
            cut = ' It was cut short at "..." when it was written.' if "..." in str(text) else ""
            raise ValueError(
                f"X holds vectors as text, but row {row} is no list of numbers: {text!r:.60}.{cut}"
            ) from None
    return vectors


def refuse_embedding_column(name: Any, column: Any) -> None:
    """In a table it would be ignored or read as text, though it may be the main input."""
    head = column[:_SAMPLE_ROWS]
    cells = head.tolist() if isinstance(head, np.ndarray) else head.to_list()
    widths = {_width(cell) for cell in cells if not is_missing(cell)}
    if len(widths) == 1 and widths.pop() >= _MIN_WIDTH:
        raise ValueError(
            f"Column {name!r} of X holds a vector in each row. To use the vectors, pass "
            f'X[{name!r}] alone. To use the other columns, set column_kinds={{{name!r}: "ignore"}}.'
        )


def _width(cell: Any) -> int:
    if isinstance(cell, str):
        return len(_numbers_in(cell.replace("...", " 0 0 "))) if _is_written_vector(cell) else 0
    is_vector = isinstance(cell, list | tuple | np.ndarray) and len(cell)
    return len(cell) if is_vector and isinstance(cell[0], float | np.floating) else 0


def _numbers_in(text: str) -> np.ndarray:
    return np.array(_PUNCTUATION.sub(" ", text).split(), dtype=np.float64)


def _is_written_vector(text: Any) -> bool:
    try:
        count = len(_numbers_in(text.replace("...", "")))
    except (AttributeError, TypeError, ValueError):
        return False
    # Without brackets, "1,234.50" is an amount and "3 17 42" may be a list of codes.
    return count >= 2 and (text.rstrip()[-1] in "])}" or text.count(".") >= 3)
