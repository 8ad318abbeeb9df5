"""Recognising a column of texts, as distinct from paths, vectors and numbers."""

import os
import re
from collections.abc import Sequence
from itertools import islice, takewhile
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..._data.embeddings import holds_written_vectors
from ..._data.frames import is_missing, is_token_list, objects_in

_SAMPLE_ROWS = 20
_NUMBER_OR_DATE = re.compile(r"[^\w\s]*\d[\d.,:/-]* ?[^\w\s]?")


def take_texts(X: Any) -> list[str]:
    """Return the strings of a list, an array, a Series or a one-column frame."""
    if isinstance(X, str | os.PathLike):
        raise ValueError("X is a single string, but must have a row for each text. Pass a list.")
    if not (isinstance(X, Sequence) or hasattr(X, "__array__")):
        raise TypeError(f"X must be a list or a column of strings, got {type(X).__name__}.")
    if not len(X):
        raise ValueError("X has no rows (0 samples).")
    if getattr(X, "shape", ())[1:] not in ((), (1,)):
        raise ValueError(
            f"A sentence model takes one column of strings, but X has shape {X.shape}. "
            "Select the text column, or join several into one."
        )
    items = objects_in(X) or np.ravel(X).tolist()
    texts = [
        item[0] if isinstance(item, list | tuple) and len(item) == 1 else item for item in items
    ]
    if missing := [row for row, text in enumerate(texts) if is_missing(text)]:
        raise ValueError(
            f"X has a missing value ({texts[missing[0]]!r}) in row {missing[0]}, and "
            f'{len(missing)} in all. Drop them or fill them, as with X.fillna("").'
        )
    for row, text in enumerate(texts):
        _check_text(row, text)
    return texts


def texts_in(X: Any, sure: bool = False) -> list[str] | None:
    """The strings of a list or a column, with "" if missing, unless they are paths or vectors.

    ``sure`` says that texts are expected, so they are taken whatever they look like.
    """
    items = () if isinstance(X, str | bytes) else objects_in(X)
    if _are_token_lists(items, any_lengths=not isinstance(X, Sequence)):
        items = joined_tokens(items)
    if sure:
        if not len(items) and hasattr(X, "__array__") and np.size(X) == len(X):
            items = np.ravel(X).tolist()  # a column of only NaN or digits has a numeric dtype
        found = len(items) and all(map(_is_cell, items))
    else:
        found = holds_texts(items) and not holds_written_vectors(items)
    return ["" if is_missing(item) else str(item) for item in items] if found else None


def joined_tokens(items: Sequence[Any]) -> list[Any]:
    return [" ".join(item) if is_token_list(item) else item for item in items]


def refuse_image_paths(texts: list[str]) -> None:
    if all(_has_image_suffix(text) and os.path.isfile(text) for text in texts[:_SAMPLE_ROWS]):  # noqa: PTH113
        raise ValueError(
            f"X names image files such as {texts[0]}, but a sentence model would embed the names "
            "and not the pictures. Use an image model."
        )


def refuse_written_numbers(texts: list[str]) -> None:
    first = list(islice(filter(None, texts), _SAMPLE_ROWS))
    if first and all(map(_NUMBER_OR_DATE.fullmatch, first)):
        raise ValueError(
            f"X holds numbers or dates as text, such as {first[0]!r}. Pass them as a frame of one "
            "column, as with X.to_frame()."
        )


def holds_texts(X: Any) -> bool:
    """Whether X starts with strings that mostly name no picture."""
    filled = (item for item in takewhile(_is_cell, objects_in(X)) if not is_missing(item))
    first = list(islice(filled, _SAMPLE_ROWS))
    return sum(isinstance(item, str) and not _is_path(item) for item in first) > len(first) / 2


def refuse_texts(X: Any, image_model: str) -> None:
    """Raise a clear error, where texts read as paths would each be listed as a missing file."""
    if holds_texts(X):
        raise ValueError(
            f"{image_model} is an image model, but X holds strings that name no image file, such "
            f"as {objects_in(X)[0]!r:.80}. For text, use a sentence model."
        )


def _are_token_lists(items: Sequence[Any], any_lengths: bool) -> bool:
    """Lists of strings that are all equally long may also be the rows of a table."""
    if not all(is_token_list(item) or is_missing(item) for item in items):
        return False
    return any_lengths or len({len(item) for item in items if is_token_list(item)}) > 1


def _is_cell(item: Any) -> bool:
    """A spreadsheet's reader turns a text such as "42" into a number."""
    return isinstance(item, str | Number) or is_missing(item)


def _is_path(text: str) -> bool:
    # os.path.exists, unlike Path.exists, answers for a string too long to be a name.
    return _has_image_suffix(text) or os.path.exists(text)  # noqa: PTH110


def _has_image_suffix(name: str) -> bool:
    return Path(name).suffix.lower() in Image.registered_extensions()


def _check_text(row: int, text: Any) -> None:
    if not isinstance(text, str):
        raise TypeError(
            f"A sentence model takes strings, but row {row} of X is of type "
            f"{type(text).__name__}: {text!r:.80}."
        )
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"Row {row} of X is not valid Unicode: {error}.") from error
