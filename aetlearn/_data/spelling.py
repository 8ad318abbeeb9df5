"""Telling which strings are spellings of one value."""

import unicodedata


def normalized(text: str) -> str:
    """Normalise case and spaces, so that "Basic", "BASIC" and "basic " are one value."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(text.replace("\u200b", "").replace("\ufeff", "").split())
