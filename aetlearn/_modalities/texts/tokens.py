"""Tokenising text in any script, and marking stop words.

A stored vocabulary holds these tokens, so a change to the pattern changes what stored models read.
"""

import re
import unicodedata
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

import numpy as np

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_HIRAGANA = "\u3041-\u309f"
_KATAKANA = "\u30a1-\u30fa\u30fc\uff66-\uff9f"
_THAI_LAO_MYANMAR_KHMER = "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3"
# In these scripts no space ends a word, so a token is a character and phrases make the words.
_UNSPACED = _HAN + _HIRAGANA + _THAI_LAO_MYANMAR_KHMER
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
    def from_texts(cls, texts: Sequence[str]) -> Self:
        vocabulary = {"\n": 0}
        ids, lengths = array("q", [0]), [1]
        for text in texts:
            found = [*tokenize(text), "\n"]
            ids.extend([vocabulary.setdefault(word, len(vocabulary)) for word in found])
            lengths.append(len(found))
        text_of = np.repeat([0, *range(len(texts))], lengths)
        words = np.array(list(vocabulary), dtype=object)

        def matches(pattern: str) -> np.ndarray:
            return np.fromiter(map(re.compile(pattern).match, words), bool, len(words))

        is_break = matches(rf"\W|_|$|.{{{_MAX_WORD_LENGTH}}}")
        is_character = matches(f"[{_UNSPACED}]")
        is_filler = is_break | matches(rf"[\d\W]+$|[{_HIRAGANA}]|[^{_UNSPACED}]$|.*n't$")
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
            f"(?<=[{_UNSPACED}{_KATAKANA}]) (?=[{_UNSPACED}{_KATAKANA}])",
            "",
            " ".join(self.words[list(phrase)]),
        )


def tokenize(text: str) -> list[str]:
    """Words in lower case, single characters where a script has no spaces, and "" for a break."""
    return _pattern().findall(unicodedata.normalize("NFC", text).lower().replace("\u2019", "'"))


@cache
def _pattern() -> re.Pattern[str]:
    # \w leaves out combining marks, which are the vowels of Hindi, Thai and many others.
    marks = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
    letter = rf"[^\W_{_UNSPACED}{_KATAKANA}]"
    part = rf"{letter}+(?:[{marks}\u200c\u200d]+{letter}*)*"
    # What matches outside the group is found as "", a break.
    address = r"https?://[!-~]+|www\.[!-~]+|[a-z0-9._+-]{1,64}@[a-z0-9.-]+"
    clitic = r"(?<=\w)'(?:s|m|d|re|ve|ll)\b|\b(?:[cdjlmnst]|qu)'(?=\w\w)"
    word = rf"{part}(?:(?:[-._]|'(?!(?:s|m|d|re|ve|ll)\b)){part})*(?:\+\+|(?<=\b\w)#)?"
    # Thai writes some vowels as letters before or after their consonant.
    character = rf"[\u0e40-\u0e44]?[{_UNSPACED}][{marks}\u0e30\u0e32\u0e33]*"
    return re.compile(rf"{address}|{clitic}|({word}|[{_KATAKANA}]+|{character})|[^\s\w]|\n")


@cache
def _stop_words() -> list[list[str]]:
    """A list for each language, English first."""
    text = files(__package__).joinpath("stop_words.txt").read_text(encoding="utf-8")
    return [block.partition("\n")[2].split() for block in text.split("\n\n")]
