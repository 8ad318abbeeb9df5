"""The words and phrases that set each cluster's texts apart.

Single words and pairs are ranked by how much more often they occur in the cluster than elsewhere.
The best are then grown for as long as the same token usually comes next to them. That gives
"proof of address" in English, and whole words in scripts that have no spaces.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from .._modalities.texts.markup import without_markup
from .._modalities.texts.tokens import Tokens
from ._content import Mark, Marks, common_start, sample_for_marks
from ._keywords import TermCounts

_N_PHRASES, _N_VERSUS_NEAREST = 8, 4

# Long texts are cut to share this many characters, which bounds the time.
_CHARACTERS_READ = 30_000_000
_WEAKEST_BESIDE_THE_BEST = 0.005
# A pair is never more frequent than its words, but says more.
_PAIR_BONUS = 1.3
# The share of a phrase's uses that must go on alike. Characters need more, or words run together.
_TO_GROW_BY_A_WORD, _TO_GROW_BY_A_CHARACTER = 0.6, 0.75
# The share of a word's uses for which a phrase replaces it, as "apple pay" does "pay".
_TO_ABSORB = 0.25
_MOST_WORDS, _MOST_CHARACTERS = 4, 10
_MOST_SEEDS = 150
# Stop words that may end a phrase, as in "top up".
_PARTICLES = ("up", "out", "off", "down")
# Without these a phrase would say the opposite. Some languages put them after it.
_NOT_BEFORE = (
    r"no|not|never|without|cannot|\w+n't|(?:ca|do|did|does|is|wo)nt|nicht|kein\w{0,2}|ohne|pas|sans"
    "|aucune?|jamais|nunca|sin|não|sem|non|senza|niet|geen|zonder|inte|ikke|ingen|nie|bez|tidak"
    "|belum|не|нет|без|δεν|لا|لم|لن|לא|אין|नहीं|不|没|沒|未|无|無|ไม่"
)
_NOT_AFTER = "nicht|pas|niet|inte|ikke|değil|yok|नहीं|ない|ません"
_MOST_BETWEEN, _USES_READ = 4, 40


def distinctive_phrases(
    texts: Sequence[str], labels: np.ndarray, nearest: np.ndarray
) -> tuple[Marks, Marks]:
    """Against all other clusters, and against the nearest. The strongest come first."""
    n_clusters = len(nearest)
    rows, weights = sample_for_marks(labels, n_clusters)
    length = _longest_affordable(np.array([len(texts[row]) for row in rows]))
    tokens = Tokens.from_texts([without_markup(texts[row][:length]) for row in rows])
    leads, trails = (_matching(tokens.words, pattern) for pattern in (_NOT_BEFORE, _NOT_AFTER))
    terms, has_term = _terms(tokens, leads, trails, len(rows))
    counts = TermCounts(has_term, labels[rows], weights)
    bounds = np.searchsorted(labels[rows][tokens.text_of], np.arange(n_clusters + 1))

    def phrases(cluster: int, rival: int | None, most: int) -> list[Mark]:
        if bounds[cluster] == bounds[cluster + 1] or rival == -1:
            return []
        run = np.append(0, tokens.ids[bounds[cluster] : bounds[cluster + 1]])
        is_stop = tokens.stop_words(run) | (leads & ~tokens.is_character)
        present, strength, *_ = counts.keywords(cluster, rival)
        (first, last), is_pair = terms[present].T, present >= len(tokens.words)
        negated = (leads[first] & ~is_stop[last]) | (trails[last] & ~is_stop[first])
        strength[(is_stop[first] | is_stop[last]) & ~negated] = 0
        strength[~is_pair & tokens.is_character[first]] = 0
        strength[is_pair] *= _PAIR_BONUS
        best = np.argsort(-strength, kind="stable")[:_MOST_SEEDS]
        best = best[strength[best] > _WEAKEST_BESIDE_THE_BEST * strength.max(initial=0)]
        seeds = [[first[i], last[i]] if is_pair[i] else [first[i]] for i in best]
        return [Mark(phrase) for phrase in _grow_distinct(seeds, run, tokens, is_stop, most)]

    return (
        [phrases(cluster, None, _N_PHRASES) for cluster in range(n_clusters)],
        [phrases(cluster, rival, _N_VERSUS_NEAREST) for cluster, rival in enumerate(nearest)],
    )


def _matching(words: np.ndarray, pattern: str) -> np.ndarray:
    return np.fromiter(map(re.compile(pattern).fullmatch, words), bool, len(words))


def _longest_affordable(lengths: np.ndarray) -> int:
    limit = int(lengths.max())
    while np.minimum(lengths, limit).sum() > _CHARACTERS_READ:
        limit = int(0.8 * limit)
    return limit


def _terms(
    tokens: Tokens, leads: np.ndarray, trails: np.ndarray, n_texts: int
) -> tuple[np.ndarray, sp.csr_array]:
    """The first and last token of all words and then all pairs, and which texts have each."""
    ids, n_words = tokens.ids, len(tokens.words)
    usable = ~tokens.is_filler[ids]
    singles = np.flatnonzero(usable)
    doubles = np.flatnonzero((usable | leads[ids])[:-1] & (usable | trails[ids])[1:])
    pairs, pair_ids = np.unique(ids[doubles] * n_words + ids[doubles + 1], return_inverse=True)
    terms = np.concatenate([np.arange(n_words) * (n_words + 1), pairs])
    texts = tokens.text_of[np.concatenate([singles, doubles])]
    columns = np.concatenate([ids[singles], n_words + pair_ids])
    has_term = sp.csr_array((np.ones(len(texts), bool), (texts, columns)), (n_texts, len(terms)))
    return np.column_stack(np.divmod(terms, n_words)), has_term


def _grow_distinct(
    seeds: list[list[int]], run: np.ndarray, tokens: Tokens, is_stop: np.ndarray, most: int
) -> list[str]:
    """Grow the seeds in turn, and pass over those that would repeat an earlier phrase."""
    phrases: list[str] = []
    said: list[str] = []
    lone: dict[int, int] = {}  # the phrases of one word, with their number of uses
    taken = np.zeros(len(run), bool)

    def is_new(token: int) -> bool:
        return not any(_same_stem(tokens.words[token], word) for word in said)

    for seed in seeds:
        if len(phrases) == most:
            break
        if not all(map(is_new, seed)) or any(
            tokens.is_character[seed[0]] and tokens.spell(seed) in earlier for earlier in phrases
        ):
            continue
        starts = np.flatnonzero(run == seed[0])
        starts = starts[run[starts + len(seed) - 1] == seed[-1]]
        if np.mean(taken[starts] | taken[starts + len(seed) - 1]) > 0.5:
            continue
        phrase = seed
        for longer, places in _extensions(seed, starts, run, tokens, taken):
            ends_well = not is_stop[longer[-1]] or tokens.words[longer[-1]] in _PARTICLES
            adds = (is_new(t) or len(places) >= _TO_ABSORB * lone.get(t, np.inf) for t in longer)
            starts_well = not is_stop[longer[0]] or longer[0] == seed[0]
            if (ends_well or longer[-1] == seed[-1]) and starts_well and all(adds):
                phrase, starts = longer, places
        if len(phrase) == 1:
            lone[phrase[0]] = len(starts)
        else:
            taken[starts[:, None] + np.arange(len(phrase))] = True
        absorbed = [i for i, earlier in enumerate(phrases) if earlier in tokens.words[phrase]]
        phrases = [earlier for i, earlier in enumerate(phrases) if i not in absorbed]
        spelled = _with_negation(phrase, starts, run, tokens, is_stop)
        phrases.insert(min(absorbed, default=len(phrases)), spelled)
        words = [tokens.words[t] for t in phrase if not (is_stop[t] or tokens.is_character[t])]
        # "top up", "top-up" and "topup" are one thing.
        said += [*words, *(word.split("-")[0] for word in words), "".join(tokens.words[phrase])]
    return phrases


def _extensions(
    phrase: list[int], starts: np.ndarray, run: np.ndarray, tokens: Tokens, taken: np.ndarray
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Ever longer phrases, with their places, that most uses of this one are part of."""
    unspaced = tokens.is_character[phrase[0]]
    needed = max(2, len(starts) * (_TO_GROW_BY_A_CHARACTER if unspaced else _TO_GROW_BY_A_WORD))
    while len(phrase) < (_MOST_CHARACTERS if unspaced else _MOST_WORDS):
        options = []
        for offset in (len(phrase), -1):
            beside = run[starts + offset]
            free = beside[~tokens.is_break[beside] & ~taken[starts + offset]]
            values, counts = np.unique(free, return_counts=True)
            if counts.max(initial=0) >= needed:
                token = values[counts.argmax()]
                options.append((not tokens.is_filler[token], counts.max(), offset, token))
        if not options:
            return
        *_, offset, token = max(options)
        starts = starts[run[starts + offset] == token] + min(offset, 0)
        phrase = [token, *phrase] if offset < 0 else [*phrase, token]
        yield phrase, starts


def _with_negation(
    phrase: list[int], starts: np.ndarray, run: np.ndarray, tokens: Tokens, is_stop: np.ndarray
) -> str:
    """Spell a phrase, with its commonest negation if most uses have one, as in "not yet sent"."""

    def beside(position: int, step: int) -> Iterator[int]:
        for token in run[position::step][:_MOST_BETWEEN]:
            if tokens.is_break[token] or not (is_stop[token] or tokens.is_character[token]):
                return
            yield token

    uses = starts[:: 1 + len(starts) // _USES_READ]
    negated: Counter[str] = Counter()
    for start in uses:
        before, after = list(beside(start - 1, -1)), list(beside(start + len(phrase), 1))
        for n in range(1, _MOST_BETWEEN + 1):
            if n <= min(3, len(before)) and re.fullmatch(_NOT_BEFORE, tokens.words[before[n - 1]]):
                negated[tokens.spell([*before[:n][::-1], *phrase])] += 1
                break
            if re.search(rf"(?<![a-z])({_NOT_AFTER})$", tokens.spell(after[:n])):
                negated[tokens.spell([*phrase, *after[:n]])] += 1
                break
    return negated.most_common(1)[0][0] if negated.total() > len(uses) / 2 else tokens.spell(phrase)


def _same_stem(one: str, other: str) -> bool:
    """Whether two words differ only by an ending, or by a short prefix such as Arabic's "al"."""
    shorter, longer = sorted((one.replace("-", ""), other.replace("-", "")), key=len)
    if any(map(str.isdigit, shorter)):
        return shorter == longer
    shared = common_start([shorter, longer])
    if shared == len(shorter):
        ending = longer[shared:]
        if shared == 3:  # "cars" and "topped", but not "card"
            return ending.removeprefix(shorter[-1]) in ("", "s", "es", "ed", "ing", "en")
        return len(ending) <= (0 if shared < 3 else 5)
    if "\u0590" <= longer[0] <= "\u06ff" and len(shorter) >= 3 and longer.endswith(shorter):
        return True
    return shared >= max(4, len(shorter) - 2, 0.4 * len(longer))
