"""A query, and what is worked out from its text, each part when it is first needed."""

from functools import cached_property

import numpy as np

from reflexion.text.errors import read
from reflexion.text.signature import signature
from reflexion_store.search.index import Hashes
from reflexion_store.search.profiles import Terms, profile
from reflexion_store.search.terms import token_terms, tokens

MAX_KEYWORDS = 4


class Query:
    def __init__(self, text: str) -> None:
        self._text = text
        self.reading = read(text)

    @cached_property
    def signature(self) -> str:
        return signature(self._text)

    @cached_property
    def terms(self) -> Terms:
        return profile(self.reading)

    @cached_property
    def spellings(self) -> dict[int, str]:
        """The query's own word for each of its terms. The store keeps only hashes."""
        reading = self.reading
        lines = reading.story + reading.frames + reading.tests + reading.code
        distinct = dict.fromkeys(tokens(" ".join(lines)))
        return {term: token for token in distinct for term in token_terms(token)}

    @cached_property
    def keywords(self) -> Hashes:
        """The terms of a query of a few words. A longer one has none."""
        is_short = len(set(self.spellings.values())) <= MAX_KEYWORDS
        return np.array(list(self.spellings) if is_short else [], np.uint32)
