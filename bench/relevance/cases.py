"""Putting a suite's questions to the real search, and keeping what it measured."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bench.relevance.suites import Suite
from reflexion.search import Document, Filter, entries
from reflexion.search.candidates import Candidates, condition
from reflexion.search.engine import Search
from reflexion.search.profiles import Query
from reflexion.search.ranking import Comparison
from reflexion.text.signature import signature
from reflexion_store import open_store

if TYPE_CHECKING:
    from reflexion.search.encoder import Encoder


@dataclass(frozen=True)
class Case:
    """One question, put to one store."""

    suite: str
    is_small: bool
    right: list[str]
    """The documents that answer it."""
    by_words: Comparison
    by_meaning: Comparison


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


def collect(suite: Suite, model: "Encoder") -> list[Case]:
    cases = _ask(suite, model, is_small=False)
    for store in suite.small_stores():
        cases += _ask(store, model, is_small=True)
    return cases


def _ask(suite: Suite, model: "Encoder", *, is_small: bool) -> list[Case]:
    with tempfile.TemporaryDirectory() as folder, closing(open_store(f"{folder}/r.db")) as store:
        index, search = store.index, Search(store.index, "off")
        entries.add(index, documents(suite))
        texts = index.texts(index.without_vectors(model.name, None), model.name)
        index.set_vectors(model.name, {n: model.of_entry(each) for n, each in texts.items()})
        cases = []
        for question in suite.questions:
            right = [str(n) for n, m in enumerate(suite.memories) if m.group == question.group]
            candidates = Candidates(index, condition(Filter()), top_k=3)
            worded = search.by_words(Query(question.query), candidates, threshold=0)
            meant = search.by_meaning(worded, candidates, model)
            cases.append(Case(suite.name, is_small, right, worded, meant))
        return cases
