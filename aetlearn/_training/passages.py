"""Splitting long texts for a sentence model, and detecting scripts that it does not know."""

import math
import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

from .._networks.sentence_models import SentenceModel

# A text is unreadable if its unknown tokens cover more than this share of its letters,
_MAX_UNKNOWN_SHARE = 1 / 3
# or if the tokenizer falls back to single characters or bytes.
_MAX_TOKENS_PER_CHARACTER = 0.8
# Greek to Georgian, and kana. In Chinese or Korean, one token per character is normal.
_OTHER_ALPHABETS = re.compile("[\u0370-\u10ff\u3040-\u30ff]")
_MIN_LETTERS = 12  # fewer give false warnings on names and symbols


class Passage(NamedTuple):
    row: int
    text: str
    n_tokens: int  # with the prefix, the special tokens and any chat template


class Reading(NamedTuple):
    passages: list[Passage]
    long: list[int]  # rows
    unreadable: list[int]


def read_texts(model: SentenceModel, texts: dict[int, str], prefix: str, whole: bool) -> Reading:
    """Split each text into passages that fit the model. Unless ``whole``, the model truncates."""
    limit = model.max_tokens
    if limit is None:
        return Reading([Passage(row, text, len(text)) for row, text in texts.items()], [], [])
    (overhead,) = map(len, model.token_ids([""], prefix))
    if whole and overhead >= limit:
        raise ValueError(f"prefix={prefix!r:.80} leaves none of the model's {limit} tokens free.")
    reading, pending = Reading([], [], []), []
    ids_of_texts = model.token_ids(list(texts.values()), prefix)
    for (row, text), ids in zip(texts.items(), ids_of_texts, strict=True):
        pending.append(Passage(row, text, len(ids) if whole else min(len(ids), limit)))
        if len(ids) > limit:
            reading.long.append(row)
        if _is_character_level(text, len(ids) - overhead) or _is_unknown(model, text, prefix, ids):
            reading.unreadable.append(row)
    # Parts of equal length may differ in their tokens, so some are cut again.
    while pending:
        parts = []
        for passage in pending:
            if passage.n_tokens <= limit or len(passage.text) < 2:
                reading.passages.append(passage)
            else:
                n_parts = math.ceil((passage.n_tokens - overhead) / (limit - overhead))
                parts += [(passage.row, part) for part in _split(passage.text, n_parts)]
        ids_of_parts = model.token_ids([text for _, text in parts], prefix) if parts else []
        pending = [Passage(*part, len(ids)) for part, ids in zip(parts, ids_of_parts, strict=True)]
    return reading


def _split(text: str, n_parts: int) -> list[str]:
    """Parts of about one length, each cut at the nearest space if there is one close by."""
    n_parts = min(n_parts, len(text))
    reach, cuts = len(text) // (3 * n_parts), [0]
    for part in range(1, n_parts):
        even = part * len(text) // n_parts
        spaces = (at for at in range(even - reach, even + reach + 1) if text[at - 1].isspace())
        cuts.append(min(spaces, key=lambda at: abs(at - even), default=even))
    return [text[start:stop].strip() for start, stop in pairwise([*cuts, len(text)])]


def _is_unknown(model: SentenceModel, text: str, prefix: str, ids: list[int]) -> bool:
    if text.isascii() or (known := model.known_text(ids)) is None:
        return False
    return _n_letters(prefix + text) - _n_letters(known) > _MAX_UNKNOWN_SHARE * _n_letters(text) > 0


def _is_character_level(text: str, n_tokens: int) -> bool:
    others, n_chars = len(_OTHER_ALPHABETS.findall(text)), len("".join(text.split()))
    return (
        others >= max(_MIN_LETTERS, n_chars / 2) and n_tokens > _MAX_TOKENS_PER_CHARACTER * n_chars
    )


def _n_letters(text: str) -> int:
    """Counted after Unicode normalisation, as tokenizers apply it."""
    return sum(map(str.isalpha, unicodedata.normalize("NFKD", text)))
