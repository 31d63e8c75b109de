"""The search under test is made here and nowhere else, so that any backend can take these tests."""

import itertools
import os
from contextlib import ExitStack, closing
from functools import cache

import pytest

from reflexion.search import Document, Filter, entries
from reflexion.search.embeddings import _load, download, locate
from reflexion.search.engine import Search
from reflexion.text.signature import signature
from reflexion_store import open_store

MODEL = "Xenova/all-MiniLM-L6-v2"

load_once = cache(_load)


class Shelf:
    """A search, with shorthand for putting lessons in and asking for them."""

    numbers = itertools.count()

    def __init__(self, index, search):
        self.index, self.db, self.search = index, index.db, search

    def document(self, subject, error="", lesson="", **fields):
        defaults = {
            "id": f"d{next(self.numbers)}",
            "project": "shop",
            "role": "agent",
            "root_cause": "other",
            "confidence": 0.7,
            "state": "unverified",
            "task": "",
            "signature": signature(error) if error else None,
        }
        return Document(subject_id=subject, error=error, lesson=lesson, **defaults | fields)

    def add(self, subject, error="", lesson="", **fields):
        document = self.document(subject, error, lesson, **fields)
        self.add_all([document])
        return document.id

    def add_all(self, documents):
        entries.add(self.index, documents)
        self.search.embed_missing()

    def remove(self, subjects):
        entries.remove(self.index, subjects)

    def find(self, query, *, top_k=3, min_relevance=None, wait=True, **allowed):
        return self.search.find(
            query, Filter(**allowed), top_k=top_k, min_relevance=min_relevance, wait=wait
        )

    def subjects(self, query, **options):
        return [hit.subject_id for hit in self.find(query, **options).hits]


@pytest.fixture
def open_shelf(migrated):
    """Each call opens the same store anew, as another process would."""
    with ExitStack() as stack:

        def open_(embeddings="off"):
            index = stack.enter_context(closing(open_store(os.environ["REFLEXION_DB"]))).index
            return Shelf(index, stack.enter_context(closing(Search(index, str(embeddings)))))

        yield open_


@pytest.fixture
def model():
    """The default model's name. It is downloaded if it is not cached."""
    if not locate(MODEL):
        download(MODEL)
    return MODEL


@pytest.fixture
def shelf(open_shelf):
    return open_shelf()


@pytest.fixture(params=["terms", "semantic"])
def either(request, open_shelf, monkeypatch):
    """Once without embeddings, and once with them."""
    monkeypatch.setattr("reflexion.search.embeddings._load", load_once)
    return open_shelf("off" if request.param == "terms" else request.getfixturevalue("model"))
