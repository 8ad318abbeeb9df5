"""Stripping HTML, escapes and invisible characters from a text."""

import html
import re
import unicodedata

# A text that only mentions "<div>" or "List<int>" closes no tag.
_HTML_EVIDENCE = re.compile(r"</[a-z]\w*>|<br ?/?>", re.IGNORECASE)
_HIDDEN = re.compile(r"<(style|script)\b[^<>]*>[^<]*</\1>", re.IGNORECASE)
_END_OF_A_LINE = re.compile(r"</(?:p|div|li|tr|h\d)>|<br ?/?>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-z!][^<>]*>", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_ESCAPE, _OTHER_BACKSLASH = re.compile(r"\\[nrt]"), re.compile(r"\n|\\(?![nrt'\"])")
_INVISIBLE = re.compile("[\u00ad\u2060\ufeff]")
# Ligatures and full-width letters. NFKC of everything would decompose Thai vowels.
_OTHER_FORMS = re.compile("[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a]+")


def without_markup(text: str) -> str:
    """Markup would make texts cluster by the program that wrote them."""
    if "\\" in text and not _OTHER_BACKSLASH.search(text):  # as in a path or a formula
        text = _ESCAPE.sub("\n", text)
    if _HTML_EVIDENCE.search(text):
        text = _TAG.sub(" ", _END_OF_A_LINE.sub("\n", _HIDDEN.sub(" ", text)))
    text = _INVISIBLE.sub("", _ENTITY.sub(lambda found: html.unescape(found[0]), text))
    return _OTHER_FORMS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
