"""Text in the report."""

from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy.sparse as sp
from sklearn.feature_extraction.text import HashingVectorizer

from .._modalities.texts.markup import without_markup
from .._modalities.texts.tokens import tokenize
from ._content import Content, Example, FitInput, Mark, Marks
from ._formatting import shorten
from ._phrases import distinctive_phrases

_MAX_EXAMPLE_LENGTH = 320
_MAX_CHARACTERS_COMPARED = 20_000
_N_HASHES = 2**16  # fewer collide more often, and more take memory


class Texts(Content):
    kind = "texts"
    duplicate_cosine = 0.9  # one word in ten may differ

    def __init__(self, texts: list[str]) -> None:
        self.texts = texts

    def marks(self, labels: np.ndarray, nearest: np.ndarray) -> tuple[Marks, Marks]:
        return distinctive_phrases(self.texts, labels, nearest)

    def examples(
        self, rows: np.ndarray, labels: np.ndarray, marks: Marks, atypical: list[int]
    ) -> list[Example]:
        shown = zip(self.captions(rows), self.bodies(rows), labels[rows], strict=True)
        return [Example(name, excerpt(text, marks[cluster])) for name, text, cluster in shown]

    def as_columns(self) -> pd.DataFrame:
        return pd.DataFrame({"text": pd.Series(self.texts, dtype=object)})

    def bodies(self, rows: np.ndarray) -> list[str]:
        return [self.texts[row] for row in rows]

    def vectors(self, rows: np.ndarray) -> sp.csr_array:
        return self._has_word[rows]

    def fit_input(self) -> FitInput:
        return self._has_word, None

    @cached_property
    def _has_word(self) -> sp.csr_array:
        vectorizer = HashingVectorizer(
            analyzer=_words, n_features=_N_HASHES, binary=True, norm=None, dtype=np.float32
        )
        return sp.csr_array(vectorizer.transform(self.texts))


def _words(text: str) -> list[str]:
    """Without numbers, which are all that differs between many near-duplicates."""
    tokens = tokenize(without_markup(text[:_MAX_CHARACTERS_COMPARED]))
    words = [word for word in tokens if word[:1].isalpha()]
    # Scripts without spaces, which start at Thai, come as characters: use their bigrams.
    words = [word if word < "\u0e00" else before + word for before, word in pairwise(["", *words])]
    return words or [ascii(text.strip())]


def excerpt(text: str, marks: list[Mark]) -> str:
    """The start of a text, or a later passage if only that shows one of its cluster's phrases."""
    lower = text.lower()
    places = [p for mark in marks if mark.column is None and (p := lower.find(mark.name)) >= 0]
    if len(text) <= _MAX_EXAMPLE_LENGTH or not places or min(places) < _MAX_EXAMPLE_LENGTH // 2:
        return shorten(text, _MAX_EXAMPLE_LENGTH)
    start = min(places) - _MAX_EXAMPLE_LENGTH // 4
    start = max(start, text.find(" ", start, min(places)))
    return shorten("…" + text[start:].lstrip(), _MAX_EXAMPLE_LENGTH)
