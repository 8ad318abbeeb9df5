"""Texts as counts of the words in a fitted vocabulary."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import TypedDict

import numpy as np
import scipy.sparse as sp

from ..._data.source import spread_rows
from .boilerplate import Boilerplate, Passages, find_boilerplate
from .documents import columns_in_use

_CHARACTERS_AT_ONCE = 2**21
_CHARACTERS_TO_FIND_BOILERPLATE = 2**23


class Vocabulary(TypedDict):
    words: list[str]
    boilerplate: Boilerplate


def fit_vocabulary(texts: Sequence[str], labeled: bool) -> tuple[Vocabulary, sp.csr_array]:
    """Return the vocabulary, and their counts in each text."""
    affordable = _CHARACTERS_TO_FIND_BOILERPLATE * len(texts) // (1 + sum(map(len, texts)))
    boilerplate = find_boilerplate([texts[row] for row in spread_rows(len(texts), affordable)])
    return extend_vocabulary(Vocabulary(words=[], boilerplate=boilerplate), texts, labeled)


def extend_vocabulary(
    vocabulary: Vocabulary, texts: Sequence[str], labeled: bool
) -> tuple[Vocabulary, sp.csr_array]:
    """The same, with new words after the known ones."""
    positions = _positions(vocabulary)
    counts = _count(texts, vocabulary["boilerplate"], positions, grow=True)
    columns = columns_in_use(counts, labeled, np.arange(len(vocabulary["words"])))
    columns = columns[columns < len(positions)]
    words = np.array(list(positions), dtype=object)[columns].tolist()
    extended = Vocabulary(words=words, boilerplate=vocabulary["boilerplate"])
    return extended, counts[:, columns].sorted_indices()


def count_words(vocabulary: Vocabulary, texts: Sequence[str]) -> sp.csr_array:
    return _count(texts, vocabulary["boilerplate"], _positions(vocabulary), grow=False)


def _positions(vocabulary: Vocabulary) -> dict[str, int]:
    return dict(zip(vocabulary["words"], range(len(vocabulary["words"])), strict=True))


def _count(
    texts: Sequence[str], boilerplate: Boilerplate, positions: dict[str, int], grow: bool
) -> sp.csr_array:
    parts = []
    for chunk in _chunks(texts):
        rows, terms, spellings = _terms(Passages(chunk), boilerplate)
        pieces = [_pieces(spelling) for spelling in spellings]
        words = list(chain.from_iterable(pieces))
        if grow:
            for word in words:
                positions.setdefault(word, len(positions))
        columns = np.array([positions.get(word, -1) for word in words], np.int32)
        owners = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))[columns >= 0]
        uses = _tally(rows, terms, (len(chunk), len(pieces)))
        parts.append(uses @ _tally(owners, columns[columns >= 0], (len(pieces), len(positions))))
    for part in parts:
        part.resize(part.shape[0], len(positions))
    return sp.csr_array(sp.vstack(parts, format="csr")).sorted_indices()


def _pieces(term: str) -> list[str]:
    """Split a compound, so that "drupal-based" and "drupal.org" share a word."""
    return re.findall(r"[^-._]{2,}", term) or [term]


def _tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sp.csr_array((np.ones(len(rows), np.float32), places), shape)


def _chunks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    ends = np.cumsum([len(text) + 1 for text in texts]) // _CHARACTERS_AT_ONCE
    bounds = [0, *(np.flatnonzero(np.diff(ends)) + 1), len(texts)]
    return (texts[start:stop] for start, stop in pairwise(bounds))


def _terms(
    passages: Passages, boilerplate: Boilerplate
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The row and the term of each occurrence, and the terms: words, characters and their pairs."""
    tokens, kept = passages.tokens, ~passages.is_boilerplate(boilerplate)
    ids, rows, n_words = passages.ids[kept], passages.rows[kept], len(tokens.words)
    unspaced = tokens.is_character[ids]
    paired = np.flatnonzero(unspaced[:-1] & unspaced[1:] & (np.diff(passages.positions[kept]) == 1))
    uses = np.concatenate([ids, (ids[paired] + 1) * n_words + ids[paired + 1]])
    distinct, terms = np.unique(uses, return_inverse=True)
    first, second = np.divmod(distinct, n_words)
    spellings = np.append("", tokens.words)[first] + tokens.words[second]
    return np.concatenate([rows, rows[paired]]), terms, spellings.tolist()
