"""Recall: the lesson that applies to a query, or silence.

The names here are light to import. The engine is `reflexion_store.search.engine.Search`.
"""

from reflexion.text.errors import focus
from reflexion.text.shorten import shorten
from reflexion.text.signature import is_generic, signature
from reflexion_store.search.types import Document, Filter, Found, Hit, SearchStatus

__all__ = [
    "Document",
    "Filter",
    "Found",
    "Hit",
    "SearchStatus",
    "focus",
    "is_generic",
    "shorten",
    "signature",
]
