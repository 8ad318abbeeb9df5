"""Ranges of Unicode characters, for regular expressions, and the removal of accents."""

import re
import unicodedata

HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
HIRAGANA = "\u3041-\u309f"
KATAKANA = "\u30a1-\u30fa\u30fc\uff66-\uff9f"
_THAI_LAO_MYANMAR_KHMER = "\u0e01-\u0eff\u1000-\u1049\u1050-\u109f\u1780-\u17d3"
# In these scripts no space ends a word, so a token is a character and phrases make the words.
UNSPACED = HAN + HIRAGANA + _THAI_LAO_MYANMAR_KHMER
LETTER = rf"[^\W_{UNSPACED}{KATAKANA}]"  # or digit, of a script with spaces
# \w leaves out combining marks, which are the vowels of Hindi, Thai and many others.
MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")

# Without the skin tones, and without the arrows and circled digits that lead a list's items.
_PICTOGRAPHS = (
    "\u231a\u231b\u23e9-\u23fa\u2600-\u2775\u2b50\u2b55\U0001f004\U0001f0cf\U0001f170-\U0001f19a"
    "\U0001f300-\U0001f3fa\U0001f400-\U0001f6ff\U0001f7e0-\U0001f7f0\U0001f90c-\U0001faff"
)
# A flag is two letters. After a joiner, a sign of gender only varies the emoji before it.
EMOJI = f"[\U0001f1e6-\U0001f1ff]{{2}}|[{_PICTOGRAPHS}](?<!\u200d[\u2640\u2642])"

# Those of Latin, Greek and Cyrillic, and the optional vowels of Hebrew and Arabic. scikit-learn's
# strip_accents_unicode would also take marks that no writer of Hindi, Thai or kana leaves out.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_PLAIN_LETTERS = {
    "đ": "d",
    "ħ": "h",
    "\u0131": "i",
    "ł": "l",
    "ø": "o",
    "æ": "ae",
    "œ": "oe",
    "ß": "ss",
}
_UMLAUTS = str.maketrans(
    {"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss", "å": "aa", "æ": "ae", "ø": "oe"}
)


def without_accents(text: str) -> str:
    """Text in lower case, as it is typed on a keyboard without its accents."""
    text = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    for letter, plain in _PLAIN_LETTERS.items():
        text = text.replace(letter, plain)
    return text


def with_umlauts_spelled_out(text: str) -> str:
    """As German and the Nordic languages are typed on a keyboard without them."""
    return text.translate(_UMLAUTS)


def without_spelled_umlauts(text: str) -> str:
    """After ``without_accents``, this makes one word of "tür", "tuer" and "tur"."""
    return re.sub("(?<=[aou])e+|(?<=a)a+e*", "", text)
