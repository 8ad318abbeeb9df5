"""Tokenising text in any script, and marking stop words.

A stored vocabulary holds these tokens, so a change to what they are needs a new ``Rule``.
"""

import re
import unicodedata
from array import array
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, Self, get_args

import numpy as np

from .identifiers import without_addresses, without_ids
from .scripts import EMOJI, HIRAGANA, KATAKANA, LETTER, MARKS, UNSPACED

# Drop addresses, drop ids and times, and count emoji. A vocabulary also merges accented spellings,
# and those that write an umlaut as two letters.
Rule = Literal["addresses", "ids", "emoji", "accents", "umlauts"]
RULES: tuple[Rule, ...] = get_args(Rule)

_MAX_WORD_LENGTH = 40

# Function words are a third or more of their own language's text. Those that other languages
# use as nouns, such as "die", "war" and "car", stay well below this.
_MIN_STOP_WORD_SHARE = 0.1
_MIN_DISTINCT_STOP_WORDS = 4


@dataclass(frozen=True)
class Tokens:
    """All texts as one array of positions in a vocabulary, with a break before and after each."""

    ids: np.ndarray
    text_of: np.ndarray
    words: np.ndarray
    # For each word of the vocabulary:
    is_break: np.ndarray  # punctuation, line ends and addresses, which no phrase may span
    is_character: np.ndarray  # of a script without spaces
    is_filler: np.ndarray  # numbers, single letters and stop words, with which no phrase may end
    languages: list[np.ndarray]  # the stop words that count only in text of their own language

    @classmethod
    def from_texts(cls, texts: Sequence[str], rules: Collection[Rule] = RULES) -> Self:
        vocabulary = {"\n": 0}
        ids, lengths = array("q", [0]), [1]
        for text in texts:
            found = [*tokenize(text, rules), "\n"]
            ids.extend([vocabulary.setdefault(word, len(vocabulary)) for word in found])
            lengths.append(len(found))
        text_of = np.repeat([0, *range(len(texts))], lengths)
        words = np.array(list(vocabulary), dtype=object)

        def matches(pattern: str) -> np.ndarray:
            return np.fromiter(map(re.compile(pattern).match, words), bool, len(words))

        is_emoji = matches(EMOJI)
        is_break = matches(rf"\W|_|$|.{{{_MAX_WORD_LENGTH}}}") & ~is_emoji
        is_character = matches(f"[{UNSPACED}]")
        is_filler = is_break | matches(rf"[\d\W]+$|[{HIRAGANA}]|[^{UNSPACED}]$|.*n't$")
        is_filler &= ~is_emoji
        languages = []
        for number, listed in enumerate(_stop_words()):
            own = np.array([vocabulary[word] for word in listed if word in vocabulary], dtype=int)
            # English turns up in all languages, and a non-Latin stop word is unambiguous.
            if number == 0 or unicodedata.name(listed[0][0]).split()[0] != "LATIN":
                is_filler[own] = True
            else:
                languages.append(own)
        return cls(np.asarray(ids), text_of, words, is_break, is_character, is_filler, languages)

    def stop_words(self, ids: np.ndarray) -> np.ndarray:
        """Mark the fillers, and the stop words of each language that these tokens are in."""
        counts = np.bincount(ids, minlength=len(self.words))
        enough = _MIN_STOP_WORD_SHARE * counts[~self.is_break].sum()
        is_stop = self.is_filler.copy()
        for own in self.languages:
            varied = np.count_nonzero(counts[own]) >= _MIN_DISTINCT_STOP_WORDS
            is_stop[own] |= varied and counts[own].sum() >= enough
        return is_stop

    def spell(self, phrase: Sequence[int]) -> str:
        return re.sub(
            f"(?<=[{UNSPACED}{KATAKANA}]) (?=[{UNSPACED}{KATAKANA}])",
            "",
            " ".join(self.words[list(phrase)]),
        )


def tokenize(text: str, rules: Collection[Rule] = RULES) -> list[str]:
    """Words in lower case, single characters where a script has no spaces, and "" for a break."""
    return _pattern("emoji" in rules).findall(cleaned(text, rules))


def cleaned(text: str, rules: Collection[Rule]) -> str:
    """The text in lower case, without what the rules drop."""
    text = unicodedata.normalize("NFC", text).lower().replace("\u2019", "'")
    text = without_addresses(text) if "addresses" in rules else text
    return without_ids(text) if "ids" in rules else text


@cache
def _pattern(with_emoji: bool) -> re.Pattern[str]:
    part = rf"{LETTER}+(?:[{MARKS}\u200c\u200d]+{LETTER}*)*"
    # What matches outside the group is found as "", a break.
    address = r"https?://[!-~]+|www\.[!-~]+|[a-z0-9._+-]{1,64}@[a-z0-9.-]+"
    clitic = r"(?<=\w)'(?:s|m|d|re|ve|ll)\b|\b(?:[cdjlmnst]|qu)'(?=\w\w)"
    word = rf"{part}(?:(?:[-._]|'(?!(?:s|m|d|re|ve|ll)\b)){part})*(?:\+\+|(?<=\b\w)#)?"
    # Thai writes some vowels as letters before or after their consonant.
    character = rf"[\u0e40-\u0e44]?[{UNSPACED}][{MARKS}\u0e30\u0e32\u0e33]*"
    token = rf"{word}|[{KATAKANA}]+|{character}" + f"|{EMOJI}" * with_emoji
    return re.compile(rf"{address}|{clitic}|({token})|[^\s\w]|\n")


@cache
def _stop_words() -> list[list[str]]:
    """A list for each language, English first."""
    text = files(__package__).joinpath("stop_words.txt").read_text(encoding="utf-8")
    return [block.partition("\n")[2].split() for block in text.split("\n\n")]
