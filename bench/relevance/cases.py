"""Putting a suite's questions to the real search, and keeping what it measured."""

import tempfile
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bench.relevance.suites import Suite
from reflexion.search import Document, Filter, entries
from reflexion.search.engine import Search
from reflexion.search.ranking import Comparison
from reflexion.text.signature import signature
from reflexion_store import open_store


@dataclass(frozen=True)
class Case:
    """One question, put to one store."""

    suite: str
    is_small: bool
    is_answerable: bool
    compared: Comparison
    is_right: NDArray[np.bool_]
    """For each candidate."""


def documents(suite: Suite) -> list[Document]:
    """Memories with one lesson are one subject, as the service merges them."""
    return [
        Document(
            id=str(number),
            subject_id=memory.lesson,
            project="bench",
            role="agent",
            root_cause="other",
            confidence=0.8,
            state="unverified",
            task=memory.task,
            error=memory.error,
            lesson=memory.lesson,
            signature=signature(memory.error),
        )
        for number, memory in enumerate(suite.memories)
    ]


def collect(suite: Suite, embeddings: str) -> list[Case]:
    cases = _ask(suite, embeddings, is_small=False)
    for store in suite.small_stores():
        cases += _ask(store, embeddings, is_small=True)
    return cases


def _ask(suite: Suite, embeddings: str, *, is_small: bool) -> list[Case]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(open_store(f"{folder}/bench.db")) as store,
        closing(Search(store.index, embeddings)) as search,
    ):
        search.download()
        entries.add(store.index, documents(suite))
        search.embed_missing()
        cases = []
        for question in suite.questions:
            right = [str(n) for n, m in enumerate(suite.memories) if m.group == question.group]
            compared = search.compare(question.query, Filter(), top_k=3, any_will_do=True)
            is_right = np.array([entry.document_id in right for entry in compared.entries])
            cases.append(Case(suite.name, is_small, bool(right), compared, is_right))
        return cases
