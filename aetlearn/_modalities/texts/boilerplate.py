"""Signatures, footers and quoted templates: passages that many texts share word for word.

A shared passage may also be the topic itself. So passages are dropped anywhere only if the texts
still have topics without them, and otherwise only as the last line.
"""

import re
import zlib
from collections.abc import Collection, Sequence
from typing import TypedDict

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from .markup import without_markup
from .tokens import Rule, Tokens, cleaned

_SENTENCE_END = re.compile(r"(?<=[.!?\u0964])\s+|(?<=[\u3002\uff01\uff1f])")
# The length of the n-grams that are compared. Shorter ones repeat in ordinary requests.
_WORDS_IN_A_PASSAGE = 10
# Fewer uses would also drop what a few replies quote, which is their topic.
_MIN_USES, _TEXTS_PER_USE = 5, 1000
_SHARE_OF_RAREST_WORD = 0.5  # of that word's occurrences, that an n-gram must account for
_MIN_WORDS_LEFT = 2
_ABOVE_CHANCE = 1.25  # how much more a text's two halves must agree than shuffled halves
_MULTIPLIER = np.int64(1_099_511_628_211)


class Boilerplate(TypedDict):
    hashes: np.ndarray  # of the passages, so that no model holds its training texts
    anywhere: bool


class Passages:
    """The tokens of some texts, with a hash for each sentence and each n-gram of words."""

    def __init__(self, texts: Sequence[str], rules: Collection[Rule]) -> None:
        sentences, places = [], []
        for row, text in enumerate(texts):
            lines = cleaned(without_markup(text), rules).strip().splitlines()
            for number, line in enumerate(lines):
                for position, sentence in enumerate(_SENTENCE_END.split(line)):
                    sentences.append(sentence)
                    places.append((row, number + position > 0, 0 < number == len(lines) - 1))
        # The other rules have been applied, since they need whole lines.
        self.tokens = Tokens.from_texts(sentences, [rule for rule in rules if rule == "emoji"])
        self.n_texts = len(texts)
        # All arrays below have an entry for each word, and none for a break.
        self.positions = np.flatnonzero(~self.tokens.is_break[self.tokens.ids])
        self.ids, sentence = self.tokens.ids[self.positions], self.tokens.text_of[self.positions]
        self.rows, self.is_later, self.is_last = np.array(places, int).reshape(-1, 3)[sentence].T

        # Numbers all count as one word, since a footer's dates and references change.
        spellings = (
            b"0" if re.search(r"\d", word) else word.encode() for word in self.tokens.words
        )
        words = np.fromiter(map(zlib.crc32, spellings), np.int64)[self.ids]
        _, starts, sentence = np.unique(sentence, return_index=True, return_inverse=True)
        powers = _MULTIPLIER ** (np.arange(len(words)) - starts[sentence])
        self.sentences = np.add.reduceat(words * powers, starts)[sentence]
        length = _WORDS_IN_A_PASSAGE
        windows = sliding_window_view(np.pad(words, (0, length)), length)[:-1]
        self.runs = windows @ _MULTIPLIER ** np.arange(length)
        self.starts_a_run = (
            np.pad(self.rows, (0, length), constant_values=-1)[length - 1 : -1] == self.rows
        )

    def is_boilerplate(self, boilerplate: Boilerplate) -> np.ndarray:
        repeated = np.isin(self.sentences, boilerplate["hashes"]) & (self.is_later > 0)
        closing = repeated & (self.is_last > 0)
        flags = closing & self._leaves_words(closing)
        if boilerplate["anywhere"]:
            starts = np.flatnonzero(np.isin(self.runs, boilerplate["hashes"]) & self.starts_a_run)
            for step in range(_WORDS_IN_A_PASSAGE):
                repeated[starts + step] = True
            flags = np.where(self._leaves_words(repeated), repeated, flags)
        return flags

    def _leaves_words(self, dropped: np.ndarray) -> np.ndarray:
        left = ~dropped & ~self.tokens.is_filler[self.ids]
        return np.bincount(self.rows[left], minlength=self.n_texts)[self.rows] >= _MIN_WORDS_LEFT


def find_boilerplate(texts: Sequence[str], rules: Collection[Rule]) -> Boilerplate:
    """Duplicates of a whole text count once."""
    passages = Passages(list(dict.fromkeys(texts)), rules)
    enough = max(_MIN_USES, passages.n_texts // _TEXTS_PER_USE)
    later, whole = passages.is_later > 0, passages.starts_a_run
    repeats = _uses(passages.sentences, passages.rows) >= enough
    is_stock = _uses(passages.sentences[later], passages.rows[later]) >= enough
    run_uses = _uses(passages.runs[whole], passages.rows[whole])
    # Short stock phrases also form n-grams by chance, which are far rarer than their words.
    word_uses = np.pad(_uses(passages.ids, passages.rows), (0, _WORDS_IN_A_PASSAGE))
    rarest = sliding_window_view(word_uses, _WORDS_IN_A_PASSAGE)[:-1].min(1)[whole]
    is_fixed = run_uses >= np.maximum(enough, _SHARE_OF_RAREST_WORD * rarest)
    hashes = np.union1d(passages.sentences[later][is_stock], passages.runs[whole][is_fixed])

    dropped = passages.is_boilerplate(Boilerplate(hashes=hashes, anywhere=True))
    own = ~(dropped | repeats | np.isin(passages.runs, hashes))
    own &= ~passages.tokens.is_filler[passages.ids]
    affected = np.unique(passages.rows[dropped])
    if 2 * np.isin(affected, passages.rows[own]).sum() <= len(affected):
        return Boilerplate(hashes=hashes, anywhere=False)
    return Boilerplate(hashes=hashes, anywhere=_have_topics(passages.rows[own], passages.ids[own]))


def _uses(keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each entry, the number of rows that hold its key. The rows are in order."""
    _, keys = np.unique(keys, return_inverse=True)
    order = np.argsort(keys, kind="stable")
    first = (np.diff(keys[order], prepend=-1) != 0) | (np.diff(rows[order], prepend=-1) != 0)
    return np.bincount(keys[order][first])[keys]


def _have_topics(rows: np.ndarray, words: np.ndarray) -> bool:
    """Whether a text's first half predicts its second, unlike the names filled into a form."""
    _, starts, rows, lengths = np.unique(
        rows, return_index=True, return_inverse=True, return_counts=True
    )
    # The middle word is left out, or a name of two words would predict itself.
    side = np.sign(np.arange(len(rows)) - (starts + lengths // 2)[rows])
    if not (side > 0).any():
        return False
    shape = len(starts), words.max() + 1
    first, second = (
        normalize(sp.csr_array((np.ones(on.sum()), (rows[on], words[on])), shape).sign())
        for on in (side < 0, side > 0)
    )
    both = np.flatnonzero(lengths > 2)

    def agreement(others: np.ndarray) -> float:
        # The first singular value only reflects word frequencies.
        together = first[both].T @ second[others]
        return float(randomized_svd(together, 6, random_state=0)[1][1:].sum())

    return agreement(both) > _ABOVE_CHANCE * agreement(np.random.RandomState(0).permutation(both))
