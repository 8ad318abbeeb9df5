"""The words and phrases that set each cluster's texts apart.

Single words and pairs are ranked by how much more often they occur in the cluster than elsewhere.
The best are then extended for as long as the same token usually comes next to them. That gives
"proof of address" in English, and whole words in scripts that have no spaces.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from .._clustering.top_words import TermRanker
from .._modalities.texts.markup import without_markup
from .._modalities.texts.tokens import Tokens
from ._content import Mark, Marks, common_start, sample_for_marks

_N_PHRASES, _N_VERSUS_NEAREST = 8, 4

# In all sampled texts together. The longest are truncated, which bounds the time.
_MAX_CHARACTERS_READ = 30_000_000
_MIN_RELATIVE_SCORE = 0.005  # of the best term's; lower fills the list with incidental words
# A pair is never more frequent than its words, but is more informative.
_PAIR_BONUS = 1.3
# The share of a phrase's uses that must have the same adjacent token. Characters need a higher
# one, or the phrase would run into the next word.
_MIN_SHARE_TO_ADD_WORD, _MIN_SHARE_TO_ADD_CHARACTER = 0.6, 0.75
# The share of a word's uses for which a phrase replaces it, as "apple pay" does "pay".
_MIN_SHARE_TO_REPLACE = 0.25
_MAX_WORDS, _MAX_CHARACTERS = 4, 10
_MAX_SEEDS = 150
# Stop words that may end a phrase, as in "top up".
_PARTICLES = ("up", "out", "off", "down")
# A phrase keeps its negation, or it would mean the opposite. Some languages put it last.
_NEGATION_BEFORE = (
    r"no|not|never|without|cannot|\w+n't|(?:ca|do|did|does|is|wo)nt|nicht|kein\w{0,2}|ohne|pas|sans"
    "|aucune?|jamais|nunca|sin|não|sem|non|senza|niet|geen|zonder|inte|ikke|ingen|nie|bez|tidak"
    "|belum|не|нет|без|δεν|لا|لم|لن|לא|אין|नहीं|不|没|沒|未|无|無|ไม่"
)
_NEGATION_AFTER = "nicht|pas|niet|inte|ikke|değil|yok|नहीं|ない|ません"
_MAX_NEGATION_DISTANCE, _N_USES_SAMPLED = 4, 40


def distinctive_phrases(
    texts: Sequence[str], labels: np.ndarray, nearest: np.ndarray
) -> tuple[Marks, Marks]:
    """Against all other clusters, and against the nearest. The highest scores come first."""
    n_clusters = len(nearest)
    rows, weights = sample_for_marks(labels, n_clusters)
    length = _length_limit(np.array([len(texts[row]) for row in rows]))
    tokens = Tokens.from_texts([without_markup(texts[row][:length]) for row in rows])
    negates_next = _matching(tokens.words, _NEGATION_BEFORE)
    negates_previous = _matching(tokens.words, _NEGATION_AFTER)
    terms, has_term = _terms(tokens, negates_next, negates_previous, len(rows))
    ranker = TermRanker(has_term, labels[rows], weights)
    bounds = np.searchsorted(labels[rows][tokens.text_of], np.arange(n_clusters + 1))

    def phrases(cluster: int, versus: int | None, n_phrases: int) -> list[Mark]:
        if bounds[cluster] == bounds[cluster + 1] or versus == -1:
            return []
        ids = np.append(0, tokens.ids[bounds[cluster] : bounds[cluster + 1]])
        is_stop = tokens.stop_words(ids) | (negates_next & ~tokens.is_character)
        present, scores, *_ = ranker.rank(cluster, versus, only_significant=True)
        (first, last), is_pair = terms[present].T, present >= len(tokens.words)
        negated = negates_next[first] & ~is_stop[last]
        negated |= negates_previous[last] & ~is_stop[first]
        scores[(is_stop[first] | is_stop[last]) & ~negated] = 0
        scores[~is_pair & tokens.is_character[first]] = 0
        scores[is_pair] *= _PAIR_BONUS
        best = np.argsort(-scores, kind="stable")[:_MAX_SEEDS]
        best = best[scores[best] > _MIN_RELATIVE_SCORE * scores.max(initial=0)]
        seeds = [[first[i], last[i]] if is_pair[i] else [first[i]] for i in best]
        return list(map(Mark, _distinct_phrases(seeds, ids, tokens, is_stop, n_phrases)))

    return (
        [phrases(cluster, None, _N_PHRASES) for cluster in range(n_clusters)],
        [phrases(cluster, versus, _N_VERSUS_NEAREST) for cluster, versus in enumerate(nearest)],
    )


def _matching(words: np.ndarray, pattern: str) -> np.ndarray:
    return np.fromiter(map(re.compile(pattern).fullmatch, words), bool, len(words))


def _length_limit(lengths: np.ndarray) -> int:
    limit = int(lengths.max())
    while np.minimum(lengths, limit).sum() > _MAX_CHARACTERS_READ:
        limit = int(0.8 * limit)
    return limit


def _terms(
    tokens: Tokens, negates_next: np.ndarray, negates_previous: np.ndarray, n_texts: int
) -> tuple[np.ndarray, sp.csr_array]:
    """The first and last token of all words and then all pairs, and which texts have each."""
    ids, n_words = tokens.ids, len(tokens.words)
    usable = ~tokens.is_filler[ids]
    singles = np.flatnonzero(usable)
    can_start, can_end = usable | negates_next[ids], usable | negates_previous[ids]
    doubles = np.flatnonzero(can_start[:-1] & can_end[1:])
    pairs, pair_ids = np.unique(ids[doubles] * n_words + ids[doubles + 1], return_inverse=True)
    terms = np.concatenate([np.arange(n_words) * (n_words + 1), pairs])
    texts = tokens.text_of[np.concatenate([singles, doubles])]
    columns = np.concatenate([ids[singles], n_words + pair_ids])
    has_term = sp.csr_array((np.ones(len(texts), bool), (texts, columns)), (n_texts, len(terms)))
    return np.column_stack(np.divmod(terms, n_words)), has_term


def _distinct_phrases(
    seeds: list[list[int]], ids: np.ndarray, tokens: Tokens, is_stop: np.ndarray, n_phrases: int
) -> list[str]:
    """Extend each seed term to a phrase, and skip those that would repeat an earlier one.

    ``ids`` are the tokens of the cluster's texts, in order.
    """
    phrases: list[str] = []
    used_words: list[str] = []
    single_words: dict[int, int] = {}  # the phrases of one word, with their number of uses
    is_covered = np.zeros(len(ids), bool)

    def is_new(token: int) -> bool:
        return not any(_same_stem(tokens.words[token], word) for word in used_words)

    for seed in seeds:
        if len(phrases) == n_phrases:
            break
        if not all(map(is_new, seed)) or any(
            tokens.is_character[seed[0]] and tokens.spell(seed) in earlier for earlier in phrases
        ):
            continue
        starts = np.flatnonzero(ids == seed[0])
        starts = starts[ids[starts + len(seed) - 1] == seed[-1]]
        if np.mean(is_covered[starts] | is_covered[starts + len(seed) - 1]) > 0.5:
            continue
        phrase = seed
        for longer, places in _extensions(seed, starts, ids, tokens, is_covered):
            ends_well = not is_stop[longer[-1]] or tokens.words[longer[-1]] in _PARTICLES
            max_replaced_uses = len(places) / _MIN_SHARE_TO_REPLACE
            adds = (is_new(t) or single_words.get(t, np.inf) <= max_replaced_uses for t in longer)
            starts_well = not is_stop[longer[0]] or longer[0] == seed[0]
            if (ends_well or longer[-1] == seed[-1]) and starts_well and all(adds):
                phrase, starts = longer, places
        if len(phrase) == 1:
            single_words[phrase[0]] = len(starts)
        else:
            is_covered[starts[:, None] + np.arange(len(phrase))] = True
        absorbed = [i for i, earlier in enumerate(phrases) if earlier in tokens.words[phrase]]
        phrases = [earlier for i, earlier in enumerate(phrases) if i not in absorbed]
        spelled = _with_negation(phrase, starts, ids, tokens, is_stop)
        phrases.insert(min(absorbed, default=len(phrases)), spelled)
        words = [tokens.words[t] for t in phrase if not (is_stop[t] or tokens.is_character[t])]
        # "top up", "top-up" and "topup" count as the same.
        first_parts = [word.split("-")[0] for word in words]
        used_words += [*words, *first_parts, "".join(tokens.words[phrase])]
    return phrases


def _extensions(
    phrase: list[int], starts: np.ndarray, ids: np.ndarray, tokens: Tokens, is_covered: np.ndarray
) -> Iterator[tuple[list[int], np.ndarray]]:
    """Ever longer phrases that contain most uses of this one, each with its start positions."""
    unspaced = tokens.is_character[phrase[0]]
    min_share = _MIN_SHARE_TO_ADD_CHARACTER if unspaced else _MIN_SHARE_TO_ADD_WORD
    needed = max(2, min_share * len(starts))
    while len(phrase) < (_MAX_CHARACTERS if unspaced else _MAX_WORDS):
        options = []
        for offset in (len(phrase), -1):
            beside = ids[starts + offset]
            free = beside[~tokens.is_break[beside] & ~is_covered[starts + offset]]
            values, counts = np.unique(free, return_counts=True)
            if counts.max(initial=0) >= needed:
                token = values[counts.argmax()]
                options.append((not tokens.is_filler[token], counts.max(), offset, token))
        if not options:
            return
        *_, offset, token = max(options)
        starts = starts[ids[starts + offset] == token] + min(offset, 0)
        phrase = [token, *phrase] if offset < 0 else [*phrase, token]
        yield phrase, starts


def _with_negation(
    phrase: list[int], starts: np.ndarray, ids: np.ndarray, tokens: Tokens, is_stop: np.ndarray
) -> str:
    """The phrase as text, with its usual negation if most uses have one, as in "not yet sent"."""

    def beside(position: int, step: int) -> Iterator[int]:
        for token in ids[position::step][:_MAX_NEGATION_DISTANCE]:
            if tokens.is_break[token] or not (is_stop[token] or tokens.is_character[token]):
                return
            yield token

    uses = starts[:: 1 + len(starts) // _N_USES_SAMPLED]
    negated: Counter[str] = Counter()
    for start in uses:
        before, after = list(beside(start - 1, -1)), list(beside(start + len(phrase), 1))
        for n in range(1, _MAX_NEGATION_DISTANCE + 1):
            word = tokens.words[before[n - 1]] if n <= min(3, len(before)) else ""
            if re.fullmatch(_NEGATION_BEFORE, word):
                negated[tokens.spell([*before[:n][::-1], *phrase])] += 1
                break
            if re.search(rf"(?<![a-z])({_NEGATION_AFTER})$", tokens.spell(after[:n])):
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
