"""Texts as counts of the words in a fitted vocabulary."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import TypedDict

import numpy as np
import scipy.sparse as sp

from ..._data.source import spread_rows
from .boilerplate import Boilerplate, Passages, find_boilerplate
from .documents import columns_in_use
from .scripts import with_umlauts_spelled_out, without_accents, without_spelled_umlauts
from .tokens import RULES, Rule, tokenize

_CHARACTERS_AT_ONCE = 2**21
_CHARACTERS_TO_FIND_BOILERPLATE = 2**23
# Of the words with umlauts. Fewer would let a few names, such as Mueller, merge English words.
_MIN_SPELLED_WORDS, _MIN_SPELLED_SHARE = 5, 0.1


class Vocabulary(TypedDict):
    words: list[str]  # each in its most common spelling
    boilerplate: Boilerplate
    rules: list[Rule]


def fit_vocabulary(texts: Sequence[str], labeled: bool) -> tuple[Vocabulary, sp.csr_array]:
    """Return the vocabulary, and their counts in each text."""
    affordable = _CHARACTERS_TO_FIND_BOILERPLATE * len(texts) // (1 + sum(map(len, texts)))
    sample = [texts[row] for row in spread_rows(len(texts), affordable)]
    is_needed = {"ids": not _consist_of_ids(sample), "umlauts": _have_spelled_umlauts(sample)}
    rules = [rule for rule in RULES if is_needed.get(rule, True)]
    empty = Vocabulary(words=[], boilerplate=find_boilerplate(sample, rules), rules=rules)
    return extend_vocabulary(empty, texts, labeled)


def extend_vocabulary(
    vocabulary: Vocabulary, texts: Sequence[str], labeled: bool
) -> tuple[Vocabulary, sp.csr_array]:
    """The same, with new words after the known ones."""
    positions, uses, known = _positions(vocabulary), Counter[str](), vocabulary["words"]
    counts = _count(texts, vocabulary, positions, uses)
    columns = columns_in_use(counts, labeled, np.arange(len(known)))
    columns = columns[columns < len(positions)]
    spellings = [*sorted(uses, key=uses.__getitem__), *known]  # the last one of a word is kept
    spelling_of = dict(zip(_keys(spellings, vocabulary), spellings, strict=True))
    words = np.array([spelling_of[key] for key in positions], dtype=object)[columns].tolist()
    return vocabulary | {"words": words}, counts[:, columns].sorted_indices()


def count_words(vocabulary: Vocabulary, texts: Sequence[str]) -> sp.csr_array:
    return _count(texts, vocabulary, _positions(vocabulary))


def _consist_of_ids(texts: Sequence[str]) -> bool:
    """Whether most texts have nothing else, as baskets of article numbers do."""
    sample = [texts[row][:1000] for row in spread_rows(len(texts), 200)]
    n_filled = sum(any(tokenize(text, ["addresses", "emoji"])) for text in sample)
    return 2 * sum(any(tokenize(text)) for text in sample) < n_filled


def _have_spelled_umlauts(texts: Sequence[str]) -> bool:
    """Whether words come as both "tür" and "tuer". Elsewhere "due" must stay apart from "du"."""
    if (joined := " ".join(texts)).isascii():
        return False
    words = set(re.findall(r"\w+", joined.lower()))
    others = {with_umlauts_spelled_out(word) for word in words if re.search("[äöüåø]", word)}
    return len(others & words) >= max(_MIN_SPELLED_WORDS, _MIN_SPELLED_SHARE * len(others))


def _keys(words: list[str], vocabulary: Vocabulary) -> list[str]:
    """Spellings with the same key are one word."""
    if "accents" not in vocabulary["rules"] or not words:
        return words
    joined = "\n".join(words)
    if "umlauts" in vocabulary["rules"]:
        return without_spelled_umlauts(without_accents(joined)).split("\n")
    return words if joined.isascii() else without_accents(joined).split("\n")


def _positions(vocabulary: Vocabulary) -> dict[str, int]:
    keys = _keys(vocabulary["words"], vocabulary)
    return dict(zip(keys, range(len(keys)), strict=True))


def _count(
    texts: Sequence[str],
    vocabulary: Vocabulary,
    positions: dict[str, int],
    uses: Counter[str] | None = None,
) -> sp.csr_array:
    """With ``uses``, new words are added to ``positions``, and each spelling's uses are counted."""
    parts = []
    for chunk in _chunks(texts):
        passages = Passages(chunk, vocabulary["rules"])
        rows, terms, spellings = _terms(passages, vocabulary["boilerplate"])
        pieces = [_pieces(spelling) for spelling in spellings]
        words = list(chain.from_iterable(pieces))
        keys = _keys(words, vocabulary)
        owners = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
        if uses is not None:
            for word, key, n in zip(words, keys, np.bincount(terms)[owners].tolist(), strict=True):
                positions.setdefault(key, len(positions))
                uses[word] += n
        columns = np.array([positions.get(key, -1) for key in keys], np.int32)
        of_terms = _tally(
            owners[columns >= 0], columns[columns >= 0], (len(pieces), len(positions))
        )
        parts.append(_tally(rows, terms, (len(chunk), len(pieces))) @ of_terms)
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
