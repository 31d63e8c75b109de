"""Putting a suite's questions to the real search, and keeping what it measured."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.relevance.suites import Suite
from reflexion_store.search import Document, Filter, signature
from reflexion_store.search.engine import Search
from reflexion_store.search.ranking import Comparison
from reflexion_store.sqlite.database import SqliteDatabase
from reflexion_store.sqlite.index import SqliteIndex


@dataclass(frozen=True)
class Case:
    """One question, put to one store."""

    suite: str
    is_small: bool
    is_answerable: bool
    compared: Comparison
    right_documents: frozenset[str]

    @property
    def is_right(self) -> NDArray[np.bool_]:
        """For each candidate."""
        return np.array([e.document_id in self.right_documents for e in self.compared.entries])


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
        closing(SqliteDatabase(Path(folder, "bench.db"))) as db,
        closing(Search(db, SqliteIndex(db), embeddings)) as search,
    ):
        search.download()
        search.add(documents(suite))
        search.embed_missing()
        cases = []
        for question in suite.questions:
            right = [str(n) for n, m in enumerate(suite.memories) if m.group == question.group]
            compared = search.compare(question.query, Filter(), top_k=3, any_will_do=True)
            cases.append(Case(suite.name, is_small, bool(right), compared, frozenset(right)))
        return cases
