"""Telling which strings are spellings of one value."""

import unicodedata
from collections import Counter

import numpy as np

_MAX_LETTERS_OF_A_SYMBOL = 2  # in which case has a meaning, as in the genotypes AA and Aa


def normalized(text: str) -> str:
    """Normalise case and spaces, so that "Basic", "BASIC" and "basic " are one value."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())


def usual_spellings(names: np.ndarray) -> dict[str, str]:
    """For each string among the names, the most common one that differs only in case or spaces."""
    uses = Counter(names.tolist() if names.dtype.kind in "OU" else ())
    keys = {name: _key(name) for name, _ in uses.most_common() if isinstance(name, str)}
    usual = {key: name for name, key in reversed(keys.items())}
    return {name: usual[key] for name, key in keys.items()}


def _key(name: str) -> str:
    key = normalized(name)
    return name.strip() if len(key) <= _MAX_LETTERS_OF_A_SYMBOL else key
