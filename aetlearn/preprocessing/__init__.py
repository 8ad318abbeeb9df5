"""The transformers through which the DisCoder estimators read tables and texts."""

from ._table import TableEncoder
from ._text import TextEncoder

__all__ = ["TableEncoder", "TextEncoder"]
